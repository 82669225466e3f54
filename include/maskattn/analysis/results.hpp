// What the measures of a model give, as plain numbers on the host.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <string>
#include <vector>

#include "maskattn/layers/names.hpp"

namespace maskattn {

/// Of one sublayer.
struct AttentionMap {
  /// By head, query and key.
  using Numbers = std::vector<std::vector<std::vector<double>>>;

  std::string sublayer{};
  std::string kind{};
  bool cross = false;
  bool cut = false;                    ///< The sequence goes on past the queries or the keys that are here.
  std::vector<std::string> queries{};  ///< The labels of the rows.
  std::vector<std::string> keys{};     ///< And of the columns.
  Numbers mask{};                      ///< M over its row's largest value. Such a factor cancels in the attention.
  Numbers attention{};
};

struct MapOptions {
  /// Each is a kind, such as "dman", or a name or its start, such as "encoder.layers.0". None stands for all.
  std::vector<std::string> sublayers{};
  Index max_tokens = 64;  ///< Later queries and keys are left out, as a map grows with the square.
};

/// The share of a sublayer's attention that falls near its query.
struct Localness {
  static constexpr std::array<Index, 3> radii{1, 2, 4};

  std::string sublayer{};
  std::string kind{};
  std::array<double, radii.size()> within{};  ///< From 0 to 1, for each radius.
};

/// Two of the three terms of M[t, s] = sigmoid(x_t . w + P[t - s] + U[h]).
struct DistanceCurve {
  std::string sublayer{};
  bool causal = false;              ///< Then negative offsets are never used, and so have not been learned.
  std::vector<double> by_offset{};  ///< P, from -reach to reach.
  std::vector<double> by_head{};    ///< U.

  Index reach() const { return std::ssize(by_offset) / 2; }

  /// For a query whose own term is 0. The offset is t - s.
  double mask(Index head, Index offset) const {
    return 1 / (1 + std::exp(-by_offset.at(reach() + std::clamp(offset, -reach(), reach())) - by_head.at(head)));
  }
};

namespace detail {

inline bool is_chosen(const std::vector<std::string>& choices, const std::string& sublayer, const std::string& kind) {
  return choices.empty() || std::ranges::any_of(choices, [&](const std::string& choice) {
           return mentions(kind, in_full(choice)) || (sublayer + '.').starts_with(choice + '.');
         });
}

}  // namespace detail
}  // namespace maskattn
