# Defines maskattn::cuda. CMake links the CUDA runtime itself, in the form that CMAKE_CUDA_RUNTIME_LIBRARY names.
find_package(CUDAToolkit 12.0 REQUIRED)

add_library(maskattn_cuda INTERFACE)
add_library(maskattn::cuda ALIAS maskattn_cuda)
target_link_libraries(maskattn_cuda INTERFACE maskattn::maskattn CUDA::cublas CUDA::cublasLt)

# nvcc only warns when device code calls a host function, and then emits an empty kernel.
target_compile_options(maskattn_cuda INTERFACE
  "$<$<COMPILE_LANG_AND_ID:CUDA,NVIDIA>:-std=c++20;--expt-relaxed-constexpr;--Werror=cross-execution-space-call>")
