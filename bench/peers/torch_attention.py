"""PyTorch's side of an attention case: answers each line of JSON with another. compare.py runs this."""

import itertools
import json
import sys
import time
from typing import Any

import torch
from safetensors.torch import load_file
from torch_masks import MASKS, Tensors
from torch_ways import Way, ways


class Peer:
    """Holds one case at a time. Each public method is a request."""

    def load(self, file: str, mask: str, backward: bool) -> list[str]:
        """Reads what our side drew and computed, and names the ways to compute the same."""
        if mask not in MASKS:
            sys.exit(f"PyTorch's side has no mask {mask}, only {', '.join(MASKS)}")
        torch.compiler.reset()  # after a few recompilations it would fall back to eager
        self.tensors = {name: tensor.clone() for name, tensor in load_file(file).items()}  # off the mapped file
        inputs = [name for name in self.tensors if backward and name != "y" and f"d{name}" in self.tensors]
        self.learned = {f"d{name}": self.tensors[name].requires_grad_() for name in inputs}
        self.mask = MASKS[mask](self.tensors)
        self.makers = ways(self.mask, backward)
        self.ways: dict[str, Way] = {}
        return list(self.makers)

    def check(self, way: str) -> dict[str, float]:
        """Each result's largest difference from ours, as a share of its largest element."""
        self.ways[way] = self.makers[way](self.tensors, self.mask)
        # The floor is for a gradient that is zero but for rounding, as when a query has one key.
        return {
            name: float((x - self.tensors[name]).abs().max() / x.abs().max().clamp(min=0.1))
            for name, x in self._call(way).items()
        }

    def time(self, way: str, seconds: float) -> list[float]:
        """The duration of each call, until they add up to `seconds`."""
        marks = [time.perf_counter()]
        while marks[-1] - marks[0] < seconds:
            self._call(way)
            marks.append(time.perf_counter())
        return [end - start for start, end in itertools.pairwise(marks)]

    def weigh(self, way: str) -> int:
        """The most bytes that a call holds in tensors at once, less its results."""
        with torch.profiler.profile(profile_memory=True) as profile:
            results = self._call(way)
        events = sorted(profile.profiler.kineto_results.events(), key=lambda event: event.start_ns())
        held = itertools.accumulate(event.nbytes() for event in events if event.name() == "[memory]")
        return int(max(held) - sum(x.nbytes for x in results.values()))

    def _call(self, way: str) -> Tensors:
        y = self.ways[way]()
        if not self.learned:
            return {"y": y}
        gradients = torch.autograd.grad(y, list(self.learned.values()), self.tensors["dy"])
        return {"y": y.detach()} | dict(zip(self.learned, gradients, strict=True))


def reply(answer: Any) -> None:
    print(json.dumps(answer), flush=True)


def main() -> None:
    torch.set_flush_denormal(True)
    torch.set_num_threads(int(sys.argv[1]))
    reply({"name": f"PyTorch {torch.__version__} ({'MKL' if torch.backends.mkl.is_available() else 'OpenBLAS'})"})
    peer = Peer()
    for line in sys.stdin:
        request = json.loads(line)
        reply(getattr(peer, request.pop("do"))(**request))


if __name__ == "__main__":
    main()
