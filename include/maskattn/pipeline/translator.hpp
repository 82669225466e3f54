// A model with its vocabulary: text in, text out, and a folder on disk.
#pragma once

#include <algorithm>
#include <filesystem>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "maskattn/corpus/encoder.hpp"
#include "maskattn/decode/generate.hpp"
#include "maskattn/models/seq2seq.hpp"
#include "maskattn/pipeline/saved_model.hpp"

namespace maskattn {
namespace detail {

/// `Model::resolved` for the model of this kind whose stacks are named by its config.
template <Backend B>
ModelConfig resolved_as(Objective objective, const ModelConfig& config) {
  return objective == Objective::lm ? AnyLanguageModel<B>::resolved(config)
                                    : with_both_stacks<AnyStack, AnyStack, B>(config, objective);
}

inline std::string stacks_in_words(const ModelConfig& config) {
  return config.stack + (config.decoder_stack.empty() ? "" : " and ") + config.decoder_stack;
}

}  // namespace detail

/// `Model` is any `Seq2Seq`, `Cmlm` or `LanguageModel`. It loads only folders of its own kind, and if it has `Stack`s,
/// with the same stacks. Threads may share a translator.
template <class Model = AnySeq2Seq<>>
struct Translator {
  using B = typename Model::backend_type;
  static constexpr Objective objective = detail::objective_of<Model>;

  Model model;
  Vocabulary vocabulary;
  SearchOptions search{};
  TextOptions text{};
  std::map<std::string, Json> tasks{};  ///< A pretrained model's named sets of settings, for `use_task`.
  std::vector<std::string> warnings{};  ///< What its folder asks for that is not followed.

  /// From a folder of ours, from one of T5, BART or Marian, or by the hub name of such a model that is in the Hugging
  /// Face cache. `known` names the sublayers that it may ask for. The weights stay mapped, so their file must not be
  /// changed in place while the model lives; `save` and training replace it instead.
  static Translator load(const std::filesystem::path& path,
                         const SublayerRegistry<B>& known = Model::default_sublayers()) {
    const detail::SavedModel saved(path);
    const std::string where = saved.where();
    detail::require(saved.kind() == objective, where, ": this is ", detail::in_words(saved.kind()),
                    ", but it is being loaded as ", detail::in_words(objective));
    ModelConfig config;
    read_known_settings(config, saved.settings(), where);
    saved.check_size();

    Translator loaded{build(config, known, where), saved.vocabulary()};
    read_known_settings(loaded.search, saved.settings(), where);
    read_known_settings(loaded.text, saved.settings(), where);
    saved.read_weights(loaded.model.parameters(), loaded.vocabulary);
    if (saved.pretrained()) {
      loaded.tasks = saved.pretrained()->tasks;
      loaded.warnings = saved.pretrained()->warnings;
    }
    return loaded;
  }

  /// Takes the source prefix and the search that a pretrained model names, such as "translation_en_to_de".
  void use_task(const std::string& name) {
    std::string known;
    for (const auto& task : tasks) known += (known.empty() ? "; it has " : ", ") + task.first;
    detail::require(tasks.contains(name), "this model has no task '", name, "'", known);
    read_known_settings(search, tasks.at(name), name);
    read_known_settings(text, tasks.at(name), name);
  }

  /// Creates the folder if need be, and replaces a model that is there: whole, or after a failure not at all.
  void save(const std::filesystem::path& path) const {
    if (vocabulary.family()) detail::require_no_other_tokenizer(path, vocabulary.files());
    Json settings = settings_to_json(model.config());
    settings.update(settings_to_json(search));
    settings.update(settings_to_json(text));
    detail::FolderWriter(path).replace([&](const std::filesystem::path& staged) {
      detail::ModelFolder(staged).write<B>({objective, settings}, vocabulary, model.parameters(),
                                           detail::values_of(model.parameters()));
    });
  }

  /// What `generate_n_best` gives for each query. Unless they are samples, a query's texts all differ.
  std::vector<std::vector<Translation>> translate_n_best(std::span<const Query> queries) const {
    const detail::TextCodec coder = codec();
    std::vector<Request> requests(queries.size());
    std::vector<Index> dropped(queries.size());
    for (std::size_t i = 0; i < queries.size(); ++i) {
      std::tie(requests[i], dropped[i]) = coder.request(queries[i], search.max_length);
    }
    std::vector<std::vector<Translation>> lists(queries.size());
    for (std::size_t i = 0; auto& hypotheses : detail::search_all(model, requests, search)) {
      for (Hypothesis& hypothesis : hypotheses) {
        if (std::ssize(lists[i]) == search.n_best) break;
        Translation next = coder.translation(queries[i], requests[i], std::move(hypothesis));
        next.dropped_tokens = dropped[i];
        if (search.sample || std::ranges::count(lists[i], next.text, &Translation::text) == 0) {
          lists[i].push_back(std::move(next));
        }
      }
      ++i;
    }
    return lists;
  }

  /// One translation for each line, in order. A blank line gives an empty one, except from a language model.
  std::vector<Translation> translate(std::span<const std::string> lines) const {
    std::vector<Query> queries(lines.size());
    for (std::size_t i = 0; i < lines.size(); ++i) queries[i].text = lines[i];
    std::vector<Translation> best;
    best.reserve(lines.size());
    for (auto& list : translate_n_best(queries)) best.push_back(std::move(list.front()));
    return best;
  }

  std::string operator()(const std::string& line) const { return translate({&line, 1}).front().text; }

  /// For `score_pairs`, `evaluate` and the like: an example for each pair, or an Error that names one that cannot be.
  /// Sources alone are a language model's text, and give its blocks. `warn` hears of cuts and unknown characters.
  std::vector<Example> examples(
      const ParallelText& corpus,
      const std::function<void(const std::string&)>& warn = [](const std::string& /*warning*/) {}) const {
    return detail::encode_for_scoring(corpus, codec(), warn);
  }

 private:
  detail::TextCodec codec() const { return {vocabulary, text, model.config(), objective}; }

  static Model build(const ModelConfig& config, const SublayerRegistry<B>& known, const std::string& where) {
    try {
      const ModelConfig stored = detail::resolved_as<B>(objective, config);
      const ModelConfig own = Model::resolved(config);
      detail::require(own == stored, "the stacks are ", detail::stacks_in_words(stored), ", but this model type has ",
                      detail::stacks_in_words(own));
      return Model(config, uninitialized, known);
    } catch (const Error& error) {
      detail::fail(where, ": ", error.what());
    }
  }
};

}  // namespace maskattn
