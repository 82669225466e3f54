"""PyTorch's side of a training case: whole steps on a maskattn model folder. compare.py runs this."""

import json
import random
import sys
import time
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from sentencepiece import SentencePieceProcessor
from serving import serve
from torch_batches import Batch, count_tokens, group, pad
from torch_model import Seq2Seq, Variant


class Peer:
    def __init__(self, folder: Path, files: list[Path]) -> None:
        self.folder = folder
        self.config = json.loads((folder / "config.json").read_text())
        self.vocabulary = SentencePieceProcessor(model_file=str(folder / "vocabulary.model"))
        self.corpus, self.validation = self.read_batches(*files[:2]), self.read_batches(*files[2:])
        self.rng = random.Random(1)

    def read_batches(self, source: Path, target: Path) -> list[Batch]:
        """Built before any timing."""
        sources, targets = (self.vocabulary.encode(p.read_text("utf-8-sig").split("\n")) for p in (source, target))
        pairs = [(s, t) for s, t in zip(sources, targets, strict=False) if s and t]
        return list(map(pad, group(pairs, self.config["batch_tokens"])))

    def load(self, sdpa: bool, own_dropout: bool, bf16: bool) -> float:
        """Starts again from the folder's weights, and returns their validation loss in fp32."""
        self.bf16 = bf16
        self.model = Seq2Seq(self.config, Variant(sdpa, own_dropout))
        self.model.load(load_file(self.folder / "model.safetensors"))
        betas = (self.config["beta1"], self.config["beta2"])
        self.adam = torch.optim.AdamW(self.model.parameters(), 1e-4, betas, weight_decay=0, fused=True)
        self.model.eval()
        with torch.no_grad():
            loss = sum(float(self.model(*batch, 0.0)) for batch in self.validation) / count_tokens(self.validation)
        self.model.train()
        return loss

    def time(self, steps: int) -> dict[str, Any]:
        batches = self.rng.choices(self.corpus, k=steps)
        start = time.perf_counter()
        for batch in batches:
            self.adam.zero_grad()
            with torch.autocast("cpu", torch.bfloat16, enabled=self.bf16):
                loss = self.model(*batch, self.config["label_smoothing"]) / count_tokens([batch])
            loss.backward()
            if self.config["clip_norm"] > 0:
                torch.nn.utils.clip_grad_norm_(self.model.parameters(), self.config["clip_norm"], foreach=True)
            self.adam.step()
        return {"seconds": time.perf_counter() - start, "tokens": count_tokens(batches)}

    def flops_per_token(self) -> float:
        """Of the forward and backward passes without padding, for each target token. Causal attention counts half."""
        s, t = (torch.cat([(batch[i] >= 0).sum(1) for batch in self.corpus]).double() for i in (0, 2))
        dim, total = self.config["dim"], t * self.config["vocabulary"] * self.config["dim"]
        for n, stack, layers, seen in ((s, "stack", "layers", s), (t, "decoder_stack", "decoder_layers", (t + 1) / 2)):
            costs = {"ffn": 2 * n * dim * self.config["ffn_dim"], "cross": 2 * dim * ((s + t) * dim + s * t)}
            for kind in self.config[stack].split(","):
                total += self.config[layers] * costs.get(kind, 2 * n * dim * (2 * dim + seen))
        return float(6 * total.sum() / t.sum())


if __name__ == "__main__":
    threads, model, *corpus = sys.argv[1:]
    torch.set_flush_denormal(True)
    torch.set_num_threads(int(threads))
    blas = "MKL" if torch.backends.mkl.is_available() else "OpenBLAS"
    serve({"name": f"PyTorch {torch.__version__} ({blas})"}, Peer(Path(model), list(map(Path, corpus))))
