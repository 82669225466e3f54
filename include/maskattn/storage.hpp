// `save` and `load` for any module, checkpoints, and safetensors files. It needs the target `maskattn::storage`.
#pragma once

#include "maskattn/files/checkpoint.hpp"
#include "maskattn/files/weights.hpp"
