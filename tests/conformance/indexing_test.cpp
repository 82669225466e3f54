// The operations that choose, add up or order elements along an axis, against double precision.
#include <string>

#include "conformance/checks.hpp"

using namespace conformance;

namespace {

void compare_along_axis(const std::string& operation, const IndexingProblem& p) {
  INFO(operation, " of ", p.x, " along ", p.axis, ", indices ", p.indices);
  compare_with_reference(full_precision, [&](const Scenarios& run) { return run.indexing.at(operation)(p); });
}

}  // namespace

TEST_CASE("gather, take and scatter_add agree with the reference, with repeats, broadcasts and strides") {
  for (const IndexingProblem& p : std::vector<IndexingProblem>{
           {.x = {7}, .axis = 0, .indices = {300}},
           {.x = {3, 5}, .axis = 1, .indices = {3, 0}},
           {.x = {40, 19}, .axis = 0, .storage = Storage::spaced, .indices = {33, 1}},
           {.x = {3, 9, 4}, .axis = 1, .storage = Storage::by_columns, .indices = {3, 2, 4}},
           {.x = {2, 3, 6, 5}, .axis = 2, .storage = Storage::reversed, .indices = {2, 1, 8, 1}},
       }) {
    compare_along_axis("gather", p);
    compare_along_axis("scatter_add", p);
  }
  compare_along_axis("gather", {.x = {2, 1, 5}, .axis = 2, .indices = {2, 6, 3}});
}

TEST_CASE("cumsum agrees with the reference, within sequences too") {
  for (const Shape& shape : {Shape{2, 0, 3}, Shape{5, 32, 1}, Shape{2, 70, 3}, Shape{1, 1100, 1}}) {
    compare_along_axis("cumsum", {.x = shape, .axis = 1, .storage = Storage::spaced});
  }
  compare_along_axis("cumsum", {.x = {2200, 2}, .sequences = {0, 32, 1, 1200, 0, 900, 67, 0}});
}

TEST_CASE("argsort, topk, argmax and argmin agree with the reference exactly") {
  for (const Shape& shape : {Shape{0, 3, 1}, Shape{3, 1, 2}, Shape{9, 5, 1}, Shape{2, 67, 3}, Shape{1, 600, 1}}) {
    for (const Index k : {std::min<Index>(3, shape[1]), shape[1] / 2}) {
      compare_along_axis("order", {.x = shape, .axis = 1, .storage = Storage::by_columns, .k = k});
    }
  }
}
