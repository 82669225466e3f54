// `save` and `load` for any module, and safetensors files. It needs the target `maskattn::storage`, for nlohmann/json.
#pragma once

#include "maskattn/files/weights.hpp"
