# Builds and runs the consumer project beside this file, which gets maskattn by METHOD.
# With NO_GPU, the pattern of the errors that say there is none, it takes the project in cuda/ instead.
cmake_minimum_required(VERSION 3.22)

function(run)
  execute_process(COMMAND ${ARGN} COMMAND_ERROR_IS_FATAL ANY)
endfunction()

if(NO_GPU)
  set(folder cuda)
endif()
set(work "${CMAKE_CURRENT_BINARY_DIR}/package/${folder}/${METHOD}")
file(REMOVE_RECURSE "${work}")

if(METHOD STREQUAL "find_package")
  run("${CMAKE_COMMAND}" --install "${BUILD_DIR}" --config ${CONFIG} --prefix "${work}/installed")
  file(RENAME "${work}/installed" "${work}/moved") # The package must not remember its prefix.
  run("${work}/moved/bin/maskattn" --version)
  list(APPEND options "-DCMAKE_PREFIX_PATH=${work}/moved")
endif()

# The consumer uses the same tools and libraries as the build under test.
set(inherited CMAKE_CXX_COMPILER CMAKE_CXX_FLAGS CMAKE_CUDA_COMPILER CMAKE_CUDA_FLAGS Eigen3_DIR TBB_DIR nlohmann_json_DIR
              SentencePiece_INCLUDE_DIR SentencePiece_LIBRARY SentencePiece_TRAIN_LIBRARY)
load_cache("${BUILD_DIR}" READ_WITH_PREFIX outer_ CMAKE_GENERATOR CMAKE_CUDA_ARCHITECTURES ${inherited})
foreach(name IN LISTS inherited)
  list(APPEND options "-D${name}=${outer_${name}}")
endforeach()
set(ENV{CUDAARCHS} "${outer_CMAKE_CUDA_ARCHITECTURES}")

run("${CMAKE_COMMAND}" -S "${CMAKE_CURRENT_LIST_DIR}/${folder}" -B "${work}/build" -G "${outer_CMAKE_GENERATOR}"
    --no-warn-unused-cli -DMETHOD=${METHOD} ${options})
run("${CMAKE_COMMAND}" --build "${work}/build" --config Debug)

file(GLOB programs LIST_DIRECTORIES false "${work}/build/consumer*" "${work}/build/Debug/consumer*")
if(NOT programs)
  message(FATAL_ERROR "${work}/build has no program")
endif()
foreach(program IN LISTS programs)
  execute_process(COMMAND "${program}" RESULT_VARIABLE status ERROR_VARIABLE error)
  if(NO_GPU AND status EQUAL 1 AND error MATCHES "${NO_GPU}")
    set(skipped "${error}")
  elseif(NOT status EQUAL 0)
    message(FATAL_ERROR "${program} ended with ${status}: ${error}")
  endif()
endforeach()
if(skipped)
  message(NOTICE "SKIPPED: ${skipped}")
endif()
