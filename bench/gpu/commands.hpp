// The subcommands of maskattn_bench_cuda. Each has a file of its own, so that their kernels compile side by side.
#pragma once

#include "flags.hpp"

namespace bench {

void attention_command(Words words);
void train_command(Words words);

}  // namespace bench
