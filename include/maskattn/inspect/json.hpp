// An `Inspection` as JSON, for other tools to draw.
#pragma once

#include <cmath>
#include <string>
#include <utility>

#include "maskattn/inspect/inspection.hpp"
#include "maskattn/text/json.hpp"

namespace maskattn {
namespace detail {

/// Rounds to six decimals, about the precision of fp32, which halves the file's size.
inline Json rounded(AttentionMap::Numbers numbers) {
  for (auto& head : numbers) {
    for (auto& row : head) {
      for (double& x : row) x = std::round(x * 1e6) / 1e6;
    }
  }
  return numbers;
}

inline Json json_of(const AttentionMap& map) {
  return {{"sublayer", map.sublayer},  {"kind", map.kind},
          {"cross", map.cross},        {"cut", map.cut},
          {"queries", map.queries},    {"keys", map.keys},
          {"mask", rounded(map.mask)}, {"attention", rounded(map.attention)}};
}

inline Json json_of(const DistanceCurve& curve) {
  return {{"sublayer", curve.sublayer},
          {"causal", curve.causal},
          {"by_offset", curve.by_offset},
          {"by_head", curve.by_head}};
}

inline Json json_of(const Localness& row) {
  Json within;
  for (std::size_t r = 0; r < row.within.size(); ++r) within[std::to_string(Localness::radii[r])] = row.within[r];
  return {{"sublayer", row.sublayer}, {"kind", row.kind}, {"within", within}};
}

inline Json json_of(const LogEntry& entry) {
  return {{"step", entry.step},
          {"loss", entry.loss},
          {"validation_loss", entry.validation_loss},
          {"rate", entry.rate},
          {"tokens_per_second", entry.tokens_per_second}};
}

inline Json json_list(const auto& items) {
  Json list = Json::array();
  for (const auto& item : items) list.push_back(json_of(item));
  return list;
}

}  // namespace detail

/// One object, on one line. A number that is absent or not finite is null.
inline std::string json_text(const Inspection& found) {
  Json sentences = Json::array();
  for (const InspectedSentence& sentence : found.sentences) {
    sentences.push_back({{"number", sentence.number},
                         {"source", sentence.source},
                         {"target", sentence.target},
                         {"maps", detail::json_list(sentence.maps)}});
  }
  const Json all{{"title", found.title},
                 {"description", found.description},
                 {"measured", found.measured},
                 {"localness", detail::json_list(found.localness)},
                 {"locality_entropy", found.locality_entropy.value_or(LogEntry::absent)},
                 {"curves", detail::json_list(found.curves)},
                 {"training", detail::json_list(found.training)},
                 {"sentences", std::move(sentences)}};
  return all.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace maskattn
