// An `AnyModel` that also knows the type of the model inside it.
#pragma once

#include <filesystem>
#include <memory>
#include <utility>

#include "maskattn/pipeline/any_model.hpp"
#include "maskattn/pipeline/make_device.hpp"

namespace maskattn {

/// `Model` is any `Seq2Seq`, `Cmlm` or `LanguageModel`. It loads only folders of its own kind, and if it has `Stack`s,
/// with the same stacks.
template <class Model = AnySeq2Seq<>>
class Translator : public AnyModel {
  using Core = detail::CoreOf<Model>;

 public:
  Model& model = static_cast<Model&>(static_cast<detail::TokenModelOf<Core>&>(state()).model());

  Translator(Model typed, Vocabulary words, const SearchOptions& searching = {}, TextOptions reading = {})
      : AnyModel(detail::token_model_of<Core>(std::make_shared<Model>(std::move(typed))), std::move(words), searching,
                 std::move(reading)) {}

  Translator(const Translator&) = default;
  Translator(Translator&&) noexcept = default;
  ~Translator() = default;

  /// A reference cannot be pointed elsewhere, so the whole object is made again.
  Translator& operator=(Translator other) noexcept {
    std::destroy_at(this);
    std::construct_at(this, std::move(other));
    return *this;
  }

  /// As `load_model`. `known` names the sublayers that the folder may ask for.
  static Translator load(const std::filesystem::path& path,
                         const SublayerRegistry<typename Model::backend_type>& known = Model::default_sublayers()) {
    return Translator(detail::load_on(detail::device_for<Model>(known), path));
  }

 private:
  friend detail::Access;

  explicit Translator(AnyModel any) : AnyModel(std::move(any)) {}
};

}  // namespace maskattn
