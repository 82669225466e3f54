"""PyTorch's side of the stream: as few operations for a frame as eager mode allows. compare.py runs this."""

import gc
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy
import torch
from safetensors.torch import load_file
from serving import serve
from torch import Tensor
from torch.nn import functional
from torch_stream_modules import ModuleStream


class FeedForward:
    """On one vector, with plain tensors: `nn.Module` would add to the time of every call."""

    def __init__(self, weights: dict[str, Tensor]) -> None:
        self.norm = weights["norm.weight"].shape, weights["norm.weight"], weights["norm.bias"]
        self.inner = weights["value.bias"], weights["value.weight"]
        self.output = weights["output.bias"], weights["output.weight"]

    def __call__(self, x: Tensor, position: int) -> Tensor:
        inner = torch.addmv(*self.inner, torch.layer_norm(x, *self.norm)).relu_()
        return torch.addmv(*self.output, inner).add_(x)


class Attention:
    """SAN or DMAN. One product gives q, k, v and the mask's term, and all views are made beforehand."""

    def __init__(self, weights: dict[str, Tensor], heads: int, window: int, sdpa: bool) -> None:
        dim = len(weights["norm.weight"])
        self.norm = (dim,), weights["norm.weight"], weights["norm.bias"]
        self.output = weights["output.bias"], weights["output.weight"]
        self.window, self.sdpa, self.scale = window, sdpa, (dim // heads) ** -0.5
        self.dynamic = "mask.query" in weights
        rows = [weights[f"{part}.weight"] for part in ("query", "key", "value")]
        biases = [weights[f"{part}.bias"] for part in ("query", "key", "value")]
        if self.dynamic:
            rows.append(weights["mask.query"][None])
            biases.append(torch.zeros(1))
            reach = len(weights["mask.offset"]) // 2
            offsets = (torch.arange(window)[:, None] - torch.arange(window)) % window  # by the query's slot
            by_offset = weights["mask.offset"][offsets.clamp(max=reach) + reach] * (offsets != 0)
            self.shared = (by_offset[:, None, None, :] + weights["mask.head"][:, None, None]).unbind()
        self.joint = torch.cat(biases), torch.cat(rows)
        self.projected = torch.empty(len(self.joint[0]))
        self.q, self.gate = self.projected[:dim].view(heads, 1, -1), self.projected[3 * dim :]
        self.newest = self.projected[dim : 3 * dim].view(2, heads, -1)
        ring = torch.zeros(2, heads, window, dim // heads)
        self.slots, self.keys, self.values = ring.unbind(2), ring[0].mT, ring[1]
        self.batched = self.q[None], ring[:1], ring[1:]
        self.unfilled = torch.full((window, window), -torch.inf).triu(1)[:, None].unbind()

    def __call__(self, x: Tensor, position: int) -> Tensor:
        slot = position % self.window
        torch.addmv(*self.joint, torch.layer_norm(x, *self.norm), out=self.projected)
        self.slots[slot].copy_(self.newest)
        bias = self.unfilled[min(position, self.window - 1)]
        if self.dynamic:
            mask = functional.logsigmoid(self.shared[slot] + self.gate)
            bias = mask if position >= self.window else mask + bias
        if self.sdpa:
            y = functional.scaled_dot_product_attention(*self.batched, bias[None] if self.dynamic else bias)
        else:
            y = torch.bmm(torch.baddbmm(bias, self.q, self.keys, alpha=self.scale).softmax(-1), self.values)
        return torch.addmv(*self.output, y.view(-1)).add_(x)


class Stream:
    def __init__(self, stored: dict[str, Tensor], layers: int, heads: int, window: int, sdpa: bool) -> None:
        def part(prefix: str) -> dict[str, Tensor]:
            return {name.removeprefix(prefix): w.clone() for name, w in stored.items() if name.startswith(prefix)}

        parts = [part(f"encoder.layers.{depth}.{place}.") for depth in range(layers) for place in range(3)]
        self.sublayers = [Attention(w, heads, window, sdpa) if "key.bias" in w else FeedForward(w) for w in parts]
        norm = part("encoder.norm.")
        self.norm = norm["weight"].shape, norm["weight"], norm["bias"]
        self.position = 0

    def __call__(self, x: Tensor) -> Tensor:
        for sublayer in self.sublayers:
            x = sublayer(x, self.position)
        self.position += 1
        return torch.layer_norm(x, *self.norm)


class Peer:
    """Each public method is a request."""

    def load(self, folder: str, layers: int, heads: int, window: int) -> dict[str, float]:
        """Each way's largest difference from our outputs."""
        stored = load_file(Path(folder, "model.safetensors"))
        inputs, outputs = (torch.from_numpy(numpy.load(Path(folder, name))) for name in ("inputs.npy", "outputs.npy"))
        self.frames = inputs.unbind()
        self.ways: dict[str, Callable[[Tensor], Tensor]] = {
            "sdpa": Stream(stored, layers, heads, window, sdpa=True),
            "bmm": Stream(stored, layers, heads, window, sdpa=False),
            "modules": ModuleStream(stored, layers, heads, window),
        }
        return {
            way: float((torch.stack([stream(x) for x in self.frames]) - outputs).abs().max())
            for way, stream in self.ways.items()
        }

    def time(self, way: str, frames: int) -> list[float]:
        stream, seconds = self.ways[way], []
        for frame in range(frames):
            start = time.perf_counter()
            stream(self.frames[frame % len(self.frames)])
            seconds.append(time.perf_counter() - start)
        return seconds


def main() -> None:
    gc.disable()
    torch.set_flush_denormal(True)
    torch.set_num_threads(int(sys.argv[1]))
    blas = "MKL" if torch.backends.mkl.is_available() else "OpenBLAS"
    with torch.inference_mode():
        serve({"name": f"PyTorch {torch.__version__} ({blas})"}, Peer())


if __name__ == "__main__":
    main()
