# One suite in three programs. The cases and the reference are compiled once, and each program adds its subjects.
file(GLOB cases CONFIGURE_DEPENDS *.cpp)
add_library(conformance_cases OBJECT ${cases})
target_link_libraries(conformance_cases PUBLIC maskattn_test_main ${maskattn_compiled_once})
maskattn_compile_as_one(conformance_cases)
set_source_files_properties(reference.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON) # The cases see no backend.

function(maskattn_conformance_program name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  add_executable(test_conformance_${name} ${arg_SOURCES})
  target_link_libraries(test_conformance_${name} PRIVATE conformance_cases maskattn_test_main ${arg_LIBRARIES})
  doctest_discover_tests(test_conformance_${name} TEST_PREFIX "conformance/${name}/" PROPERTIES
    SKIP_REGULAR_EXPRESSION "SKIPPED:.*Status: SUCCESS!.$"
    FAIL_REGULAR_EXPRESSION "test cases: +0")
endfunction()

file(GLOB cpu_sources CONFIGURE_DEPENDS cpu/*.cpp)
maskattn_conformance_program(cpu SOURCES ${cpu_sources})

set(cuda_parts models formula_masks score_masks dense_masks log_form_mask operations)

file(GLOB emulated_sources CONFIGURE_DEPENDS emulated/*.cpp)
# A source file has one language in a directory, so the C++ compiler gets each .cu file through an #include.
foreach(part IN LISTS cuda_parts)
  file(CONFIGURE OUTPUT emulated_${part}.cpp
    CONTENT "#include \"conformance/cuda/${part}.cu\"\n")
  list(APPEND emulated_sources "${CMAKE_CURRENT_BINARY_DIR}/emulated_${part}.cpp")
endforeach()
maskattn_conformance_program(emulated SOURCES ${emulated_sources} LIBRARIES maskattn_emulator)
maskattn_optimise_lightly(test_conformance_emulated)

if(TARGET maskattn::cuda)
  list(TRANSFORM cuda_parts REPLACE ".+" "cuda/\\0.cu" OUTPUT_VARIABLE cuda_sources)
  maskattn_conformance_program(cuda SOURCES ${cuda_sources} cuda/device_subjects.cu LIBRARIES maskattn::cuda)
  # This mask tests results, not speed. One of its kernels spills a few registers, which elsewhere is an error.
  set_source_files_properties(cuda/log_form_mask.cu PROPERTIES COMPILE_OPTIONS -Xptxas=--disable-warnings)
endif()
