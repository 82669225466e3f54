"""What a mask is on PyTorch's side: formulas of the indices, from which each way to attend takes what it needs."""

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
    rescore: Callable[[Tensor], Tensor] | None = None  # what takes the score's place, before the bias
    weigh: Callable[[Tensor], Tensor] | None = None  # what takes the softmax's place
    causal: bool = False

    def dense(self, x: Tensors) -> Callable[[], Tensor | None]:
        """What to add to the scores. Unless it is learned it is built here, before any timing."""
        dtype, learned = x["q"].dtype, self.learned_bias
        if learned is not None:
            return lambda: learned().to(dtype)
        batch, heads, length, _ = x["q"].shape
        t, s = torch.arange(length), torch.arange(x["k"].shape[2])
        sites = (torch.arange(batch).view(-1, 1, 1, 1), torch.arange(heads).view(1, -1, 1, 1), t[:, None], s)
        fixed = self.bias(*sites) if self.bias else None
        if self.keep:
            fixed = torch.where(self.keep(*sites), 0.0 if fixed is None else fixed, -math.inf)
        fixed = None if fixed is None else fixed.to(dtype)
        return lambda: fixed
