// What a tokenizer makes of a text: the ids, and where each came from.
#pragma once

#include <cstddef>
#include <vector>

#include "maskattn/core/tokens.hpp"

namespace maskattn {

/// The bytes of a text from `begin` up to `end`.
struct TextRange {
  std::size_t begin = 0;
  std::size_t end = 0;

  friend bool operator==(const TextRange&, const TextRange&) = default;
};

/// Each list has an entry for each token.
struct Encoding {
  Tokens ids{};
  Tokens type_ids{};                 ///< As the model takes them. BERT's are 1 for the second text of a pair.
  std::vector<TextRange> offsets{};  ///< In the token's own text. Empty for those that the post-processor adds.
  std::vector<int> words{};          ///< The pre-tokenised word, from 0 in each text. -1 for those that it adds.

  friend bool operator==(const Encoding&, const Encoding&) = default;
};

}  // namespace maskattn
