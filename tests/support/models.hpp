// The small model and its corpus, with the CPU backend and the rest of the library.
#pragma once

#include <maskattn/maskattn.hpp>

#include "support/small_model.hpp"
