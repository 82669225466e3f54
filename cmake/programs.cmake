# How the project's own programs are compiled. None of this reaches a target that users link.
set(MASKATTN_ARCH native CACHE STRING "The -march of the project's own programs; empty for the compiler's default")
option(MASKATTN_WERROR "Treat warnings in the project's own programs as errors" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The build type" FORCE)
endif()
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")

add_compile_options(-Wall -Wextra -Wpedantic -Wshadow)
if(MASKATTN_WERROR)
  add_compile_options(-Werror)
endif()
if(MASKATTN_ARCH)
  add_compile_options(-march=${MASKATTN_ARCH})
endif()
