// `load_tokenizer` and `Tokenizer`, without any model. It needs the target `maskattn::io`.
#pragma once

#include "maskattn/pretrained/tokenizer_loading.hpp"
