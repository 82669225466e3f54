# Every header in two source files of one program. A definition that lacks `inline` does not link.
file(GLOB_RECURSE headers CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}/include"
     "${PROJECT_SOURCE_DIR}/include/maskattn/*.hpp")
list(FILTER headers EXCLUDE REGEX "/cuda/intrinsics\\.hpp$") # The emulator replaces it.
if(NOT TARGET maskattn::program)
  list(FILTER headers EXCLUDE REGEX "^maskattn/program[/.]")
endif()
if(NOT TARGET maskattn::mpi)
  list(FILTER headers EXCLUDE REGEX "/mpi\\.hpp$")
endif()
if(NOT MASKATTN_HAS_DLPACK)
  list(FILTER headers EXCLUDE REGEX "/dlpack\\.hpp$")
endif()
if(NOT TARGET maskattn::io)
  maskattn_skipped_test(guest/every_header "needs MASKATTN_COMPONENTS")
  return()
endif()

list(TRANSFORM headers REPLACE "(.+)" "#include <\\1>\n")
string(CONCAT includes ${headers})
file(CONFIGURE OUTPUT headers.cpp CONTENT "${includes}")
file(CONFIGURE OUTPUT main.cpp CONTENT "int main() {}\n")

add_library(guest_headers OBJECT "${CMAKE_CURRENT_BINARY_DIR}/headers.cpp")
target_link_libraries(guest_headers PUBLIC maskattn_emulator maskattn::io $<TARGET_NAME_IF_EXISTS:maskattn::program>
                                           $<TARGET_NAME_IF_EXISTS:maskattn::mpi>)

# The two files would be the same, so one object is linked twice: through its target, and by name.
add_executable(test_every_header "${CMAKE_CURRENT_BINARY_DIR}/main.cpp")
target_link_libraries(test_every_header PRIVATE guest_headers $<TARGET_OBJECTS:guest_headers>)
if(MASKATTN_WERROR AND CMAKE_EXECUTABLE_FORMAT STREQUAL "ELF")
  target_link_options(test_every_header PRIVATE LINKER:--fatal-warnings)
endif()
set_target_properties(guest_headers test_every_header PROPERTIES EXPORT_COMPILE_COMMANDS OFF) # Nothing to lint.
add_test(NAME guest/every_header COMMAND test_every_header)
