# A user's project that is only configured, to see what maskattn makes of its flags.
cmake_minimum_required(VERSION 3.22)
project(flags LANGUAGES CXX)

if(METHOD STREQUAL "find_package")
  find_package(maskattn 0.1 REQUIRED)
else()
  add_subdirectory(../../.. maskattn)
endif()

add_library(own_flags INTERFACE)
target_compile_options(own_flags INTERFACE "$<$<COMPILE_LANGUAGE:CXX>:${APP_FLAGS}>")
add_executable(app ../core.cpp)
target_link_libraries(app PRIVATE maskattn::${LIBRARY} own_flags)
target_compile_definitions(app PRIVATE $<$<CONFIG:Debug>:_GLIBCXX_DEBUG>)

# A library that links it can be exported.
add_library(exported INTERFACE)
target_link_libraries(exported INTERFACE maskattn::compiled)
install(TARGETS exported EXPORT all)
install(EXPORT all DESTINATION cmake)

add_executable(second ../core.cpp)
if(SECOND_FLAGS)
  target_link_libraries(second PRIVATE maskattn::${LIBRARY})
  target_compile_options(second PRIVATE ${SECOND_FLAGS})
endif()
