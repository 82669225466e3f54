"""PyTorch's side of an attention case on a GPU. compare.py runs this."""

import itertools

import torch
from safetensors.torch import load_file
from serving import serve
from torch_cuda import DEVICE, DTYPES, attempt, greeting
from torch_formulas import Tensors
from torch_inputs import Inputs
from torch_ways import gpu_ways


class Peer:
    """Holds one case at a time. Each public method is a request."""

    def load(self, file: str, mask: str, backward: bool, precision: str, sets: int) -> list[str]:
        """Names the ways to compute the case. They get q, k, v and dy in its precision, and so pay for no rounding."""
        torch.compiler.reset()
        stored = load_file(file)
        dtypes = dict.fromkeys(("q", "k", "v", "dy"), DTYPES[precision])

        def copy() -> Tensors:
            return {name: x.to(DEVICE, dtypes.get(name), copy=True) for name, x in stored.items()}

        copies = sets * 4 // DTYPES[precision].itemsize  # as many bytes as our side rotates
        self.sets = [Inputs(copy(), mask, backward) for _ in range(copies)]
        self.rotation = itertools.cycle(self.sets)
        self.makers = gpu_ways(self.sets[0].mask, DTYPES[precision])
        torch.cuda.empty_cache()
        return list(self.makers)

    def check(self, way: str) -> dict[str, float] | str:
        def warm_up() -> dict[str, float]:
            for inputs in self.sets:
                inputs.build(way, self.makers[way])
                inputs.call(way)
            return self.sets[0].errors(way)

        return attempt(warm_up)

    def time(self, way: str, seconds: float) -> list[float]:
        """As `time_for` in bench/gpu/timing.hpp."""
        return self._time_calls(way, int(min(max(seconds / self._time_calls(way, 1)[0], 2), 1e4)))

    def _time_calls(self, way: str, count: int) -> list[float]:
        marks = [torch.cuda.Event(enable_timing=True) for _ in range(count + 1)]
        marks[0].record()
        for mark in marks[1:]:
            next(self.rotation).call(way)
            mark.record()
        torch.cuda.synchronize()
        return [start.elapsed_time(end) / 1e3 for start, end in itertools.pairwise(marks)]


if __name__ == "__main__":
    torch._dynamo.config.fail_on_recompile_limit_hit = True  # or FlexAttention would be timed uncompiled
    serve(greeting(), Peer())
