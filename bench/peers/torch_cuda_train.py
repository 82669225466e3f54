"""PyTorch's side of training on a GPU, under autocast and with fused AdamW. compare.py runs this."""

import itertools
import time
from typing import Any

import torch
from safetensors.torch import load_file
from serving import serve
from torch_batches import END, Batch, Pair, count_tokens, group, pad
from torch_cuda import DEVICE, attempt, greeting
from torch_model import Seq2Seq, Sublayer, Variant


def on_device(pairs: list[Pair]) -> tuple[Batch, int]:
    """With its target tokens, counted here so that no step waits for the GPU."""
    batch = pad(pairs)
    return tuple(x.to(DEVICE) for x in batch), count_tokens([batch])


def compile_parts(model: Seq2Seq) -> None:
    """Sublayers of a kind share their code, which compiles in a fraction of the time that the whole model needs."""
    for module in model.modules():
        if isinstance(module, Sublayer):
            module.compile(dynamic=True)
    model.loss = torch.compile(model.loss, dynamic=True)  # type: ignore[method-assign]


class Peer:
    """Holds one case at a time. Each public method is a request."""

    def load(self, file: str, ours: dict[str, Any], precision: str, steps: int) -> None:
        """Takes our side's weights and corpus. A turn is `steps` batches, spread evenly from the shortest on."""
        torch.compiler.reset()
        self.config, self.expected_loss, self.bf16 = ours["config"], ours["loss"], precision == "bf16"
        self.weights = load_file(file)
        ids = self.weights.pop("corpus").long().tolist()
        sentences = [list(run) for is_end, run in itertools.groupby(ids, END.__eq__) if not is_end]
        pairs = list(zip(sentences[::2], sentences[1::2], strict=True))
        groups = group(pairs, self.config["batch_tokens"])
        self.batches = [on_device(groups[int((i + 0.5) * len(groups) / steps)]) for i in range(steps)]
        self.checked = on_device(pairs[: ours["checked_examples"]])
        self.ways: dict[str, tuple[Seq2Seq, torch.optim.AdamW]] = {}

    def check(self, way: str) -> dict[str, float] | str:
        return attempt(lambda: self._prepare(way))

    def time(self, way: str) -> float:
        """Target tokens a second."""
        model, adam = self.ways[way]
        start = time.perf_counter()
        for batch, tokens in self.batches:
            adam.zero_grad()
            with torch.autocast(DEVICE.type, torch.bfloat16, enabled=self.bf16):
                self.loss = model(*batch, self.config["label_smoothing"]) / tokens
            self.loss.backward()
            if self.config["clip_norm"] > 0:
                torch.nn.utils.clip_grad_norm_(model.parameters(), self.config["clip_norm"], foreach=True)
            adam.step()
        torch.cuda.synchronize()
        return sum(tokens for _, tokens in self.batches) / (time.perf_counter() - start)

    def _prepare(self, way: str) -> dict[str, float]:
        """Builds the model, and warms it up on every batch. Returns how far its loss was from ours before that."""
        config = self.config
        model = Seq2Seq(config, Variant(sdpa=way == "sdpa", own_dropout=False))
        model.load(dict(self.weights))
        model.to(DEVICE).eval()
        batch, tokens = self.checked
        with torch.no_grad():
            error = abs(float(model(*batch, 0.0)) / tokens - self.expected_loss)

        if way == "compiled":
            compile_parts(model)
        betas = (config["beta1"], config["beta2"])
        adam = torch.optim.AdamW(model.parameters(), config["rate"], betas, weight_decay=0, fused=True)
        self.ways[way] = (model.train(), adam)
        self.time(way)
        if not self.loss.isfinite():
            raise FloatingPointError("the loss is not finite")
        return {"the loss": error}


if __name__ == "__main__":
    torch._dynamo.config.recompile_limit = 64  # every kind of sublayer counts against one function
    torch._dynamo.config.fail_on_recompile_limit_hit = True
    serve(greeting(), Peer())
