# Checks the includes of every header under INCLUDE_DIR/maskattn against the order of the folders.
cmake_minimum_required(VERSION 3.22)

# A folder may include itself and the folders before it. Umbrella headers, which are in no folder, may include any.
set(folders core expr mask backend autodiff ops attention layers models decode distributed train analysis
            files text tokenizers metrics corpus documents pretrained pipeline inspect program compiled)

function(complain)
  string(CONCAT text ${ARGN})
  message(NOTICE "${text}")
  set_property(GLOBAL PROPERTY failed TRUE)
endfunction()

# Sets `result` to what `header` includes, each with its quotes or angle brackets.
function(includes_of header result)
  file(READ "${INCLUDE_DIR}/maskattn/${header}" text)
  string(REGEX MATCHALL "\n[ \t]*#[ \t]*include[ \t]*[<\"][^>\"\n]+[>\"]" lines "\n${text}")
  list(TRANSFORM lines REPLACE "^[^<\"]+(.+)$" "\\1")
  set(${result} ${lines} PARENT_SCOPE)
endfunction()

# Sets `result` to the place of a header's folder in the order: past the end for an umbrella, -1 if unknown.
function(rank_of header result)
  list(LENGTH folders rank)
  if(header MATCHES "^([^/]+)/")
    list(FIND folders "${CMAKE_MATCH_1}" rank)
  endif()
  set(${result} ${rank} PARENT_SCOPE)
endfunction()

set(ours "^\"maskattn/([a-z0-9_/]+\\.[a-z]+)\"$")
set(for_cpu "[</](Eigen|tbb)[/.]")
set(for_cuda "^<(cuda|cublas|nccl|cub/|thrust/|cooperative_groups|mma\\.h|nv)")
set(for_components "^<(sentencepiece|zlib|unicode/|nlohmann|xxhash|CLI/|mpi\\.h|dlpack/)")

file(GLOB_RECURSE headers RELATIVE "${INCLUDE_DIR}/maskattn" "${INCLUDE_DIR}/maskattn/*.hpp")
foreach(header IN LISTS headers)
  rank_of(${header} rank)
  if(rank EQUAL -1)
    complain("${header}: this is not a folder of the library")
  endif()
  includes_of(${header} includes)
  foreach(include IN LISTS includes)
    if(include MATCHES "${ours}")
      set(included ${CMAKE_MATCH_1})
      rank_of(${included} included_rank)
      if(included_rank GREATER rank)
        complain("${header}: ${include} comes later in the order of folders")
      elseif(included MATCHES "^backend/cpu/" AND header MATCHES "/" AND NOT header MATCHES "^(backend|compiled)/")
        complain("${header}: ${include} is for backend/, compiled/ and the umbrella headers only")
      elseif(included MATCHES "^backend/cuda/" AND NOT header MATCHES "^(backend/|(cuda|distributed/nccl)\\.hpp$)")
        complain("${header}: ${include} is for backend/ and cuda.hpp only")
      endif()
    elseif(include MATCHES "^(\"|<maskattn/)")
      complain("${header}: ${include} is not of the form \"maskattn/folder/file.hpp\"")
    elseif(include MATCHES "^<tbb/" AND header STREQUAL "program/threads.hpp")
      # Kernels work in their caller's arena, and the program is a caller.
    elseif(include MATCHES "${for_cpu}" AND NOT header MATCHES "^backend/cpu/")
      complain("${header}: ${include} is for backend/cpu/ only")
    elseif(include MATCHES "${for_cuda}" AND NOT header MATCHES "^(backend/cuda/|distributed/nccl)")
      complain("${header}: ${include} is for backend/cuda/ only")
    elseif(include MATCHES "^<(sentencepiece|zlib|unicode/)" AND NOT header MATCHES "^(text|tokenizers|metrics)/")
      complain("${header}: ${include} is for text/, tokenizers/ and metrics/ only")
    elseif(include MATCHES "^<CLI/" AND NOT header MATCHES "^program/")
      complain("${header}: ${include} is for program/ only")
    endif()
  endforeach()
endforeach()

# The walk from `umbrella` does not enter the headers that follow `pattern`.
function(must_not_reach umbrella pattern)
  set(pending ${umbrella})
  set(seen ${ARGN})
  while(pending)
    list(POP_FRONT pending header)
    includes_of(${header} includes)
    foreach(include IN LISTS includes)
      if(include MATCHES "${pattern}")
        complain("${umbrella}: reaches ${include} through ${header}")
      elseif(include MATCHES "${ours}" AND NOT CMAKE_MATCH_1 IN_LIST seen)
        list(APPEND seen ${CMAKE_MATCH_1})
        list(APPEND pending ${CMAKE_MATCH_1})
      endif()
    endforeach()
  endwhile()
endfunction()

# An umbrella needs no library that its target lacks. And nvcc must not see Eigen: it would turn the vectorisation off,
# and the linker could then pick that version of a template for the CPU backend.
must_not_reach(maskattn.hpp "${for_components}|${for_cuda}")
must_not_reach(cuda.hpp "${for_components}|${for_cpu}")
must_not_reach(storage.hpp "^<(sentencepiece|zlib|unicode/|CLI/|mpi\\.h)|${for_cuda}")
must_not_reach(translation.hpp "^<(CLI/|mpi\\.h)|${for_cuda}")
must_not_reach(program.hpp "^<mpi\\.h|${for_cuda}")
must_not_reach(program_cuda.hpp "${for_cpu}")

must_not_reach(tokenizer.hpp "${for_cpu}|${for_cuda}")
must_not_reach(attention.hpp "maskattn/(layers|models)/")
must_not_reach(layers.hpp "maskattn/(decode|files|text)/")
# With maskattn::compiled, which leaves out the definitions, model.hpp is light.
must_not_reach(model.hpp "${for_cpu}|nlohmann|xxhash|maskattn/autodiff/" model_impl.hpp pipeline/any_model_impl.hpp
               pipeline/export_impl.hpp)

# Header-only, X.hpp ends by including X_impl.hpp. If that needed a header which includes X.hpp, the header would not
# compile when it is included first.
list(FILTER headers INCLUDE REGEX "_impl\\.hpp$")
foreach(definitions IN LISTS headers)
  string(REPLACE "_impl" "" declarations ${definitions})
  includes_of(${definitions} includes)
  foreach(include IN LISTS includes)
    if(include MATCHES "${ours}" AND NOT CMAKE_MATCH_1 STREQUAL declarations)
      must_not_reach(${CMAKE_MATCH_1} "maskattn/${declarations}")
    endif()
  endforeach()
endforeach()

get_property(failed GLOBAL PROPERTY failed)
if(failed)
  message(FATAL_ERROR "The headers break the layering of the folders")
endif()
