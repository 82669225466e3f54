"""PyTorch's ways to attend under a mask. Which is fastest depends on the case, the machine and the build."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.attention.flex_attention import create_block_mask, flex_attention
from torch_formulas import Mask, Tensors

Way = Callable[[], Tensor]
Maker = Callable[[Tensors, Mask], Way]


def sdpa(x: Tensors, mask: Mask) -> Way:
    grouped = x["k"].shape[1] != x["q"].shape[1]
    attend = partial(functional.scaled_dot_product_attention, x["q"], x["k"], x["v"], enable_gqa=grouped)
    if mask.causal:
        return partial(attend, is_causal=True)
    dense = mask.dense(x)
    return lambda: attend(dense())


def folded(x: Tensors, mask: Mask) -> Way:
    """SDPA with the heads that share keys as one head's queries, so that it reads the keys once. It takes no mask."""
    q, k, v = x["q"], x["k"], x["v"]
    return lambda: functional.scaled_dot_product_attention(q.view(*k.shape[:2], -1, q.shape[-1]), k, v).view(q.shape)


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
        scores = mask.rescore(scores) if mask.rescore else scores
        bias = dense()
        scores = scores if bias is None else scores.add_(bias)
        return (mask.weigh(scores) if mask.weigh else scores.softmax(-1)) @ x["v"]

    return attend


def compiled(x: Tensors, mask: Mask) -> Way:
    way: Way = torch.compile(eager(x, mask), dynamic=False)
    return way


def flex(x: Tensors, mask: Mask, block: int = 128, mode: str | None = None) -> Way:
    q, k, v = x["q"], x["k"], x["v"]
    batch, _, length, _ = q.shape
    blocks = mask.keep and create_block_mask(mask.keep, batch, None, length, k.shape[2], q.device, BLOCK_SIZE=block)
    kernel = torch.compile(flex_attention, dynamic=False, mode=mode)

    def attend() -> Tensor:
        bias = mask.flex_bias() if mask.flex_bias and q.requires_grad else mask.bias
        score_mod = (lambda score, b, h, t, s: score + bias(b, h, t, s)) if bias else None
        if rescore := mask.rescore:
            return kernel(q, k, v, lambda score, b, h, t, s: rescore(score), blocks)
        return kernel(q, k, v, score_mod, blocks)

    return attend


def ways(x: Tensors, mask: Mask, backward: bool) -> dict[str, Maker]:
    """FlexAttention has no backward pass on a CPU. Under a narrow mask, small blocks beat its default of 128."""
    if x["k"].shape[1] != x["q"].shape[1]:
        return {"sdpa": sdpa} | ({"folded": folded} if mask == Mask() else {})
    makers: dict[str, Maker] = {"eager": eager, "compiled": compiled}
    if not mask.rescore and not mask.weigh:
        makers["sdpa"] = sdpa
    sizes = [] if backward or mask.weigh else [128, 64, 32, 16] if mask.keep else [128]
    return makers | {f"flex{size}": partial(flex, block=size) for size in sizes}


def gpu_ways(mask: Mask, dtype: torch.dtype) -> dict[str, Maker]:
    """cuDNN needs 16 bits, and is not always SDPA's own choice. Plain operations stand a chance only under a bias."""
    makers: dict[str, Maker] = {"sdpa": sdpa}
    if mask.bias:
        makers["eager"] = eager
    elif dtype == torch.bfloat16 and (mask.causal or not mask.keep):
        makers["cudnn"] = cudnn
    return makers | {"flex": flex, "flex-tuned": partial(flex, mode="max-autotune-no-cudagraphs")}
