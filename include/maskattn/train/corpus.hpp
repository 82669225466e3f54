// Turns sentence pairs into examples, and accounts for those that cannot be used.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "maskattn/core/random.hpp"
#include "maskattn/core/shape.hpp"
#include "maskattn/text/vocabulary.hpp"

namespace maskattn::detail {

/// Leaves out pairs with an empty side, or a side that with its end token exceeds `max_positions`, and warns of them.
inline std::vector<Example> encode_corpus(const ParallelText& text, const Vocabulary& vocabulary, Index max_positions,
                                          const std::function<void(const std::string&)>& warn) {
  struct Fault {
    std::string what;
    Index count = 0;
    std::string first{};
  };
  Fault empty{"an empty side"};
  Fault too_long{concat("a side of more than max_positions = ", max_positions, " tokens")};
  const auto usable = [&](const Tokens& side, const std::string& file, std::size_t line) {
    if (!side.empty() && std::ssize(side) < max_positions) return true;
    Fault& fault = side.empty() ? empty : too_long;
    if (fault.count++ == 0) fault.first = concat(file, ':', line);
    return false;
  };

  require(text.sources.size() == text.targets.size(), "ParallelText: ", text.sources.size(), " sources but ",
          text.targets.size(), " targets");
  std::vector<Example> examples;
  for (std::size_t i = 0; i < text.sources.size(); ++i) {
    Example example{vocabulary.encode(text.sources[i]), vocabulary.encode(text.targets[i])};
    if (usable(example.source, text.source_name, i + 1) && usable(example.target, text.target_name, i + 1)) {
      examples.push_back(std::move(example));
    }
  }
  for (const Fault& fault : {empty, too_long}) {
    if (fault.count == 0) continue;
    warn(concat(fault.first, ": left out a pair with ", fault.what, " (", fault.count, " in all)"));
  }
  require(!examples.empty(), text.source_name, " and ", text.target_name, ": none of the ", text.sources.size(),
          " pairs can be used");
  return examples;
}

/// Changes with any token or its place. Training state holds it, so it must never change for the same examples.
inline std::string fingerprint(std::span<const Example> examples) {
  Rng hash;
  for (const Example& example : examples) {
    for (const Tokens* side : {&example.source, &example.target}) {
      hash = hash.fold(side->size());
      for (const Token token : *side) hash = hash.fold(static_cast<std::uint64_t>(token));
    }
  }
  return std::to_string(hash.bits());
}

}  // namespace maskattn::detail
