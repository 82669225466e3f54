// Every ready-made mask against a plain loop, on self- and cross-attention.
#include <functional>
#include <maskattn/maskattn.hpp>

#include "support/numbers.hpp"

using namespace maskattn;
using support::distance;
using D = Cpu<double>;

namespace {

constexpr Index heads = 3;

struct At {
  Index sequence;
  Index head;
  Index t;
  Index s;
  Index length;
  Index query_row;
  Index key_row;

  Index apart() const { return std::abs(t - s); }
};

/// Numbers for a mask and for its plain twin.
template <Backend B>
struct Table {
  Tensor<B> tensor;
  std::vector<double> values = tensor.to_vector();

  double operator()(Index i) const { return values.at(i); }
  double operator()(Index row, Index col) const { return values.at(row * tensor.cols() + col); }
  /// Of a table with four axes, whose second is the heads or has size one.
  double operator()(const At& at, Index t, Index s) const {
    const Shape& shape = tensor.shape();
    return (*this)((at.sequence * shape[1] + at.head % shape[1]) * shape[2] + t, s);
  }
};

/// Two sequences, the longer of which spans several tiles.
template <Backend B>
struct Batch {
  Sequences queries;
  Sequences keys;
  bool causal = false;

  static std::vector<Batch> all() { return {{{150, 9}, {150, 9}}, {{150, 9}, {150, 9}, true}, {{5, 70}, {141, 11}}}; }

  Shape pairs(Index of_heads) const { return {2, of_heads, queries.longest(), keys.longest()}; }

  Table<B> table(const Shape& shape, const std::function<double(Index)>& f) const {
    return {Tensor<B>::generate(shape, f)};
  }
  Table<B> normal(const Shape& shape, std::uint64_t seed) const { return {Tensor<B>::normal(shape, Rng(seed))}; }
  Table<B> below(std::uint64_t end, const Shape& shape) const {
    return table(shape, [&](Index i) { return Rng(end).bits(i) % end; });
  }

  /// With equal scores, attention is the mean of the values that the mask weighs.
  void check(const char* name, const MaskExpression auto& mask, const std::function<double(const At&)>& plain) const {
    const Table<B> v = normal({keys.rows(), heads}, 1);
    const Var<B> y = attention(
        Tensor<B>::zeros({queries.rows(), heads}), Tensor<B>::zeros(v.tensor.shape()), v.tensor, mask,
        {.heads = heads, .sequences = queries, .key_sequences = keys, .causal = causal, .align = Align::start});
    CHECK_MESSAGE(distance(y, means(v, plain)) < 1e-12, std::string(name), ", ", keys.rows(), " keys, causal ", causal);
  }

  std::vector<double> means(const Table<B>& v, const std::function<double(const At&)>& plain) const {
    std::vector<double> all;
    for (Index i = 0; i < queries.count(); ++i) {
      for (Index t = 0; t < queries.length(i); ++t) {
        const Index length = causal ? t + 1 : keys.length(i);
        for (Index head = 0; head < heads; ++head) {
          double total = 0;
          double weighted = 0;
          for (Index s = 0; s < length; ++s) {
            const double m = plain({i, head, t, s, length, queries.offset(i) + t, keys.offset(i) + s});
            total += m;
            weighted += m * v(keys.offset(i) + s, head);
          }
          all.push_back(total == 0 ? 0 : weighted / total);
        }
      }
    }
    return all;
  }
};

/// f(t) for the position t of each row.
template <Backend B>
Tensor<B> by_position(const MaskInput<B>& in, const std::function<double(Index)>& f) {
  if (in.context.cache != nullptr) return Tensor<B>::full({in.x.rows()}, f(in.context.cache->position()));
  std::vector<double> values;
  for (Index i = 0; i < in.sequences.count(); ++i) {
    for (Index t = 0; t < in.sequences.length(i); ++t) values.push_back(f(t));
  }
  return Tensor<B>::generate({in.x.rows()}, [&](Index row) { return values[row]; });
}

void check_passes(const MaskReport& report) {
  CHECK_MESSAGE((report && report.leakage.passed() && report.decoding.passed()), report);
}

}  // namespace

// Masks that a sublayer holds run on `Reference` here, which compiles faster. The layers' tests tie the kernel to that.

TEST_CASE("bands have the radius that they name") {
  for (const auto& batch : Batch<Reference>::all()) {
    batch.check("band", mask::band(4), [](const At& at) { return at.apart() <= 4; });
    batch.check("half", mask::half_length, [](const At& at) { return at.apart() <= at.length / 2; });
    batch.check("root", mask::root_length, [](const At& at) { return at.apart() <= std::sqrt(at.length) / 2; });
  }
}

TEST_CASE("windows and prefixes show the keys that they name") {
  for (const auto& batch : Batch<D>::all()) {
    batch.check("sliding", mask::sliding_window(5), [](const At& at) { return at.s <= at.t && at.s > at.t - 5; });
    batch.check("dilated", mask::dilated(2, 49),
                [](const At& at) { return at.apart() == 0 || at.apart() == 49 || at.apart() == 98; });
    batch.check("prefix", mask::prefix_lm(7), [](const At& at) { return at.s <= std::max<Index>(at.t, 6); });
    batch.check("global", mask::global_window(2, 3),
                [](const At& at) { return std::min(at.t, at.s) < 2 || at.apart() <= 3; });
  }
}

TEST_CASE("hard masks follow their tensors") {
  for (const auto& batch : Batch<D>::all()) {
    const auto lengths = batch.table({2}, [](Index i) { return i == 0 ? 70 : 3; });
    batch.check("prefixes", mask::prefix_lm(lengths.tensor),
                [&](const At& at) { return at.s <= at.t || at.s < lengths(at.sequence); });

    batch.check("padding", mask::padding(lengths.tensor),
                [&](const At& at) { return std::max(at.t, at.s) < lengths(at.sequence); });

    const auto of_queries = batch.table({batch.queries.rows()}, [](Index i) { return i / 31; });
    const auto of_keys = batch.table({batch.keys.rows()}, [](Index i) { return i / 70; });
    batch.check("two documents", mask::documents(of_queries.tensor, of_keys.tensor),
                [&](const At& at) { return at.query_row / 31 == at.key_row / 70; });

    const auto keep = batch.below(3, batch.pairs(heads));
    batch.check("dense", mask::dense(keep.tensor), [&](const At& at) { return keep(at, at.t, at.s) > 0; });

    const auto blocks = batch.below(2, {2, heads, (batch.queries.longest() + 19) / 20, 8});
    batch.check("blocks", mask::block_sparse(blocks.tensor, 20),
                [&](const At& at) { return blocks(at, at.t / 20, at.s / 20); });

    if (batch.queries.rows() != batch.keys.rows()) continue;
    batch.check("documents", mask::documents(of_keys.tensor),
                [](const At& at) { return at.query_row / 70 == at.key_row / 70; });
    const auto marked = batch.table({batch.keys.rows()}, [](Index i) { return i % 77 == 0; });
    batch.check("marked", mask::global_window(marked.tensor, 1),
                [](const At& at) { return at.query_row % 77 == 0 || at.key_row % 77 == 0 || at.apart() <= 1; });
  }
}

TEST_CASE("biases and spans are their formulas") {
  for (const auto& batch : Batch<Reference>::all()) {
    const auto b = batch.normal(batch.pairs(1), 2);
    batch.check("bias", mask::bias(b.tensor), [&](const At& at) { return std::exp(b(at, at.t, at.s)); });

    const auto slopes = batch.table({heads}, [](Index h) { return 0.1 * h; });
    batch.check("alibi", mask::alibi(slopes.tensor),
                [](const At& at) { return std::exp(-0.1 * at.head * at.apart()); });

    const auto spans = batch.table({heads}, [](Index h) { return 2.5 * h; });
    batch.check("span", mask::span(spans.tensor, 4),
                [&](const At& at) { return std::clamp(1 - (at.apart() - spans(at.head)) / 4, 0.0, 1.0); });

    const auto table = batch.normal({4, heads}, 3);
    const auto buckets = batch.below(4, {13});
    batch.check("relative", mask::relative_bias(table.tensor, buckets.tensor), [&](const At& at) {
      return std::exp(table(static_cast<Index>(buckets(6 + std::clamp<Index>(at.t - at.s, -6, 6))), at.head));
    });
  }
}

TEST_CASE("dynamic, Gaussian and tree masks are their formulas") {
  for (const auto& batch : Batch<Reference>::all()) {
    const auto a = batch.normal({batch.queries.rows()}, 2);
    const auto p = batch.normal({7}, 3);
    const auto u = batch.normal({heads}, 4);
    const auto z = [&](const At& at) {
      return a(at.query_row) + p(3 + std::clamp<Index>(at.t - at.s, -3, 3)) + u(at.head);
    };
    batch.check("dynamic", mask::dynamic(a.tensor, p.tensor, u.tensor),
                [&](const At& at) { return 1 / (1 + std::exp(-z(at))); });

    const auto paths = batch.below(9, batch.pairs(1));
    const auto r = batch.normal({5}, 5);
    batch.check("tree", mask::tree(paths.tensor, 3), [&](const At& at) { return paths(at, at.t, at.s) < 4; });
    batch.check("learned", mask::learned_tree(a.tensor, p.tensor, u.tensor, r.tensor, paths.tensor), [&](const At& at) {
      return 1 / (1 + std::exp(-z(at) - r(std::min<Index>(paths(at, at.t, at.s), 4))));
    });

    const auto centre = batch.below(9, {batch.queries.rows(), heads});
    const auto width = batch.table({batch.queries.rows()}, [](Index i) { return 3 + i % 5; });
    batch.check("gaussian", mask::gaussian(centre.tensor, width.tensor), [&](const At& at) {
      const double deviations = (at.s + 0.5 - centre(at.query_row, at.head)) / (width(at.query_row) / 2);
      return std::exp(-deviations * deviations / 2);
    });
  }
}

TEST_CASE("a product applies both masks, and a union the larger") {
  for (const auto& batch : Batch<D>::all()) {
    const auto slopes = Tensor<D>::full({heads}, 0.25);
    const auto either = mask::sliding_window(2) || pos::key == 100;
    batch.check("combined", either * maximum(mask::alibi(slopes), 0.5 * mask::band(60)), [](const At& at) {
      if (at.s != at.t && at.s != at.t - 1 && at.s != 100) return 0.0;
      return std::max(std::exp(-0.25 * at.apart()), at.apart() <= 60 ? 0.5 : 0);
    });
  }
}

TEST_CASE("check_mask passes the masks of positions") {
  check_passes(check_mask(mask::sliding_window(70), {.hides_future = true}));
  check_passes(check_mask(mask::dilated(3, 33)));
  check_passes(check_mask(mask::prefix_lm(70)));
  check_passes(check_mask(mask::global_window(2, 5)));
  CHECK(check_mask(mask::prefix_lm(70), {.hides_future = true}).leakage.failed());
}

TEST_CASE("check_mask passes the masks of tensors") {
  check_passes(
      check_mask([](const auto& in) { return mask::documents(by_position(in, [](Index t) { return t / 90; })); }));
  check_passes(check_mask(
      [](const auto& in) { return mask::global_window(by_position(in, [](Index t) { return t % 200 == 3; }), 2); }));
  check_passes(check_mask([]<class B>(const MaskInput<B>& /*in*/) {
    return mask::prefix_lm(Tensor<B>({2}, {3, 100}));
  }));
  check_passes(
      check_mask([]<class B>(const MaskInput<B>& in) { return mask::dense(Tensor<B>(relu(9 - in.distances()))); },
                 {.length = 150}));
  check_passes(check_mask([](const auto& in) { return mask::bias(in.distances()); }));
  check_passes(check_mask([]<class B>(const MaskInput<B>& in) {
    const Index blocks = (in.distances().cols() + 79) / 80;
    return mask::block_sparse(
        Tensor<B>::generate({blocks, blocks}, [&](Index i) { return (i / blocks + i % blocks) % 2 == 0; }), 80);
  }));
}

TEST_CASE("ALiBi's slopes are the published series, for any number of heads") {
  const auto exponents = [](Index count) { return Tensor<D>(log(alibi_slopes<D>(count)) / -std::numbers::ln2); };
  CHECK(distance(exponents(1), {8}) < 1e-14);
  CHECK(distance(exponents(4), {2, 4, 6, 8}) < 1e-14);
  CHECK(distance(exponents(6), {2, 4, 6, 8, 1, 3}) < 1e-14);
  CHECK(distance(exponents(12), {1, 2, 3, 4, 5, 6, 7, 8, 0.5, 1.5, 2.5, 3.5}) < 1e-14);
}

TEST_CASE("T5's buckets start at the distances at which T5's do") {
  const auto bucket = [](const std::vector<Index>& starts, Index apart) {
    return static_cast<double>(std::ranges::upper_bound(starts, apart) - starts.begin() - 1);
  };
  const std::vector<Index> encoder{0, 1, 2, 3, 4, 5, 6, 7, 8, 12, 16, 23, 32, 46, 64, 91};
  const std::vector<Index> decoder{0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, 15,
                                   16, 19, 21, 24, 27, 31, 35, 40, 46, 52, 59, 67, 77, 87, 99, 113};
  std::vector<double> both_ways;
  std::vector<double> past_only;
  for (Index offset = -128; offset <= 128; ++offset) {
    both_ways.push_back(offset < 0 ? 16 + bucket(encoder, -offset) : bucket(encoder, offset));
    past_only.push_back(offset < 0 ? 0 : bucket(decoder, offset));
  }
  CHECK(distance(t5_buckets(), both_ways) == 0);
  CHECK(distance(t5_buckets({.bidirectional = false}), past_only) == 0);
  CHECK(distance(t5_buckets({.count = 4, .max_distance = 2}), {3, 3, 0, 1, 1}) == 0);
}

TEST_CASE("a bad argument names the mask and the cause") {
  const auto x = Tensor<>::zeros({1});
  CHECK_ERROR(mask::band(-1), "mask::band: the radius is -1, but must be at least 0");
  CHECK_ERROR(mask::sliding_window(0), "mask::sliding_window: the size is 0");
  CHECK_ERROR(mask::dilated(-1, 2), "mask::dilated: the radius is -1");
  CHECK_ERROR(mask::dilated(1, 0), "mask::dilated: the step is 0");
  CHECK_ERROR(mask::prefix_lm(-2), "mask::prefix_lm: the length is -2");
  CHECK_ERROR(mask::global_window(-1, 2), "mask::global_window: the count is -1");
  CHECK_ERROR(mask::global_window(1, -2), "mask::global_window: the radius is -2");
  CHECK_ERROR(mask::global_window(x, -2), "mask::global_window: the radius is -2");
  CHECK_ERROR(mask::block_sparse(x, 0), "mask::block_sparse: the block size is 0");
  CHECK_ERROR(mask::tree(x, -1), "mask::tree: the radius is -1");
  CHECK_ERROR(mask::span(x, 0), "mask::span: the ramp is 0");
  CHECK_ERROR(mask::span(x, support::infinity), "mask::span: the ramp is inf");
  CHECK_ERROR(alibi_slopes(0), "alibi_slopes: the number of heads is 0");
  CHECK_ERROR(t5_buckets({.count = 3}), "t5_buckets: count is 3");
  CHECK_ERROR(t5_buckets({.max_distance = 8}), "t5_buckets: max_distance is 8, but must be at least 9");
}
