# One program from three builds of part.cpp, linked in two orders.
foreach(part least native serial)
  add_library(guest_${part} OBJECT part.cpp)
  target_compile_definitions(guest_${part} PRIVATE PART=${part})
  target_link_libraries(guest_${part} PRIVATE maskattn::maskattn)
endforeach()
target_compile_options(guest_least PRIVATE ${least_arch})
target_compile_definitions(guest_serial PRIVATE MASKATTN_NO_TBB)
set_target_properties(guest_native guest_serial PROPERTIES EXPORT_COMPILE_COMMANDS OFF) # Linted once is enough.

add_library(guest_mixed OBJECT mixed_test.cpp)
target_link_libraries(guest_mixed PRIVATE maskattn_test_main)

set(least_first guest_least guest_native guest_serial)
set(serial_first guest_serial guest_native guest_least)
foreach(order least_first serial_first)
  list(TRANSFORM ${order} REPLACE "(.+)" "$<TARGET_OBJECTS:\\1>")
  add_executable(test_${order} ${${order}})
  target_link_libraries(test_${order} PRIVATE guest_mixed maskattn_test_main)
  doctest_discover_tests(test_${order} TEST_PREFIX "guest/${order}/" PROPERTIES ${selects_nothing}
    SKIP_REGULAR_EXPRESSION "SKIPPED:.*Status: SUCCESS!.$")
endforeach()
