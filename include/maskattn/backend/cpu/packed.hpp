// A weight's panels in each precision that is asked of it.
#pragma once

#include <array>
#include <atomic>
#include <concepts>
#include <memory>
#include <mutex>

#include "maskattn/backend/cpu/amx.hpp"
#include "maskattn/backend/cpu/bf16.hpp"
#include "maskattn/backend/cpu/factors.hpp"
#include "maskattn/backend/cpu/int8.hpp"

namespace maskattn::detail {
inline namespace MASKATTN_ISA {

/// Calls `use(format)` with the one that multiplies by `b` in this precision. A narrow `b` would gain nothing from a
/// lower one. The left-hand side has no say, so a row's result does not depend on the rows beside it.
template <class S, class Use>
void with_format([[maybe_unused]] Precision precision, MatrixView<const S> b, const Use& use) {
  if constexpr (std::same_as<S, float>) {
    [[maybe_unused]] const bool wide = std::min(b.rows, b.cols) >= 16;
#if MASKATTN_AMX
    if (wide && precision == Precision::bf16 && Amx::permitted()) return use(Amx{});
#endif
#if MASKATTN_BF16
    if (wide && precision == Precision::bf16) return use(Bf16{});
#endif
#if MASKATTN_INT8
    if (wide && precision == Precision::int8) return use(Int8{});
#endif
  }
  use(Plain<S>{});
}

/// A right-hand side that is used many times. Many threads may multiply by it at once, each in its own precision.
template <class S>
class PackedPanels {
 public:
  /// b must outlive its use. The copies that have been used are made again at once.
  void assign(MatrixView<const S> b) {
    source_ = b;
    if (copies_ == nullptr) copies_ = std::make_unique<Copies>();
    for (const Precision precision : {Precision::fp32, Precision::bf16, Precision::int8}) {
      Copy& copy = copy_in(precision);
      if (!copy.used) continue;
      with_format(precision, b, [&]<class F>(F /*format*/) {
        if (F::precision == precision) copy.panels.template assign<F>(b);
      });
    }
  }

  MatrixView<const S> source() const { return source_; }

  template <class F>
  const Panels<S>& panels() const {
    Copy& copy = copy_in(F::precision);
    if (copy.used) return copy.panels;
    std::call_once(copy.once, [&] {
      copy.panels.template assign<F>(source_);
      copy.used = true;
    });
    return copy.panels;
  }

 private:
  struct Copy {
    Panels<S> panels;
    std::once_flag once;
    std::atomic<bool> used = false;
  };

  using Copies = std::array<Copy, names(Precision{}).size()>;

  Copy& copy_in(Precision precision) const { return (*copies_)[static_cast<int>(precision)]; }

  MatrixView<const S> source_;
  std::unique_ptr<Copies> copies_;
};

template <class S>
void pack_matrix(PackedPanels<S>& packed, MatrixView<const S> b) {
  packed.assign(b);
}

}  // namespace MASKATTN_ISA
}  // namespace maskattn::detail
