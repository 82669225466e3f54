// The options of a convolution, and the windows that they lay along a sequence.
#pragma once

#include <limits>

#include "maskattn/core/sequences.hpp"
#include "maskattn/core/tokens.hpp"

namespace maskattn {

struct Conv1dOptions {
  Index stride = 1;       ///< Rows from one window to the next.
  Index dilation = 1;     ///< Rows from one tap of a window to the next.
  Index groups = 1;       ///< Equal parts of the channels that do not mix. One for each channel is depthwise.
  Index padding = 0;      ///< Rows of zeros before and after each sequence.
  bool causal = false;    ///< Instead of `padding`: zeros only before it, so that window t ends on row t * stride.
  Sequences sequences{};  ///< Of the rows. By default they are one sequence.
};

namespace detail {

/// The windows along one sequence.
struct Window {
  Index kernel;
  Index stride;
  Index dilation;
  Index span = 0;    ///< Rows from the first tap to the last.
  Index before = 0;  ///< Rows of zeros.
  Index after = 0;

  Window(Index taps, const Conv1dOptions& options) : kernel(taps), stride(options.stride), dilation(options.dilation) {
    const auto check = [](const char* name, Index value, Index least) {
      require(value >= least && value <= most_rows, "conv1d: ", name, " is ", value, ", but must be from ", least,
              " to ", most_rows);
    };
    check("the kernel's size", kernel, 1);
    check("stride", stride, 1);
    check("dilation", dilation, 1);
    check("groups", options.groups, 1);
    check("padding", options.padding, 0);
    require(!options.causal || options.padding == 0, "conv1d: causal sets the padding itself, but padding is ",
            options.padding);
    span = (kernel - 1) * dilation + 1;
    check("a window's span", span, 1);
    before = options.causal ? span - 1 : options.padding;
    after = options.padding;
  }

  /// The windows in a sequence. An empty one has none.
  Index count(Index length) const {
    if (length == 0) return 0;
    require(before + length + after >= span, "conv1d: a sequence of ", length, " rows, with ", before + after,
            " of padding, is shorter than a window, which spans ", span);
    return (before + length + after - span) / stride + 1;
  }

  static constexpr Index most_rows = std::numeric_limits<Token>::max();  ///< That an index can number.
};

}  // namespace detail
}  // namespace maskattn
