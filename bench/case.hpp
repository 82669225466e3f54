// What one attention benchmark runs, and the words that name it.
#pragma once

#include <algorithm>
#include <maskattn/core/shape.hpp>
#include <ostream>
#include <sstream>
#include <string>

namespace bench {

using maskattn::Index;

/// Written BxHxTxd, as in 2x8x1024x64. In 1x32:4x1:8192x64, 32 heads share 4 of keys, and one query has 8192 keys.
struct Size {
  Index batch = 0;
  Index heads = 0;
  Index length = 0;
  Index width = 0;
  Index key_heads = heads;
  Index queries = length;

  Index rows() const { return batch * length; }

  friend bool operator==(const Size&, const Size&) = default;

  friend std::ostream& operator<<(std::ostream& out, const Size& size) {
    out << size.batch << 'x' << size.heads;
    if (size.key_heads != size.heads) out << ':' << size.key_heads;
    out << 'x';
    if (size.queries != size.length) out << size.queries << ':';
    return out << size.length << 'x' << size.width;
  }

  static Size parse(const std::string& text) {
    Size size;
    char x{};
    std::istringstream in(text);
    const auto read_pair = [&](Index& first, Index& second) {
      in >> x >> first;
      second = first;
      if (in.peek() == ':') in >> x >> second;
    };
    in >> size.batch;
    read_pair(size.heads, size.key_heads);
    read_pair(size.queries, size.length);
    in >> x >> size.width;
    const bool positive = std::min({size.batch, size.heads, size.key_heads, size.queries, size.length, size.width}) > 0;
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
