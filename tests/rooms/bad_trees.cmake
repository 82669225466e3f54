# Shows that check.cmake rejects each kind of wrong include, and says which.
cmake_minimum_required(VERSION 3.22)

set(tree "${CMAKE_CURRENT_BINARY_DIR}/bad_tree")
set(check "${CMAKE_CURRENT_LIST_DIR}/check.cmake")

# Adds one include to a small, valid tree, and expects the check to fail with `complaint`.
function(expect header include complaint)
  file(REMOVE_RECURSE "${tree}")
  file(WRITE "${tree}/maskattn/maskattn.hpp" "#include \"maskattn/train/trainer.hpp\"\n")
  file(WRITE "${tree}/maskattn/train/trainer.hpp" "#include <vector>\n")
  file(WRITE "${tree}/maskattn/text/pieces.hpp" "#include <sentencepiece_processor.h>\n")
  file(WRITE "${tree}/maskattn/io/config.hpp" "#include <nlohmann/json.hpp>\n")
  file(APPEND "${tree}/maskattn/${header}" "#include ${include}\n")
  execute_process(COMMAND "${CMAKE_COMMAND}" "-DINCLUDE_DIR=${tree}" -P "${check}"
                  RESULT_VARIABLE status ERROR_VARIABLE output)
  if(status EQUAL 0 OR NOT output MATCHES "${complaint}")
    message(SEND_ERROR "${header} includes ${include}: expected \"${complaint}\", but got:\n${output}")
  endif()
endfunction()

expect(core/a.hpp [["maskattn/expr/b.hpp"]] "comes later in the order")
expect(inspect/a.hpp [["maskattn/maskattn.hpp"]] "comes later in the order")
expect(attic/a.hpp <vector> "not a room")
expect(core/a.hpp [["b.hpp"]] "not of the form")
expect(core/a.hpp [["maskattn/core/../expr/b.hpp"]] "not of the form")
expect(core/a.hpp <maskattn/expr/b.hpp> "not of the form")
expect(backend/a.hpp <Eigen/Core> "for backend/cpu/ only")
expect(train/a.hpp <oneapi/tbb/parallel_for.h> "for backend/cpu/ only")
expect(io/a.hpp <sentencepiece_processor.h> "for text/ only")
expect(layers/a.hpp [["maskattn/backend/cpu/b.hpp"]] "umbrella headers only")
expect(train/trainer.hpp [["maskattn/text/pieces.hpp"]] "reaches <sentencepiece_processor.h> through text/pieces.hpp")
expect(train/trainer.hpp [["maskattn/io/config.hpp"]] "reaches <nlohmann/json.hpp> through io/config.hpp")
