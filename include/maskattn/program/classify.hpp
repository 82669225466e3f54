// `maskattn classify`: the label of each text or pair of texts, or the labelled spans within each text.
#pragma once

#include <algorithm>
#include <optional>
#include <ostream>
#include <string>
#include <utility>
#include <vector>

#include "maskattn/program/text_batches.hpp"

namespace maskattn::detail::cli {

inline Json json_of(const Classification& result, const std::vector<std::string>& labels) {
  Json json{{"label", result.label}, {"score", result.score}};
  for (std::size_t i = 0; i < labels.size(); ++i) json["scores"][labels[i]] = result.scores[i];
  json["logits"] = result.logits;
  return json;
}

/// Offsets count characters, as the strings of most languages that read JSON do.
inline Json json_of(const TaggedText& result, const std::string& text) {
  std::vector<std::size_t> characters_before(text.size() + 1);
  for (std::size_t at = 0, count = 0; at < text.size();) {
    next_character(text, at);
    characters_before[at] = ++count;
  }
  const auto listed = [&](const std::vector<LabelledSpan>& spans) {
    Json list = Json::array();
    for (const LabelledSpan& span : spans) {
      list.push_back({{"label", span.label},
                      {"score", span.score},
                      {"start", characters_before[span.range.begin]},
                      {"end", characters_before[span.range.end]},
                      {"text", span.text}});
      if (!span.logits.empty()) list.back()["logits"] = span.logits;
    }
    return list;
  };
  return {{"spans", listed(result.spans)}, {"tokens", listed(result.tokens)}};
}

/// The text, with each span as [words](LABEL).
inline std::string marked_up(const TaggedText& result, const std::string& text) {
  std::string line;
  std::size_t done = 0;
  for (const LabelledSpan& span : result.spans) {
    const std::size_t begin = std::max(done, span.range.begin);  // Two tokens may share a character.
    line +=
        concat(text.substr(done, begin - done), '[', text.substr(begin, span.range.end - begin), "](", span.label, ')');
    done = span.range.end;
  }
  line += text.substr(done);
  std::ranges::replace(line, '\n', ' ');
  return line;
}

class Classify : EncoderCommand {
 public:
  void declare(CLI::App& command) {
    declare_shared(command, "Write to this file (default: stdout)", "--tgt-column");
    command.add_flag("--json", json_, "One JSON object for each line, with all scores and logits");
    command.add_flag("--pairs", pairs_, "FILE is a table with two texts in each row, such as a query and a passage")
        ->excludes(command.add_option("--query", query_, "Score each line as a passage for this")->type_name("TEXT"));
    command.get_option("--tgt-column")->needs("--pairs");
  }

  void run(DeviceFlags& device) const {
    const AnyModel model = load(device);
    const bool tags = model.objective() == Objective::tagger;
    require(tags || model.objective() == Objective::classifier, model_name(), ": this is ", in_words(model.objective()),
            ", which has no labels",
            model.objective() == Objective::embedder ? ". maskattn train can teach it some" : "");
    if (tags && (pairs_ || query_))
      throw UsageError(model_name() + ": labels the tokens of one text, and takes no pairs");
    if (query_ && valid_utf8_size(*query_) < query_->size()) throw UsageError("--query must be UTF-8");
    OutputFile out(output());
    if (pairs_) {
      TableReader table = open_pairs();
      for_each_batch(table, [&](const std::vector<Cells>& rows) {
        std::vector<TextPair> pairs(rows.size());
        std::ranges::transform(rows, pairs.begin(), [](const Cells& row) { return TextPair{row[0], row[1]}; });
        write(out, model, model.classify(pairs));
      });
    } else {
      SentenceReader texts = open_texts();
      for_each_batch(texts, [&](const std::vector<std::string>& batch) {
        if (tags) return write_tagged(out, model, batch);
        write(out, model, query_ ? model.classify(to_nfc(*query_), batch) : model.classify(batch));
      });
    }
    out.flush();
  }

 private:
  void write(OutputFile& out, const AnyModel& model, const std::vector<Classification>& results) const {
    for (const Classification& result : results) {
      if (json_) {
        out.stream() << json_of(result, model.config().head.labels) << '\n';
      } else {
        out.stream() << result.label << '\t' << result.score << '\n';
      }
    }
    out.flush();
  }

  void write_tagged(OutputFile& out, const AnyModel& model, const std::vector<std::string>& texts) const {
    const std::vector<TaggedText> results = model.tag(texts);
    for (std::size_t i = 0; i < texts.size(); ++i) {
      out.stream() << (json_ ? json_of(results[i], texts[i]).dump() : marked_up(results[i], texts[i])) << '\n';
    }
    out.flush();
  }

  std::optional<std::string> query_;
  bool pairs_ = false;
  bool json_ = false;
};

}  // namespace maskattn::detail::cli
