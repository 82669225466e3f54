# libFuzzer on each parser of ours, for a fixed number of runs from a fixed seed. docs/building.md shows a longer run.
add_executable(fuzz_parsers parsers.cpp)
target_link_libraries(fuzz_parsers PRIVATE maskattn::io ${maskattn_compiled_once})
target_include_directories(fuzz_parsers PRIVATE ..)
target_compile_options(fuzz_parsers PRIVATE -fsanitize=fuzzer)
target_link_options(fuzz_parsers PRIVATE -fsanitize=fuzzer)

foreach(parser text table conllu trees config safetensors npy tokenizer)
  file(GLOB seeds CONFIGURE_DEPENDS seeds/${parser}/*)
  list(JOIN seeds "," seeds) # As files, since libFuzzer would add what it finds to a folder.
  add_test(NAME fuzz/${parser}
    COMMAND fuzz_parsers -seed=1 -runs=10000 -max_len=2048 -timeout=20 -malloc_limit_mb=256 "-seed_inputs=${seeds}")
  set_tests_properties(fuzz/${parser} PROPERTIES ENVIRONMENT PARSER=${parser})
endforeach()
