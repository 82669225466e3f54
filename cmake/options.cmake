# What a build can choose. A sub-build gets the core library and nothing else, unless it asks.
include(CMakeDependentOption)

set(MASKATTN_COMPONENTS ${PROJECT_IS_TOP_LEVEL} CACHE STRING "ON, OFF, or a list of: storage, text, io, program")

# maskattn_components holds those that were asked for, and those that they need.
set(maskattn_components "")
foreach(component IN LISTS MASKATTN_COMPONENTS)
  string(TOUPPER "${component}" upper)
  if(component STREQUAL "program" OR upper MATCHES "^(ON|TRUE|YES|Y|1)$")
    list(APPEND maskattn_components storage text io program)
  elseif(component STREQUAL "io")
    list(APPEND maskattn_components storage text io)
  elseif(component MATCHES "^(storage|text)$")
    list(APPEND maskattn_components ${component})
  elseif(component)
    message(FATAL_ERROR "MASKATTN_COMPONENTS: there is no component '${component}'. "
                        "Use ON, OFF, or a list of storage, text, io and program. For CUDA, set MASKATTN_CUDA, "
                        "and for MPI, MASKATTN_MPI")
  endif()
endforeach()

option(MASKATTN_TBB "Compute on oneTBB's threads; otherwise on the calling thread, with Eigen alone" ON)
option(MASKATTN_CUDA "Define maskattn::cuda, which needs the CUDA toolkit" OFF)
if(PROJECT_IS_TOP_LEVEL)
  set(maskattn_mpi_default AUTO)
endif()
set(MASKATTN_MPI "${maskattn_mpi_default}" CACHE STRING "Define maskattn::mpi, and with CUDA maskattn::nccl: ON, OFF or AUTO")
option(MASKATTN_INSTALL "Generate install rules" ${PROJECT_IS_TOP_LEVEL})
cmake_dependent_option(MASKATTN_BUILD_TESTS "Build tests and examples" ${PROJECT_IS_TOP_LEVEL} MASKATTN_TBB OFF)
cmake_dependent_option(MASKATTN_BUILD_BENCH "Build the benchmarks" ${PROJECT_IS_TOP_LEVEL} MASKATTN_BUILD_TESTS OFF)
cmake_dependent_option(MASKATTN_BUILD_PROGRAM "Build the program" ${PROJECT_IS_TOP_LEVEL}
                       "\"program\" IN_LIST maskattn_components" OFF)
set(MASKATTN_SKIP_TESTS "" CACHE STRING "Folders whose tests are not built, and \"examples\"")
set(MASKATTN_TEST_DATA "${PROJECT_SOURCE_DIR}/../shared/data" CACHE PATH "The public corpora, without which their tests are skipped")
