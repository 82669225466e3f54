// `check_mask` on sound and faulty masks, and the Gaussian and tree sublayers against their formulas.
#include <maskattn/maskattn.hpp>

#include "support/numbers.hpp"
#include "support/sublayers.hpp"

using namespace maskattn;
using support::Built;
using support::check_holds;
using support::distance;
using support::rows;
using D = Cpu<double>;
using T = Tensor<D>;
using V = Var<D>;

namespace {

/// Which of gradients, skipping, leakage, decoding and precision passed (+), failed (-) or were skipped (.).
std::string outcomes(const MaskReport& report) {
  std::string signs;
  for (const auto& check : {report.gradients, report.skipping, report.leakage, report.decoding, report.precision}) {
    signs += check.failed() ? '-' : "+."[check.passed() ? 0 : 1];
  }
  CHECK(static_cast<bool>(report) == (signs.find('-') == std::string::npos));
  return signs;
}

enum class Fault { none, detached, reads_ahead, reads_length, forgets_cache, throws_in_cache };

/// Every fault gives the same type of formula, so all share one kernel.
auto decay(Fault fault) {
  return [fault]<class B>(const MaskInput<B>& in) {
    const bool cached = in.context.cache != nullptr;
    Var<B> slope = sigmoid(mean(in.x, 1));
    if (fault == Fault::detached) slope = slope.value();
    if (fault == Fault::reads_ahead) slope = slope + square(mean(in.x));
    if (fault == Fault::reads_length) slope = slope / in.sequences.longest();
    if (fault == Fault::forgets_cache) {  // takes a row's place in the input for its position
      const Index longest = in.sequences.longest();
      slope = slope * Tensor<B>::generate(slope.shape(), [&](Index row) { return 1 + row % longest % 2; });
    }
    if (fault == Fault::throws_in_cache && cached) throw Error("no cache, please");
    return exp(-per_query(slope) * abs(pos::offset));
  };
}

/// An operation of one's own, whose bounds hold only if it never falls.
struct CarelessAbs {
  static auto value(auto x) { return abs(x); }
  static detail::Interval bounds(detail::Interval x) { return detail::op::monotone_bounds<CarelessAbs>(x); }
};

/// The sublayer's output for one sentence, from the mask M(head) as a dense matrix.
template <class S>
V under_dense_mask(const Built<S>& built, const T& x, const std::function<V(Index)>& mask_of) {
  T heads = T::empty(x.shape());
  for (Index head = 0; head < 2; ++head) {
    const auto part = [&](const char* name) {
      return built.project(built.norm(x), name).value().slice(1, 6 * head, 6);
    };
    const V weights = mask_of(head) * exp(matmul(part("query"), part("key").transposed()) / std::sqrt(6));
    heads.slice(1, 6 * head, 6).assign(matmul(weights / sum(weights, 1), part("value")).value());
  }
  return x + built.project(heads, "output");
}

template <GaussianWindow Window>
void check_gaussian() {
  const Built<GaussianSAN<Window>> built;
  const Sequences sentences{9, 0, 4};
  const T all = built.layer({}, rows(13), {sentences}).value();
  for (const Index i : {0, 2}) {
    const Index n = sentences.length(i);
    const T x = rows(13).slice(0, sentences.offset(i), n);
    const auto hidden = [&](const V& input, const char* name) -> V {
      return tanh(matmul(input, built[name].transposed()));
    };
    const V of_query = hidden(built.project(built.norm(x), "query"), "mask.query");
    const V expected = under_dense_mask(built, x, [&](Index head) -> V {
      const auto share = [&](const V& input, const char* name) -> V {
        return n * sigmoid(sum(input * built[name].slice(0, head, 1), 1));
      };
      V width = T::full({1}, 10);
      if (Window == GaussianWindow::query) width = share(of_query, "mask.width");
      if (Window == GaussianWindow::layer) {
        width = share(hidden(mean(built.project(built.norm(x), "key"), 0), "mask.key"), "mask.width");
      }
      const T places = T::generate({n}, [](Index s) { return s + 0.5; });
      return exp(-2 * square(places - share(of_query, "mask.centre")) / square(width));
    });
    CHECK(distance(all.slice(0, sentences.offset(i), n), expected) < 1e-13);
  }
}

/// Of "the old owl hunts mice".
DistanceMatrix owl_tree() { return tree_distances(std::vector<Index>{2, 2, 3, -1, 3}); }

}  // namespace

TEST_CASE_TEMPLATE("check_mask passes a sublayer", S, DMAN, SMAN<4>, HalfSMAN, RootSMAN, ALiBi, AdaptiveSpan, T5Bias,
                   TreeSMAN<3>, TreeDMAN) {
  const MaskReport report = check_mask<S>();
  CHECK_MESSAGE(outcomes(report) == "+++++", report);
}

TEST_CASE_TEMPLATE("check_mask skips what a Gaussian mask refuses", S, GaussianSAN<>,
                   GaussianSAN<GaussianWindow::layer>, GaussianSAN<GaussianWindow::fixed>) {
  const MaskReport report = check_mask<S>();
  CHECK_MESSAGE(outcomes(report) == "++..+", report);
  check_holds(detail::concat(report), "leakage    skipped  gaussian");
  check_holds(report.decoding.note, "would reveal the future");
}

TEST_CASE("check_mask finds a lost gradient") {
  CHECK(outcomes(check_mask(decay(Fault::none))) == "+++++");
  const MaskReport report = check_mask(decay(Fault::detached));
  CHECK(outcomes(report) == "-++++");
  check_holds(detail::concat(report), "gradients  FAILED");
}

TEST_CASE("check_mask finds tiles that are wrongly skipped") {
  const auto band = detail::node<CarelessAbs>(pos::offset) <= 4;
  CHECK(check_mask(band).skipping.failed());
}

TEST_CASE("check_mask finds what only single precision breaks") {
  const auto stamps = [](double first) {
    return [first]<class B>(const MaskInput<B>& in) {
      const Var<B> times = mean(in.x, 1) + first;
      return exp(-square(per_query(times) - per_key(times)));
    };
  };
  CHECK(check_mask(stamps(0), {.length = 80}).precision.passed());
  const MaskReport rounded = check_mask(stamps(1e6), {.length = 80});
  CHECK(rounded.skipping.passed());
  check_holds(detail::concat(rounded), "precision  FAILED");

  const MaskReport refused = check_mask((pos::query * 1'000'000 + pos::key) % 7 == 0, {.length = 80});
  CHECK(outcomes(refused) == "++++-");
  check_holds(refused.precision.note, "cannot tell whole numbers apart");
}

TEST_CASE("check_mask finds a leak of later rows, or of their number") {
  CHECK(outcomes(check_mask(decay(Fault::reads_ahead))) == "++--+");
  CHECK(outcomes(check_mask(decay(Fault::reads_length))) == "++--+");
}

TEST_CASE("check_mask finds a mask that goes wrong only in a cache") {
  CHECK(outcomes(check_mask(decay(Fault::forgets_cache))) == "+++-+");
  const MaskReport report = check_mask(decay(Fault::throws_in_cache));
  CHECK(outcomes(report) == "+++-+");
  CHECK(report.decoding.note == "no cache, please");
}

TEST_CASE("check_mask fails a mask that is not a number, and refuses a length that would test nothing") {
  const auto not_a_number = [](const auto& in) {
    return exp(-per_query(Var(log(-square(mean(in.x, 1))))) * abs(pos::offset));
  };
  CHECK(outcomes(check_mask(not_a_number)) == "-----");
  CHECK_ERROR(check_mask<DynamicMask>({.length = 3}), "check_mask: length is 3");
}

TEST_CASE("Gaussian localness is its formula, sentence by sentence") {
  check_gaussian<GaussianWindow::fixed>();
  check_gaussian<GaussianWindow::layer>();
  check_gaussian<GaussianWindow::query>();
}

TEST_CASE("a Gaussian window that collapses stays finite") {
  const Built<GaussianSAN<>> built({.dim = 12, .heads = 1});
  const auto width = std::ranges::find(built.parameters, "mask.width", &Parameter<D>::name);
  width->assign(width->value() * 1e6);
  const V y = built.layer({}, rows(9), {});
  CHECK(distance(y, y) == 0);
  CHECK(min(max(abs(y - rows(9) - built["output.bias"]), 1)).item() > 0.01);  // every query still sees a key
}

TEST_CASE("tree distances count the edges between two tokens") {
  CHECK(owl_tree() ==
        DistanceMatrix{{0, 2, 1, 2, 3}, {2, 0, 1, 2, 3}, {1, 1, 0, 1, 2}, {2, 2, 1, 0, 1}, {3, 3, 2, 1, 0}});
  CHECK(tree_distances({}).empty());
  CHECK_ERROR(tree_distances(std::vector<Index>{-1, 2}), "the parent of token 1 is 2");
  CHECK_ERROR(tree_distances(std::vector<Index>{-1, -1}), "2 tokens have the parent -1");
  CHECK_ERROR(tree_distances(std::vector<Index>{-1, 2, 1}), "a cycle");
}

TEST_CASE("tree sublayers read each sentence's own matrix") {
  const DistanceMatrix tree = owl_tree();
  const Flow<D> flow{.sequences = {2, 5}, .distances = std::vector{DistanceMatrix{{0, 9}, {1, 0}}, tree}};
  const T x = rows(7).slice(0, 2, 5);
  const auto second = [&](const auto& layer) { return layer({}, rows(7), flow).value().slice(0, 2, 5); };

  const Built<TreeSMAN<1>> hard;
  const T near = T::generate({5, 5}, [&](Index i) { return tree[i / 5][i % 5] <= 1; });
  CHECK(distance(second(hard.layer), under_dense_mask(hard, x, [&](Index /*head*/) { return V(near); })) < 1e-13);

  SublayerRegistry<D> known;
  known.add<MaskAttention<AnyTreeBand>>();
  Parameters<D> named;
  Parameters<D> typed;
  CHECK(distance(second(known.make("tree:1", {{named, Rng(1)}, hard.config})),
                 second(TreeSMAN<1>::Layer<D>({{typed, Rng(1)}, hard.config}))) == 0);

  ModelConfig config = support::small_config();
  config.reach = 2;
  const Built<TreeDMAN> learned(config);
  const std::vector<double> p = learned["mask.offset"].to_vector();
  const std::vector<double> r = learned["mask.distance"].to_vector();
  const T by_pair = T::generate({5, 5}, [&](Index i) {
    const Index offset = std::clamp<Index>(i / 5 - i % 5, -2, 2);
    return (offset == 0 ? 0 : p[2 + offset]) + r[std::min<Index>(tree[i / 5][i % 5], 2)];
  });
  const V expected = under_dense_mask(learned, x, [&](Index head) -> V {
    return sigmoid(sum(learned.norm(x) * learned["mask.query"], 1) + by_pair + learned["mask.head"].slice(0, head, 1));
  });
  CHECK(distance(second(learned.layer), expected) < 1e-13);
}

TEST_CASE("missing or ill-shaped distances are an error") {
  const Built<TreeSMAN<1>> built;
  const auto run = [&](const Sequences& sequences, const std::vector<DistanceMatrix>& matrices) {
    return built.layer({}, rows(sequences.rows()), {.sequences = sequences, .distances = matrices});
  };
  CHECK_ERROR(built.layer({}, rows(5), {}), "Flow::distances is not set");
  CHECK_ERROR(run({5, 5}, {owl_tree()}), "1 matrices for 2 sequences");
  CHECK_ERROR(run({5, 4}, {owl_tree(), owl_tree()}), "matrix 1 is 5 x 5, but its sequence has 4 queries and 4 keys");
  CHECK_ERROR(run({2}, {{{0}, {1}}}), "matrix 0 is 2 x 1");
  CHECK_ERROR(run({2}, {{{0, 1}, {1}}}), "row 1 of matrix 0 has 1 entries");
  CHECK_ERROR(run({2}, {{{0, 1}, {-1, 0}}}), "row 1 of matrix 0 has a negative entry");
}
