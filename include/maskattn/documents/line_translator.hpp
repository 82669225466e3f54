// Answers lines of text: sentence by sentence if the model translates, and otherwise each line as a whole.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "maskattn/documents/instruction.hpp"
#include "maskattn/documents/passage_translator.hpp"

namespace maskattn::detail {

/// For one call, on one thread. It borrows the answerer.
class LineTranslator {
 public:
  explicit LineTranslator(const Answerer& answerer)
      : answerer_(&answerer),
        legibility_(answerer.codec().vocabulary()),
        family_(answerer.codec().vocabulary().family()),
        text_(&answerer.codec().options()) {}

  std::vector<Translations> translate(std::span<const Query> queries) {
    if (answerer_->codec().objective() == Objective::lm) return continue_prompts(queries);
    std::vector<Translations> results = translate_lines(queries);
    for (std::size_t i = 0; i < queries.size(); ++i) {
      const std::string& text = results[i].front().text;
      if (queries[i].on_text && !text.empty()) queries[i].on_text(text);
    }
    return results;
  }

 private:
  /// A prompt is neither split nor changed.
  std::vector<Translations> continue_prompts(std::span<const Query> queries) const {
    std::vector<Query> numbered(queries.begin(), queries.end());
    for (std::size_t i = 0; i < numbered.size(); ++i) numbered[i].id = numbered[i].id.value_or(i);
    std::vector<Translations> results(queries.size());
    answerer_->answer(numbered, answerer_->search().n_best,
                      [&](std::size_t i, Translations list) { results[i] = std::move(list); });
    return results;
  }

  std::vector<Translations> translate_lines(std::span<const Query> queries) {
    std::vector<Translations> results(queries.size());
    std::vector<std::size_t> split_lines;
    std::vector<std::size_t> whole_lines;
    std::vector<PassageTranslator::Job> jobs;
    std::vector<Query> asked;
    std::vector<StandIns> stand_ins;
    for (std::size_t i = 0; i < queries.size(); ++i) {
      const Query& query = queries[i];
      if (!query.messages.empty()) answerer_->codec().require_chat();
      const std::uint64_t id = query.id.value_or(i);
      if (splits(query)) {
        split_lines.push_back(i);
        jobs.push_back(job_for(query, id));
      } else {
        whole_lines.push_back(i);
        stand_ins.push_back(stand_ins_for(query.text));
        asked.push_back(stand_ins.back().query(query.prefix, query.terms, id));
        asked.back().tree = query.tree;
      }
    }
    answerer_->answer(asked, answerer_->search().n_best, [&](std::size_t k, Translations list) {
      for (Translation& each : list) stand_ins[k].restore(each);
      results[whole_lines[k]] = std::move(list);
    });
    const PassageTranslator sentences(*answerer_, legibility_);
    for (auto line = split_lines.begin(); Translations & list : sentences.translate_in_parts(jobs)) {
      results[*line++] = std::move(list);
    }
    return results;
  }

  std::string_view instruction_of(const Query& query) const {
    return text_->source_prefix.empty() ? instruction_in(query.text, family_) : std::string_view();
  }

  bool splits(const Query& query) const {
    const TextCodec& codec = answerer_->codec();
    const bool is_plain_text = query.tree.words.empty() && !codec.needs_trees() && !is_blank(query.text);
    if (!is_plain_text || codec.parses()) return false;
    if (text_->split != Split::automatic) return text_->split == Split::sentences;
    return is_pretrained_translator(family_, text_->source_prefix) || !instruction_of(query).empty();
  }

  PassageTranslator::Job job_for(const Query& query, std::uint64_t id) {
    const std::string_view instruction = instruction_of(query);
    Passage line{std::string_view(query.text).substr(instruction.size()), {}};
    if (text_->carry) line.spans = spans_.emplace_back(legibility_.spans_to_carry(line.text));
    std::vector<Passage> sentences = Outline(line).sentences();
    bool has_unreadable = false;
    std::erase_if(sentences, [&](const Passage& sentence) {
      if (!between_spans(sentence).empty()) return false;
      has_unreadable = has_unreadable || !between_spans({sentence.text, find_markup(sentence.text)}).empty();
      return true;  // It has no words for the model, so it is copied.
    });
    return {line, instruction, query.prefix, query.terms, id, std::move(sentences), has_unreadable};
  }

  /// A summary or an answer need not hold every span, so only those that a pretrained model cannot read get stand-ins.
  StandIns stand_ins_for(std::string_view text) {
    Passage line{text, {}};
    if (text_->carry && family_) line.spans = spans_.emplace_back(legibility_.spans_to_replace(text));
    return {line, StandInStyle::natural, [&](std::string_view span) { return legibility_.survives(span); }};
  }

  const Answerer* answerer_;
  Legibility legibility_;
  std::optional<Subwords> family_;
  const TextOptions* text_;
  std::deque<std::vector<Span>> spans_;  ///< Of each line, which its passages point into.
};

}  // namespace maskattn::detail
