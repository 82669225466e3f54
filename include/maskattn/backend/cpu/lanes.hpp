// The CPU's lane type, with all its functions. In single precision they are vectorised, and good to a few units in the
// last place (ulp). Double precision is for checking, so it takes the standard library's functions lane by lane.
#pragma once

#include "maskattn/backend/cpu/lanes/algebra.hpp"
#include "maskattn/backend/cpu/lanes/exponentials.hpp"
#include "maskattn/backend/cpu/lanes/logarithms.hpp"
#include "maskattn/backend/cpu/lanes/packets.hpp"
#include "maskattn/backend/cpu/lanes/trigonometry.hpp"
