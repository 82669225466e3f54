// Mask leaves that depend on position alone: `pos::query`, `pos::key`, `pos::offset` and the rest of `pos::`.
#pragma once

#include "maskattn/expr/node.hpp"
#include "maskattn/mask/site.hpp"

namespace maskattn {

/// A whole number computed from the site. Each `Rule` is monotonic, so a region's corners bound it.
/// Use `auto` for it: it is outside `detail` only so that argument-dependent lookup finds the operators.
template <class Rule>
struct Position {
  static constexpr detail::Kind kind{.domain = detail::Domain::mask, .predicate = Rule::predicate, .whole = true};
  static constexpr detail::Varies varies = Rule::varies;

  MASKATTN_INLINE Index value(const detail::Site& site) const { return Rule::value(site); }

  MASKATTN_HOST_DEVICE detail::Interval bounds(const detail::Region& region) const {
    const auto a = static_cast<double>(value(region.at(0, region.keys - 1)));
    const auto b = static_cast<double>(value(region.at(region.queries - 1, 0)));
    return {std::min(a, b), std::max(a, b)};
  }
};

namespace detail {

/// Which of the query, the key and their offset a formula depends on.
template <class E>
constexpr Varies varies_of() {
  if constexpr (BinaryNode<E>) {
    constexpr Varies a = varies_of<decltype(E::a)>();
    constexpr Varies b = varies_of<decltype(E::b)>();
    return a == Varies::never || a == b ? b : b == Varies::never ? a : Varies::by_pair;
  } else if constexpr (UnaryNode<E>) {
    return varies_of<decltype(E::a)>();
  } else if constexpr (std::same_as<E, Constant>) {
    return Varies::never;
  } else {
    return E::varies;
  }
}

template <Varies V, bool IsPredicate = false>
struct PositionRule {
  static constexpr Varies varies = V;
  static constexpr bool predicate = IsPredicate;
};

struct QueryPosition : PositionRule<Varies::by_query> {
  static constexpr const char* name = "pos::query";
  static MASKATTN_INLINE Index value(const Site& site) { return site.query; }
};

struct KeyPosition : PositionRule<Varies::by_key> {
  static constexpr const char* name = "pos::key";
  static MASKATTN_INLINE Index value(const Site& site) { return site.key; }
};

struct Offset : PositionRule<Varies::by_offset> {
  static constexpr const char* name = "pos::offset";
  static MASKATTN_INLINE Index value(const Site& site) { return site.query - site.key; }
};

struct Length : PositionRule<Varies::by_query> {
  static constexpr const char* name = "pos::length";
  static MASKATTN_INLINE Index value(const Site& site) { return site.length; }
};

struct HeadNumber : PositionRule<Varies::never> {
  static constexpr const char* name = "pos::head";
  static MASKATTN_INLINE Index value(const Site& site) { return site.head; }
};

struct SequenceNumber : PositionRule<Varies::never> {
  static constexpr const char* name = "pos::sequence";
  static MASKATTN_INLINE Index value(const Site& site) { return site.sequence; }
};

struct Everywhere : PositionRule<Varies::never, true> {
  static constexpr const char* name = "mask::full";
  static MASKATTN_INLINE Index value(const Site& /*site*/) { return 1; }
};

}  // namespace detail

namespace pos {
inline constexpr Position<detail::QueryPosition> query;      ///< t
inline constexpr Position<detail::KeyPosition> key;          ///< s
inline constexpr Position<detail::Offset> offset;            ///< t - s
inline constexpr Position<detail::Length> length;            ///< The number of keys, or t + 1 in causal attention.
inline constexpr Position<detail::HeadNumber> head;          ///< h
inline constexpr Position<detail::SequenceNumber> sequence;  ///< Its place in the batch.
}  // namespace pos

}  // namespace maskattn
