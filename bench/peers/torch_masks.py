"""The benchmark's masks in PyTorch. Each reads the tensors that our side drew, by their names in masks.cpp."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

Tensors = dict[str, Tensor]
Formula = Callable[[Tensor, Tensor, Tensor, Tensor], Tensor]  # of the sequence, the head, the query and the key


@dataclass(frozen=True)
class Mask:
    keep: Formula | None = None  # FlexAttention's mask_mod
    bias: Formula | None = None  # what its score_mod adds
    learned_bias: Callable[[], Tensor] | None = None  # all of `bias` at once, by the fastest operations
    flex_bias: Callable[[], Formula] | None = None  # `bias` on tensors made for one backward pass of FlexAttention
    causal: bool = False

    def dense(self, x: Tensors) -> Callable[[], Tensor | None]:
        """What to add to the scores. Unless it is learned it is built here, before any timing."""
        dtype, learned = x["q"].dtype, self.learned_bias
        if learned is not None:
            return lambda: learned().to(dtype)
        batch, heads, length, _ = x["q"].shape
        t = torch.arange(length)
        sites = (torch.arange(batch).view(-1, 1, 1, 1), torch.arange(heads).view(1, -1, 1, 1), t[:, None], t)
        fixed = self.bias(*sites) if self.bias else None
        if self.keep:
            fixed = torch.where(self.keep(*sites), 0.0 if fixed is None else fixed, -math.inf)
        fixed = None if fixed is None else fixed.to(dtype)
        return lambda: fixed


def documents(x: Tensors) -> Mask:
    ids = x["ids"].view(len(x["q"]), -1)
    return Mask(keep=lambda b, h, t, s: ids[b, t] == ids[b, s])


def alibi(x: Tensors) -> Mask:
    heads = x["q"].shape[1]
    whole = 2 ** (heads.bit_length() - 1)  # other heads take every second slope of the next power of two
    steps = torch.cat([torch.arange(1, whole + 1), torch.arange(heads - whole) + 0.5])
    slopes = 2 ** (-8 * steps / whole)
    return Mask(bias=lambda b, h, t, s: -slopes[h] * (t - s).abs())


def dman(x: Tensors) -> Mask:
    batch, heads, length, _ = x["q"].shape
    a, p, u = x["a"].view(batch, length), x["p"], x["u"]
    reach = len(p) // 2
    positions = torch.arange(length)
    offsets = (positions[:, None] - positions).clamp(-reach, reach) + reach
    diagonals = torch.arange(1 - length, length).clamp(-reach, reach) + reach

    def learned_bias() -> Tensor:
        z = a[:, None, :, None] + u[:, None, None] + p.expand(length, -1).gather(1, offsets)
        return z.sigmoid_().log()  # faster than logsigmoid, though it underflows

    def flex_bias() -> Formula:
        """FlexAttention adds each pair's gradient atomically, and millions of pairs would queue for each p and u."""
        by_query = a[:, None] + u[:, None]
        by_diagonal = p.gather(0, diagonals).repeat(batch, heads, 1)
        return lambda b, h, t, s: (by_query[b, h, t] + by_diagonal[b, h, t - s + (length - 1)]).sigmoid().log()

    return Mask(
        bias=lambda b, h, t, s: (a[b, t] + p[(t - s).clamp(-reach, reach) + reach] + u[h]).sigmoid().log(),
        learned_bias=learned_bias,
        flex_bias=flex_bias,
    )


def gaussian(x: Tensors) -> Mask:
    batch, heads, length, _ = x["q"].shape
    centre, width = (x[name].view(batch, length, heads).mT for name in ("centre", "width"))
    keys = torch.arange(length) + 0.5

    def learned_bias() -> Tensor:
        c, w = (column.contiguous()[..., None] for column in (centre, width))  # or the result would take their strides
        return (keys - c).square() * (-2 / w.square())

    def formula(c: Tensor, w: Tensor) -> Formula:
        return lambda b, h, t, s: -2 * ((s + 0.5 - c[b, h, t]) / w[b, h, t]).square()

    return Mask(
        bias=formula(centre, width),
        learned_bias=learned_bias,
        flex_bias=lambda: formula(centre.contiguous(), width.contiguous()),  # these views would get no gradient
    )


def bias(x: Tensors) -> Mask:
    table = x["bias"]
    return Mask(bias=lambda b, h, t, s: table[t, s], learned_bias=lambda: table)


MASKS: dict[str, Callable[[Tensors], Mask]] = {
    "san": lambda x: Mask(),
    "causal": lambda x: Mask(keep=lambda b, h, t, s: s <= t, causal=True),
    "band": lambda x: Mask(keep=lambda b, h, t, s: (t - s).abs() <= 4),
    "sliding_window": lambda x: Mask(keep=lambda b, h, t, s: (s <= t) & (t - s < 256)),
    "documents": documents,
    "alibi": alibi,
    "bias": bias,
    "dman": dman,
    "gaussian": gaussian,
}
