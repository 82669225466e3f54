# Memory that is shared with other libraries. A case whose library is absent is skipped.
add_executable(test_memory spans_test.cpp mdspan_test.cpp dlpack_test.cpp)
target_link_libraries(test_memory PRIVATE maskattn_test_main)
maskattn_compile_as_one(test_memory)
doctest_discover_tests(test_memory TEST_PREFIX "guest/" PROPERTIES ${selects_nothing}
  SKIP_REGULAR_EXPRESSION "SKIPPED:.*Status: SUCCESS!.$")

# The folder is where CI keeps conda-forge's packages, whose DLPack has the versioned struct.
set(from_conda_forge "$ENV{MASKATTN_CACHE}/memory/include")
find_path(MASKATTN_DLPACK_HEADERS dlpack/dlpack.h HINTS "${from_conda_forge}" DOC "For a test")
find_path(MASKATTN_MDSPAN_HEADERS experimental/mdspan HINTS "${from_conda_forge}" DOC "Kokkos's mdspan, for a test")
foreach(headers IN ITEMS "${MASKATTN_DLPACK_HEADERS}" "${MASKATTN_MDSPAN_HEADERS}")
  if(headers)
    target_include_directories(test_memory SYSTEM PRIVATE "${headers}")
  endif()
endforeach()
