if(MASKATTN_BUILD_PROGRAM)
  # All of the program but its GPU.
  add_library(maskattn_commands OBJECT cli/main.cpp)
  target_link_libraries(maskattn_commands PUBLIC maskattn::program ${maskattn_compiled_once}
                        PRIVATE $<TARGET_NAME_IF_EXISTS:maskattn::mpi>)

  if(MASKATTN_CUDA)
    add_executable(maskattn_program cli/cuda.cu)
    target_link_libraries(maskattn_program PRIVATE maskattn::cuda $<TARGET_NAME_IF_EXISTS:maskattn::nccl>)
  else()
    add_executable(maskattn_program cli/no_cuda.cpp)
  endif()
  target_link_libraries(maskattn_program PRIVATE maskattn_commands)
  set_target_properties(maskattn_program PROPERTIES OUTPUT_NAME maskattn)
endif()

# Built on request, since the test package/own_program builds it as its own project. This gives clang-tidy a command.
if(MASKATTN_BUILD_TESTS AND TARGET maskattn::program)
  add_executable(example_own_program EXCLUDE_FROM_ALL own_program/main.cpp)
  target_link_libraries(example_own_program PRIVATE maskattn::program ${maskattn_compiled_once})
endif()

# The library that a program needs, by the headers that it includes.
function(maskattn_library_for source result)
  file(STRINGS "${source}" includes REGEX "^#include <maskattn/")
  set(library maskattn)
  if(includes MATCHES "/cuda\\.hpp")
    set(library cuda)
  elseif(includes MATCHES "/(translation|model)\\.hpp")
    set(library io)
  elseif(includes MATCHES "/storage\\.hpp")
    set(library storage)
  endif()
  set(${result} maskattn::${library} PARENT_SCOPE)
endfunction()

# Each other file is one small program, and a test that it runs. Those for CUDA get their tests in tests/.
if(MASKATTN_BUILD_TESTS AND NOT "examples" IN_LIST MASKATTN_SKIP_TESTS)
  set(arguments_of_09_pretrained "${PROJECT_SOURCE_DIR}/tests/pipeline/pretrained/t5") # Small, with random weights.
  set(arguments_of_semantic_search "${PROJECT_SOURCE_DIR}/tests/pipeline/pretrained/bert"
      "${PROJECT_SOURCE_DIR}/tests/examples/notes" "Snow covers the roof.")
  file(GLOB examples CONFIGURE_DEPENDS *.cpp *.cu lessons/*.cpp lessons/*.cu kernels/*.cpp)
  list(FILTER examples EXCLUDE REGEX "/relations\\.cpp$")
  foreach(source IN LISTS examples)
    cmake_path(GET source STEM name)
    maskattn_library_for("${source}" library)
    if(NOT TARGET ${library})
      continue()
    endif()
    add_executable(example_${name} "${source}")
    target_link_libraries(example_${name} PRIVATE ${library} ${maskattn_compiled_once})
    if(name MATCHES "^0[1239]_|semantic") # These compute little, so they are quicker to run than to optimise.
      target_compile_options(example_${name} PRIVATE -O0)
    endif()
    if(source MATCHES "\\.cpp$")
      add_test(NAME examples/${name} COMMAND example_${name} ${arguments_of_${name}})
    endif()
  endforeach()

  if(TEST examples/semantic_search) # Even with random weights, a paragraph is closest to itself.
    set_tests_properties(examples/semantic_search PROPERTIES PASS_REGULAR_EXPRESSION "^1  [^\n]*winter.txt:4\n")
  endif()

  # This one reads files. Its test has sentences with two readings, which only the tree tells apart.
  if(TARGET maskattn::text)
    add_executable(example_relations relations.cpp)
    target_link_libraries(example_relations PRIVATE maskattn::text ${maskattn_compiled_once})
    set(sentences "${PROJECT_SOURCE_DIR}/tests/examples/two_readings.conllu")
    add_test(NAME examples/relations COMMAND example_relations "${sentences}" "${sentences}")
    set_tests_properties(examples/relations PROPERTIES PASS_REGULAR_EXPRESSION
      "relation: 90\\.0%\nwithout the tree mask: 90\\.0%\nwith the tree mask: 100\\.0%\n$")
  endif()
endif()
