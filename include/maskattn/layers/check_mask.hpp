// Tests any mask inside a real sublayer: its gradients, tile skipping, single precision, leakage from the future, and
// cached decoding.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <iterator>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "maskattn/attention/cache.hpp"
#include "maskattn/autodiff/check_gradients.hpp"
#include "maskattn/layers/mask_attention.hpp"
#include "maskattn/layers/mask_report.hpp"
#include "maskattn/ops/reductions.hpp"

namespace maskattn {

inline namespace MASKATTN_ISA {
struct Reference;
}  // namespace MASKATTN_ISA

namespace detail {

/// The worst of many comparisons. Any number that is not finite is the worst possible.
class WorstDifference {
 public:
  /// Each difference is relative to `least_size` plus the expected number's magnitude.
  void compare(const std::vector<double>& found, const std::vector<double>& expected, const std::string& what,
               double least_size = 1) {
    for (std::size_t i = 0; i < found.size(); ++i) {
      const double error = std::abs(found[i] - expected[i]) / (least_size + std::abs(expected[i]));
      if (error <= error_ || !std::isfinite(error_)) continue;
      error_ = error;
      place_ = concat(what, ", element ", i, ": found ", found[i], ", expected ", expected[i]);
    }
  }

  MaskReport::Check within(double tolerance) const {
    if (error_ <= tolerance) return {MaskReport::Outcome::passed, concat("the worst difference is ", error_)};
    return {MaskReport::Outcome::failed, place_};
  }

 private:
  double error_ = 0;
  std::string place_;
};

/// A sublayer's output and every gradient, by name.
using NamedResults = std::vector<std::pair<std::string, std::vector<double>>>;

/// A sublayer with made-up weights, rows and trees, which are the same on every backend and at every length.
template <Backend B>
class MaskTrial {
 public:
  static constexpr Index sentences = 2;

  /// `build(setup)` returns the sublayer.
  MaskTrial(const auto& build, const MaskCheckOptions& options)
      : rng_(options.rng), dim_(options.config.dim), layer_(build(MaskSetup<B>{{parameters_, rng_}, options.config})) {
    // Starting values such as 0 hide some mistakes, and may sit on a kink.
    for (const Parameter<B>& p : parameters_)
      p.assign(p.value() + Tensor<B>::normal(p.shape(), rng_.fold("noise").fold(p.name()), 0.05));
  }

  GradientReport gradients(bool causal) const {
    const Flow<B> both = flow({19, 6}, causal);
    const Parameters<B> all = with_input(both);
    return check_gradients([&](const Context<B>& context) { return layer_(context, context(all.back()), both); }, all,
                           {.rng = rng_});
  }

  NamedResults results(Index length, bool causal) const {
    const Flow<B> both = flow({length / 4, length}, causal);
    const Parameters<B> all = with_input(both);
    Tape tape;
    Gradients<B> found;
    const Context<B> context{&tape, &found};
    const Var<B> y = layer_(context, context(all.back()), both);
    tape.backward(sum(y * Tensor<B>::normal(y.shape(), rng_.fold("output"))));
    NamedResults named;
    const auto add = [&](const std::string& name, const Tensor<B>& x) {
      const auto values = x.to_vector();
      named.emplace_back((causal ? "causal " : "") + name, std::vector<double>(values.begin(), values.end()));
    };
    add("output", y.value());
    for (const Parameter<B>& p : all) add("gradient of " + p.name(), found[p]);
    return named;
  }

  /// [sentences, length, dim], in one pass.
  Tensor<B> outputs(Index length, bool causal) const {
    const Flow<B> both = flow(Sequences::uniform(sentences, length), causal);
    return layer_({}, rows(both.sequences), both).value().reshape({sentences, length, dim_});
  }

  /// The same, one position at a time. The two change places at every step, as hypotheses do in a beam.
  Tensor<B> decoded(Index length) const {
    Flow<B> both = flow(Sequences::uniform(sentences, length), true);
    const Tensor<B> x = rows(both.sequences).reshape({sentences, length * dim_});
    KeyValueCache<B> cache(std::exchange(both.sequences, Sequences::uniform(sentences, 1)));
    auto y = Tensor<B>::empty(x.shape());
    for (Index t = 0; t < length; ++t) {
      cache.advance(std::array<Index, sentences>{1, 0});
      const auto in_order = [&](const Tensor<B>& two) { return t % 2 == 0 ? swapped(two) : two; };
      const Tensor<B> step = layer_({.cache = &cache}, in_order(x.slice(1, t * dim_, dim_)), both).value();
      y.slice(1, t * dim_, dim_).assign(in_order(step));
    }
    return y;
  }

 private:
  static Tensor<B> swapped(const Tensor<B>& two) {
    auto rows = Tensor<B>::empty(two.shape());
    for (Index i = 0; i < sentences; ++i) rows.slice(0, i, 1).assign(two.slice(0, 1 - i, 1));
    return rows;
  }

  Tensor<B> rows(const Sequences& sequences) const {
    return Tensor<B>::generate({sequences.rows(), dim_},
                               [&](Index i) { return rng_.fold(sequences.row_id(i / dim_)).normal(i % dim_); });
  }

  Parameters<B> with_input(const Flow<B>& both) const {
    Parameters<B> all = parameters_;
    all.emplace_back("x", rows(both.sequences));
    return all;
  }

  /// Each token hangs from one of the four before it, so a shorter sentence has a part of the same tree.
  Flow<B> flow(const Sequences& sequences, bool causal) const {
    std::vector<DistanceMatrix> trees;
    for (Index i = 0; i < sequences.count(); ++i) {
      std::vector<Index> parents(sequences.length(i), -1);
      for (Index t = 1; t < sequences.length(i); ++t) {
        parents[t] = t - 1 - static_cast<Index>(rng_.fold("tree").fold(i).bits(t) % std::min<Index>(t, 4));
      }
      trees.push_back(tree_distances(parents));
    }
    return {.sequences = sequences, .causal = causal, .distances = trees};
  }

  Rng rng_;
  Index dim_;
  Parameters<B> parameters_;
  AnySublayer<B> layer_;
};

/// The five checks. They see the sublayer through `AnySublayer`, so they are compiled once for any number of masks.
template <Backend Fused, Backend Dense, Backend Single>
class MaskChecks {
 public:
  MaskChecks(const auto& build, const MaskCheckOptions& options, const SublayerNeeds& needs = {})
      : options_(checked(options)),
        needs_(needs),
        fused_(build, options),
        dense_(build, options),
        single_(build, options) {}

  MaskReport run() const {
    const std::optional<std::string> refusal = causal_refusal();
    const std::vector<bool> flows = refusal ? std::vector{false} : std::vector{false, true};
    const MaskReport::Check skipped{MaskReport::Outcome::skipped, refusal.value_or("")};
    const NamedResults expected = results(dense_, flows);
    return {.gradients = gradients(flows),
            .skipping = skipping(flows, expected),
            .leakage = refusal && !options_.hides_future ? skipped : leakage(),
            .decoding = refusal ? skipped : decoding(),
            .precision = precision(flows, expected)};
  }

 private:
  static MaskCheckOptions checked(const MaskCheckOptions& options) {
    options.config.check();
    require_at_least(16, options.length, "check_mask: length");
    return options;
  }

  static const char* label(bool causal) { return causal ? "causal " : ""; }

  /// The error of a mask that cannot be causal. One that cannot run at all throws again in the other checks.
  std::optional<std::string> causal_refusal() const {
    try {
      fused_.outputs(options_.length, true);
      if (needs_.whole_sentence) return "it declares that it needs the whole sentence";
      return std::nullopt;
    } catch (const Error& error) {
      return error.what();
    }
  }

  MaskReport::Check gradients(const std::vector<bool>& flows) const {
    double worst = 0;
    for (const bool causal : flows) {
      const GradientReport report = fused_.gradients(causal);
      if (!report) return {MaskReport::Outcome::failed, label(causal) + report.worst_element};
      worst = std::max(worst, report.worst_error);
    }
    return {MaskReport::Outcome::passed, concat("the worst difference is ", worst)};
  }

  template <Backend B>
  NamedResults results(const MaskTrial<B>& trial, const std::vector<bool>& flows) const {
    NamedResults all;
    for (const bool causal : flows) std::ranges::move(trial.results(options_.length, causal), std::back_inserter(all));
    return all;
  }

  MaskReport::Check skipping(const std::vector<bool>& flows, const NamedResults& expected) const {
    const NamedResults found = results(fused_, flows);
    WorstDifference worst;
    for (std::size_t i = 0; i < found.size(); ++i) worst.compare(found[i].second, expected[i].second, found[i].first);
    return worst.within(options_.tolerance);
  }

  /// A gradient is a long sum of terms of either sign, so its rounding is relative to the largest of its tensor.
  MaskReport::Check precision(const std::vector<bool>& flows, const NamedResults& expected) const {
    WorstDifference worst;
    try {
      const NamedResults found = results(single_, flows);
      for (std::size_t i = 0; i < found.size(); ++i) {
        double size = 1;
        for (const double x : expected[i].second) size = std::max(size, std::abs(x));
        worst.compare(found[i].second, expected[i].second, found[i].first, size);
      }
    } catch (const Error& error) {
      return {MaskReport::Outcome::failed, error.what()};
    }
    return worst.within(options_.single_tolerance);
  }

  /// Cutting the future off reveals a mask that reads its length, as well as one that reads its rows.
  MaskReport::Check leakage() const {
    const bool causal = !options_.hides_future;
    const Tensor<Fused> whole = fused_.outputs(options_.length, causal);
    WorstDifference worst;
    for (const Index cut : {Index{1}, Index{2}, Index{7}, options_.length / 2, options_.length - 1}) {
      worst.compare(whole.slice(1, 0, cut).to_vector(), fused_.outputs(cut, causal).to_vector(),
                    concat("later rows change the first ", cut));
    }
    return worst.within(options_.tolerance);
  }

  MaskReport::Check decoding() const {
    WorstDifference worst;
    try {
      worst.compare(fused_.decoded(options_.length).to_vector(), fused_.outputs(options_.length, true).to_vector(),
                    "cached output");
    } catch (const Error& error) {
      return {MaskReport::Outcome::failed, error.what()};
    }
    return worst.within(options_.tolerance);
  }

  MaskCheckOptions options_;
  SublayerNeeds needs_;
  MaskTrial<Fused> fused_;
  MaskTrial<Dense> dense_;
  MaskTrial<Single> single_;
};

}  // namespace detail

/// Checks a self-attention sublayer such as `DMAN`, in double and single precision, with and without a causal flow. If
/// the mask needs the whole sentence, or throws an `Error` when it is causal, the checks that need that flow are
/// skipped.
template <class S, Backend Fused = Cpu<double>, class Dense = Reference, class Single = Cpu<float>>
  requires requires { S::template name<Fused>(); }
MaskReport check_mask(const MaskCheckOptions& options = {}) {
  const auto build = []<class B>(const MaskSetup<B>& setup) { return detail::build_sublayer<S, B>(setup); };
  return detail::MaskChecks<Fused, Dense, Single>(build, options, detail::info_of<S, Fused>().needs).run();
}

/// The same for a mask with parameters, as in `check_mask<Decay>()`.
template <template <class> class Mask, Backend Fused = Cpu<double>, class Dense = Reference, class Single = Cpu<float>>
MaskReport check_mask(const MaskCheckOptions& options = {}) {
  return check_mask<MaskAttention<Mask>, Fused, Dense, Single>(options);
}

/// The same for a formula of positions, as in `check_mask(mask::band(4))`. A formula with tensors depends on the
/// backend and the lengths, so pass a function that makes it: `[]<class B>(const MaskInput<B>& in) { return ...; }`.
template <class M, Backend Fused = Cpu<double>, class Dense = Reference, class Single = Cpu<float>>
  requires(!std::same_as<M, MaskCheckOptions>)
MaskReport check_mask(const M& mask, const MaskCheckOptions& options = {}) {
  if constexpr (!Expression<M>) {
    const auto build = [&]<class B>(const MaskSetup<B>& setup) {
      return detail::MaskAttentionLayer<M, Role::self, B>(setup, [&](const MaskSetup<B>& /*unused*/) { return mask; });
    };
    return detail::MaskChecks<Fused, Dense, Single>(build, options).run();
  } else if constexpr (std::is_trivially_copyable_v<M>) {
    const auto make = [mask](const auto& /*in*/) { return mask; };
    return check_mask<std::remove_const_t<decltype(make)>, Fused, Dense, Single>(make, options);
  } else {
    static_assert(std::is_trivially_copyable_v<M>,
                  "check_mask makes its own tensors: pass []<class B>(const MaskInput<B>& in) { return formula; }");
    return {};
  }
}

}  // namespace maskattn
