# A project of its own, to copy. Configure it with -DCMAKE_BUILD_TYPE=Release -DCMAKE_CXX_FLAGS=-march=native.
cmake_minimum_required(VERSION 3.22)
project(own_program LANGUAGES CXX)

find_package(maskattn 0.1 REQUIRED COMPONENTS program)
add_executable(own_program main.cpp)
target_link_libraries(own_program PRIVATE maskattn::program maskattn::compiled)
