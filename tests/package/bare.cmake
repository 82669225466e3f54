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

# The same with one file that is the compiled library. Without that file, the program must lack its kernels.
file(READ "${here}/core.cpp" source)
string(REPLACE "maskattn/maskattn.hpp" "maskattn/attention.hpp" source "${source}")
string(REGEX REPLACE "using Block[^\n]*" "" source "${source}")
file(WRITE "${work}/slim.cpp" "${source}")
file(WRITE "${work}/library.cpp" "#define MASKATTN_IMPLEMENTATION\n#include <maskattn/attention.hpp>\n")
set(compile "${outer_CMAKE_CXX_COMPILER}" ${flags} -std=c++20 ${INCLUDES} -DMASKATTN_COMPILED)
set(link "${TBB}" "-Wl,-rpath,${tbb_folder}" -pthread -o bin/consumer)
run(${compile} -c slim.cpp)
run_for(1 ${compile} slim.o ${link})
expect("${errors}" "maskattn::detail::")
run(${compile} slim.o library.cpp ${link})
check_consumer(oneTBB "core compiled")
