# Checks that no header under INCLUDE_DIR assigns bare designated braces, as in `x = {.second = value};`.
# In a template nvcc 13.0 drops their designators, so the value goes to the first member. The emulator cannot show that.
cmake_minimum_required(VERSION 3.22)

file(GLOB_RECURSE headers "${INCLUDE_DIR}/maskattn/*.hpp")
foreach(header IN LISTS headers)
  file(READ "${header}" text)
  if(text MATCHES "[;{})][ \n]+(else )?([^ .\n][^ \n]*) =[ \n]+{[ \n]*\\.[a-z]")
    message(SEND_ERROR "${header}: name the type in the assignment to ${CMAKE_MATCH_2}, as in `x = Type{.member = value}`")
  endif()
endforeach()
