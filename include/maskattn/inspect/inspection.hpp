// All that is to be shown of a model, and its statistics as text.
#pragma once

#include <optional>
#include <ostream>
#include <string>
#include <vector>

#include "maskattn/analysis/results.hpp"
#include "maskattn/pipeline/training_log.hpp"
#include "maskattn/text/result_table.hpp"

namespace maskattn {

struct InspectedSentence {
  Index number = 1;  ///< In its file, from 1.
  std::string source{};
  std::string target{};
  std::vector<AttentionMap> maps{};
};

/// `inspect` fills one, but any part may be given by hand or cleared. An empty part is not drawn.
struct Inspection {
  std::string title{};
  std::string description{};
  std::vector<InspectedSentence> sentences{};
  std::vector<DistanceCurve> curves{};
  Index measured = 0;  ///< How many sentences the two statistics cover.
  std::vector<Localness> localness{};
  std::optional<double> locality_entropy{};
  std::vector<LogEntry> training{};
};

namespace detail {

/// In percent.
inline ResultTable localness_table(const std::vector<Localness>& rows) {
  ResultTable table{2, {{"Sublayer", "Kind"}}};
  for (const Index radius : Localness::radii) table.rows.back().push_back(concat("Within ", radius));
  for (const Localness& row : rows) {
    table.rows.push_back({row.sublayer, row.kind});
    for (const double share : row.within) table.rows.back().push_back(fixed(100 * share, 1) + '%');
  }
  return table;
}

inline std::string localness_caption(const Inspection& found) {
  return concat("The share of attention within 1, 2 and 4 tokens of its query, over ", found.measured,
                found.measured == 1 ? " sentence." : " sentences.");
}

inline std::string entropy_caption(double bits) {
  return concat("The locality entropy of cross-attention is ", fixed(bits, 3), " bits.");
}

}  // namespace detail

/// The localness table, and the locality entropy.
inline std::ostream& operator<<(std::ostream& out, const Inspection& found) {
  if (!found.localness.empty()) {
    out << detail::markdown(detail::localness_table(found.localness)) << '\n'
        << detail::localness_caption(found) << '\n';
  }
  if (found.locality_entropy) out << detail::entropy_caption(*found.locality_entropy) << '\n';
  return out;
}

}  // namespace maskattn
