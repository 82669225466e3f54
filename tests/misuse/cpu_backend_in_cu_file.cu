// only error: the CPU backend belongs in a .cpp file
#include <maskattn/maskattn.hpp>
