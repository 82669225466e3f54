// only error: only a MaskAttention has a mask to put a window on
#include <maskattn/backend/cpu/cpu.hpp>
#include <maskattn/layers/windowed.hpp>
using namespace maskattn;

struct Identity {
  template <Backend B>
  struct Layer {};
};

Windowed<4, Identity>::Layer<Cpu<float>> layer;
