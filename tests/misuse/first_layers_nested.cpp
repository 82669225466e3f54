// only error: nest FirstLayers in its last argument only
#include <maskattn/layers.hpp>
using namespace maskattn;

FirstLayers<1, FirstLayers<3, DMAN, SAN>, FFN> sublayer;
