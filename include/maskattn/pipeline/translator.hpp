// A model of a known type with its vocabulary. Its text goes through an `AnyModel`.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "maskattn/pipeline/any_model.hpp"
#include "maskattn/pipeline/make_device.hpp"

namespace maskattn {

/// `Model` is any `Seq2Seq`, `Cmlm` or `LanguageModel`. It loads only folders of its own kind, and if it has `Stack`s,
/// with the same stacks. `AnyModel` describes the members. Threads may share a translator.
template <class Model = AnySeq2Seq<>>
struct Translator {
  static constexpr Objective objective = detail::objective_of<Model>;

  Model model;
  Vocabulary vocabulary;
  SearchOptions search{};
  TextOptions text{};
  std::map<std::string, std::string> tasks{};
  std::vector<std::string> warnings{};

  /// As `load_model`. `known` names the sublayers that the folder may ask for.
  static Translator load(const std::filesystem::path& path,
                         const SublayerRegistry<typename Model::backend_type>& known = Model::default_sublayers()) {
    return of(detail::load_on(detail::device_for<Model>(known), path));
  }

  void use_task(const std::string& name) { detail::apply_task(tasks, name, search, text); }
  void save(const std::filesystem::path& path) const { state().save(path); }
  std::string operator()(const std::string& line, const OnText& on_text = {}) const { return state()(line, on_text); }
  std::string chat(const std::vector<Message>& messages, const OnText& on_text = {}) const {
    return state().chat(messages, on_text);
  }
  std::vector<Translation> translate(std::span<const std::string> lines) const { return state().translate(lines); }
  std::vector<std::vector<Translation>> translate_n_best(std::span<const Query> queries) const {
    return state().translate_n_best(queries);
  }
  std::vector<Example> examples(
      const ParallelText& corpus, const detail::Warn& warn = [](const std::string& /*warning*/) {}) const {
    return state().examples(corpus, warn);
  }

  /// For the library: takes the model out of what `device_for<Model>` has built.
  static Translator of(const AnyModel& any) {
    auto& held = static_cast<detail::TokenModelOf<detail::CoreOf<Model>>&>(detail::Access::state(any));
    return {
        std::move(static_cast<Model&>(held.model())), any.vocabulary, any.search, any.text, any.tasks, any.warnings};
  }

 private:
  friend detail::Access;

  /// It borrows the model, and is only read.
  AnyModel state() const {
    const std::shared_ptr<Model> borrowed(std::shared_ptr<void>(), const_cast<Model*>(&model));
    auto any = detail::Access::make<AnyModel>(detail::token_model_of<detail::CoreOf<Model>>(borrowed), vocabulary,
                                              search, text);
    any.tasks = tasks;
    return any;
  }
};

}  // namespace maskattn
