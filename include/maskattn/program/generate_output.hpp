// What `maskattn generate` writes, as text or JSON, to stdout or a file.
#pragma once

#include <ostream>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "maskattn/corpus/query.hpp"
#include "maskattn/program/output_file.hpp"
#include "maskattn/text/json.hpp"

namespace maskattn::detail::cli {

class GenerateOutput {
 public:
  GenerateOutput(std::string path, bool json, bool several) : file_(std::move(path)), json_(json), several_(several) {}

  void write(std::span<const Query> queries, std::span<const std::vector<Translation>> lists) {
    std::ostream& out = file_.stream();
    for (std::size_t i = 0; i < queries.size(); ++i) {
      if (json_) {
        write_json(out, lists[i]);
      } else {
        write_text(out, queries[i], lists[i]);
      }
    }
    finish();
  }

  /// A part of a line that is still being made. Returns whether it could be written.
  bool write_piece(std::string_view piece) { return static_cast<bool>(file_.stream() << piece << std::flush); }

  void finish() { file_.flush(); }

 private:
  static Json as_json(const Translation& result) {
    Json object{{"text", result.text},
                {"score", result.hypothesis.score},
                {"log_probability", result.hypothesis.log_probability},
                {"truncated", result.hypothesis.truncated || result.dropped_tokens > 0},
                {"ids", result.hypothesis.tokens}};
    if (!result.missing_terms.empty()) object["missing_terms"] = result.missing_terms;
    if (!result.error.empty()) object["error"] = result.error;
    return object;
  }

  void write_json(std::ostream& out, std::span<const Translation> list) const {
    Json object = as_json(list.front());
    for (const Translation& each : several_ ? list : list.first(0)) object["n_best"].push_back(as_json(each));
    out << object.dump(-1, ' ', false, Json::error_handler_t::replace) << '\n';
  }

  void write_text(std::ostream& out, const Query& query, std::span<const Translation> list) const {
    for (const Translation& each : list) {
      if (several_) out << query.id.value_or(0) << '\t' << each.hypothesis.score << '\t';
      out << each.text << '\n';
    }
  }

  OutputFile file_;
  bool json_;
  bool several_;
};

}  // namespace maskattn::detail::cli
