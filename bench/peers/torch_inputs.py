"""The tensors of one attention case in PyTorch, and the ways that have been built to attend on them."""

import sys

import torch
from torch_formulas import Tensors
from torch_gallery import gallery_mask
from torch_masks import MASKS
from torch_ways import Maker, Way


class Inputs:
    def __init__(self, tensors: Tensors, mask: str, backward: bool) -> None:
        """`tensors` are what our side drew and computed."""
        in_gallery = mask.startswith("gallery_")
        if mask not in MASKS and not in_gallery:
            sys.exit(f"PyTorch's side has no mask {mask}, only {', '.join(MASKS)}")
        self.tensors = tensors
        inputs = [name for name in tensors if backward and name != "y" and f"d{name}" in tensors]
        self.learned = {f"d{name}": tensors[name].requires_grad_() for name in inputs}
        with tensors["q"].device:
            self.mask = gallery_mask(mask.removeprefix("gallery_"), tensors) if in_gallery else MASKS[mask](tensors)
        self.ways: dict[str, Way] = {}

    def build(self, way: str, maker: Maker) -> None:
        with self.tensors["q"].device:
            self.ways[way] = maker(self.tensors, self.mask)

    def call(self, way: str) -> Tensors:
        y = self.ways[way]()
        if not self.learned:
            return {"y": y}
        gradients = torch.autograd.grad(y, list(self.learned.values()), self.tensors["dy"])
        return {"y": y.detach()} | dict(zip(self.learned, gradients, strict=True))

    def errors(self, way: str) -> dict[str, float]:
        """Each result's largest difference from ours, as a share of its largest element."""
        # The floor is for a gradient that is zero but for rounding, as when a query has one key.
        return {
            name: float((x - self.tensors[name]).abs().max() / x.abs().max().clamp(min=0.1))
            for name, x in self.call(way).items()
        }
