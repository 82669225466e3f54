// Measurements that put a timing in context.
#pragma once

#include <cstddef>
#include <functional>

namespace bench {

/// Single-precision operations a second, when every thread does nothing but multiply-adds on the library's packets.
double fma_peak();

/// The same, but on average over this long, and so with whatever else slows the machine meanwhile.
double fma_sustained(double seconds);

/// The most heap memory that `call` adds at any moment, over all threads, when none has any cached for reuse.
std::size_t peak_bytes(const std::function<void()>& call);

}  // namespace bench
