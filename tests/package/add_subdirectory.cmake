# A parent project with its own Eigen, oneTBB, tests and install rules, which builds with OpenMP.
include("${CMAKE_CURRENT_LIST_DIR}/common.cmake")

build("${here}" -DMETHOD=add_subdirectory "-DEIGEN_INCLUDES=${EIGEN}")
check_consumer(oneTBB core)

file(GLOB_RECURSE objects "${work}/build/maskattn/*.o")
expect("${objects}" "^$") # maskattn::compiled is built only if it is linked.

run("${CMAKE_COMMAND}" --install build --config Debug --prefix installed)
file(GLOB_RECURSE installed RELATIVE "${work}/installed" "${work}/installed/*")
expect("${installed}" "^bin/consumer$")

if(NOT EXISTS "${work}/build/has_openmp")
  message(NOTICE "SKIPPED: all else passed, but this compiler has no OpenMP")
endif()
