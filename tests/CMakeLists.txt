FetchContent_GetProperties(doctest)
if(doctest_POPULATED)
  include("${doctest_SOURCE_DIR}/scripts/cmake/doctest.cmake")
else()
  include("${doctest_DIR}/doctest.cmake")
endif()

add_library(maskattn_test_main OBJECT main.cpp support/paths.cpp)
target_link_libraries(maskattn_test_main PUBLIC maskattn::maskattn doctest::doctest)
target_include_directories(maskattn_test_main PUBLIC .)
target_compile_definitions(maskattn_test_main PRIVATE
  MASKATTN_TEST_DATA="${MASKATTN_TEST_DATA}" MASKATTN_TEST_DIR="${CMAKE_CURRENT_SOURCE_DIR}")

# Compiles a target's files as one, as they would each instantiate the same templates. Their local names must differ.
function(maskattn_compile_as_one target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
endfunction()

# Halves the time to compile. Not for the tests of the CPU's kernels, which must see the code that users get.
function(maskattn_optimise_lightly target)
  target_compile_options(${target} PRIVATE -Og)
endfunction()

# Tests that link this use maskattn::compiled, and share the layers and models in double precision as well.
add_library(maskattn_test_models STATIC support/models.cpp)
target_link_libraries(maskattn_test_models PUBLIC maskattn::maskattn ${maskattn_compiled_once})
target_include_directories(maskattn_test_models PRIVATE .)
maskattn_optimise_lightly(maskattn_test_models)

# One program per folder, one test per case. The first three stay header-only, and so do guest/ and package/.
set(header_only core backend mask)
set(folders ${header_only} formulas ops attention layers models decode realtime)
set(with_text files text tokenizers metrics train pipeline inspect devices cli)
set(computes_little core formulas ops attention decode files text metrics inspect devices) # Quicker to run than to optimise.
if(TARGET maskattn::io)
  list(APPEND folders ${with_text})
endif()
if(NOT MASKATTN_BUILD_PROGRAM)
  list(REMOVE_ITEM folders cli)
endif()
foreach(folder IN LISTS folders)
  if(folder IN_LIST MASKATTN_SKIP_TESTS)
    continue()
  endif()
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_executable(test_${folder} ${sources})
  target_link_libraries(test_${folder} PRIVATE maskattn_test_main)
  if(NOT folder IN_LIST header_only)
    target_link_libraries(test_${folder} PRIVATE maskattn_test_models)
  endif()
  if(folder IN_LIST with_text)
    target_link_libraries(test_${folder} PRIVATE maskattn::io)
  endif()
  if(NOT folder STREQUAL "realtime") # It replaces malloc.
    maskattn_compile_as_one(test_${folder})
  endif()
  if(folder IN_LIST computes_little)
    target_compile_options(test_${folder} PRIVATE -O0)
  elseif(NOT folder MATCHES "^(backend|realtime)$")
    maskattn_optimise_lightly(test_${folder})
  endif()
  # A skip outranks the exit status, so it must end in doctest's success line, with no sanitizer report after it.
  # A name that the discovery garbles (with ";" or a lone "[") selects no case, which must not pass for a success.
  doctest_discover_tests(test_${folder} TEST_PREFIX "${folder}/" PROPERTIES
    SKIP_REGULAR_EXPRESSION "SKIPPED:.*Status: SUCCESS!.$"
    FAIL_REGULAR_EXPRESSION "test cases: +0")
endforeach()
if(TARGET test_realtime)
  target_link_libraries(test_realtime PRIVATE ${CMAKE_DL_LIBS})
endif()
if(TARGET test_inspect)
  find_program(MASKATTN_BROWSER NAMES chromium chromium-browser google-chrome DOC "Opens the pages in a test")
  target_compile_definitions(test_inspect PRIVATE MASKATTN_BROWSER="${MASKATTN_BROWSER}")
endif()
if(TARGET test_devices)
  target_link_libraries(test_devices PRIVATE maskattn_emulator)
endif()
if(TARGET test_cli)
  add_dependencies(test_cli maskattn_program)
  target_compile_definitions(test_cli PRIVATE
    MASKATTN_PROGRAM="$<TARGET_FILE:maskattn_program>" MASKATTN_PROGRAM_HAS_CUDA=$<BOOL:${MASKATTN_CUDA}>
    MASKATTN_PROGRAM_HAS_MPI=$<TARGET_EXISTS:maskattn::mpi> MASKATTN_MPIEXEC="${MPIEXEC_EXECUTABLE}")
  if(TARGET with_cuda)
    add_dependencies(with_cuda test_cli)
  endif()
endif()

add_subdirectory(emulator)
add_subdirectory(conformance)
add_subdirectory(guest)
add_subdirectory(compiled)
if(TARGET maskattn::io AND CMAKE_CXX_FLAGS MATCHES "-fsanitize=" AND CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  add_subdirectory(fuzz)
endif()

# An example for CUDA runs on the emulator, and on a GPU if there is one.
set(no_gpu "while looking for a GPU\\. (There is no NVIDIA driver|The driver sees no GPU)")
file(GLOB examples CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/examples/*.cu" "${PROJECT_SOURCE_DIR}/examples/lessons/*.cu")
if("examples" IN_LIST MASKATTN_SKIP_TESTS)
  set(examples "")
endif()
foreach(source IN LISTS examples)
  cmake_path(GET source STEM name)
  set_source_files_properties("${source}" PROPERTIES LANGUAGE CXX)
  add_executable(example_${name}_emulated "${source}")
  target_link_libraries(example_${name}_emulated PRIVATE maskattn_emulator)
  maskattn_optimise_lightly(example_${name}_emulated)
  add_test(NAME examples/${name} COMMAND example_${name}_emulated)
  if(MASKATTN_CUDA)
    add_test(NAME cuda/examples/${name} COMMAND example_${name})
    set_tests_properties(cuda/examples/${name} PROPERTIES SKIP_REGULAR_EXPRESSION "${no_gpu}")
  endif()
endforeach()

if(MASKATTN_BUILD_PROGRAM)
  # The program with the emulator for its GPU, built on request. It also gives clang-tidy a command for cuda.cu.
  set_source_files_properties(../examples/cli/cuda.cu PROPERTIES LANGUAGE CXX)
  add_executable(maskattn_emulated EXCLUDE_FROM_ALL ../examples/cli/cuda.cu)
  target_link_libraries(maskattn_emulated PRIVATE maskattn_commands maskattn_emulator)
  add_subdirectory(parity)
else()
  return() # The tests below need the components and the program.
endif()

# The rest test the sources and the package rather than compiled code, so the sanitize preset leaves them out.
function(maskattn_build_test name)
  add_test(NAME ${name} COMMAND ${ARGN} WORKING_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
  set_tests_properties(${name} PROPERTIES LABELS build)
endfunction()

set(here "${CMAKE_CURRENT_SOURCE_DIR}")
set(include_dir "${PROJECT_SOURCE_DIR}/include")

maskattn_build_test(folders/layering "${CMAKE_COMMAND}" "-DINCLUDE_DIR=${include_dir}" -P "${here}/folders/check.cmake")
maskattn_build_test(folders/bad_trees "${CMAKE_COMMAND}" -P "${here}/folders/bad_trees.cmake")

set(includes "-I\"$<JOIN:$<TARGET_PROPERTY:maskattn::program,INTERFACE_INCLUDE_DIRECTORIES>,\" -I\">\"")
if(TARGET maskattn::mpi)
  string(APPEND includes " -DOMPI_SKIP_MPICXX -DMPICH_SKIP_MPICXX"
         " -I\"$<JOIN:$<TARGET_PROPERTY:maskattn::mpi,INTERFACE_INCLUDE_DIRECTORIES>,\" -I\">\"")
endif()
file(GENERATE OUTPUT syntax_only.rsp CONTENT "${CMAKE_CXX_FLAGS} -std=c++20 -fsyntax-only ${includes}\n")

file(GLOB_RECURSE headers CONFIGURE_DEPENDS RELATIVE "${include_dir}/maskattn" "${include_dir}/maskattn/*.hpp")
list(REMOVE_ITEM headers backend/cuda/intrinsics.hpp) # The emulator replaces it, so it is left to nvcc.
if(NOT TARGET maskattn::mpi)
  list(REMOVE_ITEM headers mpi.hpp distributed/mpi.hpp)
endif()
if(NOT MASKATTN_HAS_DLPACK)
  list(REMOVE_ITEM headers dlpack.hpp)
endif()
# With MASKATTN_COMPILED no _impl.hpp comes along and hides a missing include. guest/every_header has them header-only.
foreach(header IN LISTS headers)
  file(CONFIGURE OUTPUT headers/${header}.cpp CONTENT "#include <maskattn/${header}>\n")
  maskattn_build_test(headers/${header} ${CMAKE_CXX_COMPILER_LAUNCHER} "${CMAKE_CXX_COMPILER}"
    "-I${here}/emulator/include" @syntax_only.rsp -DMASKATTN_COMPILED -Wall -Wextra -Werror
    -MD -MF headers/${header}.d -c headers/${header}.cpp)
endforeach()

add_subdirectory(manual)

function(maskattn_misuse_tests prefix pattern compiler flags)
  file(GLOB misuses CONFIGURE_DEPENDS RELATIVE "${here}" ${pattern})
  foreach(misuse IN LISTS misuses)
    maskattn_build_test(${prefix}${misuse} "${CMAKE_COMMAND}" "-DCOMPILER=${compiler}" "-DFLAGS=${flags}"
      "-DSOURCE=${here}/${misuse}" -P "${PROJECT_SOURCE_DIR}/cmake/must_not_compile.cmake")
  endforeach()
endfunction()
maskattn_misuse_tests("" misuse/*.cpp "${CMAKE_CXX_COMPILER}" @syntax_only.rsp)

if(MASKATTN_CUDA)
  list(JOIN maskattn_nvcc_flags " " flags)
  file(GENERATE OUTPUT nvcc.rsp CONTENT "${CMAKE_CUDA_FLAGS} ${flags} -arch=sm_80 --ptx -o /dev/null ${includes}\n")
  maskattn_misuse_tests(cuda/ misuse/*.cu "${CMAKE_CUDA_COMPILER}" --options-file=nvcc.rsp)
  maskattn_build_test(cuda/headers/intrinsics.hpp
    "${CMAKE_CUDA_COMPILER}" --options-file=nvcc.rsp -include maskattn/backend/cuda/intrinsics.hpp -x cu /dev/null)
endif()

# A consumer looks for the dependencies itself, so it cannot use those that were downloaded.
get_property(downloaded GLOBAL PROPERTY MASKATTN_DOWNLOADED)
list(REMOVE_ITEM downloaded doctest benchmark)
if(downloaded OR NOT MASKATTN_INSTALL OR NOT PROJECT_IS_TOP_LEVEL)
  maskattn_build_test(package/all "${CMAKE_COMMAND}" -E echo
    "SKIPPED: needs a top-level build with install rules, and no downloaded library")
  set_tests_properties(package/all PROPERTIES SKIP_REGULAR_EXPRESSION "SKIPPED:")
  return()
endif()

function(maskattn_package_test name script)
  add_test(NAME ${name} COMMAND "${CMAKE_COMMAND}" -DNAME=${name} "-DBUILD_DIR=${PROJECT_BINARY_DIR}" -DCONFIG=$<CONFIG>
                                ${ARGN} -P "${here}/package/${script}.cmake")
  set_tests_properties(${name} PROPERTIES LABELS build SKIP_REGULAR_EXPRESSION "SKIPPED:")
endfunction()

maskattn_package_test(package/bare bare
  "-DINCLUDES=$<TARGET_PROPERTY:maskattn,INTERFACE_INCLUDE_DIRECTORIES>" "-DTBB=$<TARGET_FILE:TBB::tbb>")
set_tests_properties(package/bare PROPERTIES FIXTURES_SETUP bits)
foreach(way find_package add_subdirectory FetchContent eigen_alone)
  maskattn_package_test(package/${way} ${way} "-DEIGEN=$<TARGET_PROPERTY:Eigen3::Eigen,INTERFACE_INCLUDE_DIRECTORIES>")
  set_tests_properties(package/${way} PROPERTIES FIXTURES_REQUIRED bits)
endforeach()
maskattn_package_test(package/flags flags)
maskattn_package_test(package/own_program own_program)
set_tests_properties(package/own_program PROPERTIES COST 100) # The longest, so that it starts first.
maskattn_package_test(package/archive cpack -DGENERATOR=TGZ)
maskattn_package_test(package/deb cpack -DGENERATOR=DEB)

if(MASKATTN_CUDA)
  foreach(method find_package add_subdirectory FetchContent)
    maskattn_package_test(cuda/package/${method} cuda -DMETHOD=${method} "-DNO_GPU=${no_gpu}")
  endforeach()
endif()
