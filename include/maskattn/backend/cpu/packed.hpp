// A weight's panels in each precision that is asked of it.
#pragma once

#include <array>
#include <atomic>
#include <concepts>
#include <memory>
#include <mutex>
#include <type_traits>
#include <utility>

#include "maskattn/backend/cpu/held.hpp"

namespace maskattn::detail {
inline namespace MASKATTN_ISA {

/// A right-hand side that is used many times. Many threads may multiply by it at once, each in its own precision.
template <class S>
class PackedPanels {
 public:
  /// b must outlive its use. The copies that have been used are made again at once.
  void assign(MatrixView<const S> b) {
    source_ = b;
    if (held_ != nullptr) held_ = nullptr;  // A first use packs while other threads may be reading this.
    if (copies_ == nullptr) copies_ = std::make_unique<Copies>();
    for (const Precision precision : {Precision::fp32, Precision::bf16, Precision::int8}) {
      Copy& copy = copy_in(precision);
      if (!copy.used) continue;
      with_format(precision, b, [&]<class F>(F /*format*/) {
        if (F::precision == precision) copy.panels.template assign<F>(b);
      });
    }
  }

  /// In place of a matrix, until the next `assign`. Other precisions then get their copies from these panels.
  void hold(std::shared_ptr<const HeldPanels<S>> held) {
    held_ = std::move(held);
    source_ = {nullptr, held_->rows(), held_->cols(), 1, held_->rows()};
    copies_ = std::make_unique<Copies>();
  }

  const HeldPanels<S>* held() const { return held_.get(); }

  /// Of held panels, only its size.
  MatrixView<const S> source() const { return source_; }

  /// Calls `use(format)` with the one that multiplies by this in the thread's precision.
  template <class Use>
  void with_own_format(const Use& use) const {
    with_format(wanted_cpu_precision(), source_, [&]<class F>(F format) {
      using OnBf16 = std::conditional_t<std::same_as<F, Plain<float>>, Widening, F>;
      if (is_held_in(Precision::bf16)) return use(OnBf16{});
      use(format);
    });
  }

  template <class F>
  const Panels<S>& panels() const {
    if constexpr (std::same_as<F, Widening>) {
      return held_->panels();
    } else {
      return is_held_in(F::precision) ? held_->panels() : copy_for<F>();
    }
  }

 private:
  struct Copy {
    Panels<S> panels;
    std::once_flag once;
    std::atomic<bool> used = false;
  };

  using Copies = std::array<Copy, names(Precision{}).size()>;

  Copy& copy_in(Precision precision) const { return (*copies_)[static_cast<int>(precision)]; }

  bool is_held_in(Precision precision) const { return held_ != nullptr && held_->format() == precision; }

  template <class F>
  const Panels<S>& copy_for() const {
    Copy& copy = copy_in(F::precision);
    if (copy.used) return copy.panels;
    std::call_once(copy.once, [&] {
      if (held_ != nullptr) {
        convert<F>(copy.panels);
      } else {
        copy.panels.template assign<F>(source_);
      }
      copy.used = true;
    });
    return copy.panels;
  }

  template <class F>
  void convert(Panels<S>& to) const {
    const Index rows = source_.rows;
    to.template reserve<F>(rows, source_.cols);
    held_->for_each_panel([&](Index col, Index count) {
      const Scratch<S> numbers(count * rows);
      const MatrixView<S> columns{numbers.get(), count, rows, rows};
      held_->read(columns, col);
      to.template write<F>(0, col, columns.transposed());
    });
  }

  MatrixView<const S> source_;
  std::shared_ptr<const HeldPanels<S>> held_;
  std::unique_ptr<Copies> copies_;
};

template <class S>
void pack_matrix(PackedPanels<S>& packed, MatrixView<const S> b) {
  packed.assign(b);
}

}  // namespace MASKATTN_ISA
}  // namespace maskattn::detail
