# A GPU emulated on the CPU. Code that links it compiles the CUDA backend as plain C++, with no CUDA toolkit.
file(GLOB sources CONFIGURE_DEPENDS src/*.cpp)
add_library(maskattn_emulator STATIC ${sources})
target_include_directories(maskattn_emulator BEFORE PUBLIC include)
# -iquote is searched before any -I, so this intrinsics.hpp hides the library's whatever the order of linking.
target_compile_options(maskattn_emulator PUBLIC "-iquote${CMAKE_CURRENT_SOURCE_DIR}/include")
target_link_libraries(maskattn_emulator PUBLIC maskattn::maskattn)

file(GLOB sources CONFIGURE_DEPENDS *_test.cpp)
add_executable(test_emulator ${sources})
target_link_libraries(test_emulator PRIVATE maskattn_emulator maskattn_test_main)
maskattn_compile_as_one(test_emulator)
maskattn_optimise_lightly(test_emulator)
doctest_discover_tests(test_emulator TEST_PREFIX "emulator/" PROPERTIES FAIL_REGULAR_EXPRESSION "test cases: +0")
