# A user's project with CUDA. ../cuda.cmake builds it once for each way of getting maskattn.
cmake_minimum_required(VERSION 3.22)
project(cuda_consumer LANGUAGES CXX CUDA)

set(checkout "${PROJECT_SOURCE_DIR}/../../..")
set(MASKATTN_CUDA ON)
if(METHOD STREQUAL "find_package")
  find_package(maskattn 0.1 REQUIRED COMPONENTS cuda)
elseif(METHOD STREQUAL "add_subdirectory")
  add_subdirectory("${checkout}" maskattn)
else()
  include(FetchContent)
  FetchContent_Declare(maskattn SOURCE_DIR "${checkout}")
  FetchContent_MakeAvailable(maskattn)
endif()
link_libraries(maskattn::cuda)

# Kernels are slow to compile, so only the installed package gets any.
if(NOT METHOD STREQUAL "find_package")
  add_executable(consumer least.cu)
  return()
endif()

# Of an inline function that both files have, the linker keeps the first copy. Unoptimised, every one is such a copy.
add_library(cpu OBJECT beside.cpp)
add_library(gpu OBJECT "${checkout}/examples/own_mask_cuda.cu")
target_compile_definitions(gpu PRIVATE main=main_on_gpu)
add_executable(consumer_cpu_first $<TARGET_OBJECTS:cpu> $<TARGET_OBJECTS:gpu>)
add_executable(consumer_gpu_first $<TARGET_OBJECTS:gpu> $<TARGET_OBJECTS:cpu>)
