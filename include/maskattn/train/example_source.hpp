// The examples that a trainer learns from: plain ones, or packed ones, of which it unpacks a batch at a time.
#pragma once

#include <concepts>
#include <functional>
#include <memory>
#include <numeric>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "maskattn/train/epoch_order.hpp"
#include "maskattn/train/packed_examples.hpp"

namespace maskattn {

/// Changes a copy of an example before a step learns from it. Whatever is random in that must come from the `Rng`.
using Augmentation = std::function<void(Example&, const Rng&)>;

namespace detail {

/// It borrows plain examples for the length of a call, unless they are moved in. To keep it longer, take `owning()`.
class ExampleSource {
 public:
  ExampleSource() = default;
  template <class Range>
    requires std::convertible_to<const Range&, std::span<const Example>>
  ExampleSource(const Range& range) : plain_(range) {}
  ExampleSource(std::vector<Example>&& examples)
      : owned_(std::make_shared<const std::vector<Example>>(std::move(examples))), plain_(*owned_) {}
  ExampleSource(const PackedExamples& packed) : packed_(packed) {}

  /// With a copy of any examples that this one only borrows.
  ExampleSource owning() const {
    return owned_ || packed_ ? *this : ExampleSource(std::vector<Example>(plain_.begin(), plain_.end()));
  }

  Index size() const { return packed_ ? packed_->size() : std::ssize(plain_); }

  // Both count the end tokens.
  Index target_tokens(Index i) const { return 1 + (packed_ ? packed_->target_size(i) : std::ssize(plain_[i].target)); }
  Index all_tokens(Index i) const {
    return 1 + (packed_ ? packed_->source_size(i) : std::ssize(plain_[i].source)) + target_tokens(i);
  }

  /// Where a batch finds the chosen examples.
  struct Fetched {
    std::span<const Example> examples;
    Chosen chosen;
  };

  /// Valid until the next call. Each example is augmented by its own stream within `rng`.
  Fetched fetch(Chosen chosen, const Augmentation& augment = {}, const Rng& rng = Rng()) {
    if (!packed_ && !augment) return {plain_, chosen};
    if (unpacked_.size() < chosen.size()) unpacked_.resize(chosen.size());
    for (std::size_t i = 0; i < chosen.size(); ++i) {
      Example& example = unpacked_[i];
      read(chosen[i], example);
      const Index place = example.place;
      if (augment) augment(example, rng.fold(place));
      example.place = place;
    }
    places_.resize(chosen.size());
    std::iota(places_.begin(), places_.end(), 0);
    return {unpacked_, places_};
  }

 private:
  void read(Index i, Example& example) const {
    if (packed_) return packed_->read(i, example);
    example = plain_[i];
    if (example.place < 0) example.place = i;
  }

  std::shared_ptr<const std::vector<Example>> owned_;
  std::span<const Example> plain_;
  std::optional<PackedExamples> packed_;
  std::vector<Example> unpacked_;
  std::vector<Index> places_;
};

}  // namespace detail
}  // namespace maskattn
