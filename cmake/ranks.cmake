# Defines maskattn::mpi, and with CUDA maskattn::nccl. Neither library is downloaded: each must be the cluster's own.
if(NOT MASKATTN_MPI STREQUAL "AUTO")
  set(maskattn_insist REQUIRED)
endif()

if(NOT TARGET MPI::MPI_CXX)
  set(MPI_CXX_SKIP_MPICXX ON) # MPI's own C++ bindings were removed from the standard.
  find_package(MPI 3.0 ${maskattn_insist} COMPONENTS CXX)
endif()
if(NOT TARGET MPI::MPI_CXX)
  return()
endif()
maskattn_component(mpi maskattn::maskattn MPI::MPI_CXX)

if(MASKATTN_CUDA)
  find_package(NCCL ${maskattn_insist} MODULE)
  if(TARGET NCCL::NCCL)
    maskattn_component(nccl maskattn::cuda NCCL::NCCL)
  endif()
endif()
