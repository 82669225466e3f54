// Attention on the caller's memory: layouts, grouped heads, and the passes without a tape.
#include <maskattn/maskattn.hpp>

#include "support/numbers.hpp"

using namespace maskattn;
using support::distance;

namespace {

Tensor<> float_noise(const Shape& shape, int seed) { return Tensor<>::normal(shape, Rng(seed)); }
Tensor<> unwritten(const Shape& shape) { return Tensor<>::full(shape, std::nan("")); }

/// [B, T, H, d] as [B, H, T, d] or the reverse, without a copy.
Tensor<> middle_swapped(const Tensor<>& x) { return x.transposed(1, 2); }

auto learned(const auto& a, const auto& b, const auto& p) { return sigmoid(per_query(a) * per_key(b) + per_offset(p)); }

}  // namespace

TEST_CASE("every layout gives the bits of packed rows") {
  Tensor<> q = float_noise({2, 70, 3, 5}, 1);
  Tensor<> k = float_noise({2, 90, 3, 5}, 2);
  Tensor<> v = float_noise({2, 90, 3, 9}, 3);
  const auto mask = learned(float_noise({140}, 4), float_noise({180, 3}, 5), float_noise({7}, 6));
  const AttentionOptions packed{.heads = 3, .sequences = {70, 70}, .key_sequences = {90, 90}};
  const Var<> expected = attention(q.reshape({140, 15}), k.reshape({180, 15}), v.reshape({180, 27}), mask, packed);
  const Tensor<> weights = attention_weights(q.reshape({140, 15}), k.reshape({180, 15}), mask, packed);

  const Var<> by_time = attention(q, k, v, mask, {.layout = Layout::bthd});
  CHECK(by_time.shape() == Shape{2, 70, 3, 9});
  CHECK(distance(by_time, expected) == 0);
  CHECK(distance(attention_weights(q, k, mask, {.layout = Layout::bthd}), weights) == 0);

  const Var<> joined =
      attention(q.reshape({2, 70, 15}), k.reshape({2, 90, 15}), v.reshape({2, 90, 27}), mask, {.heads = 3});
  CHECK(joined.shape() == Shape{2, 70, 27});
  CHECK(distance(joined, expected) == 0);

  Tensor<> by_head = attention(middle_swapped(q).clone(), middle_swapped(k), middle_swapped(v).clone(), mask).value();
  CHECK(by_head.shape() == Shape{2, 3, 70, 9});
  CHECK(distance(middle_swapped(by_head), expected) == 0);
  Tensor<> head_weights = attention_weights(middle_swapped(q), middle_swapped(k), mask);
  CHECK(head_weights.shape() == Shape{2, 3, 70, 90});
  CHECK(distance(middle_swapped(head_weights), weights) == 0);
}

TEST_CASE("a key head serves a run of query heads") {
  const Tensor<> q = float_noise({1, 4, 20, 8}, 1);
  const Tensor<> k = float_noise({1, 2, 20, 8}, 2);
  Tensor<> repeated = Tensor<>::empty(q.shape());
  for (Index head = 0; head < 4; ++head) repeated.slice(1, head, 1).assign(k.slice(1, head / 2, 1));
  CHECK(distance(attention(q, k, k), attention(q, repeated, repeated)) == 0);
}

TEST_CASE("a scale replaces one over the root of the width") {
  const Tensor<> q = Tensor<>::full({1, 4}, 1);
  const Tensor<> k({2, 4}, {0, 0, 0, 0, 1, 1, 1, 1});
  CHECK(distance(attention_weights(q, k, mask::full, {.scale = std::log(3) / 4}), {0.25, 0.75}) < 1e-6);
}

TEST_CASE("without a tape, the passes overwrite the caller's memory with the tape's results") {
  const Shape shape{2, 150, 2, 8};
  const AttentionOptions options{.causal = true, .layout = Layout::bthd};
  const Tensor<> qkv = float_noise({2, 150, 6, 8}, 1);
  const Tensor<> dy = float_noise(shape, 2);
  const Tensor<> gate = float_noise({300}, 3);
  const Tensor<> table = float_noise({9}, 4);

  Tape tape;
  const std::array x{tape.variable(qkv.slice(2, 0, 2)), tape.variable(qkv.slice(2, 2, 2)),
                     tape.variable(qkv.slice(2, 4, 2)), tape.variable(gate), tape.variable(table)};
  const Var<> expected = attention(x[0], x[1], x[2], learned(x[3], x[3], x[4]), options);
  tape.backward(sum(expected * dy));

  Tensor<> y = unwritten(shape);
  Tensor<> d_qkv = unwritten(qkv.shape());
  Tensor<> d_table = unwritten({9});
  SUBCASE("in rows") {}
  SUBCASE("in columns") {
    y = unwritten({2, 150, 8, 2}).transposed();
    d_qkv = unwritten({2, 150, 8, 6}).transposed();
    d_table = unwritten({9, 2}).slice(1, 0, 1);
  }
  const Tensor<> d_gate = unwritten({300});
  const auto twice = with_gradient(gate, d_gate);
  const auto mask = learned(twice, twice, with_gradient(table.reshape(d_table.shape()), d_table));
  const auto pass = attention_into(y, qkv.slice(2, 0, 2), qkv.slice(2, 2, 2), qkv.slice(2, 4, 2), mask, options);
  CHECK(distance(y, expected) == 0);
  for (int repeat = 0; repeat < 2; ++repeat) {
    pass.backward(dy, d_qkv.slice(2, 0, 2), d_qkv.slice(2, 2, 2), d_qkv.slice(2, 4, 2));
    for (Index i = 0; i < 3; ++i) CHECK(distance(d_qkv.slice(2, 2 * i, 2), x[i].grad()) == 0);
    CHECK(distance(d_gate, x[3].grad()) == 0);
    CHECK(distance(d_table, x[4].grad()) == 0);
  }
}

TEST_CASE("raw memory and Eigen matrices are written in place, and a gradient can be left out") {
  const Eigen::MatrixXf scores = Eigen::MatrixXf::Zero(3, 1);
  const std::vector<float> v{1, 2, 6};
  const std::vector<float> dy{1, 1, 1};
  Eigen::MatrixXf y(3, 1);
  std::vector<float> dv(3);
  attention_into(y, scores, scores, View(v.data(), {3, 1}), mask::causal)
      .backward(View(dy.data(), {3, 1}), nullptr, nullptr, View(dv.data(), {3, 1}));
  CHECK(distance(Tensor<>::borrow(y), {1, 1.5, 3}) < 1e-6);
  CHECK(distance(dv, {11.0 / 6, 5.0 / 6, 1.0 / 3}) < 1e-6);
}

TEST_CASE("tensors that do not fit are errors that name them") {
  const Tensor<> x = Tensor<>::zeros({2, 4, 5, 8});
  const Tensor<> y = Tensor<>::zeros(x.shape());
  CHECK_ERROR(attention(x, x, Tensor<>::zeros({5, 8})), "[2, 4, 5, 8] and [5, 8]");
  CHECK_ERROR(attention(x, x.slice(0, 0, 1), x.slice(0, 0, 1)), "batches of 2, 1 and 1");
  CHECK_ERROR(attention(x, x.slice(1, 0, 3), x.slice(1, 0, 3)), "q has 4 heads, k 3 and v 3");
  CHECK_ERROR(attention(x, x, x, mask::full, {.heads = 5}), "read as [batch, heads, rows, width]");
  CHECK_ERROR(attention(x, x, x, mask::full, {.sequences = {4, 6}}), "Pack the rows");
  CHECK_ERROR(attention(x, x, x, mask::full, {.scale = std::nan("")}), "the scale is");
  const Tensor<> rows = Tensor<>::zeros({5, 8});
  CHECK_ERROR(attention(rows, rows, rows, mask::full, {.heads = 4, .key_heads = 3}), "key_heads is 3");
  CHECK_ERROR(attention(rows, rows, rows, mask::full, {.heads = 4, .key_heads = 2}), "key_heads = 2 needs 4");

  CHECK_ERROR(attention_into(rows, x, x, x), "y has shape [5, 8], not [2, 4, 5, 8]");
  CHECK_ERROR(attention_into(x, x, x, x), "y needs memory of its own");
  CHECK_ERROR(attention_into(y.read_only(), x, x, x), "read-only");
  float one = 0;
  CHECK_ERROR(attention_into(View(&one, x.shape(), {0, 0, 0, 0}), x, x, x), "y has strides that give several elements");
  const auto pass = attention_into(y, x, x, x);
  const Tensor<> d = Tensor<>::zeros(x.shape());
  CHECK_ERROR(pass.backward(rows, d, nullptr, nullptr), "dy has shape [5, 8]");
  CHECK_ERROR(pass.backward(x, d, d, nullptr), "dk needs memory of its own, but overlaps dq");
  CHECK_ERROR(with_gradient(x, rows), "but the gradient [5, 8]");
  CHECK_ERROR(with_gradient(x, x), "shares it with the values");

  Tape tape;
  CHECK_ERROR(attention_into(y, tape.variable(x), x, x), "would get no gradient");
  CHECK_ERROR(attention_into(y, x, x, x, per_head(tape.variable(Tensor<>::zeros({4})))), "use with_gradient");
}

TEST_CASE("an output that overlaps anything is an error") {
  const Tensor<> buffer = float_noise({30, 4}, 1);
  const auto rows = [&](Index first) { return buffer.slice(0, first, 5); };
  const auto column = [&](Index first) { return rows(first).slice(1, 2, 1); };
  const Tensor<> x = float_noise({5, 4}, 2);
  const Tensor<> p = float_noise({5, 1}, 3);
  CHECK_ERROR(attention_into(rows(4), x, x, rows(0)), "y needs memory of its own, but overlaps v");
  CHECK_ERROR(attention_into(rows(4), x, x, x, per_key(column(8))), "overlaps a tensor of the mask");
  std::vector<float> raw(8);
  CHECK_ERROR(attention_into(View(raw.data(), {5, 4}, {1, 1}), x, x, x), "y has strides that give several elements");
  CHECK_ERROR(with_gradient(column(0), column(4)), "shares it with the values");

  const auto pass = attention_into(rows(5), rows(0), x, x, exp(per_key(with_gradient(p, column(25)))));
  CHECK_ERROR(pass.backward(x, rows(1), nullptr, nullptr), "dq needs memory of its own, but overlaps q");
  CHECK_ERROR(pass.backward(x, nullptr, rows(9), nullptr), "dk needs memory of its own, but overlaps y");
  CHECK_ERROR(pass.backward(rows(10), nullptr, nullptr, rows(14)), "dv needs memory of its own, but overlaps dy");
  CHECK_ERROR(pass.backward(x, rows(10), nullptr, rows(14)), "dv needs memory of its own, but overlaps dq");
  CHECK_ERROR(pass.backward(x, rows(21), nullptr, nullptr), "with_gradient needs memory of its own, but overlaps dq");
  pass.backward(x, rows(10), rows(15), rows(20));

  const auto shared = exp(per_key(with_gradient(p, column(25))) + per_query(with_gradient(p.clone(), column(25))));
  CHECK_ERROR(attention_into(rows(5), x, x, x, shared).backward(x, nullptr, nullptr, nullptr),
              "but overlaps the gradient of a with_gradient");
}

TEST_CASE("all eight tensors of a pass may be interleaved in one buffer") {
  const Tensor<> buffer = float_noise({20, 8 * 3}, 1);
  const auto part = [&](Index i) { return buffer.slice(1, 3 * i, 3); };
  Tape tape;
  const std::array x{tape.variable(part(1)), tape.variable(part(2)), tape.variable(part(3))};
  const Var<> loss = sum(attention(x[0], x[1], x[2]) * part(4));
  attention_into(part(0), part(1), part(2), part(3)).backward(part(4), part(5), part(6), part(7));
  tape.backward(loss);
  for (Index i = 0; i < 3; ++i) CHECK(distance(part(5 + i), x[i].grad()) == 0);
}

TEST_CASE("a pass refuses to go backward after a write to what it reads") {
  const std::array<const char*, 5> names{"y", "q", "k", "v", "a tensor of the mask"};
  for (std::size_t i = 0; i < names.size(); ++i) {
    for (const bool through_pointer : {false, true}) {
      std::array x{unwritten({5, 1}), float_noise({5, 1}, 1), float_noise({5, 1}, 2), float_noise({5, 1}, 3),
                   float_noise({5, 1}, 4)};
      float* early = through_pointer ? x[i].mutable_view().data() : nullptr;
      const auto pass = attention_into(x[0], x[1], x[2], x[3], exp(per_key(x[4])));
      const auto backward = [&] { pass.backward(float_noise({5, 1}, 5), unwritten({5, 1}), nullptr, nullptr); };
      backward();
      if (through_pointer) {
        early[4] += 1;
      } else {
        x[i] += 1;
      }
      CHECK_ERROR(backward(), detail::concat("attention needs ", names[i], " as it was in the forward pass"));
    }
  }

  const Tensor<> x = float_noise({5, 4}, 1);
  const Tensor<> y = Tensor<>::empty(x.shape());
  const auto first = attention_into(y, x, x, x);
  attention_into(y, x, x, x, mask::causal);
  CHECK_ERROR(first.backward(x, nullptr, nullptr, unwritten(x.shape())), "another attention pass has changed it");
}

TEST_CASE("a backward pass does not read blocks and views of temporaries that are gone") {
  using Rows = Eigen::Matrix<float, -1, -1, Eigen::RowMajor>;
  const Tensor<> x = float_noise({6, 6}, 1);
  const Tensor<> expected = unwritten(x.shape());
  attention_into(unwritten(x.shape()), x, x, x).backward(x, expected, nullptr, nullptr);

  // To the library, these unnamed blocks look the same as those of a temporary.
  Rows k = as_eigen(x);
  Rows y(6, 6);
  const auto pass = attention_into(y.topRows(6), x, k.topRows(6), x.clone().view());
  Tape tape;
  const Var q = tape.variable(x);
  const Var<> loss = sum(attention(q, k.transpose().transpose(), x.clone().view()) * x);
  CHECK(distance(Tensor<>::borrow(y), attention(x, x, x)) == 0);
  k.setConstant(std::nanf(""));
  y.setConstant(std::nanf(""));

  const std::array reused{unwritten(x.shape()), unwritten(x.shape()), unwritten(x.shape())};
  pass.backward(x, reused[0], nullptr, nullptr);
  tape.backward(loss);
  CHECK(distance(reused[0], expected) == 0);
  CHECK(distance(q.grad(), expected) == 0);
}
