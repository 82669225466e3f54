// The definitions of any_model.hpp.
#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "maskattn/corpus/labelled_text.hpp"
#include "maskattn/documents/line_translator.hpp"
#include "maskattn/models/resolve.hpp"
#include "maskattn/pipeline/any_model.hpp"
#include "maskattn/pipeline/encoding.hpp"
#include "maskattn/pipeline/saved_model.hpp"

// NOLINTBEGIN(misc-definitions-in-headers): inline, or else in one file only
namespace maskattn {

MASKATTN_API Objective AnyModel::objective() const { return model_->objective(); }
MASKATTN_API const ModelConfig& AnyModel::config() const { return model_->config(); }

MASKATTN_API Index AnyModel::count_weights() const {
  Index count = 0;
  for (const auto& parameter : model_->parameters()) count += parameter.size;
  return count;
}

MASKATTN_API TextFormats AnyModel::formats() const { return {model_->needs_trees(), detail::is_for_trees(vocabulary)}; }

MASKATTN_API void AnyModel::use_task(const std::string& name) { detail::apply_task(tasks, name, search, text); }

MASKATTN_API void AnyModel::save(const std::filesystem::path& path) const {
  if (vocabulary.family()) detail::require_no_other_tokenizer(path, vocabulary.files());
  Json settings = settings_to_json(config());
  settings.update(settings_to_json(search));
  settings.update(settings_to_json(text));
  detail::FolderWriter(path).replace([&](const std::filesystem::path& staged) {
    detail::ModelFolder(staged).write({objective(), settings, tasks}, config(), vocabulary,
                                      [&](SafetensorsWriter& file) { model_->add_weights(file); });
  });
}

MASKATTN_API std::vector<std::vector<Translation>> AnyModel::translate_n_best(std::span<const Query> queries) const {
  detail::require(!detail::is_encoder(objective()), "this is ", detail::in_words(objective()),
                  ", which writes no text");
  const auto search_all = [&](std::span<const Request> requests) { return model_->search_all(requests, search); };
  const detail::Answerer answerer(detail::codec_of(*model_, vocabulary, text), search_all, search);
  return detail::LineTranslator(answerer).translate(queries);
}

MASKATTN_API std::vector<Translation> AnyModel::translate(std::span<const std::string> lines) const {
  std::vector<Query> queries(lines.size());
  for (std::size_t i = 0; i < lines.size(); ++i) queries[i].text = lines[i];
  std::vector<Translation> best;
  best.reserve(lines.size());
  for (auto& list : translate_n_best(queries)) best.push_back(std::move(list.front()));
  return best;
}

MASKATTN_API std::string AnyModel::operator()(const std::string& line, const OnText& on_text) const {
  return answer({.text = line, .on_text = on_text});
}

MASKATTN_API std::string AnyModel::chat(const std::vector<Message>& messages, const OnText& on_text) const {
  detail::require(!messages.empty(), "chat: there is no message to answer");
  return answer({.messages = messages, .on_text = on_text});
}

MASKATTN_API std::string AnyModel::answer(const Query& query) const {
  Translation best = std::move(translate_n_best({&query, 1}).front().front());
  detail::require(best.error.empty(), "cannot answer this line whole: ", best.error);
  return std::move(best.text);
}

MASKATTN_API std::vector<std::vector<float>> AnyModel::embed(std::span<const std::string> texts,
                                                             const std::string& prompt) const {
  TextOptions options = text;
  if (SearchOptions unused; !prompt.empty()) detail::apply_task(tasks, prompt, unused, options);
  return detail::TextEncoding(*model_, Objective::embedder, vocabulary, options).embed(texts);
}

MASKATTN_API std::vector<Classification> AnyModel::classify(std::span<const std::string> texts) const {
  return detail::TextEncoding(*model_, Objective::classifier, vocabulary, text).classify(texts);
}

MASKATTN_API std::vector<Classification> AnyModel::classify(std::span<const TextPair> pairs) const {
  return detail::TextEncoding(*model_, Objective::classifier, vocabulary, text).classify(pairs);
}

MASKATTN_API std::vector<Classification> AnyModel::classify(const std::string& query,
                                                            const std::vector<std::string>& passages) const {
  std::vector<TextPair> pairs;
  pairs.reserve(passages.size());
  for (const std::string& passage : passages) pairs.push_back({query, passage});
  return classify(pairs);
}

MASKATTN_API std::vector<TaggedText> AnyModel::tag(std::span<const std::string> texts) const {
  return detail::TextEncoding(*model_, Objective::tagger, vocabulary, text).tag(texts);
}

MASKATTN_API std::vector<Example> AnyModel::examples(const ParallelText& corpus, const detail::Warn& warn) const {
  const detail::TextCodec codec = detail::codec_of(*model_, vocabulary, text);
  if (!detail::is_encoder(objective())) return detail::encode_for_scoring(corpus, codec, warn);
  std::vector<Example> all;
  detail::LabelledText labelled({vocabulary, text, config()}, config().head);
  labelled.add(corpus, [&](Example&& example) { all.push_back(std::move(example)); });
  labelled.problems.report(corpus, codec, warn);
  return all;
}

MASKATTN_API double AnyModel::evaluate(std::span<const Example> examples) const {
  return model_->evaluate(examples, nullptr);
}

MASKATTN_API std::vector<PairScore> AnyModel::score_pairs(std::span<const Example> pairs) const {
  detail::require(objective() != Objective::cmlm && !detail::is_encoder(objective()), "this is ",
                  detail::in_words(objective()), ", which gives a target no probability");
  return model_->score_pairs(pairs, search);
}

MASKATTN_API double AnyModel::locality_entropy(std::span<const Example> examples) const {
  detail::require(detail::has_two_sides(objective()), "this is ", detail::in_words(objective()),
                  ", which has no cross-attention");
  return model_->locality_entropy(examples);
}

namespace detail {

MASKATTN_API void apply_task(const std::map<std::string, std::string>& tasks, const std::string& name,
                             SearchOptions& search, TextOptions& text) {
  require(tasks.contains(name), "this model has no task '", name, "'", tasks.empty() ? "" : "; it has ",
          task_names(tasks));
  const Json settings = task_settings(name, tasks.at(name));
  text.split = Split::automatic;  // whatever the model was tuned for
  read_known_settings(search, settings, name);
  read_known_settings(text, settings, name);
}

/// Without weights. A model whose type has other stacks than the folder's is refused.
inline std::shared_ptr<TokenModel> build_to_load(const ProgramDevice& device, const SavedModel& saved) {
  const ModelConfig stored = saved.model_config();
  saved.check_size();
  try {
    const ModelConfig own = device.resolve(saved.kind(), stored);
    ModelConfig named = own;
    named.stack = join_names(split_stack(stored.stack));
    if (!own.decoder_stack.empty() && !stored.decoder_stack.empty()) {
      named.decoder_stack = join_names(with_cross(split_stack(stored.decoder_stack)));
    }
    require(own == named, "the stacks are ", stacks_in_words(named), ", but this model type has ",
            stacks_in_words(own));
    return device.build(saved.kind(), stored, std::nullopt);
  } catch (const Error& error) {
    fail(saved.where(), ": ", error.what());
  }
}

MASKATTN_API AnyModel load_on(const ProgramDevice& device, const std::filesystem::path& path, Kept kept) {
  const SavedModel saved(path);
  const Objective wanted = device.only.value_or(saved.kind());
  require(saved.kind() == wanted, saved.where(), ": this is ", in_words(saved.kind()), ", but it is being loaded as ",
          in_words(wanted));
  const std::shared_ptr<TokenModel> model = build_to_load(device, saved);
  model->precision = device.precision;
  const StoredWeights weights = saved.open_weights();
  const Precision panels = kept == Kept::rounded ? device.precision.value_or(Precision::fp32) : Precision::fp32;
  std::optional<Vocabulary> words;
  // One thread parses the vocabulary while the others read the weights.
  model->for_each()(2, [&](Index job) {
    if (job == 0) words = saved.vocabulary();
    if (job == 1) read_weights(*model, weights, {.panels = panels});
  });
  auto loaded = Access::make<AnyModel>(model, std::move(words).value(), SearchOptions(), TextOptions());
  loaded.warnings = saved.check_provenance(weights.files(), loaded.vocabulary);
  read_known_settings(loaded.search, saved.settings(), saved.where());
  read_known_settings(loaded.text, saved.settings(), saved.where());
  loaded.tasks = saved.tasks();
  return loaded;
}

}  // namespace detail
}  // namespace maskattn
// NOLINTEND(misc-definitions-in-headers)
