# Threads that share a model, under ThreadSanitizer.
include(CheckCXXSourceCompiles)
set(CMAKE_REQUIRED_FLAGS -fsanitize=thread)
set(CMAKE_REQUIRED_LINK_OPTIONS -fsanitize=thread)
check_cxx_source_compiles("int main() {}" MASKATTN_HAS_THREAD_SANITIZER)
if(NOT MASKATTN_HAS_THREAD_SANITIZER)
  maskattn_skipped_test(guest/races "needs ThreadSanitizer")
  return()
endif()

add_executable(test_races races_test.cpp)
target_link_libraries(test_races PRIVATE maskattn_test_main)
# The sanitizer does not see masked loads and stores, nor with Clang any access of more than 16 bytes.
target_compile_options(test_races PRIVATE -fsanitize=thread ${least_arch})
target_link_options(test_races PRIVATE -fsanitize=thread)

foreach(header blocked_range parallel_for task_arena task_group)
  file(CONFIGURE OUTPUT include/tbb/${header}.h CONTENT "#include \"guest/races/plain_tbb.hpp\"\n")
endforeach()
target_include_directories(test_races BEFORE PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/include")

# The sanitizer's fixed memory layout clashes with the wide address randomisation of some kernels.
execute_process(COMMAND setarch -R true RESULT_VARIABLE status OUTPUT_QUIET ERROR_QUIET)
if(status EQUAL 0)
  set(launcher setarch -R)
endif()

add_test(NAME guest/races COMMAND ${launcher} $<TARGET_FILE:test_races>)
set_tests_properties(guest/races PROPERTIES ${selects_nothing} ENVIRONMENT TSAN_OPTIONS=halt_on_error=1)
add_test(NAME guest/races/planted COMMAND ${launcher} $<TARGET_FILE:test_races> --no-skip --test-case=planted*)
set_tests_properties(guest/races/planted PROPERTIES PASS_REGULAR_EXPRESSION "ThreadSanitizer: data race")
set_tests_properties(guest/races guest/races/planted PROPERTIES
  SKIP_REGULAR_EXPRESSION "FATAL: ThreadSanitizer: unexpected memory mapping") # Where setarch is not allowed.
