# Passes if COMPILER with FLAGS rejects SOURCE, and prints the text of its first line, `// error: <text>`.
# With `// only error: <text>`, it must print no other.
file(READ "${SOURCE}" source)
if(NOT source MATCHES "^// (only )?error: ([^\n]+)")
  message(FATAL_ERROR "${SOURCE}:1: expected `// error: <text>`")
endif()
set(alone "${CMAKE_MATCH_1}")
set(expected "${CMAKE_MATCH_2}")

set(ENV{LC_ALL} C) # Messages in English, with plain quotes.
execute_process(COMMAND "${COMPILER}" ${FLAGS} "${SOURCE}" RESULT_VARIABLE status ERROR_VARIABLE output)
string(FIND "${output}" "${expected}" position)
if(status EQUAL 0)
  message(FATAL_ERROR "${SOURCE} compiles, but must not")
elseif(position EQUAL -1)
  message(NOTICE "${output}")
  message(FATAL_ERROR "${SOURCE} is rejected, but not with \"${expected}\"")
elseif(alone AND output MATCHES ": error: .*: error: ")
  message(NOTICE "${output}")
  message(FATAL_ERROR "${SOURCE} is rejected with more than one error")
endif()
