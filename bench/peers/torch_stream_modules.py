"""The stream as PyTorch is usually written: `nn.Module`s, a cache that `cat` extends, and fused attention."""

import torch
from torch import Tensor, nn
from torch.nn import functional


class FeedForward(nn.Module):
    def __init__(self, dim: int, inner: int) -> None:
        super().__init__()
        self.norm, self.value, self.output = nn.LayerNorm(dim), nn.Linear(dim, inner), nn.Linear(inner, dim)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.output(self.value(self.norm(x)).relu())


class DynamicMask(nn.Module):
    def __init__(self, dim: int, heads: int, reach: int, window: int) -> None:
        super().__init__()
        self.query, self.offset, self.head = (nn.Parameter(torch.zeros(n)) for n in (dim, 2 * reach + 1, heads))
        self.rows = torch.arange(window).flip(0).clamp(max=reach) + reach  # the newest key comes last

    def forward(self, x: Tensor, keys: int) -> Tensor:
        return functional.logsigmoid(x @ self.query + self.offset[self.rows[-keys:]] + self.head[None, :, None, None])


class Attention(nn.Module):
    def __init__(self, dim: int, heads: int, window: int, mask: DynamicMask | None) -> None:
        super().__init__()
        self.norm, self.mask, self.heads, self.window = nn.LayerNorm(dim), mask, heads, window
        self.query, self.key, self.value, self.output = (nn.Linear(dim, dim) for _ in range(4))
        self.keys = self.values = torch.zeros(1, heads, 0, dim // heads)

    def forward(self, x: Tensor) -> Tensor:
        h = self.norm(x)
        q, k, v = (part(h).view(1, self.heads, 1, -1) for part in (self.query, self.key, self.value))
        self.keys = torch.cat([self.keys[:, :, 1 - self.window :], k], 2)
        self.values = torch.cat([self.values[:, :, 1 - self.window :], v], 2)
        bias = None if self.mask is None else self.mask(h, self.keys.shape[2])
        return x + self.output(functional.scaled_dot_product_attention(q, self.keys, self.values, bias).view(-1))


class ModuleStream(nn.Module):
    def __init__(self, stored: dict[str, Tensor], layers: int, heads: int, window: int) -> None:
        super().__init__()
        inner, dim = stored["encoder.layers.0.2.value.weight"].shape
        reach = len(stored["encoder.layers.0.0.mask.offset"]) // 2

        def block() -> nn.Module:
            dman = Attention(dim, heads, window, DynamicMask(dim, heads, reach, window))
            return nn.Sequential(dman, Attention(dim, heads, window, None), FeedForward(dim, inner))

        self.layers, self.norm = nn.Sequential(*(block() for _ in range(layers))), nn.LayerNorm(dim)
        self.load_state_dict({name.removeprefix("encoder."): weight for name, weight in stored.items()})

    def forward(self, x: Tensor) -> Tensor:
        return self.norm(self.layers(x))
