# Parity with transformers. It needs Python and the hub, so its tests exist only once run.sh has named an interpreter.
add_executable(maskattn_probe EXCLUDE_FROM_ALL probe.cpp)
target_link_libraries(maskattn_probe PRIVATE maskattn::io ${maskattn_compiled_once})

set(MASKATTN_PARITY_PYTHON "" CACHE FILEPATH "A Python with torch and transformers, for the tests labelled parity")
if(NOT MASKATTN_PARITY_PYTHON)
  return()
endif()
set(environment "MASKATTN_PROGRAM=$<TARGET_FILE:maskattn_program>" "MASKATTN_PROBE=$<TARGET_FILE:maskattn_probe>"
  "MASKATTN_TEST_DATA=${MASKATTN_TEST_DATA}")
foreach(case T5Small FlanT5Small BartLargeCnn OpusMt RandomMarian ManInPyTorch)
  add_test(NAME parity/${case} COMMAND "${MASKATTN_PARITY_PYTHON}" "${CMAKE_CURRENT_SOURCE_DIR}/test_parity.py" -v ${case})
  set_tests_properties(parity/${case} PROPERTIES
    LABELS parity ENVIRONMENT "${environment}" SKIP_REGULAR_EXPRESSION "SKIPPED:" TIMEOUT 7200)
endforeach()
