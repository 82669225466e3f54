# Copies each block of C++ in the manual to <page>_<number>.inc, for manual.cpp to include among the names it needs.
set(not_for_the_cpu cuda_1 program_2) # They need nvcc; examples/cli/cuda.cu has the same calls.
file(GLOB pages CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/README.md" "${PROJECT_SOURCE_DIR}/docs/*.md")
list(FILTER pages EXCLUDE REGEX "/gallery\\.md$") # Its blocks are copies from examples/gallery.hpp.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${pages} manual.cpp)
file(READ manual.cpp harness)

foreach(page IN LISTS pages)
  cmake_path(GET page STEM stem)
  file(READ "${page}" text)
  set(number 0)
  while(text MATCHES "```cpp\r?\n([^`]*(`[^`]+)*)```(.*)")
    set(code "${CMAKE_MATCH_1}")
    set(text "${CMAKE_MATCH_3}")
    math(EXPR number "${number} + 1")
    set(name ${stem}_${number})
    if(NOT name IN_LIST not_for_the_cpu AND NOT harness MATCHES "#include \"${name}\\.inc\"")
      string(APPEND missing "#error block ${number} of ${page} has no place in manual.cpp\n")
    endif()
    file(CONFIGURE OUTPUT ${name}.inc CONTENT "@code@" @ONLY)
  endwhile()
endforeach()
file(CONFIGURE OUTPUT missing.inc CONTENT "@missing@" @ONLY)

maskattn_build_test(manual
  ${CMAKE_CXX_COMPILER_LAUNCHER} "${CMAKE_CXX_COMPILER}" @../syntax_only.rsp -DMASKATTN_COMPILED -c -I.
  -DHAS_MPI=$<TARGET_EXISTS:maskattn::mpi> "${CMAKE_CURRENT_SOURCE_DIR}/manual.cpp")
