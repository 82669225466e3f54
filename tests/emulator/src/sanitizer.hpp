// What AddressSanitizer must be told about memory that the emulator hands out itself.
#pragma once

#include <cstddef>

#include "maskattn/core/attributes.hpp"

#if defined(MASKATTN_ADDRESS_SANITIZER)
#include <sanitizer/asan_interface.h>
#endif

namespace emulator::detail {

#if defined(MASKATTN_ADDRESS_SANITIZER)
inline void poison(const void* data, std::size_t bytes) { __asan_poison_memory_region(data, bytes); }
inline void unpoison(const void* data, std::size_t bytes) { __asan_unpoison_memory_region(data, bytes); }
#else
inline void poison(const void*, std::size_t) {}
inline void unpoison(const void*, std::size_t) {}
#endif

}  // namespace emulator::detail
