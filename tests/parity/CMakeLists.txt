# Parity with transformers. It needs Python and the hub, so its tests exist only once run.sh has named the interpreters.
add_executable(maskattn_probe EXCLUDE_FROM_ALL probe.cpp)
target_link_libraries(maskattn_probe PRIVATE maskattn::io ${maskattn_compiled_once})
add_executable(maskattn_language_probe EXCLUDE_FROM_ALL language_probe.cpp)
target_link_libraries(maskattn_language_probe PRIVATE maskattn::io ${maskattn_compiled_once})
add_executable(maskattn_tokenizer_probe EXCLUDE_FROM_ALL tokenizer_probe.cpp)
target_link_libraries(maskattn_tokenizer_probe PRIVATE maskattn::io)

set(MASKATTN_PARITY_PYTHON "" CACHE FILEPATH "A Python with transformers 5 and peft, for the tests labelled parity")
set(MASKATTN_PARITY_PYTHON_4 "" CACHE FILEPATH "A Python with transformers 4, for the same")
if(NOT MASKATTN_PARITY_PYTHON OR NOT MASKATTN_PARITY_PYTHON_4)
  return()
endif()
set(environment "MASKATTN_PROGRAM=$<TARGET_FILE:maskattn_program>" "MASKATTN_PROBE=$<TARGET_FILE:maskattn_probe>"
  "MASKATTN_LANGUAGE_PROBE=$<TARGET_FILE:maskattn_language_probe>"
  "MASKATTN_TOKENIZER_PROBE=$<TARGET_FILE:maskattn_tokenizer_probe>" "MASKATTN_TEST_DATA=${MASKATTN_TEST_DATA}")
set(quick parity quick-parity)

# Further arguments choose among the file's cases.
function(maskattn_parity_test name labels python file)
  add_test(NAME parity/${name} COMMAND "${python}" "${CMAKE_CURRENT_SOURCE_DIR}/${file}" -v ${ARGN})
  set_tests_properties(parity/${name} PROPERTIES
    LABELS "${labels}" ENVIRONMENT "${environment}" SKIP_REGULAR_EXPRESSION "SKIPPED:" TIMEOUT 7200)
endfunction()

foreach(case T5Small ManInPyTorch)
  maskattn_parity_test(${case} "${quick}" "${MASKATTN_PARITY_PYTHON}" test_parity.py ${case})
endforeach()
foreach(case T5SmallSavedBy5 FlanT5Small FlanT5SmallLora BartLargeCnn OpusMt RandomMarian)
  maskattn_parity_test(${case} parity "${MASKATTN_PARITY_PYTHON}" test_parity.py ${case})
endforeach()
maskattn_parity_test(MiniLm "${quick}" "${MASKATTN_PARITY_PYTHON}" test_encoders.py MiniLm)
foreach(case MpNet MultilingualMiniLm E5 Roberta XlmRoberta ModernBert Reranker Sentiment Entities)
  maskattn_parity_test(${case} parity "${MASKATTN_PARITY_PYTHON}" test_encoders.py ${case})
endforeach()

maskattn_parity_test(language_models/Exports "${quick}" "${MASKATTN_PARITY_PYTHON}" test_language_models.py Exports)
foreach(case Gpt2 SmolLm2)
  maskattn_parity_test(language_models/${case} parity "${MASKATTN_PARITY_PYTHON}" test_language_models.py ${case})
endforeach()

# The other files need only tiny models.
file(GLOB files CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" test_*.py)
list(REMOVE_ITEM files test_encoders.py test_language_models.py test_parity.py)
foreach(file IN LISTS files)
  string(REGEX REPLACE "^test_|\\.py$" "" topic ${file})
  maskattn_parity_test(${topic} "${quick}" "${MASKATTN_PARITY_PYTHON}" ${file})
endforeach()
maskattn_parity_test(folders_by_4 "${quick}" "${MASKATTN_PARITY_PYTHON_4}" test_folders.py)
maskattn_parity_test(encoder_folders_by_4 "${quick}" "${MASKATTN_PARITY_PYTHON_4}" test_encoder_folders.py)
maskattn_parity_test(tokenizers_by_4 "${quick}" "${MASKATTN_PARITY_PYTHON_4}" test_tokenizers.py)
maskattn_parity_test(tokenizer_pipelines_by_4 "${quick}" "${MASKATTN_PARITY_PYTHON_4}" test_tokenizer_pipelines.py)
