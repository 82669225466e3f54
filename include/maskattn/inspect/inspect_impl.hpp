// The definitions of inspect.hpp.
#pragma once

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "maskattn/corpus/encoder_codec.hpp"
#include "maskattn/inspect/inspect.hpp"
#include "maskattn/models/resolve.hpp"
#include "maskattn/pipeline/token_model.hpp"

// NOLINTBEGIN(misc-definitions-in-headers): inline, or else in one file only
namespace maskattn {
namespace detail {

/// The sentences of a text that a model can read, as examples. Unlike for a score, one that is too long is cut.
class InspectedText {
 public:
  InspectedText(const ParallelText& text, const TextCodec& codec, const AnyModel& model, const InspectOptions& options)
      : name_(text.name().empty() ? "inspect" : text.name()), count_(std::ssize(text.sources)) {
    const bool continues = codec.objective() == Objective::lm;
    const bool has_targets = text.target_count() > 0;
    if (has_targets) check_counts(text);
    std::vector<Query> queries = queries_of(text);
    if (!options.measure && !has_targets) keep_only_drawn(queries, options.sentences, codec);
    std::vector<std::vector<Translation>> outputs;
    if (!has_targets && !continues) outputs = model.translate_n_best(queries);

    std::vector<std::int64_t> cut;
    for (std::size_t i = 0; i < queries.size(); ++i) {
      if (continues && has_targets) queries[i].prefix = text.targets.at(i);
      auto [request, dropped, error] = codec.request(queries[i], 0);
      auto [words, target] = has_targets ? given_target(text, i, codec) : own_target(outputs, i);
      Example example{std::move(request.source), std::move(target), std::move(request.tree)};
      if (continues) example = as_one_line(std::move(example.source), request.prefix, codec.config());
      if (example.target.empty() || example.source.empty()) continue;
      const Index surplus = std::max<Index>(0, std::ssize(example.target) - (codec.max_positions() - 1));
      example.target.resize(example.target.size() - surplus);
      if (dropped + surplus > 0) cut.push_back(text.source_line(i));
      examples_.push_back(std::move(example));
      sentences_.push_back({static_cast<Index>(i) + 1, text.sources[i], std::move(words)});
    }
    report(cut, options);
  }

  /// For an encoder, which reads the sources alone.
  InspectedText(const ParallelText& text, const EncoderCodec& codec, const InspectOptions& options)
      : name_(text.name().empty() ? "inspect" : text.name()), count_(std::ssize(text.sources)) {
    std::vector<std::int64_t> cut;
    for (std::size_t i = 0; i < text.sources.size(); ++i) {
      if (is_blank(text.sources[i])) continue;
      EncoderCodec::Windows read = codec.windows(text.sources[i]);
      if (read.dropped > 0) cut.push_back(text.source_line(i));
      examples_.push_back(labelled(std::move(read.texts.front().tokens), no_label));
      sentences_.push_back({static_cast<Index>(i) + 1, text.sources[i], ""});
    }
    report(cut, options);
  }

  const std::vector<Example>& examples() const { return examples_; }
  const InspectedSentence& sentence(std::size_t i) const { return sentences_[i]; }

  /// The places among the examples of the sentences with these numbers, or else the first three.
  std::vector<std::size_t> find(const std::vector<Index>& numbers) const {
    std::vector<std::size_t> places;
    while (numbers.empty() && places.size() < std::min(drawn_by_default, examples_.size()))
      places.push_back(places.size());
    for (const Index number : numbers) {
      require(number >= 1 && number <= count_, name_, ": there is no sentence ", number, " among ", count_);
      places.push_back(std::ranges::find(sentences_, number, &InspectedSentence::number) - sentences_.begin());
      require(places.back() < sentences_.size(), name_, ": sentence ", number, " or its target is blank");
    }
    return places;
  }

 private:
  using Target = std::pair<std::string, Tokens>;

  static constexpr std::size_t drawn_by_default = 3;

  void report(const std::vector<std::int64_t>& cut, const InspectOptions& options) const {
    require(!examples_.empty(), name_, ": there is no sentence to inspect");
    if (!cut.empty()) options.warn(concat(name_, ": cut ", name_lines(cut), " to what the model takes"));
  }

  /// Makes the others blank, so that they are not translated. The first stay, so that a wrong number is named as such.
  static void keep_only_drawn(std::vector<Query>& queries, const std::vector<Index>& numbers, const TextCodec& codec) {
    std::size_t kept = 0;
    for (Index i = 0; i < std::ssize(queries); ++i) {
      if (kept < drawn_by_default) {
        kept += codec.request(queries[i], 0).request.source.empty() ? 0 : 1;
      } else if (std::ranges::count(numbers, i + 1) == 0) {
        queries[i] = {};
      }
    }
  }

  static Target given_target(const ParallelText& text, std::size_t i, const TextCodec& codec) {
    if (text.target_trees.trees.empty()) return {text.targets[i], codec.target(text.targets[i])};
    const auto tokens = codec.target(text.target_trees.trees[i]);
    require(tokens.has_value(), text.target_place(i), ": the tree has a label that the model does not know");
    return {concat(text.target_trees.trees[i]), *tokens};
  }

  static Target own_target(const std::vector<std::vector<Translation>>& outputs, std::size_t i) {
    return outputs.empty() ? Target() : Target(outputs[i].front().text, outputs[i].front().hypothesis.tokens);
  }

  /// A language model reads both sides as one line, and predicts all of it but the first token.
  static Example as_one_line(Tokens prompt, const Tokens& answer, const ModelConfig& config) {
    if (prompt.empty() && answer.empty()) return {};
    Example line = with_markers({std::move(prompt), answer}, config);
    line.target.insert(line.target.begin(), line.source.begin() + 1, line.source.end());
    line.source.resize(1);
    return line;
  }

  std::string name_;
  Index count_;
  std::vector<Example> examples_;
  std::vector<InspectedSentence> sentences_;
};

/// A pretrained model's special tokens have no text, and are shown by their names.
inline std::string label_of(Token id, const Vocabulary& vocabulary) {
  const std::string spelling = vocabulary.spelling(id);
  return spelling.empty() && vocabulary.family() ? vocabulary.tokenizer().piece(id) : spelling;
}

/// Throws unless each choice has picked a sublayer, and keeps only the curves of those.
inline void keep_chosen(Inspection& found, const std::vector<std::string>& choices) {
  const std::vector<AttentionMap>& maps = found.sentences.front().maps;
  for (const std::string& choice : choices) {
    require(std::ranges::any_of(maps, [&](const auto& map) { return is_chosen({choice}, map.sublayer, map.kind); }),
            "inspect: the model has no attention sublayer '", choice, "'. Give a kind, or the start of a name",
            found.localness.empty() ? "" : ", as in " + found.localness[0].kind + " or " + found.localness[0].sublayer);
  }
  std::erase_if(found.curves, [&](const DistanceCurve& curve) {
    return std::ranges::count(maps, curve.sublayer, &AttentionMap::sublayer) == 0;
  });
}

}  // namespace detail

MASKATTN_API Inspection inspect(const AnyModel& model, const ParallelText& text, const InspectOptions& options) {
  const detail::TokenModel& tokens = detail::Access::state(model);
  AnyModel plain = model;  // A picture is of one source as it is, and of the output for just that.
  plain.text.split = Split::never;
  plain.text.carry = false;
  plain.text.truncate = true;
  const auto read =
      detail::is_encoder(model.objective())
          ? detail::InspectedText(text, {plain.vocabulary, plain.text, model.config()}, options)
          : detail::InspectedText(text, detail::codec_of(tokens, plain.vocabulary, plain.text), plain, options);
  Inspection found{
      .description = detail::concat("This is ", detail::in_words(model.objective()), " of ", model.count_weights(),
                                    " parameters, with blocks of ", detail::stacks_in_words(model.config()), '.'),
      .curves = tokens.distance_curves(),
      .measured = options.measure ? std::ssize(read.examples()) : 0};
  for (const std::size_t i : read.find(options.sentences)) {
    found.sentences.push_back(read.sentence(i));
    found.sentences.back().maps = tokens.attention_maps(
        read.examples()[i], options.maps, [&](Token id) { return detail::label_of(id, model.vocabulary); });
  }
  // One sentence is enough to name the sublayers in an error.
  found.localness = tokens.localness(std::span(read.examples()).first(std::max<Index>(found.measured, 1)));
  detail::keep_chosen(found, options.maps.sublayers);
  if (!options.measure) {
    found.localness.clear();
  } else if (detail::has_two_sides(model.objective())) {
    found.locality_entropy = tokens.locality_entropy(read.examples());
  }
  return found;
}

}  // namespace maskattn
// NOLINTEND(misc-definitions-in-headers)
