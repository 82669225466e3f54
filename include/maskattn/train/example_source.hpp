// The examples that a trainer learns from: the caller's own, or packed ones, of which it unpacks a batch at a time.
#pragma once

#include <numeric>
#include <ranges>
#include <span>
#include <vector>

#include "maskattn/io/packed_examples.hpp"

namespace maskattn::detail {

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

  /// Valid until the next call.
  Fetched fetch(Chosen chosen) {
    if (packed_ == nullptr) return {plain_, chosen};
    if (unpacked_.size() < chosen.size()) unpacked_.resize(chosen.size());
    for (std::size_t i = 0; i < chosen.size(); ++i) packed_->read(chosen[i], unpacked_[i]);
    places_.resize(chosen.size());
    std::iota(places_.begin(), places_.end(), 0);
    return {unpacked_, places_};
  }

 private:
  std::span<const Example> plain_;
  const PackedExamples* packed_ = nullptr;
  std::vector<Example> unpacked_;
  std::vector<Index> places_;
};

}  // namespace maskattn::detail
