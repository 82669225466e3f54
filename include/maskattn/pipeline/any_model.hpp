// A model of any kind on any device, with its vocabulary: text in, text out, and a folder on disk.
#pragma once

#include <filesystem>
#include <functional>
#include <initializer_list>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "maskattn/core/access.hpp"
#include "maskattn/core/compiled.hpp"
#include "maskattn/corpus/labels.hpp"
#include "maskattn/corpus/query.hpp"
#include "maskattn/decode/options.hpp"
#include "maskattn/pipeline/device.hpp"
#include "maskattn/tokenizers/vocabulary.hpp"

namespace maskattn {

/// What a model that is loaded on the CPU with a precision keeps of its matrices.
enum class Kept {
  exact,    ///< The stored numbers, beside their copies in that precision.
  rounded,  ///< Only those copies. The tokens' embeddings are then rounded too, and so is what is saved or exported.
};

/// What `load_model` gives. Threads may share one. A copy shares the weights, and has settings of its own.
class AnyModel {
 public:
  Vocabulary vocabulary;
  SearchOptions search{};
  TextOptions text{};
  std::map<std::string, std::string> tasks{};  ///< For `use_task`: a pretrained model's named settings, as JSON.
  std::vector<std::string> warnings{};         ///< What loading could not follow, or found edited in the folder.

  Objective objective() const;
  const ModelConfig& config() const;
  Index count_weights() const;

  /// Whether it needs CoNLL-U sources, and whether it writes trees.
  TextFormats formats() const;

  /// Takes the source prefix and the search that a pretrained model names, such as "translation_en_to_de".
  void use_task(const std::string& name);

  /// Creates the folder if need be, and replaces a model that is there: whole, or after a failure not at all.
  void save(const std::filesystem::path& path) const;

  /// What `generate_n_best` gives for each query. Unless they are samples, a query's texts all differ.
  std::vector<std::vector<Translation>> translate_n_best(std::span<const Query> queries) const;

  /// One translation for each line, in order. A blank line gives an empty one, except from a language model.
  /// A line that cannot be handled whole has an `error`, and the others are still answered.
  std::vector<Translation> translate(std::span<const std::string> lines) const;

  /// Its text alone. Throws if the line cannot be handled whole. `on_text` gets it as it is made.
  std::string operator()(const std::string& line, const OnText& on_text = {}) const;

  /// The same for a pretrained language model's next turn in a conversation.
  std::string chat(const std::vector<Message>& messages, const OnText& on_text = {}) const;

  // An encoder does one of the following three things. It reads a text that is too long in windows, unless
  // `text.truncate` is set. A list in braces has overloads of its own, as two literals would also make a std::string.

  /// `prompt` names one of `tasks`, whose words go before each text in place of `text.source_prefix`.
  std::vector<std::vector<float>> embed(std::span<const std::string> texts, const std::string& prompt = {}) const;
  std::vector<std::vector<float>> embed(std::initializer_list<std::string> texts,
                                        const std::string& prompt = {}) const {
    return embed(std::span(texts.begin(), texts.size()), prompt);
  }
  std::vector<float> embed(const std::string& one, const std::string& prompt = {}) const {
    return embed(std::span(&one, 1), prompt).front();
  }

  std::vector<Classification> classify(std::span<const std::string> texts) const;
  std::vector<Classification> classify(std::initializer_list<std::string> texts) const {
    return classify(std::span(texts.begin(), texts.size()));
  }
  Classification classify(const std::string& one) const { return classify(std::span(&one, 1)).front(); }
  std::vector<Classification> classify(std::span<const TextPair> pairs) const;
  /// The pairs of one query with each passage, as a reranker scores them.
  std::vector<Classification> classify(const std::string& query, const std::vector<std::string>& passages) const;

  std::vector<TaggedText> tag(std::span<const std::string> texts) const;
  std::vector<TaggedText> tag(std::initializer_list<std::string> texts) const {
    return tag(std::span(texts.begin(), texts.size()));
  }
  TaggedText tag(const std::string& one) const { return tag(std::span(&one, 1)).front(); }

  /// For the measures below: an example for each pair, or an Error that names one that cannot be. Sources alone are a
  /// language model's text, and give its blocks. `warn` hears of cuts and unknown characters.
  std::vector<Example> examples(
      const ParallelText& corpus,
      const std::function<void(const std::string&)>& warn = [](const std::string& /*warning*/) {}) const;

  // As the free functions of these names. Each throws for a kind of model that it has no meaning for.
  double evaluate(std::span<const Example> examples) const;
  std::vector<PairScore> score_pairs(std::span<const Example> pairs) const;
  double locality_entropy(std::span<const Example> examples) const;

 private:
  friend detail::Access;

  AnyModel(std::shared_ptr<detail::TokenModel> model, Vocabulary words, SearchOptions searching, TextOptions reading)
      : vocabulary(std::move(words)),
        search(std::move(searching)),
        text(std::move(reading)),
        model_(std::move(model)) {}

  std::string answer(const Query& query) const;

  detail::TokenModel& state() const { return *model_; }

  std::shared_ptr<detail::TokenModel> model_;
};

namespace detail {

inline std::string task_names(const std::map<std::string, std::string>& tasks) {
  std::string list;
  for (const auto& task : tasks) list += (list.empty() ? "" : ", ") + task.first;
  return list;
}

MASKATTN_API void apply_task(const std::map<std::string, std::string>& tasks, const std::string& name,
                             SearchOptions& search, TextOptions& text);
MASKATTN_API AnyModel load_on(const ProgramDevice& device, const std::filesystem::path& path, Kept kept = Kept::exact);

}  // namespace detail
}  // namespace maskattn

#if MASKATTN_DEFINES
#include "maskattn/pipeline/any_model_impl.hpp"
#endif
