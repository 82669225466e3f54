# One source file, header-only and with maskattn::compiled, at the build's own optimisation.
if(NOT maskattn_compiled_once OR "compiled" IN_LIST MASKATTN_SKIP_TESTS)
  return()
endif()
add_executable(bits_header_only bits.cpp)
target_link_libraries(bits_header_only PRIVATE maskattn::maskattn)
add_executable(bits_compiled bits.cpp)
target_link_libraries(bits_compiled PRIVATE maskattn::compiled)
set_target_properties(bits_header_only PROPERTIES EXPORT_COMPILE_COMMANDS OFF) # Linted once is enough.

add_test(NAME compiled/same_bits COMMAND "${CMAKE_COMMAND}" "-DHEADER_ONLY=$<TARGET_FILE:bits_header_only>"
         "-DCOMPILED=$<TARGET_FILE:bits_compiled>" -P "${CMAKE_CURRENT_SOURCE_DIR}/compare.cmake")
