FetchContent_GetProperties(doctest)
if(doctest_POPULATED)
  include("${doctest_SOURCE_DIR}/scripts/cmake/doctest.cmake")
else()
  include("${doctest_DIR}/doctest.cmake")
endif()

cmake_path(GET PROJECT_SOURCE_DIR PARENT_PATH beside_checkout)
add_library(maskattn_test_main OBJECT main.cpp)
target_link_libraries(maskattn_test_main PUBLIC maskattn::maskattn doctest::doctest)
target_include_directories(maskattn_test_main INTERFACE .)
target_compile_definitions(maskattn_test_main INTERFACE
  MASKATTN_SHARED_DATA="${beside_checkout}/shared/data" MASKATTN_TEST_DIR="${CMAKE_CURRENT_SOURCE_DIR}")

# One program per room, one test per case.
set(rooms core expr mask backend autodiff layers models decode)
if(MASKATTN_COMPONENTS)
  list(APPEND rooms text io train)
endif()
if(MASKATTN_BUILD_PROGRAM)
  list(APPEND rooms cli)
endif()
foreach(room IN LISTS rooms)
  file(GLOB sources CONFIGURE_DEPENDS ${room}/*.cpp)
  if(NOT sources)
    continue()
  endif()
  add_executable(test_${room} ${sources})
  target_link_libraries(test_${room} PRIVATE maskattn_test_main)
  if(room MATCHES "^(text|io|train|cli)$")
    target_link_libraries(test_${room} PRIVATE maskattn::io)
  endif()
  # A skip outranks the exit status, so it must end in doctest's success line, with no sanitizer report after it.
  # A name that the discovery garbles (with ";" or a lone "[") selects no case, which must not pass for a success.
  doctest_discover_tests(test_${room} TEST_PREFIX "${room}/" PROPERTIES
    SKIP_REGULAR_EXPRESSION "SKIPPED:.*Status: SUCCESS!.$"
    FAIL_REGULAR_EXPRESSION "test cases: +0")
endforeach()
if(TARGET test_cli)
  add_dependencies(test_cli maskattn_program)
  target_compile_definitions(test_cli PRIVATE
    MASKATTN_PROGRAM="$<TARGET_FILE:maskattn_program>" MASKATTN_PROGRAM_HAS_CUDA=$<BOOL:${MASKATTN_CUDA}>)
endif()
add_subdirectory(conformance)

add_subdirectory(emulator)

if(NOT MASKATTN_BUILD_PROGRAM)
  return()
endif()

# The rest test the sources and the package rather than compiled code, so the sanitize preset leaves them out.
function(maskattn_build_test name)
  add_test(NAME ${name} COMMAND ${ARGN} WORKING_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
  set_tests_properties(${name} PROPERTIES LABELS build)
endfunction()

set(here "${CMAKE_CURRENT_SOURCE_DIR}")
set(include_dir "${PROJECT_SOURCE_DIR}/include")

maskattn_build_test(rooms/layering "${CMAKE_COMMAND}" "-DINCLUDE_DIR=${include_dir}" -P "${here}/rooms/check.cmake")
maskattn_build_test(rooms/bad_trees "${CMAKE_COMMAND}" -P "${here}/rooms/bad_trees.cmake")

file(GENERATE OUTPUT syntax_only.rsp CONTENT "${CMAKE_CXX_FLAGS} -std=c++20 -fsyntax-only
-I\"$<JOIN:$<TARGET_PROPERTY:maskattn_io,INTERFACE_INCLUDE_DIRECTORIES>,\" -I\">\"\n")

file(GLOB_RECURSE headers CONFIGURE_DEPENDS RELATIVE "${include_dir}/maskattn" "${include_dir}/maskattn/*.hpp")
foreach(header IN LISTS headers)
  maskattn_build_test(headers/${header}
    "${CMAKE_CXX_COMPILER}" @syntax_only.rsp -include maskattn/${header} -x c++ /dev/null)
endforeach()

file(GLOB misuses CONFIGURE_DEPENDS RELATIVE "${here}" misuse/*.cpp)
foreach(misuse IN LISTS misuses)
  maskattn_build_test(${misuse} "${CMAKE_COMMAND}" "-DCOMPILER=${CMAKE_CXX_COMPILER}" -DFLAGS=@syntax_only.rsp
    "-DSOURCE=${here}/${misuse}" -P "${PROJECT_SOURCE_DIR}/cmake/must_not_compile.cmake")
endforeach()

# The consumer looks for the dependencies itself, so it cannot use those that were downloaded.
get_property(downloaded GLOBAL PROPERTY MASKATTN_DOWNLOADED)
if(MASKATTN_INSTALL AND NOT downloaded MATCHES "Eigen3|TBB|SentencePiece|nlohmann_json")
  foreach(method find_package add_subdirectory FetchContent)
    maskattn_build_test(package/${method} "${CMAKE_COMMAND}" -DMETHOD=${method} "-DBUILD_DIR=${PROJECT_BINARY_DIR}"
      -DCONFIG=$<CONFIG> -P "${here}/package/run.cmake")
  endforeach()
endif()
