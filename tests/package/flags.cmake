# A consumer with slow flags is told so, and maskattn::compiled follows its instruction set and is always optimised.
include("${CMAKE_CURRENT_LIST_DIR}/common.cmake")

cmake_host_system_information(RESULT processor QUERY OS_PLATFORM)
if(NOT processor MATCHES "x86_64|AMD64" OR outer_CMAKE_GENERATOR MATCHES "Multi-Config" OR outer_CMAKE_CXX_FLAGS)
  message(NOTICE "SKIPPED: needs x86-64, one build type, and no CMAKE_CXX_FLAGS")
  return()
endif()
install_from("${BUILD_DIR}")

# Sets `errors`, and `kernels` to the command that compiles the library's kernels.
macro(configure_with)
  run(${configure} -S "${here}/flags" -B ${method} -DMETHOD=${method} -DCMAKE_EXPORT_COMPILE_COMMANDS=ON
      -DLIBRARY=compiled -DCMAKE_BUILD_TYPE= -DAPP_FLAGS= -DSECOND_FLAGS= -DMASKATTN_CHECK_FLAGS=ON ${ARGN})
  file(STRINGS "${work}/${method}/compile_commands.json" kernels REGEX "\"command\".*kernels\\.cpp")
endmacro()

foreach(method find_package add_subdirectory)
  configure_with(-DLIBRARY=maskattn)
  expect("${errors}" "no build type is set, so app will not be optimised.* 300 times slower.*-DCMAKE_BUILD_TYPE=Release")
  expect("${errors}" "no -march is set for app, .*-march=native")

  configure_with(-DMASKATTN_CHECK_FLAGS=OFF)
  expect("${errors}" "^$")

  configure_with(-DCMAKE_BUILD_TYPE=Debug -DAPP_FLAGS=SHELL:-march=x86-64-v3)
  expect("${errors}" "^$")
  expect("${kernels}" "-D_GLIBCXX_DEBUG .* -O2 .*-march=x86-64-v3 ")

  configure_with(-DCMAKE_BUILD_TYPE=Release -DCMAKE_CXX_FLAGS=-march=x86-64-v2)
  expect("${errors}" "^$")
  expect("${kernels}" "-march=x86-64-v2 .*-O3 ")

  configure_with(-DCMAKE_BUILD_TYPE=Release -DAPP_FLAGS=-march=x86-64-v3 -DSECOND_FLAGS=-march=x86-64)
  expect("${errors}" "flags of app .-march=x86-64-v3.*, but second has .-march=x86-64.")
endforeach()
