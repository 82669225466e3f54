// The examples that a trainer learns from: the caller's own, or packed ones, of which it unpacks a batch at a time.
#pragma once

#include <functional>
#include <numeric>
#include <ranges>
#include <span>
#include <vector>

#include "maskattn/train/packed_examples.hpp"

namespace maskattn {

/// Changes a copy of an example before a step learns from it. Whatever is random in that must come from the `Rng`.
using Augmentation = std::function<void(Example&, const Rng&)>;

namespace detail {

/// Some examples, by their places in the corpus.
using Chosen = std::span<const Index>;

/// Examples that will be read later, and so must not be a temporary.
struct LastingExamples : std::span<const Example> {
  LastingExamples() = default;
  template <std::ranges::borrowed_range Range>
  LastingExamples(Range&& range) : std::span<const Example>(range) {}  // NOLINT(bugprone-forwarding-reference-overload)
};

/// It does not own them.
class ExampleSource {
 public:
  ExampleSource() = default;
  template <std::ranges::borrowed_range Range>
  ExampleSource(Range&& range) : plain_(range) {}  // NOLINT(bugprone-forwarding-reference-overload)
  ExampleSource(const PackedExamples& packed) : packed_(&packed) {}
  ExampleSource(PackedExamples&&) = delete;

  Index size() const { return packed_ != nullptr ? packed_->size() : std::ssize(plain_); }

  // Both count the end tokens.
  Index target_tokens(Index i) const {
    return 1 + (packed_ != nullptr ? packed_->target_size(i) : std::ssize(plain_[i].target));
  }
  Index all_tokens(Index i) const {
    return 1 + (packed_ != nullptr ? packed_->source_size(i) : std::ssize(plain_[i].source)) + target_tokens(i);
  }

  /// Where a batch finds the chosen examples.
  struct Fetched {
    std::span<const Example> examples;
    Chosen chosen;
  };

  /// Valid until the next call. Each example is augmented by its own stream within `rng`.
  Fetched fetch(Chosen chosen, const Augmentation& augment = {}, const Rng& rng = Rng()) {
    if (packed_ == nullptr && !augment) return {plain_, chosen};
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
    if (packed_ != nullptr) return packed_->read(i, example);
    example = plain_[i];
    if (example.place < 0) example.place = i;
  }

  std::span<const Example> plain_;
  const PackedExamples* packed_ = nullptr;
  std::vector<Example> unpacked_;
  std::vector<Index> places_;
};

}  // namespace detail
}  // namespace maskattn
