"""The benchmark's masks in PyTorch. Each reads the tensors that our side drew, by their names in masks.cpp."""

from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor
from torch_formulas import Formula, Mask, Tensors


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
        dtype = x["q"].dtype if a.is_cpu else a.dtype  # a CPU's time goes into moving this matrix
        z = (a[:, None, :, None] + u[:, None, None]).to(dtype) + p.expand(length, -1).gather(1, offsets).to(dtype)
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
    "causal_alibi": lambda x: replace(alibi(x), keep=lambda b, h, t, s: s <= t),
    "softcap": lambda x: Mask(rescore=lambda score: 30 * (score / 30).tanh()),
    "bias": bias,
    "dman": dman,
    "gaussian": gaussian,
    "local_gaussian": gaussian,
}
