// All operations that are not element-wise. peers/torch_operations.py has the same names.
#include "problem.hpp"

namespace bench {
namespace {

using P = const Problem&;

/// A view costs nothing until it is read, so these are timed with the copy that puts them in order.
Var<> in_order(const Var<>& view) { return reshape(view, {-1}); }

Var<> product_of_halves(P p) {
  const std::vector<Var<>> halves = split(p.x[0], 2, p.axis);
  return halves[0] * halves[1];
}

Var<> padded(P p) { return pad(p.x[0], p.axis, {1, 2}); }

Var<> convolved(P p) {
  const std::vector<Index>& n = p.numbers;
  return conv1d(p.x[0], p.x[1], p.x[2], {.stride = n[0], .dilation = n[1], .groups = n[2], .padding = n[3]});
}

}  // namespace

Operations structured() {
  return {
      {"sum-all", [](P p) { return sum(p.x[0]); }},
      {"max-all", [](P p) { return max(p.x[0]); }},
      {"sum", [](P p) { return sum(p.x[0], p.axis); }},
      {"mean", [](P p) { return mean(p.x[0], p.axis); }},
      {"max", [](P p) { return max(p.x[0], p.axis); }},
      {"min", [](P p) { return min(p.x[0], p.axis); }},
      {"variance", [](P p) { return variance(p.x[0], p.axis); }},
      {"logsumexp", [](P p) { return logsumexp(p.x[0], p.axis); }},
      {"softmax", [](P p) { return softmax(p.x[0], p.axis); }},
      {"log-softmax", [](P p) { return log_softmax(p.x[0], p.axis); }},

      {"clone", [](P p) -> Var<> { return p.x[0].value().clone(); }},
      {"normal", [](P p) -> Var<> { return Tensor<>::normal(p.x[0].shape(), Rng(1)); }},
      {"transpose", [](P p) { return in_order(transpose(p.x[0], 0, -1)); }},
      {"permute", [](P p) { return in_order(permute(p.x[0], AxisList(p.numbers))); }},
      {"flip", [](P p) { return in_order(flip(p.x[0], p.axis)); }},
      {"slice", [](P p) { return in_order(p.x[0].slice(p.axis, 1, p.x[0].shape()[p.axis] - 1)); }},
      {"split", product_of_halves},
      {"concatenate", [](P p) { return concatenate(p.x, p.axis); }},
      {"stack", [](P p) { return stack(p.x, p.axis); }},
      {"pad", padded},

      {"take", [](P p) { return take(p.x[0], p.ids, p.axis); }},
      {"gather", [](P p) { return gather(p.x[0], p.ids, p.axis); }},
      {"scatter-add", [](P p) { return scatter_add(p.x[0], p.ids, p.x[1], p.axis); }},
      {"cumsum", [](P p) { return cumsum(p.x[0], p.axis); }},
      {"cumsum-packed", [](P p) { return cumsum(p.x[0], p.sequences); }},
      {"argmax", [](P p) { return argmax(p.x[0], p.axis); }},
      {"argmin", [](P p) { return argmin(p.x[0], p.axis); }},
      {"argsort", [](P p) { return argsort(p.x[0], p.axis); }},
      {"sort", [](P p) { return sort(p.x[0], p.axis); }},
      {"topk", [](P p) { return topk(p.x[0], p.numbers[0], p.axis).values; }},

      {"sum-pool", [](P p) { return sum_pool(p.x[0], p.sequences); }},
      {"mean-pool", [](P p) { return mean_pool(p.x[0], p.sequences); }},
      {"max-pool", [](P p) { return max_pool(p.x[0], p.sequences); }},

      {"matmul", [](P p) { return matmul(p.x[0], p.x[1]); }},
      {"matvec", [](P p) { return matmul(p.x[0], p.x[1]); }},
      {"matmul-batched", [](P p) { return matmul(p.x[0], p.x[1]); }},
      {"conv1d", convolved},
      {"conv1d-grouped", convolved},
      {"conv1d-depthwise", convolved},
      {"linear", [](P p) { return linear(p.x[0], p.x[1], p.x[2]); }},
      {"layer-norm", [](P p) { return layer_norm(p.x[0], p.x[1], p.x[2]); }},
      {"rms-norm", [](P p) { return rms_norm(p.x[0], p.x[1]); }},
      {"attention", [](P p) { return attention(p.x[0], p.x[1], p.x[2]); }},
      {"attention-of-one", [](P p) { return attention(p.x[0], p.x[1], p.x[2]); }},
      {"dropout", [](P p) { return dropout(p.x[0], {.rate = 0.1}); }},
      {"embedding", [](P p) { return embedding(p.x[0], p.ids); }},
      {"cross-entropy", [](P p) { return cross_entropy(p.x[0], p.ids).total; }},
      {"squared-error", [](P p) { return squared_error(p.x[0], p.x[1]); }},
      {"binary-cross-entropy", [](P p) { return binary_cross_entropy(p.x[0], p.x[1].value()); }},
  };
}

}  // namespace bench
