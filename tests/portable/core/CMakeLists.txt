# The core on another standard library or system, with Eigen alone. cmake/portable.sh chooses which.
cmake_minimum_required(VERSION 3.22...3.25)
set(CMAKE_BUILD_TYPE None CACHE STRING "Unoptimised by default, which compiles fastest")
set(MASKATTN_ARCH "" CACHE STRING "The -march; empty for the compiler's default")
project(maskattn_portable_core LANGUAGES CXX)

cmake_path(SET root NORMALIZE "${PROJECT_SOURCE_DIR}/../../..")
include("${root}/cmake/programs.cmake")
set(CMAKE_CXX_STANDARD 20)
find_package(Threads REQUIRED)
enable_testing()

# doctest is copied, because the folder that it lies in also holds the host's C library.
find_path(EIGEN_HEADERS Eigen/Core PATHS /usr/include /usr/local/include PATH_SUFFIXES eigen3 REQUIRED)
find_file(DOCTEST_HEADER doctest/doctest.h PATHS /usr/include /usr/local/include REQUIRED)
configure_file("${DOCTEST_HEADER}" include/doctest/doctest.h COPYONLY)
include_directories("${root}/include" "${root}/tests")
include_directories(SYSTEM "${EIGEN_HEADERS}" "${PROJECT_BINARY_DIR}/include")
add_compile_definitions(MASKATTN_NO_TBB)

# One file, to parse the headers once. It holds maskattn.hpp, so a new header of the core is compiled here too.
file(CONFIGURE OUTPUT models.cpp CONTENT [[
#include <maskattn/files/os.hpp>
#include <maskattn/maskattn.hpp>
#if !defined(${CLAIM})
#error "This build does not define ${CLAIM}"
#endif
#if defined(_WINDOWS_) || defined(min) || defined(near) || defined(ERROR)
#error "The library brings in <windows.h>"
#endif
#include "guest/lifetime_test.cpp"
#include "guest/races/races_test.cpp"
]])
add_library(cases OBJECT "${root}/tests/guest/files_test.cpp" "${PROJECT_BINARY_DIR}/models.cpp")
add_executable(core "${root}/tests/main.cpp")
target_link_libraries(core PRIVATE cases Threads::Threads)
add_test(NAME core COMMAND core)
set_tests_properties(core PROPERTIES FAIL_REGULAR_EXPRESSION "test cases: +0")
