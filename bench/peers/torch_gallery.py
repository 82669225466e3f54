"""The gallery's variants for FlexAttention, with the sizes and tensors of gallery.cpp."""

import math
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional
from torch_formulas import Mask, Tensors

Pairwise = Callable[[Tensor, Tensor], Tensor]  # of the query and the key


def hard_masks(x: Tensors, n: int) -> dict[str, Pairwise]:
    def whole(name: str) -> Tensor:
        return x[name].long() if name in x else torch.empty(0)

    start, prompt_start, prompt_end = whole("start"), whole("prompt_start"), whole("prompt_end")
    ids, first, end = whole("ids"), whole("from"), whole("to")
    is_global, is_ancestor, chosen, filled = (
        whole(name) != 0 for name in ("is_global", "is_ancestor", "chosen", "filled")
    )
    half, quarter = n // 2, n // 4

    def block_diffusion(t: Tensor, s: Tensor) -> Tensor:
        own, other = t % half // (n // 32), s % half // (n // 32)
        return torch.where(t < half, torch.where(s < half, other == own, other < own), (s >= half) & (other <= own))

    return {
        "causal": lambda t, s: s <= t,
        "sliding_window": lambda t, s: (s <= t) & (t - s < n // 16),
        "dilated": lambda t, s: ((t - s).abs() <= n // 16) & ((t - s) % 4 == 0),
        "prefix_lm": lambda t, s: (s < quarter) | (s <= t),
        "global_window": lambda t, s: is_global[t] | is_global[s] | ((t - s).abs() <= n // 32),
        "streaming": lambda t, s: (s <= t) & ((s < 16) | (t - s < n // 16)),
        "documents": lambda t, s: (ids[t] == ids[s]) & (s <= t),
        "repeated": lambda t, s: (t // quarter == s // quarter) & ((s % quarter < n // 16) | (s <= t)),
        "shared_prefix": lambda t, s: ((start[t] <= s) & (s <= t)) | ((prompt_start[t] <= s) & (s < prompt_end[t])),
        "block_diffusion": block_diffusion,
        "flamingo": lambda t, s: (first[s] <= t) & (t < end[s]),
        "draft_tree": lambda t, s: (s < quarter) | is_ancestor[t, s],
        "draft_blocks": lambda t, s: (s < quarter) | ((t - t % (n // 16) <= s - quarter) & (s - quarter <= t)),
        "chosen_blocks": lambda t, s: chosen[t // 64, s // 64] & filled[s],
    }


def grid_masks(x: Tensors, n: int) -> dict[str, Pairwise]:
    side = math.isqrt(n)
    radius, prompt, frame, tile = side // 10, n // 16, n // 8, n // 64
    row, column = (x[name].long() if name in x else torch.empty(0) for name in ("row", "column"))

    def near(t: Tensor, s: Tensor, extent: int = side, reach: int = radius) -> Tensor:
        return (t.clamp(reach, extent - 1 - reach) - s).abs() <= reach

    def tiled(t: Tensor, s: Tensor) -> Tensor:
        rows = [i // (8 * side) * 8 + i // 8 % 8 for i in (t, s)]
        columns = [i // 64 % (side // 8) * 8 + i % 8 for i in (t, s)]
        return near(rows[0], rows[1]) & near(columns[0], columns[1])

    def sliding_tiles(t: Tensor, s: Tensor) -> Tensor:
        a, b = t // tile, s // tile
        return (
            (near(a // 20, b // 20, 3, 1) & near(a // 5 % 4, b // 5 % 4, 4, 1) & near(a % 5, b % 5, 5, 1))
            | (a >= 60)
            | (b >= 60)
        )

    def temporal_head(t: Tensor, s: Tensor) -> Tensor:
        return (
            (t < prompt)
            | (s < prompt)
            | (((t + frame - prompt) % frame - (s + frame - prompt) % frame).abs() < n // 64)
        )

    return {
        "neighborhood": lambda t, s: near(t // side, s // side) & near(t % side, s % side),
        "tiled_neighborhood": tiled,
        "listed_neighborhood": lambda t, s: near(row[t], row[s]) & near(column[t], column[s]),
        "sliding_tiles": sliding_tiles,
        "spatial_head": lambda t, s: (t < prompt) | (s < prompt) | ((t - s).abs() < frame),
        "temporal_head": temporal_head,
    }


def swin(x: Tensors, n: int) -> Mask:
    side, table = math.isqrt(n), x["table"]
    return Mask(
        keep=lambda b, h, t, s: (
            ((t // side + 4) // 8 == (s // side + 4) // 8) & ((t % side + 4) // 8 == (s % side + 4) // 8)
        ),
        bias=lambda b, h, t, s: table[((t // side - s // side + 7) * 15 + t % side - s % side + 7).clamp(0, 224), h],
    )


def graph_distance(x: Tensors, _: int) -> Mask:
    table, lengths = x["table"], x["lengths"].int()
    return Mask(bias=lambda b, h, t, s: table[lengths[t, s], h])


def graph_edges(x: Tensors, _: int) -> Mask:
    tables, kinds, lengths = [table.clone() for table in x["tables"]], [kind.int() for kind in x["kinds"]], x["lengths"]

    def bias(b: Tensor, h: Tensor, t: Tensor, s: Tensor) -> Tensor:
        edges = [torch.where(lengths[t, s] > i, tables[i][kinds[i][t, s], h], 0.0) for i in range(2)]
        return (edges[0] + edges[1]) / lengths[t, s].clamp(1, 2)

    return Mask(bias=bias)


def dman(x: Tensors, _: int) -> Mask:
    a, p, u, rates = x["a"], x["p"], x["u"], x.get("slopes")

    def bias(b: Tensor, h: Tensor, t: Tensor, s: Tensor) -> Tensor:
        plain = (a[t] + p[(t - s).clamp(-32, 32) + 32] + u[h]).sigmoid().log()
        return plain if rates is None else plain - rates[h] * ((t - s).abs() - 32).clamp(min=0)

    return Mask(bias=bias)


def causal(b: Tensor, h: Tensor, t: Tensor, s: Tensor) -> Tensor:
    return s <= t


def forget(x: Tensors, _: int) -> Mask:
    sums = x["log_gates"].double().cumsum(0).float().T.contiguous()
    return Mask(keep=causal, bias=lambda b, h, t, s: sums[h, t] - sums[h, s])


def sink(x: Tensors, n: int) -> Mask:
    """On a CPU, FlexAttention returns no log-sum-exp. So the sink is a key of zeros, in a block after the others."""
    logits = x["logits"]
    x["k"], x["v"] = (functional.pad(x[name], (0, 0, 0, 16)) for name in "kv")
    return Mask(
        keep=lambda b, h, t, s: (s <= t) | (s == n), bias=lambda b, h, t, s: torch.where(s == n, logits[h], 0.0)
    )


OTHERS: dict[str, Callable[[Tensors, int], Mask]] = {
    "swin": swin,
    "alibi": lambda x, n: Mask(keep=causal, bias=lambda b, h, t, s: x["slopes"][h] * (s - t)),
    "sandwich": lambda x, n: Mask(bias=lambda b, h, t, s: x["products"][t - s + (n - 1)] * x["scales"][h]),
    "graph_distance": graph_distance,
    "graph_edges": graph_edges,
    "gaussian": lambda x, n: Mask(bias=lambda b, h, t, s: -2 * ((s + 0.5 - x["centre"][t]) / x["width"][t]).square()),
    "dman": dman,
    "fading_dman": dman,
    "forget": forget,
    "softcap": lambda x, n: Mask(rescore=lambda score: 2 * (score / 2).tanh()),
    "activation": lambda x, n: Mask(rescore=lambda score: (functional.gelu(score) + 1).log()),
    "sink": sink,
    "sigmoid_attention": lambda x, n: Mask(weigh=lambda scores: scores.sub_(math.log(n)).sigmoid_()),
}


def gallery_mask(name: str, x: Tensors) -> Mask:
    n = x["q"].shape[2]
    if name in OTHERS:
        return OTHERS[name](x, n)
    keep = (hard_masks(x, n) | grid_masks(x, n))[name]
    return Mask(keep=lambda b, h, t, s: keep(t, s))
