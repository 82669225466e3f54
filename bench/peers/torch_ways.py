"""PyTorch's ways to attend under a mask. Which is fastest depends on the case, the machine and the build."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.attention.flex_attention import create_block_mask, flex_attention
from torch_masks import Mask, Tensors

Way = Callable[[], Tensor]
Maker = Callable[[Tensors, Mask], Way]


def sdpa(x: Tensors, mask: Mask) -> Way:
    attend = partial(functional.scaled_dot_product_attention, x["q"], x["k"], x["v"])
    if mask.causal:
        return partial(attend, is_causal=True)
    dense = mask.dense(x)
    return lambda: attend(dense())


def cudnn(x: Tensors, mask: Mask) -> Way:
    attend = sdpa(x, mask)

    def forced() -> Tensor:
        with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
            return attend()

    return forced


def eager(x: Tensors, mask: Mask) -> Way:
    dense = mask.dense(x)

    def attend() -> Tensor:
        scores = (x["q"] * x["q"].shape[-1] ** -0.5) @ x["k"].mT
        bias = dense()
        return (scores if bias is None else scores.add_(bias)).softmax(-1) @ x["v"]

    return attend


def flex(x: Tensors, mask: Mask, block: int = 128, mode: str | None = None) -> Way:
    q, k, v = x["q"], x["k"], x["v"]
    batch, _, length, _ = q.shape
    blocks = mask.keep and create_block_mask(mask.keep, batch, None, length, length, q.device, BLOCK_SIZE=block)
    compiled = torch.compile(flex_attention, dynamic=False, mode=mode)

    def attend() -> Tensor:
        bias = mask.flex_bias() if mask.flex_bias and q.requires_grad else mask.bias
        score_mod = (lambda score, b, h, t, s: score + bias(b, h, t, s)) if bias else None
        return compiled(q, k, v, score_mod, blocks)

    return attend


def ways(mask: Mask, backward: bool) -> dict[str, Maker]:
    """FlexAttention has no backward pass on a CPU. Under a narrow mask, blocks of 16 beat its default of 128."""
    sizes = [] if backward else [128, 16] if mask.keep else [128]
    return {"sdpa": sdpa, "eager": eager} | {f"flex{size}": partial(flex, block=size) for size in sizes}


def gpu_ways(mask: Mask, dtype: torch.dtype) -> dict[str, Maker]:
    """cuDNN needs 16 bits, and is not always SDPA's own choice. Plain operations stand a chance only under a bias."""
    makers: dict[str, Maker] = {"sdpa": sdpa}
    if mask.bias:
        makers["eager"] = eager
    elif dtype == torch.bfloat16 and (mask.causal or not mask.keep):
        makers["cudnn"] = cudnn
    return makers | {"flex": flex, "flex-tuned": partial(flex, mode="max-autotune-no-cudagraphs")}
