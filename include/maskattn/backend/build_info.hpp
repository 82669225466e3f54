// How the calling file is compiled: the library's version, instruction set, threads, compiler, optimisation and
// components.
#pragma once

#include <ostream>
#include <string_view>

#include "maskattn/backend/concept.hpp"

#define MASKATTN_QUOTE_TOKEN(x) #x
#define MASKATTN_QUOTE(x) MASKATTN_QUOTE_TOKEN(x)

namespace maskattn {

struct BuildInfo {
  std::string_view version;     ///< Such as "0.1.0".
  std::string_view simd;        ///< Such as avx512, avx2_fma or neon, and baseline for no vector flags.
  std::string_view threading;   ///< oneTBB or none.
  std::string_view compiler;    ///< Such as "GCC 12.2.0".
  std::string_view components;  ///< "core", and each CMake component that the file links, separated by spaces.
  bool optimised = false;       ///< Whether the compiler optimises the file.

  /// One fact on each line, and no line end after the last.
  friend std::ostream& operator<<(std::ostream& out, const BuildInfo& info) {
    out << "maskattn " << info.version << "\nsimd: " << info.simd;
    if (info.simd == "baseline") out << " (built without vector flags; -march=native or similar is much faster)";
    out << "\nthreading: " << info.threading << "\ncompiler: " << info.compiler << "\ncomponents: " << info.components;
    if (info.optimised) return out << "\noptimisation: on";
    return out << "\noptimisation: off (kernels compiled here are up to 300 times slower; use -O2 or a Release build)";
  }
};

namespace detail {

inline constexpr std::string_view library_version = "0.1.0";  // CMakeLists.txt reads this line.

}  // namespace detail

inline namespace MASKATTN_ISA {

/// Files of one program may differ in flags and components. Each gets its own answer, because a `consteval` function
/// leaves no symbol for the linker to merge.
consteval BuildInfo build_info() {
  BuildInfo info{detail::library_version, MASKATTN_QUOTE(MASKATTN_SIMD), "oneTBB", "unknown", ""};
#if defined(MASKATTN_NO_TBB)
  info.threading = "none";
#endif
#if defined(__OPTIMIZE__)
  info.optimised = true;
#endif
#if defined(__clang__)
  info.compiler = "Clang " MASKATTN_QUOTE(__clang_major__.__clang_minor__.__clang_patchlevel__);
#elif defined(__GNUC__)
  info.compiler = "GCC " MASKATTN_QUOTE(__GNUC__.__GNUC_MINOR__.__GNUC_PATCHLEVEL__);
#endif
  // Each component's CMake target defines its macro.
  info.components =
      "core"
#if defined(MASKATTN_HAS_STORAGE)
      " storage"
#endif
#if defined(MASKATTN_HAS_TEXT)
      " text"
#endif
#if defined(MASKATTN_HAS_IO)
      " io"
#endif
#if defined(MASKATTN_HAS_PROGRAM)
      " program"
#endif
#if defined(MASKATTN_HAS_CUDA)
      " cuda"
#endif
#if defined(MASKATTN_HAS_MPI)
      " mpi"
#endif
#if defined(MASKATTN_HAS_NCCL)
      " nccl"
#endif
#if defined(MASKATTN_COMPILED)
      " compiled"
#endif
      ;
  return info;
}

}  // namespace MASKATTN_ISA
}  // namespace maskattn

#undef MASKATTN_QUOTE
#undef MASKATTN_QUOTE_TOKEN
