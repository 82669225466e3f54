# find_package(maskattn [COMPONENTS text io cuda]) defines maskattn::maskattn, and maskattn::<component> on request.
include(CMakeFindDependencyMacro)

if(NOT TARGET Eigen3::Eigen)
  find_dependency(Eigen3 NO_MODULE) # Without a version, because Eigen 5 rejects a request for 3.4.
endif()
if(NOT TARGET TBB::tbb)
  find_dependency(TBB 2021.5 NO_MODULE)
endif()
include("${CMAKE_CURRENT_LIST_DIR}/maskattn-core.cmake")

if("text" IN_LIST maskattn_FIND_COMPONENTS OR "io" IN_LIST maskattn_FIND_COMPONENTS)
  list(PREPEND CMAKE_MODULE_PATH "${CMAKE_CURRENT_LIST_DIR}")
  find_package(SentencePiece QUIET MODULE)
  list(POP_FRONT CMAKE_MODULE_PATH)
  if(TARGET SentencePiece::SentencePiece)
    include("${CMAKE_CURRENT_LIST_DIR}/maskattn-text.cmake" OPTIONAL)
  endif()
endif()

if("io" IN_LIST maskattn_FIND_COMPONENTS AND TARGET maskattn::text)
  if(NOT TARGET nlohmann_json::nlohmann_json)
    find_package(nlohmann_json 3.10 QUIET)
  endif()
  if(TARGET nlohmann_json::nlohmann_json)
    include("${CMAKE_CURRENT_LIST_DIR}/maskattn-io.cmake")
  endif()
endif()

if("cuda" IN_LIST maskattn_FIND_COMPONENTS)
  find_package(CUDAToolkit 12.0 QUIET)
  if(CUDAToolkit_FOUND)
    include("${CMAKE_CURRENT_LIST_DIR}/maskattn-cuda.cmake" OPTIONAL)
  endif()
endif()

foreach(maskattn_component IN LISTS maskattn_FIND_COMPONENTS)
  if(TARGET maskattn::${maskattn_component})
    set(maskattn_${maskattn_component}_FOUND TRUE)
  elseif(maskattn_FIND_REQUIRED_${maskattn_component})
    set(maskattn_FOUND FALSE)
    set(maskattn_NOT_FOUND_MESSAGE "Component '${maskattn_component}' is not available. \
The components are text, which needs SentencePiece; io, which also needs nlohmann/json; \
and cuda, which needs the CUDA toolkit and a maskattn that was installed with MASKATTN_CUDA on.")
  endif()
endforeach()
