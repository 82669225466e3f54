# No build system: one compiler command with include paths. Leaves the bits that the other consumers must match.
include("${CMAKE_CURRENT_LIST_DIR}/common.cmake")

separate_arguments(flags UNIX_COMMAND "${outer_CMAKE_CXX_FLAGS}")
list(TRANSFORM INCLUDES PREPEND -I)
get_filename_component(tbb_folder "${TBB}" DIRECTORY)
file(MAKE_DIRECTORY "${work}/bin")
run("${outer_CMAKE_CXX_COMPILER}" ${flags} -std=c++20 ${INCLUDES} "${here}/core.cpp" "${TBB}" "-Wl,-rpath,${tbb_folder}"
    -pthread -o bin/consumer)

run("${work}/bin/consumer")
string(REGEX MATCH "bits: ([0-9]+)" bits "${output}")
file(WRITE "${work}/bits" "${CMAKE_MATCH_1}")
check_consumer(oneTBB core)
