# The library as a guest in someone else's program: beside other flags, other source files and other threads.
set(selects_nothing FAIL_REGULAR_EXPRESSION "test cases: +0")

# The tests that compile every header leave out dlpack.hpp without it.
include(CheckIncludeFileCXX)
check_include_file_cxx(dlpack/dlpack.h MASKATTN_HAS_DLPACK)

# Unoptimised, every inline function stays a symbol for the linker to choose. It also compiles fastest.
add_compile_options(-O0)

add_executable(test_guest files_test.cpp lifetime_test.cpp)
target_link_libraries(test_guest PRIVATE maskattn_test_main)
doctest_discover_tests(test_guest TEST_PREFIX "guest/" PROPERTIES ${selects_nothing})
add_subdirectory(memory)

# The rest are about sources and linking, or need a sanitizer of their own.
if(CMAKE_CXX_FLAGS MATCHES "-fsanitize=")
  return()
endif()

function(maskattn_skipped_test name reason)
  add_test(NAME ${name} COMMAND "${CMAKE_COMMAND}" -E echo "SKIPPED: ${reason}")
  set_tests_properties(${name} PROPERTIES SKIP_REGULAR_EXPRESSION "SKIPPED:")
endfunction()

foreach(check os_calls designators)
  add_test(NAME guest/${check} COMMAND "${CMAKE_COMMAND}" "-DINCLUDE_DIR=${PROJECT_SOURCE_DIR}/include"
                                       -P "${CMAKE_CURRENT_SOURCE_DIR}/${check}.cmake")
endforeach()

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(least_arch -march=x86-64)
endif()

add_subdirectory(every_header)
add_subdirectory(mixed)
add_subdirectory(races)

find_program(MASKATTN_AWK awk)
if(MASKATTN_AWK AND CMAKE_OBJDUMP AND CMAKE_EXECUTABLE_FORMAT STREQUAL "ELF")
  set(objects $<TARGET_OBJECTS:guest_least>)
  if(TARGET test_races)
    list(APPEND objects $<TARGET_OBJECTS:test_races>)
  endif()
  add_test(NAME guest/symbols COMMAND sh -c [[awk=$1 script=$2 && shift 2 && "$0" -r "$@" | "$awk" -f "$script"]]
    "${CMAKE_OBJDUMP}" "${MASKATTN_AWK}" "${CMAKE_CURRENT_SOURCE_DIR}/symbols.awk" ${objects})
else()
  maskattn_skipped_test(guest/symbols "needs ELF objects, objdump and awk")
endif()
