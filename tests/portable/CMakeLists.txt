# The kernels' tests alone, for one compiler, Eigen and instruction set. cmake/portable.sh chooses them.
cmake_minimum_required(VERSION 3.22...3.25)
project(maskattn_portable LANGUAGES CXX)

add_subdirectory(../.. maskattn)
include(../../cmake/programs.cmake)
find_package(doctest REQUIRED)
enable_testing()

# A flag or a search path that has no effect must not pass for another configuration.
file(CONFIGURE OUTPUT claims.cpp CONTENT [[
#include <maskattn/backend/cpu/lanes.hpp>
#if !(${CLAIMS})
#error "This build is not ${CLAIMS}"
#endif
static_assert(maskattn::detail::Lanes<float>::width == ${WIDTH});
]])
add_library(common OBJECT ../main.cpp "${PROJECT_BINARY_DIR}/claims.cpp")
target_link_libraries(common PUBLIC maskattn::maskattn doctest::doctest)
target_include_directories(common PUBLIC ..)

file(GLOB cases CONFIGURE_DEPENDS ../conformance/*_test.cpp)
file(GLOB subjects CONFIGURE_DEPENDS ../conformance/reference.cpp ../conformance/cpu/*.cpp)
add_executable(conformance ${cases} ${subjects})
set_target_properties(conformance PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
set_source_files_properties(${cases} PROPERTIES UNITY_GROUP cases)
file(GLOB kernel_tests CONFIGURE_DEPENDS ../backend/*.cpp)
add_executable(kernels ${kernel_tests})
set_target_properties(kernels PROPERTIES UNITY_BUILD ON)
add_executable(attention_cases ../attention/attention_cases_test.cpp)

foreach(test conformance kernels attention_cases)
  target_link_libraries(${test} PRIVATE common)
  add_test(NAME ${test} COMMAND ${test})
  set_tests_properties(${test} PROPERTIES FAIL_REGULAR_EXPRESSION "test cases: +0")
endforeach()
