// Short names for tensors in double precision, which gradient checks need.
#pragma once

#include <maskattn/maskattn.hpp>

using D = maskattn::Cpu<double>;
using T = maskattn::Tensor<D>;
using V = maskattn::Var<D>;

inline T noise(const maskattn::Shape& shape, std::uint64_t seed = 1) { return T::normal(shape, maskattn::Rng(seed)); }
