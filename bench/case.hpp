// What one attention benchmark runs, and the words that name it.
#pragma once

#include <algorithm>
#include <maskattn/core/shape.hpp>
#include <ostream>
#include <sstream>
#include <string>

namespace bench {

using maskattn::Index;

/// Written BxHxTxd, as in 2x8x1024x64.
struct Size {
  Index batch = 0;
  Index heads = 0;
  Index length = 0;
  Index width = 0;

  Index rows() const { return batch * length; }

  friend bool operator==(const Size&, const Size&) = default;

  friend std::ostream& operator<<(std::ostream& out, const Size& size) {
    return out << size.batch << 'x' << size.heads << 'x' << size.length << 'x' << size.width;
  }

  static Size parse(const std::string& text) {
    Size size;
    char x{};
    std::istringstream(text) >> size.batch >> x >> size.heads >> x >> size.length >> x >> size.width;
    const bool positive = std::min({size.batch, size.heads, size.length, size.width}) > 0;
    maskattn::detail::require(positive && maskattn::detail::concat(size) == text, text,
                              " is not a shape BxHxTxd, such as 2x8x1024x64");
    return size;
  }
};

struct Case {
  Size size;
  bool backward = false;      ///< After the forward pass.
  bool heads_inside = false;  ///< [B, T, H, d] in place of [B, H, T, d].
  bool causal = false;        ///< By attention's option, which needs no kernels of its own.
};

}  // namespace bench
