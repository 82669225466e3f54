# What the package tests share. Each is a script that gets NAME, BUILD_DIR and CONFIG, and works in a folder of its own.
cmake_minimum_required(VERSION 3.22)

set(here "${CMAKE_CURRENT_LIST_DIR}")
get_filename_component(checkout "${here}/../.." ABSOLUTE)
set(work "${CMAKE_CURRENT_BINARY_DIR}/${NAME}")
file(REMOVE_RECURSE "${work}")
file(MAKE_DIRECTORY "${work}")

# A consumer uses the same tools and libraries as the build under test.
set(inherited CMAKE_CXX_COMPILER CMAKE_CXX_COMPILER_LAUNCHER CMAKE_CXX_FLAGS CMAKE_CUDA_COMPILER CMAKE_CUDA_FLAGS Eigen3_DIR TBB_DIR CLI11_DIR
              nlohmann_json_DIR SentencePiece_INCLUDE_DIR SentencePiece_LIBRARY SentencePiece_TRAIN_LIBRARY
              ICU_INCLUDE_DIR ICU_I18N_LIBRARY_RELEASE ICU_UC_LIBRARY_RELEASE ICU_DATA_LIBRARY_RELEASE)
load_cache("${BUILD_DIR}" READ_WITH_PREFIX outer_
           CMAKE_GENERATOR CMAKE_CUDA_ARCHITECTURES CMAKE_PROJECT_VERSION MASKATTN_ARCH ${inherited})
set(configure "${CMAKE_COMMAND}" -G "${outer_CMAKE_GENERATOR}" --no-warn-unused-cli
              "-DCMAKE_PREFIX_PATH=${work}/moved" "-DCMAKE_RUNTIME_OUTPUT_DIRECTORY=$<1:${work}/bin>")
foreach(name IN LISTS inherited)
  list(APPEND configure "-D${name}=${outer_${name}}")
endforeach()
set(ENV{CUDAARCHS} "${outer_CMAKE_CUDA_ARCHITECTURES}")

# Runs a command in `work`. It must end with `status`. Sets `output` and `errors` to its stdout and stderr.
function(run_for status)
  execute_process(COMMAND ${ARGN} WORKING_DIRECTORY "${work}"
                  RESULT_VARIABLE found OUTPUT_VARIABLE output ERROR_VARIABLE errors)
  if(NOT found STREQUAL status)
    list(JOIN ARGN " " command)
    message(NOTICE "${output}${errors}")
    message(FATAL_ERROR "${command} ended with ${found}, not ${status}")
  endif()
  set(output "${output}" PARENT_SCOPE)
  set(errors "${errors}" PARENT_SCOPE)
endfunction()

macro(run)
  run_for(0 ${ARGN})
endmacro()

# CMake wraps its messages, so any white space counts as one space.
function(expect text pattern)
  string(REGEX REPLACE "[ \n]+" " " words "${text}")
  if(NOT words MATCHES "${pattern}")
    message(FATAL_ERROR "Expected \"${pattern}\" in:\n${text}")
  endif()
endfunction()

# Installs a build where consumers look, by way of another folder: the package must not remember its prefix.
function(install_from build)
  run("${CMAKE_COMMAND}" --install "${build}" --config ${CONFIG} --prefix "${work}/installed")
  file(RENAME "${work}/installed" "${work}/moved")
endfunction()

# Builds the project in `source` without optimisation, which is the quickest. Its programs go to bin/.
function(build source)
  run(${configure} -S "${source}" -B build ${ARGN})
  run("${CMAKE_COMMAND}" --build build --config Debug --parallel 2)
endfunction()

# Checks what core.cpp reports. Its numbers must have the bits that they have after a bare compiler command.
function(check_consumer threading components)
  run("${work}/bin/consumer")
  expect("${output}" "^maskattn ${outer_CMAKE_PROJECT_VERSION} simd: ")
  expect("${output}" " threading: ${threading} compiler: (GCC|Clang) [0-9]+\\.")
  file(READ "${work}/../bare/bits" bits)
  expect("${output}" " components: ${components} optimisation: off .* bits: ${bits} $")
endfunction()
