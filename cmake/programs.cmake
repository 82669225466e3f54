# How the project's own programs are compiled. None of this reaches a target that users link.
set(MASKATTN_ARCH native CACHE STRING "The -march of the project's own programs; empty for the compiler's default")
option(MASKATTN_WERROR "Treat warnings in the project's own programs as errors" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The build type" FORCE)
endif()
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")

set(host_flags -Wall -Wextra -Wshadow)
if(MASKATTN_WERROR)
  list(APPEND host_flags -Werror)
endif()
if(MASKATTN_ARCH)
  list(APPEND host_flags -march=${MASKATTN_ARCH})
endif()
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:${host_flags};-Wpedantic>")

if(MASKATTN_CUDA)
  if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
    set(CMAKE_CUDA_ARCHITECTURES 80-real 90 CACHE STRING "The GPUs to compile for") # PTX once, for later GPUs.
  endif()
  enable_language(CUDA)
  list(APPEND CMAKE_BUILD_RPATH "${CUDAToolkit_LIBRARY_DIR}") # CMake assumes that the loader knows this folder.

  # Without -Wpedantic, which objects to the line markers in the code that nvcc hands to the host compiler.
  list(TRANSFORM host_flags PREPEND -Xcompiler= OUTPUT_VARIABLE cuda_flags)
  list(APPEND cuda_flags -Xptxas=--warn-on-spills)
  if(MASKATTN_WERROR)
    list(APPEND cuda_flags --Werror=all-warnings -Xptxas=--warning-as-error)
  endif()
  add_compile_options("$<$<COMPILE_LANGUAGE:CUDA>:${cuda_flags}>")
  list(PREPEND CMAKE_CUDA_COMPILER_LAUNCHER bash "${CMAKE_CURRENT_LIST_DIR}/record_kernels.sh")
endif()
