# Checks that no header under INCLUDE_DIR but two includes a header of the system, asks which system it is,
# or calls a function of the global namespace, as in `::read(`.
cmake_minimum_required(VERSION 3.22)

# The standard library's headers do not end in .h. These libraries' do.
set(libraries "<(tbb/|oneapi/|cuda|cublas|sentencepiece|mpi\\.h|nccl|zlib|unicode/|xxhash|dlpack/)")
set(pattern "^[ \t]*#.*(<[^>]+\\.h>|_WIN32|_WIN64|__MINGW|__linux|__unix|__APPLE__)|(^|[ \t(!])::[a-z_]+\\(")

file(GLOB_RECURSE headers RELATIVE "${INCLUDE_DIR}/maskattn" "${INCLUDE_DIR}/maskattn/*.hpp")
foreach(header IN LISTS headers)
  file(STRINGS "${INCLUDE_DIR}/maskattn/${header}" lines REGEX "${pattern}")
  list(FILTER lines EXCLUDE REGEX "${libraries}")
  if(lines)
    list(APPEND found ${header})
  endif()
endforeach()
if(NOT found STREQUAL "backend/cpu/amx_permission.hpp;files/os.hpp")
  message(FATAL_ERROR "Only amx_permission.hpp and files/os.hpp should depend on the operating system, but these do: ${found}")
endif()
