// The fused kernels against the dense reference, on drawn shapes: the output and every gradient.
#include <maskattn/maskattn.hpp>

#include "support/numbers.hpp"
#include "support/threads.hpp"

using namespace maskattn;
using support::distance;

namespace {

/// How a tensor lies in memory.
enum class Storage { by_rows, by_columns, spaced, reversed };

struct Problem {
  AttentionOptions options{};
  Index dk = 4;
  Index dv = 4;
  double score_size = 1;
  Storage storage = Storage::by_rows;
  int rank = 2;  ///< More than 2 needs sequences of one length.

  Index queries() const { return options.sequences.rows(); }
  Index keys() const { return options.key_sequences.rows(); }
  Index key_heads() const { return options.key_heads.value_or(options.heads); }

  Shape shape(const Sequences& rows, Index heads, Index width) const {
    if (rank == 2) return {rows.rows(), heads * width};
    if (rank == 3) return {rows.count(), rows.longest(), heads * width};
    return options.layout == Layout::bhtd ? Shape{rows.count(), heads, rows.longest(), width}
                                          : Shape{rows.count(), rows.longest(), heads, width};
  }
};

Problem self_attention(const Sequences& sequences, Index heads = 2) {
  return {{.heads = heads, .sequences = sequences, .key_sequences = sequences}};
}

Problem draw(int trial) {
  const Rng rng(trial);
  const auto pick = [&](int i, std::initializer_list<Index> from) { return from.begin()[rng.bits(i) % from.size()]; };
  const auto rank = static_cast<int>(pick(8, {2, 2, 3, 4, 4}));
  std::vector<Index> queries(pick(0, {1, 1, 2, 3}));
  std::vector<Index> keys(queries.size());
  for (int i = 0; i < std::ssize(queries); ++i) {
    const int own = rank == 2 ? i : 0;
    queries[i] = pick(20 + own, {0, 1, 2, 3, 17, 32, 63, 64, 65, 140});
    keys[i] = trial % 3 == 0 ? pick(30 + own, {0, 1, 5, 63, 65, 200}) : queries[i];
  }
  const Index key_heads = pick(1, {1, 2});
  return {{.heads = key_heads * pick(9, {1, 1, 2, 3}),
           .sequences = queries,
           .key_sequences = keys,
           .causal = pick(2, {0, 1}) == 1,
           .align = pick(3, {0, 1}) == 1 ? Align::start : Align::end,
           .scale = pick(10, {0, 0, 1}) == 1 ? std::optional(-0.125) : std::nullopt,
           .dropout = {pick(4, {0, 0, 1}) == 1 ? 0.3 : 0, rng},
           .key_heads = key_heads,
           .layout = pick(11, {0, 1}) == 1 ? Layout::bthd : Layout::bhtd},
          pick(5, {1, 7, 16, 48, 80}),
          pick(6, {1, 7, 16, 48, 80}),
          1,
          static_cast<Storage>(pick(7, {0, 0, 1, 2, 3})),
          rank};
}

/// Hands out variables whose values are the same in either precision.
template <Backend B>
struct Variables {
  Tape tape;
  std::vector<Var<B>> all;
  std::vector<Tensor<B>> memory;

  Var<B> operator()(const Shape& shape, double size = 1, Storage storage = Storage::by_rows) {
    const Rng rng(all.size());
    const auto x = Tensor<B>::generate(shape, [&](Index i) { return size * std::round(64 * rng.normal(i)) / 64; });
    return all.emplace_back(tape.variable(shape.size() == 0 ? x : stored(shape, storage).assign(x)));
  }

  /// Whole numbers from 0 to `count` - 1.
  static Tensor<B> integers(const Shape& shape, Index count) {
    return Tensor<B>::generate(shape, [&](Index i) { return Rng(count).bits(i) % count; });
  }

 private:
  /// Any gaps hold NaN.
  Tensor<B> stored(const Shape& shape, Storage storage) {
    Axes strides{};
    Index size = 1;
    for (const int axis : storage == Storage::by_columns ? std::array{0, 1, 2, 3} : std::array{3, 2, 1, 0}) {
      strides[axis] = storage == Storage::reversed ? -size : size;
      size = size * shape.padded()[axis] + (storage == Storage::spaced ? 300 : 0);
    }
    auto* first = memory.emplace_back(Tensor<B>::full({size}, std::nan(""))).mutable_view().data();
    return Tensor<B>::borrow(View(storage == Storage::reversed ? first + size - 1 : first, shape, strides));
  }
};

/// The output, each variable's gradient, and the weights.
template <Backend B>
std::vector<std::vector<double>> solve(const Problem& p, const auto& make_mask) {
  Variables<B> fresh;
  const AttentionOptions& o = p.options;
  const Var<B> q = fresh(p.shape(o.sequences, o.heads, p.dk), p.score_size, p.storage);
  const Var<B> k = fresh(p.shape(o.key_sequences, p.key_heads(), p.dk), 1, p.storage);
  const Var<B> v = fresh(p.shape(o.key_sequences, p.key_heads(), p.dv), 1, p.storage);
  const auto mask = make_mask(fresh, p);
  const Var<B> y = attention(q, k, v, mask, o);
  fresh.tape.backward(sum(y * Tensor<B>::normal(y.shape(), Rng(99))));
  std::vector<std::vector<double>> results{support::numbers(y)};
  for (const Var<B>& x : fresh.all) results.push_back(support::numbers(x.grad()));
  results.push_back(support::numbers(attention_weights(q, k, mask, o)));
  return results;
}

/// The error against the largest element, as a result's small elements are sums that cancel.
double error(const std::vector<double>& found, const std::vector<double>& expected) {
  double largest = 1;
  for (const double x : expected) largest = std::max(largest, std::abs(x));
  std::vector<double> differences;
  for (std::size_t i = 0; i < expected.size(); ++i) differences.push_back((found.at(i) - expected[i]) / largest);
  return distance(differences, std::vector<double>(found.size()));
}

template <Backend B>
void compare(const std::vector<std::vector<double>>& expected, const Problem& p, const auto& make_mask,
             double tolerance) {
  const auto found = solve<B>(p, make_mask);
  for (std::size_t result = 0; result < expected.size(); ++result) {
    CAPTURE(result);
    // The gradient of k is q times a difference that, in a sharp softmax, is zero but for rounding.
    CHECK(error(found[result], expected[result]) < tolerance * (result == 2 ? p.score_size : 1));
  }
}

void compare(const Problem& p, const auto& make_mask) {
  const auto expected = solve<Reference>(p, make_mask);
  compare<Cpu<double>>(expected, p, make_mask, 1e-12);
  compare<Cpu<float>>(expected, p, make_mask, 1e-5);
}

void compare_on_drawn_problems(const auto& make_mask, int first) {
  for (int trial = first; trial < first + 24; ++trial) {
    CAPTURE(trial);
    compare(draw(trial), make_mask);
  }
}

const auto full = [](auto& /*fresh*/, const Problem& /*p*/) { return mask::full; };

auto dman(double shift = 0) {
  return [shift](auto& fresh, const Problem& p) {
    const auto by_query = per_query(fresh({p.queries()}) + shift);
    const auto by_offset = per_offset(fresh({11}));
    return sigmoid(by_query + by_offset + per_head(fresh({p.options.heads})));
  };
}

/// A predicate, a bias and a factor with zeros, over the leaves that DMAN lacks.
const auto mixed = [](auto& fresh, const Problem& p) {
  // Near the keys' places, 0 to 0.5. From afar its gradient is a small difference of large terms, and mostly rounding.
  const auto centre = per_query(fresh({p.queries(), p.options.heads}, 0.25));
  const auto gate = per_key(fresh({p.keys(), p.options.heads}));
  const auto table = per_offset(fresh({5, p.options.heads}));
  return (mask::band(40) || pos::key < 2) * exp(table - square(pos::key / (pos::length + 200) - centre)) *
         relu(gate + 0.7);
};

/// Tables behind indices that vary by pair and by offset, in documents, under a layout of blocks.
const auto tabled = [](auto& fresh, const Problem& p) {
  const AttentionOptions& o = p.options;
  const Index block = 8 + p.dk;
  const Shape blocks{o.heads, (o.sequences.longest() + block - 1) / block,
                     (o.key_sequences.longest() + block - 1) / block};
  const auto distances = fresh.integers({o.sequences.count(), 1, o.sequences.longest(), o.key_sequences.longest()}, 7);
  const auto by_distance = lookup(fresh({5}), per_pair(distances));
  const auto by_offset = lookup(fresh({6, o.heads}), abs(pos::offset) / 4);
  const auto by_block = per_block(fresh(blocks), block);
  const auto by_sequence = per_sequence(fresh({o.sequences.count()})) * pos::key / (200 + pos::head + pos::sequence);
  return (per_block(fresh.integers(blocks, 3), block) != 0) * sigmoid(by_distance + by_block + by_sequence) *
         exp(by_offset);
};

/// A band whose width and place are drawn, so that tiles shrink to strips of every kind.
const auto narrow = [](auto& fresh, const Problem& p) {
  const auto by_query = per_query(fresh({p.queries()}));
  const auto by_key = per_key(fresh({p.keys()}));
  return (abs(pos::offset - p.dv) <= p.dk / 4 || pos::key == 70) * sigmoid(by_query + by_key);
};

auto dense_bias(int shared_axes) {
  return [shared_axes](auto& fresh, const Problem& p) {
    const AttentionOptions& o = p.options;
    Shape shape{o.sequences.count(), o.heads, o.sequences.longest(), o.key_sequences.longest()};
    for (int axis = 0; axis < 4; ++axis) shape = (shared_axes >> axis & 1) != 0 ? shape.with(axis, 1) : shape;
    return exp(per_pair(fresh(shape)));
  };
}

}  // namespace

TEST_CASE("no mask") { compare_on_drawn_problems(full, 0); }

TEST_CASE("DMAN") { compare_on_drawn_problems(dman(), 100); }

TEST_CASE("a product of a predicate, a bias and a factor") { compare_on_drawn_problems(mixed, 200); }

TEST_CASE("lookups, blocks and values for each sequence") { compare_on_drawn_problems(tabled, 300); }

TEST_CASE("narrow bands") { compare_on_drawn_problems(narrow, 400); }

TEST_CASE("long sequences, whose backward pass runs in rounds") {
  Problem p = self_attention({330, 5, 140}, 4);
  p.options.key_heads = 2;
  compare(p, dman());
  compare(p, tabled);
  compare(p, narrow);
  p.options.key_sequences = {20, 300, 0};
  compare(p, mixed);
}

TEST_CASE("a dense bias, shared along any axes") {
  for (int shared_axes = 0; shared_axes < 16; ++shared_axes) {
    CAPTURE(shared_axes);
    compare(self_attention({5, 9, 3}), dense_bias(shared_axes));
    compare(self_attention({140, 20}), dense_bias(shared_axes));
  }
}

TEST_CASE("lengths and head sizes at the edges of tiles") {
  for (const Index width : {1, 7, 48, 80}) {
    CAPTURE(width);
    Problem p = self_attention({0, 1, 63, 65});
    p.dk = p.dv = width;
    compare(p, dman());
  }
  compare(self_attention(Sequences::uniform(5, 5), 5), dman());
  compare(self_attention(Sequences::uniform(37, 3)), dman());
  compare(self_attention({400}, 1), mixed);
}

TEST_CASE("extreme mask logits and scores stay finite and right") {
  compare(self_attention({70, 3}), dman(-200));
  compare(self_attention({70, 3}), dman(200));
  compare(self_attention({70, 3}), dman(-20));  // some tiles have the fast form of the sigmoid, and some the safe one
  const auto far_away = [](auto& /*fresh*/, const Problem& /*p*/) { return exp(-square(pos::offset - 60) / 2); };
  compare<Cpu<double>>(solve<Reference>(self_attention({70, 3}), far_away), self_attention({70, 3}), far_away, 1e-12);
  Problem sharp = self_attention({70, 3});
  sharp.score_size = 8192;
  compare(sharp, dman());
}

TEST_CASE("any number of threads gives the same bits") {
  for (const Problem& p : {self_attention({700}, 1), self_attention(Sequences::uniform(90, 50))}) {
    const auto all = [&] {
      return std::array{solve<Cpu<float>>(p, dman()), solve<Cpu<float>>(p, dense_bias(3)),
                        solve<Cpu<float>>(p, tabled)};
    };
    const auto alone = support::on_threads(1, all);
    CHECK((alone == support::on_threads(2, all)));
    CHECK((alone == support::on_threads(5, all)));
  }
}

TEST_CASE_TEMPLATE("gradients agree with finite differences", B, Cpu<double>, Reference) {
  const AttentionOptions options{.heads = 2, .sequences = {3, 67}, .causal = true, .dropout = {0.2, Rng(1)}};
  const auto noise = [](const Shape& shape) { return Tensor<B>::normal(shape, Rng(shape.size())); };
  const auto f = [&](auto x, auto a, auto p, auto u) {
    return attention(x, x, x, sigmoid(per_query(a) + per_offset(p) + per_head(u)), options);
  };
  CHECK(check_gradients(f, noise({70, 6}), noise({70}), noise({7}), noise({2})));

  const auto grouped = [&](auto q, auto k, auto table) {
    return attention(q, k, k, exp(lookup(table, abs(pos::offset))), {.layout = Layout::bthd});
  };
  CHECK(check_gradients(grouped, noise({2, 5, 4, 3}), noise({2, 7, 2, 3}), noise({3, 4})));
}
