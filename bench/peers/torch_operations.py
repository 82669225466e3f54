"""PyTorch's side of `compare.py operations`: answers each line of JSON with another."""

import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import Any

import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from serving import serve

Function = Callable[..., torch.Tensor]

STATEMENTS: dict[str, Function] = {
    "swiglu": lambda x, y, z: F.silu(x) * y + z,
    "gate": lambda x, y, z: (gate := torch.sigmoid(x)) * y + (1 - gate) * torch.tanh(z),
    "affine": lambda x, y, z: torch.relu(x * y + z) * 0.5,
    "gaussian": lambda x, y, z: (torch.exp(-torch.square(x - y)) * z).sum(-1, keepdim=True),
}
SAME_NAME = "abs floor round square sqrt rsqrt exp expm1 log log1p sin cos erf tanh sigmoid relu add subtract multiply"
SAME_NAME += " divide remainder pow maximum minimum less matmul"
RANDOM = {"normal", "dropout"}  # whose numbers cannot be compared


def pooled(p: SimpleNamespace, how: str) -> dict[str, Function]:
    """PyTorch has three ways to pool packed rows, and none is always the fastest."""
    owners = torch.repeat_interleave(p.lengths)

    def zeros(x: torch.Tensor) -> torch.Tensor:
        return x.new_zeros(len(p.lengths), x.shape[1])

    def by_index(x: torch.Tensor) -> torch.Tensor:
        if how == "max":
            return zeros(x).scatter_reduce_(0, owners[:, None].expand_as(x), x, "amax", include_self=False)
        total = zeros(x).index_add_(0, owners, x)
        return total / p.lengths[:, None] if how == "mean" else total

    rows, offsets = torch.arange(len(owners)), p.lengths.cumsum(0) - p.lengths
    return {
        "segments": lambda x: torch.segment_reduce(x, how, lengths=p.lengths, unsafe=True),
        "indices": by_index,
        "bags": lambda x: F.embedding_bag(rows, x, offsets, mode=how),
    }


def convolved(p: SimpleNamespace) -> dict[str, Function]:
    """PyTorch has the channels before time. Its 2D convolution can read them where they lie, as `channels_last`."""
    stride, dilation, groups, padding = p.numbers

    def as_image(x: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor) -> torch.Tensor:
        image = x.unsqueeze(1).permute(0, 3, 1, 2)
        return (
            F.conv2d(image, weight.unsqueeze(2), bias, (1, stride), (0, padding), (1, dilation), groups).squeeze(2).mT
        )

    return {
        "conv1d": lambda x, weight, bias: F.conv1d(x.mT, weight, bias, stride, padding, dilation, groups).mT,
        "conv2d": as_image,
    }


def packed_cumsum(p: SimpleNamespace) -> dict[str, Function]:
    lengths, owners, ends = p.lengths.tolist(), torch.repeat_interleave(p.lengths), p.lengths.cumsum(0)

    def by_difference(x: torch.Tensor) -> torch.Tensor:
        sums = x.cumsum(0)
        return sums - F.pad(sums[ends[:-1] - 1], (0, 0, 1, 0)).index_select(0, owners)

    return {"parts": lambda x: torch.cat([part.cumsum(0) for part in x.split(lengths)]), "difference": by_difference}


def ways(p: SimpleNamespace) -> dict[str, Function]:
    """The ways to write one case in PyTorch, of which the fastest counts."""
    name = p.operation
    if name.endswith("-pool"):
        return pooled(p, name.removesuffix("-pool"))
    if name.startswith("conv1d"):
        return convolved(p)
    return packed_cumsum(p) if name == "cumsum-packed" else {"eager": eager(p)[name]}


def eager(p: SimpleNamespace) -> dict[str, Function]:
    """Every operation, with the arguments of one case. A result keeps whatever layout PyTorch prefers."""
    axis = p.axis
    return {
        **{name: getattr(torch, name) for name in SAME_NAME.split()},
        **STATEMENTS,
        "negate": torch.neg,
        "cube": lambda x: x**3,
        "gelu": F.gelu,
        "gelu-tanh": lambda x: F.gelu(x, approximate="tanh"),
        "silu": F.silu,
        "softplus": F.softplus,
        "clip": lambda x: x.clamp(-0.5, 0.5),
        "where": lambda x, y: torch.where(x > 0, x, y),
        "sum-all": torch.sum,
        "max-all": torch.max,
        "sum": lambda x: x.sum(axis, True),
        "mean": lambda x: x.mean(axis, True),
        "max": lambda x: x.amax(axis, True),
        "min": lambda x: x.amin(axis, True),
        "variance": lambda x: x.var(axis, correction=0, keepdim=True),
        "logsumexp": lambda x: x.logsumexp(axis, True),
        "softmax": lambda x: x.softmax(axis),
        "log-softmax": lambda x: x.log_softmax(axis),
        "clone": lambda x: x.clone(memory_format=torch.contiguous_format),
        "normal": lambda x: torch.randn(x.shape),
        "transpose": lambda x: x.transpose(0, -1).reshape(-1),
        "permute": lambda x: x.permute(p.numbers).reshape(-1),
        "flip": lambda x: x.flip(axis).reshape(-1),
        "slice": lambda x: x.narrow(axis, 1, x.shape[axis] - 1).reshape(-1),
        "split": lambda x: torch.mul(*x.chunk(2, axis)),
        "concatenate": lambda *parts: torch.cat(parts, axis),
        "stack": lambda *parts: torch.stack(parts, axis),
        "pad": lambda x: F.pad(x, (0, 0) * (x.dim() - 1 - axis) + (1, 2)),
        "take": lambda x: x.index_select(axis, p.ids),
        "gather": lambda x: x.gather(axis, p.ids),
        "scatter-add": lambda x, values: x.scatter_add(axis, p.ids, values),
        "cumsum": lambda x: x.cumsum(axis),
        "argmax": lambda x: x.argmax(axis, True),
        "argmin": lambda x: x.argmin(axis, True),
        "argsort": lambda x: x.argsort(axis),
        "sort": lambda x: x.sort(axis).values,
        "topk": lambda x: x.topk(p.numbers[0], axis).values,
        "matmul-batched": torch.matmul,
        "matvec": torch.matmul,
        "linear": F.linear,
        "layer-norm": lambda x, gain, bias: F.layer_norm(x, gain.shape, gain, bias),
        "rms-norm": lambda x, gain: F.rms_norm(x, gain.shape, gain, 1e-6),
        "attention": F.scaled_dot_product_attention,
        "attention-of-one": F.scaled_dot_product_attention,
        "dropout": lambda x: F.dropout(x, 0.1),
        "embedding": lambda x: F.embedding(p.ids, x),
        "cross-entropy": lambda x: F.cross_entropy(x, p.ids, reduction="sum"),
        "squared-error": lambda x, y: F.mse_loss(x, y, reduction="sum"),
        "binary-cross-entropy": lambda x, y: F.binary_cross_entropy_with_logits(x, y.detach(), reduction="sum"),
    }


class Peer:
    """Holds one case at a time. Each public method is a request."""

    def load(self, file: str, case: dict[str, Any], compiled: bool) -> dict[str, float]:
        """Reads what our side drew and computed. Gives each way to compute the same, with its largest error."""
        ours = {name: tensor.clone() for name, tensor in load_file(file).items()}  # off the mapped file
        self.backward, self.dy = case["backward"], ours.get("dy")
        self.inputs = [ours[f"x{i}"] for i in range(len(case["inputs"]))]
        self.inputs = [
            (x.mT.contiguous().mT if given["transposed"] else x).requires_grad_(self.backward)
            for x, given in zip(self.inputs, case["inputs"], strict=True)
        ]
        p = SimpleNamespace(**case | {"lengths": torch.tensor(case["lengths"])})
        p.ids = ours["ids"].long().reshape(case["ids_shape"])
        name = case["operation"]
        self.ways = ways(p)
        if compiled:
            torch.compiler.reset()  # after a few recompilations it would fall back to eager
            self.ways["compiled"] = torch.compile(self.ways["eager"], dynamic=False)
        return {way: 0.0 if name in RANDOM else self._error(way, ours) for way in self.ways}

    def time(self, way: str, seconds: float) -> float:
        """The median duration of a call. The first wakes threads and fills caches, so it is left out."""
        function, inputs, durations = self.ways[way], self.inputs, []
        call = partial(self._with_backward, function) if self.backward else partial(function, *inputs)
        with torch.inference_mode(not self.backward):
            call()
            last = time.perf_counter()
            end = last + seconds
            while last < end:
                call()
                durations.append((now := time.perf_counter()) - last)
                last = now
        return statistics.median(durations)

    def _with_backward(self, function: Function) -> torch.Tensor:
        for x in self.inputs:
            x.grad = None
        y = function(*self.inputs)
        y.backward(self.dy)
        return y

    def _error(self, way: str, ours: dict[str, torch.Tensor]) -> float:
        """Of the result and the gradients, against each one's largest element."""
        y = self._with_backward(self.ways[way]) if self.backward else self.ways[way](*self.inputs)
        found = {"y": y} | {f"dx{i}": x.grad for i, x in enumerate(self.inputs) if x.grad is not None}
        errors = [
            (x.float() - ours[name]).abs().max() / ours[name].abs().max().clamp(min=1) for name, x in found.items()
        ]
        return float(torch.stack(errors).max().detach())


def main() -> None:
    torch.set_flush_denormal(True)
    torch.set_num_threads(int(sys.argv[1]))
    blas = "MKL" if torch.backends.mkl.is_available() else "OpenBLAS"
    serve({"name": f"PyTorch {torch.__version__} ({blas})"}, Peer())


if __name__ == "__main__":
    main()
