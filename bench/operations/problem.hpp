// The inputs of one timed operation, and the table in which each file of this folder lists its operations.
#pragma once

#include <functional>
#include <map>
#include <maskattn/layers.hpp>
#include <string>
#include <variant>
#include <vector>

namespace bench {

using namespace maskattn;  // NOLINT(google-build-using-namespace): a benchmark of all its operations

struct Problem {
  std::vector<Var<>> x;
  int axis = -1;
  std::vector<Index> numbers;  ///< Whatever else the operation takes, such as a stride.
  Sequences sequences;
  Indices ids;
};

using Result = std::variant<Var<>, Indices>;
using Operations = std::map<std::string, std::function<Result(const Problem&)>>;

Operations element_wise();
Operations structured();

}  // namespace bench
