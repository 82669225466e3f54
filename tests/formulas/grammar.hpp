// Random masks. A formula is a type, so its shape is drawn by the compiler from a seed, and its numbers at run time.
#pragma once

#include <cstdint>

#include "formulas/terms.hpp"

namespace terms {

using namespace maskattn;

/// What a leaf's tensor holds.
enum class Holds { reals, slopes, positives, weights, ids };

/// The tensors of one trial, each as a variable and as the oracle's table.
template <Backend B>
struct Leaves {
  static constexpr Index heads = oracle::Attention::heads;
  static constexpr Index reach = 9;
  static constexpr Index block = 24;

  Rng rng;
  bool extreme;
  Sequences queries;
  Sequences keys;
  Tape tape{};
  std::vector<Var<B>> variables{};
  std::vector<std::shared_ptr<oracle::Table>> tables{};

  /// A weight may be zero, and in an extreme trial anything from 1e-35 to 1e35.
  static double draw(Holds holds, bool far, const Rng& own, Index i) {
    const double side = own.fold("side").uniform(0) < 0.5 ? -1 : 1;
    if (holds == Holds::ids) return static_cast<double>(own.bits(i / 7) % 5);
    if (holds == Holds::reals) return far ? 120 * side + 10 * own.normal(i) : own.normal(i);
    if (holds == Holds::slopes) return own.normal(i) * (far ? 1 : 0.02);
    if (holds == Holds::weights && own.fold("zero").uniform(i) < 0.2) return 0;
    return std::exp(far ? side * (70 + 10 * own.uniform(i)) : own.normal(i));
  }

  Node table(Holds holds, const Shape& shape, std::function<Index(const At&)> element) {
    const Rng own = rng.fold(variables.size());
    const bool far = extreme && own.fold("far").uniform(0) < 0.6;
    const auto tensor =
        Tensor<B>::generate(shape, [&](Index i) { return static_cast<float>(draw(holds, far, own, i)); });
    const auto values = tensor.to_vector();
    variables.push_back(tape.variable(tensor));
    tables.push_back(std::make_shared<oracle::Table>(oracle::Reals(values.begin(), values.end())));
    return {[place = std::move(element)](const At& at, Real, Real) { return Local{static_cast<Real>(place(at))}; },
            {},
            tables.back()};
  }

  template <int Which>
  auto leaf(Holds holds) {
    const Index height = queries.longest();
    const Index width = keys.longest();
    const auto term = [&](const Shape& shape, std::function<Index(const At&)> element, const auto& make) {
      Node twin = table(holds, shape, std::move(element));
      return Term{make(variables.back()), std::move(twin)};
    };
    if constexpr (Which == 0) {
      return term(
          {queries.rows(), heads}, [](const At& at) { return at.query_row * heads + at.head; }, per_query<Var<B>>);
    } else if constexpr (Which == 1) {
      return term(
          {keys.rows()}, [](const At& at) { return at.key_row; }, per_key<Var<B>>);
    } else if constexpr (Which == 2) {
      return term(
          {2 * reach + 1}, [](const At& at) { return reach + std::clamp(at.t - at.s, -reach, reach); },
          per_offset<Var<B>>);
    } else if constexpr (Which == 3) {
      return term(
          {heads}, [](const At& at) { return at.head; }, per_head<Var<B>>);
    } else if constexpr (Which == 4) {
      return term(
          {keys.count()}, [](const At& at) { return at.sequence; }, per_sequence<Var<B>>);
    } else if constexpr (Which == 5) {
      return term(
          {height, width}, [=](const At& at) { return at.query_index * width + at.s; }, per_pair<Var<B>>);
    } else if constexpr (Which == 6) {
      const Index across = (width + block - 1) / block;
      return term(
          {(height + block - 1) / block, across},
          [=](const At& at) { return at.query_index / block * across + at.s / block; },
          [](const Var<B>& x) { return per_block(x, block); });
    } else {
      return term(
          {6}, [](const At& at) { return std::min<Index>(std::abs(at.t - at.s) / 3, 5); },
          [](const Var<B>& x) { return lookup(x, abs(pos::offset) / 3); });
    }
  }
};

template <class Formula>
auto position(Formula formula, Index (*value)(const At&)) {
  return Term{formula, {[value](const At& at, Real, Real) { return Local{static_cast<Real>(value(at))}; }}};
}

inline auto key() {
  return position(pos::key, [](const At& at) { return at.s; });
}
inline auto query() {
  return position(pos::query, [](const At& at) { return at.t; });
}
inline auto offset() {
  return position(pos::offset, [](const At& at) { return at.t - at.s; });
}

/// Formulas of each sort, at most `Depth` deep. The root's choice is the seed itself, so that consecutive seeds go
/// through every operation.
template <std::uint64_t Seed, int Depth>
struct Grammar {
  static constexpr std::uint64_t mixed(std::uint64_t salt) {
    const std::uint64_t x = (Seed * 4 + salt) * 0x9E3779B97F4A7C15U;
    return ((x ^ x >> 31) * 0xD6E8FEB86659FD93U) >> 33;
  }
  using A = Grammar<mixed(1), Depth - 1>;
  using B = Grammar<mixed(2), Depth - 1>;
  using C = Grammar<mixed(3), Depth - 1>;

  /// One of the functions. Only the first `Last` can end a branch, and only the chosen one is compiled.
  template <std::size_t Last, class... Options>
  static auto choose(auto& x, Options... options) {
    return std::get<Seed % (Depth > 0 ? sizeof...(Options) : Last)>(std::tuple{options...})(x, A{}, B{}, C{});
  }

  static auto leaf(auto& x, Holds holds) { return x.template leaf<mixed(0) % 8>(holds); }

// NOLINTBEGIN(bugprone-macro-parentheses): a list of arguments
#define OPTION(...)                                                                                         \
  []([[maybe_unused]] auto& x, [[maybe_unused]] auto a, [[maybe_unused]] auto b, [[maybe_unused]] auto c) { \
    return __VA_ARGS__;                                                                                     \
  }
  // NOLINTEND(bugprone-macro-parentheses)

  static auto whole(auto& leaves) {
    return choose<6>(leaves, OPTION(offset()), OPTION(key()), OPTION(query()),
                     OPTION(position(pos::length, [](const At& at) { return at.length; })),
                     OPTION(plus(position(pos::head, [](const At& at) { return at.head; }),
                                 position(pos::sequence, [](const At& at) { return at.sequence; }))),
                     OPTION(leaf(x, Holds::ids)), OPTION(block_of(a.whole(x), constant(3))),
                     OPTION(rest_of(a.whole(x), constant(5))), OPTION(minus(a.whole(x), b.whole(x))),
                     OPTION(power(rest_of(a.whole(x), constant(9)), constant(2))), OPTION(minus(query(), key())));
  }

  static auto real(auto& leaves) {
    return choose<3>(leaves, OPTION(leaf(x, Holds::reals)), OPTION(product(leaf(x, Holds::slopes), offset())),
                     OPTION(product(leaf(x, Holds::slopes), magnitude(offset()))), OPTION(plus(a.real(x), b.real(x))),
                     OPTION(minus(a.real(x), b.real(x))), OPTION(negative(a.real(x))),
                     OPTION(product(tanh_of(a.real(x)), b.real(x))), OPTION(log_of(a.positive(x))),
                     OPTION(gelu_of(a.real(x))), OPTION(silu_of(a.real(x))), OPTION(smaller(a.real(x), b.real(x))),
                     OPTION(choice(c.predicate(x), a.real(x), b.real(x))),
                     OPTION(product(leaf(x, Holds::slopes), a.whole(x))), OPTION(rounded_down(leaf(x, Holds::reals))));
  }

  static auto predicate(auto& leaves) {
    return choose<4>(leaves, OPTION(at_least(query(), key())), OPTION(less(magnitude(offset()), constant(70))),
                     OPTION(less(leaf(x, Holds::reals), constant(0.5))),
                     OPTION(equal(block_of(query(), constant(64)), block_of(key(), constant(64)))),
                     OPTION(less(a.whole(x), b.whole(x))), OPTION(unequal(a.whole(x), b.whole(x))),
                     OPTION(less(a.positive(x), b.positive(x))), OPTION(opposite(a.predicate(x))),
                     OPTION(both(a.predicate(x), b.predicate(x))), OPTION(either(a.predicate(x), b.predicate(x))));
  }

  /// Above zero.
  static auto positive(auto& leaves) {
    return choose<5>(leaves, OPTION(exp_of(a.real(x))), OPTION(sigmoid_of(a.real(x))),
                     OPTION(leaf(x, Holds::positives)), OPTION(softplus_of(a.real(x))),
                     OPTION(power(constant(0.5), magnitude(offset()))), OPTION(complement(a.real(x))),
                     OPTION(product(a.positive(x), b.positive(x))), OPTION(quotient(a.positive(x), b.positive(x))),
                     OPTION(plus(a.positive(x), b.weight(x))), OPTION(root(a.positive(x))),
                     OPTION(power(a.positive(x), tanh_of(b.real(x)))));
  }

  /// Zero or above.
  static auto weight(auto& leaves) {
    return choose<4>(
        leaves, OPTION(positive(x)), OPTION(exp_of(a.real(x))), OPTION(leaf(x, Holds::weights)),
        OPTION(product(a.predicate(x), b.positive(x))), OPTION(product(a.weight(x), b.weight(x))),
        OPTION(quotient(a.weight(x), b.positive(x))), OPTION(quotient(a.weight(x), constant(2))),
        OPTION(plus(a.weight(x), b.weight(x))), OPTION(larger(a.weight(x), b.weight(x))),
        OPTION(smaller(a.weight(x), b.weight(x))), OPTION(choice(c.predicate(x), a.weight(x), b.weight(x))),
        OPTION(choice(c.predicate(x), a.weight(x), constant(0))), OPTION(squared(a.weight(x))),
        OPTION(power(a.positive(x), constant(1.5))), OPTION(tanh_of(a.weight(x))), OPTION(clipped(a.weight(x))),
        OPTION(relu_of(minus(a.weight(x), b.weight(x)))), OPTION(magnitude(minus(a.weight(x), b.weight(x)))),
        OPTION(gelu_of(a.weight(x))), OPTION(silu_of(a.weight(x))),
        OPTION(product(negative(a.weight(x)), negative(b.positive(x)))), OPTION(exp_of(log_of(a.positive(x)))),
        OPTION(a.positive(x)), OPTION(relu_of(a.real(x))), OPTION(sin_of(erf_of(a.weight(x)))),
        OPTION(expm1_of(log1p_of(a.weight(x)))),
        OPTION(product(gelu_tanh_of(a.weight(x)), inverse_root(b.positive(x)))),
        OPTION(
            exp_of(cos_of(plus(rest_of(a.leaf(x, Holds::reals), constant(0.75)), nearest(b.leaf(x, Holds::reals)))))));
  }

#undef OPTION
};

}  // namespace terms
