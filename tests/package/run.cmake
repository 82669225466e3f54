# Builds and runs the consumer project beside this file, which gets maskattn by METHOD.
cmake_minimum_required(VERSION 3.22)

function(run)
  execute_process(COMMAND ${ARGN} COMMAND_ERROR_IS_FATAL ANY)
endfunction()

set(work "${CMAKE_CURRENT_BINARY_DIR}/package/${METHOD}")
file(REMOVE_RECURSE "${work}")

if(METHOD STREQUAL "find_package")
  run("${CMAKE_COMMAND}" --install "${BUILD_DIR}" --config ${CONFIG} --prefix "${work}/installed")
  file(RENAME "${work}/installed" "${work}/moved") # The package must not remember its prefix.
  run("${work}/moved/bin/maskattn" --version)
  list(APPEND options "-DCMAKE_PREFIX_PATH=${work}/moved")
endif()

# The consumer uses the same tools and libraries as the build under test.
set(inherited CMAKE_CXX_COMPILER CMAKE_CXX_FLAGS Eigen3_DIR TBB_DIR nlohmann_json_DIR
              SentencePiece_INCLUDE_DIR SentencePiece_LIBRARY SentencePiece_TRAIN_LIBRARY)
load_cache("${BUILD_DIR}" READ_WITH_PREFIX outer_ CMAKE_GENERATOR ${inherited})
foreach(name IN LISTS inherited)
  list(APPEND options "-D${name}=${outer_${name}}")
endforeach()

run("${CMAKE_CTEST_COMMAND}" --build-and-test "${CMAKE_CURRENT_LIST_DIR}" "${work}/build"
    --build-generator "${outer_CMAKE_GENERATOR}" --build-options -DMETHOD=${METHOD} ${options}
    --test-command consumer)
