"""PyTorch's ways to attend under a mask. Which is fastest depends on the case, the machine and the build."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.attention.flex_attention import create_block_mask, flex_attention
from torch_masks import Mask, Tensors

Way = Callable[[], Tensor]


def sdpa(x: Tensors, mask: Mask) -> Way:
    attend = partial(functional.scaled_dot_product_attention, x["q"], x["k"], x["v"])
    if mask.causal:
        return partial(attend, is_causal=True)
    dense = mask.dense(x)
    return lambda: attend(dense())


def eager(x: Tensors, mask: Mask) -> Way:
    dense = mask.dense(x)

    def attend() -> Tensor:
        scores = (x["q"] * x["q"].shape[-1] ** -0.5) @ x["k"].mT
        bias = dense()
        return (scores if bias is None else scores.add_(bias)).softmax(-1) @ x["v"]

    return attend


def flex(x: Tensors, mask: Mask, block: int) -> Way:
    batch, _, length, _ = x["q"].shape
    blocks = create_block_mask(mask.keep, batch, None, length, length, "cpu", BLOCK_SIZE=block) if mask.keep else None
    bias = mask.bias
    score_mod = (lambda score, b, h, t, s: score + bias(b, h, t, s)) if bias else None
    return partial(torch.compile(flex_attention, dynamic=False), x["q"], x["k"], x["v"], score_mod, blocks)


def ways(mask: Mask, backward: bool) -> dict[str, Callable[[Tensors, Mask], Way]]:
    """FlexAttention has no backward pass on a CPU. Under a narrow mask, blocks of 16 beat its default of 128."""
    sizes = [] if backward else [128, 16] if mask.keep else [128]
    return {"sdpa": sdpa, "eager": eager} | {f"flex{size}": partial(flex, block=size) for size in sizes}
