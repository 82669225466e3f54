# The toolchain of the `sanitize` preset. It differs from `release` in compiler and instruction set, to cover both.
find_program(CMAKE_CXX_COMPILER REQUIRED
  NAMES clang++-16 clang++-17 clang++-18 clang++-19 clang++-20 clang++-21 clang++)
set(CMAKE_CXX_FLAGS_INIT "-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer")

if(EXISTS /proc/cpuinfo)
  file(STRINGS /proc/cpuinfo has_avx2 REGEX " avx2 " LIMIT_COUNT 1)
  if(has_avx2)
    set(MASKATTN_ARCH x86-64-v3 CACHE STRING "The -march of the project's own programs")
  endif()
endif()
