// only error: Stack takes sublayers such as SAN or FFN
#include <maskattn/layers.hpp>
using namespace maskattn;

Stack<DynamicMask<Cpu<float>>, FFN> block;
