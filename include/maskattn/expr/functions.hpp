// All element-wise functions of expressions.
#pragma once

#include "maskattn/expr/activations.hpp"
#include "maskattn/expr/division.hpp"
#include "maskattn/expr/exponentials.hpp"
#include "maskattn/expr/piecewise.hpp"
#include "maskattn/expr/powers.hpp"
#include "maskattn/expr/trigonometry.hpp"
