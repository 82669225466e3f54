"""Trains a maskattn model folder for some steps in PyTorch, and prints one JSON object. compare.py runs this."""

import argparse
import json
import random
import time
from pathlib import Path

import torch
from safetensors.torch import load_file
from sentencepiece import SentencePieceProcessor
from torch_batches import Batch, count_tokens, group, pad
from torch_model import Seq2Seq, Variant


def read_batches(vocabulary: SentencePieceProcessor, source: Path, target: Path, tokens: int) -> list[Batch]:
    """Built before any timing."""
    sources, targets = (vocabulary.encode(path.read_text("utf-8-sig").split("\n")) for path in (source, target))
    pairs = [(s, t) for s, t in zip(sources, targets, strict=False) if s and t]
    return list(map(pad, group(pairs, tokens)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("model", "src", "tgt", "valid_src", "valid_tgt"):
        parser.add_argument(name, type=Path)
    for name in ("--threads", "--warmup", "--steps"):
        parser.add_argument(name, type=int, required=True)
    parser.add_argument("--sdpa", action="store_true")
    parser.add_argument("--own-dropout", action="store_true")
    args = parser.parse_args()

    torch.set_flush_denormal(True)
    torch.set_num_threads(args.threads)
    config = json.loads((args.model / "config.json").read_text())
    vocabulary = SentencePieceProcessor(model_file=str(args.model / "vocabulary.model"))
    model = Seq2Seq(config, Variant(args.sdpa, args.own_dropout))
    model.load(load_file(args.model / "model.safetensors"))

    validation = read_batches(vocabulary, args.valid_src, args.valid_tgt, config["batch_tokens"])
    model.eval()
    with torch.no_grad():
        validation_loss = sum(float(model(*batch, 0.0)) for batch in validation) / count_tokens(validation)

    model.train()
    adam = torch.optim.AdamW(model.parameters(), 1e-4, (config["beta1"], config["beta2"]), weight_decay=0, fused=True)

    def train(batches: list[Batch]) -> None:
        for batch in batches:
            adam.zero_grad()
            (model(*batch, config["label_smoothing"]) / count_tokens([batch])).backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), config["clip_norm"], foreach=True)
            adam.step()

    corpus = read_batches(vocabulary, args.src, args.tgt, config["batch_tokens"])
    timed = random.Random(1).choices(corpus, k=args.steps)
    train(random.Random(2).choices(corpus, k=args.warmup))
    start = time.perf_counter()
    train(timed)
    speed = count_tokens(timed) / (time.perf_counter() - start)

    blas = "MKL" if torch.backends.mkl.is_available() else "OpenBLAS"
    name = f"PyTorch {torch.__version__} ({blas})"
    print(json.dumps({"name": name, "tokens_per_second": speed, "validation_loss": validation_loss}))


if __name__ == "__main__":
    main()
