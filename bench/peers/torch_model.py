"""maskattn's Seq2Seq in PyTorch, written for speed. It loads maskattn's weights, so the two can be held equal."""

import math
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional


@dataclass(frozen=True)
class Variant:
    """Ways to compute the same thing. Which is fastest depends on the machine and on the build of PyTorch."""

    sdpa: bool  # scaled_dot_product_attention, or else matmul, softmax, matmul
    own_dropout: bool  # from random 16-bit integers, four to a draw, or else functional.dropout


class Dropout(nn.Module):
    def __init__(self, rate: float, variant: Variant) -> None:
        super().__init__()
        self.rate, self.own = rate, variant.own_dropout

    def forward(self, x: Tensor) -> Tensor:
        if not (self.own and self.training):
            return functional.dropout(x, self.rate, self.training)
        bits = torch.empty(x.numel() // 4, dtype=torch.int64).random_(-(2**63), None).view(torch.int16).view(x.shape)
        return x * (bits >= round(self.rate * 2**16) - 2**15).to(x.dtype).mul_(1 / (1 - self.rate))


class DynamicMask(nn.Module):
    def __init__(self, config: dict[str, Any]) -> None:
        super().__init__()
        self.reach = config["reach"]
        self.query = nn.Parameter(torch.zeros(config["dim"]))
        self.offset = nn.Parameter(torch.zeros(2 * self.reach + 1))
        self.head = nn.Parameter(torch.zeros(config["heads"]))

    def forward(self, x: Tensor) -> Tensor:
        """The mask's logarithm, as [batch, heads, queries, keys]."""
        positions = torch.arange(x.shape[1], device=x.device)
        offsets = (positions[:, None] - positions).clamp(-self.reach, self.reach)
        shared = self.offset[offsets + self.reach] * (offsets != 0) + self.head[:, None, None]
        return functional.logsigmoid((x @ self.query)[:, None, :, None] + shared)


class Sublayer(nn.Module):
    """Pre-norm. The projections that read the same rows are one matrix, `joint`."""

    def __init__(self, kind: str, config: dict[str, Any], variant: Variant) -> None:
        super().__init__()
        dim = config["dim"]
        inner = config["ffn_dim"] if kind == "ffn" else dim
        self.kind, self.heads, self.sdpa = kind, config["heads"], variant.sdpa
        self.parts = {"ffn": ["value"], "cross": ["key", "value"]}.get(kind, ["query", "key", "value"])
        self.norm = nn.LayerNorm(dim)
        self.joint = nn.Linear(dim, inner * len(self.parts))
        self.output = nn.Linear(inner, dim)
        self.dropout = Dropout(config["dropout"], variant)
        self.inner_dropout, self.attention_dropout = config["inner_dropout"], config["attention_dropout"]
        self.attention_relu = config["attention_activation"] == "relu"
        self.query = nn.Linear(dim, dim) if kind == "cross" else None
        self.mask = DynamicMask(config) if kind == "dman" else None

    def forward(self, x: Tensor, bias: Tensor, memory: Tensor, memory_bias: Tensor) -> Tensor:
        h = self.norm(x)
        if self.kind == "ffn":
            inner = functional.dropout(self.joint(h).relu_(), self.inner_dropout, self.training)
        elif self.query is not None:
            k, v = self.joint(memory).chunk(2, -1)
            inner = self.attend(self.query(h), k, v, memory_bias)
        else:
            q, k, v = self.joint(h).chunk(3, -1)
            inner = self.attend(q, k, v, bias if self.mask is None else bias + self.mask(h))
        return x + self.dropout(self.output(inner))

    def attend(self, q: Tensor, k: Tensor, v: Tensor, bias: Tensor) -> Tensor:
        q, k, v = (part.unflatten(-1, (self.heads, -1)).transpose(1, 2) for part in (q, k, v))
        rate = self.attention_dropout if self.training else 0.0
        if self.sdpa and (self.mask is None or not q.is_cpu):  # the CPU's fused kernel gives up at a learned bias
            y = functional.scaled_dot_product_attention(q, k, v, bias, rate)
        else:
            y = functional.dropout(torch.add(bias, q @ k.mT, alpha=q.shape[-1] ** -0.5).softmax(-1), rate) @ v
        return (y.relu() if self.attention_relu else y).transpose(1, 2).flatten(2)


class Tower(nn.Module):
    def __init__(self, stack: str, depth: int, config: dict[str, Any], variant: Variant) -> None:
        super().__init__()
        self.layers = nn.ModuleList(
            nn.ModuleList(Sublayer(kind, config, variant) for kind in stack.split(",")) for _ in range(depth)
        )
        self.norm = nn.LayerNorm(config["dim"])
        self.dropout = Dropout(config["dropout"], variant)

    def forward(self, x: Tensor, bias: Tensor, memory: Tensor, memory_bias: Tensor) -> Tensor:
        x = self.dropout(x)
        for block in self.layers:
            for sublayer in block:
                x = sublayer(x, bias, memory, memory_bias)
        return self.norm(x)


class Seq2Seq(nn.Module):
    """The presets `tiny` to `big`: pre-norm, sinusoids, one tied embedding. Token ids below zero are padding."""

    def __init__(self, config: dict[str, Any], variant: Variant) -> None:
        super().__init__()
        dim = config["dim"]
        self.embedding = nn.Embedding(config["vocabulary"], dim)
        self.encoder = Tower(config["stack"], config["layers"], config, variant)
        self.decoder = Tower(config["decoder_stack"], config["decoder_layers"], config, variant)
        angles = torch.arange(config["max_positions"])[:, None] * 1e4 ** (-torch.arange(0, dim, 2) / dim)
        self.positions = nn.Buffer(torch.stack([angles.sin(), angles.cos()], -1).flatten(1), persistent=False)

    def load(self, stored: dict[str, Tensor]) -> None:
        for name, module in self.named_modules():
            if isinstance(module, Sublayer):
                for field in ("weight", "bias"):
                    parts = [stored.pop(f"{name}.{part}.{field}") for part in module.parts]
                    stored[f"{name}.joint.{field}"] = torch.cat(parts)
        self.load_state_dict(stored)

    def embed(self, tokens: Tensor) -> Tensor:
        rows = self.embedding(tokens.clamp(min=0))
        return torch.add(self.positions[: tokens.shape[1]], rows, alpha=math.sqrt(rows.shape[-1]))

    def states(self, source: Tensor, previous: Tensor) -> Tensor:
        padding = torch.where(source < 0, -math.inf, 0.0)[:, None, None, :]
        future = torch.full((previous.shape[1], previous.shape[1]), -math.inf, device=previous.device).triu(1)
        x = self.embed(source)
        memory = self.encoder(x, padding, x, padding)
        return self.decoder(self.embed(previous), future, memory, padding)

    def forward(self, source: Tensor, previous: Tensor, target: Tensor, smoothing: float) -> Tensor:
        """The loss, summed over the target tokens."""
        states = self.states(source, previous)
        if target.is_cpu:  # on a GPU, picking out the real tokens would make the host wait
            states, target = states[target >= 0], target[target >= 0]
        return self.loss(states.flatten(0, -2), target.flatten(), smoothing)

    def loss(self, states: Tensor, target: Tensor, smoothing: float) -> Tensor:
        logits = functional.linear(states, self.embedding.weight)
        return functional.cross_entropy(logits, target, ignore_index=-1, reduction="sum", label_smoothing=smoothing)
