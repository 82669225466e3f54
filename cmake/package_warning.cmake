# CPack reads this before it makes each package.
if(CPACK_MASKATTN_ARCH STREQUAL "native" AND CPACK_INSTALL_CMAKE_PROJECTS)
  message(WARNING "The program was compiled with -march=native, so it may not run on another processor. "
                  "For a package to hand out, configure with -DMASKATTN_ARCH=x86-64-v3 or another fixed level.")
endif()
