"""PyTorch's side of an attention case: answers each line of JSON with another. compare.py runs this."""

import importlib
import itertools
import sys
import time

import torch
from safetensors.torch import load_file
from serving import serve
from torch.nn import functional
from torch_inputs import Inputs
from torch_ways import eager, ways


class Peer:
    """Holds one case at a time. Each public method is a request."""

    def load(self, file: str, mask: str, backward: bool, precision: str = "fp32") -> list[str]:
        """Reads what our side drew and computed, and names the ways to compute the same."""
        torch.compiler.reset()  # after a few recompilations it would fall back to eager
        tensors = {name: tensor.clone() for name, tensor in load_file(file).items()}  # off the mapped file
        if precision == "bf16":
            tensors |= {name: tensors[name].bfloat16() for name in ("q", "k", "v", "dy")}
        self.inputs = Inputs(tensors, mask, backward)
        self.makers = ways(tensors, self.inputs.mask, backward)
        return list(self.makers)

    def check(self, way: str) -> dict[str, float]:
        self.inputs.build(way, self.makers[way])
        return self.inputs.errors(way)

    def time(self, way: str, seconds: float) -> list[float]:
        """The duration of each call, until they add up to `seconds`."""
        marks = [time.perf_counter()]
        while marks[-1] - marks[0] < seconds:
            self.inputs.call(way)
            marks.append(time.perf_counter())
        return [end - start for start, end in itertools.pairwise(marks)]

    def draw(self, file: str) -> None:
        """Saves a picture of one head's weights, darker where they are larger."""
        x = self.inputs.tensors
        heads, length = x["q"].shape[1:3]
        mask = self.inputs.mask
        q = (
            x["q"] if mask.rescore or mask.weigh else torch.zeros_like(x["q"])
        )  # equal scores, unless they are the point
        weights = eager(x | {"q": q, "v": torch.eye(x["k"].shape[2])}, mask)()[0, heads // 2, :, :length]
        cells = functional.avg_pool2d((weights / weights.amax(1, keepdim=True).clamp(min=1e-30))[None], length // 256)[
            0
        ]
        shades = (cells / cells[cells > 0].quantile(0.95)).clamp(max=1).sqrt().mul(7).round()  # few, for a small file
        importlib.import_module("matplotlib.image").imsave(
            file, shades, cmap="Blues", vmin=-0.5, metadata={"Software": None}
        )

    def weigh(self, way: str) -> int:
        """The most bytes that a call holds in tensors at once, less its results."""
        with torch.profiler.profile(profile_memory=True) as profile:
            results = self.inputs.call(way)
        events = sorted(profile.profiler.kineto_results.events(), key=lambda event: event.start_ns())
        held = itertools.accumulate(event.nbytes() for event in events if event.name() == "[memory]")
        return int(max(held) - sum(x.nbytes for x in results.values()))


def main() -> None:
    torch.set_flush_denormal(True)
    torch.set_num_threads(int(sys.argv[1]))
    blas = "MKL" if torch.backends.mkl.is_available() else "OpenBLAS"
    serve({"name": f"PyTorch {torch.__version__} ({blas})"}, Peer())


if __name__ == "__main__":
    main()
