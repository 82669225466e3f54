// A model with its vocabulary: text in, text out, and a folder on disk.
#pragma once

#include <algorithm>
#include <filesystem>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "maskattn/decode/generate.hpp"
#include "maskattn/io/model_folder.hpp"
#include "maskattn/models/seq2seq.hpp"
#include "maskattn/text/vocabulary.hpp"

namespace maskattn {

struct Translation {
  std::string text{};
  Hypothesis hypothesis{};
  Index dropped_tokens = 0;  ///< Cut from the end of a source that exceeds the model's `max_positions`.
};

/// `Model` is any `Seq2Seq`. One with `Stack`s loads only folders with the same stacks. Threads may share a translator.
template <class Model = AnySeq2Seq<>>
struct Translator {
  using B = typename Model::backend_type;

  Model model;
  Vocabulary vocabulary;
  SearchOptions search{};

  /// `known` names the sublayers that the folder may ask for.
  static Translator load(const std::filesystem::path& path,
                         const SublayerRegistry<B>& known = Model::default_sublayers()) {
    const detail::ModelFolder folder(path);
    const Json settings = folder.read_settings();
    const std::string where = folder.config().string();
    ModelConfig config;
    SearchOptions options;
    read_known_settings(config, settings, where);
    read_known_settings(options, settings, where);

    Translator loaded{build(config, known, where), Vocabulary::load(folder.vocabulary()), options};
    detail::require(loaded.vocabulary.size() == config.vocabulary, folder.vocabulary().string(), ": has ",
                    loaded.vocabulary.size(), " entries, but the model has ", config.vocabulary);
    folder.read_weights(loaded.model.parameters(), loaded.vocabulary);
    return loaded;
  }

  /// Creates the folder if need be, and replaces a model that is there.
  void save(const std::filesystem::path& path) const {
    Json settings = settings_to_json(model.config());
    settings.update(settings_to_json(search));
    detail::ModelFolder(path).write<B>(settings, vocabulary, model.parameters(), detail::values_of(model.parameters()));
  }

  /// One translation for each line, in order. A blank line gives an empty one.
  std::vector<Translation> translate(std::span<const std::string> lines) const {
    std::vector<Translation> results(lines.size());
    std::vector<Tokens> sources;
    for (std::size_t i = 0; i < lines.size(); ++i) {
      Tokens& source = sources.emplace_back(vocabulary.encode(lines[i]));
      results[i].dropped_tokens = std::max<Index>(0, std::ssize(source) + 1 - model.config().max_positions);
      source.resize(source.size() - results[i].dropped_tokens);
    }
    std::vector<Hypothesis> best = generate(model, sources, search);
    for (std::size_t i = 0; i < lines.size(); ++i) {
      results[i].text = vocabulary.decode(best[i].tokens);
      results[i].hypothesis = std::move(best[i]);
    }
    return results;
  }

  std::string operator()(const std::string& line) const { return translate({&line, 1}).front().text; }

 private:
  static Model build(const ModelConfig& config, const SublayerRegistry<B>& known, const std::string& where) {
    try {
      const ModelConfig stored = AnySeq2Seq<B>::resolved(config);
      const ModelConfig own = Model::resolved(config);
      detail::require(own == stored, "the stacks are ", stored.stack, " and ", stored.decoder_stack,
                      ", but this model type has ", own.stack, " and ", own.decoder_stack);
      return Model(config, uninitialized, known);
    } catch (const Error& error) {
      detail::fail(where, ": ", error.what());
    }
  }
};

}  // namespace maskattn
