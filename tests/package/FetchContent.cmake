# FetchContent of a git URL, with the storage component, where neither oneTBB nor SentencePiece can be had.
include("${CMAKE_CURRENT_LIST_DIR}/common.cmake")

find_program(git git)
if(NOT git)
  message(NOTICE "SKIPPED: git is not installed")
  return()
endif()

# A new repository, since a clone of the checkout would lack its uncommitted changes. Under a git hook, these variables
# would lead to the checkout's.
run("${git}" rev-parse --local-env-vars)
string(REGEX MATCHALL "[A-Z_]+" variables "${output}")
foreach(variable IN LISTS variables)
  unset(ENV{${variable}})
endforeach()
set(ENV{GIT_CONFIG_GLOBAL} /dev/null)
file(COPY "${checkout}/CMakeLists.txt" "${checkout}/LICENSE" "${checkout}/cmake" "${checkout}/include" "${checkout}/src"
     DESTINATION "${work}/origin")
run("${git}" -C origin init)
run("${git}" -C origin add .)
run("${git}" -C origin -c user.name=test -c user.email=test@example.invalid commit -m "A release")
run("${git}" -C origin tag release)

build("${here}" -DMETHOD=FetchContent "-DURL=file://${work}/origin" -DMASKATTN_TBB=OFF -DCOMPONENT=storage
      "-DABSENT=TBB SentencePiece ICU CLI11")
check_consumer(none "core storage")
