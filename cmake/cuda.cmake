# Defines maskattn::cuda. CMake links the CUDA runtime itself, in the form that CMAKE_CUDA_RUNTIME_LIBRARY names.
find_package(CUDAToolkit 12.0 REQUIRED)

maskattn_component(cuda maskattn::maskattn CUDA::cublas CUDA::cublasLt)

# nvcc only warns when device code calls a host function, and then emits an empty kernel.
# The standard is a flag, because CMake knows the feature cuda_std_20 for nvcc only from 3.25.2 on.
set(maskattn_nvcc_flags -std=c++20 --expt-relaxed-constexpr --Werror=cross-execution-space-call)
target_compile_options(maskattn_component_cuda INTERFACE
  "$<$<COMPILE_LANG_AND_ID:CUDA,NVIDIA>:${maskattn_nvcc_flags}>")

# Makes `goal` depend on every target that links maskattn::cuda, in `folder` and below.
function(maskattn_gather_cuda_users goal folder)
  get_directory_property(targets DIRECTORY "${folder}" BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    get_target_property(libraries ${target} LINK_LIBRARIES)
    if(maskattn::cuda IN_LIST libraries)
      add_dependencies(${goal} ${target})
    endif()
  endforeach()
  get_directory_property(below DIRECTORY "${folder}" SUBDIRECTORIES)
  foreach(next IN LISTS below)
    maskattn_gather_cuda_users(${goal} "${next}")
  endforeach()
endfunction()
