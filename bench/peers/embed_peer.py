"""A peer's side of an embedding case. compare.py runs this."""

import argparse
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from embed_engines import ENGINES
from serving import serve
from tokenizers import Tokenizer


class Peer:
    def __init__(self, args: argparse.Namespace) -> None:
        self.args = args
        self.engine = ENGINES[args.peer](args)
        self.pool = ThreadPoolExecutor(args.lanes)
        self.tokenizer = Tokenizer.from_file(str(args.folder / "tokenizer.json"))
        self.tokenizer.no_padding()
        self.tokenizer.enable_truncation(args.limit)

    def embed(self, lines: list[str]) -> list[Any]:
        """In batches of like lengths. A lane that is free takes the longest one left."""
        if len(lines) == 1:
            return [self.engine.embed([self.tokenizer.encode(lines[0]).ids], 0)[0]]
        ids = [encoding.ids for encoding in self.tokenizer.encode_batch_fast(lines)]
        order = sorted(range(len(lines)), key=lambda i: -len(ids[i]))
        batches = iter([order[i : i + self.args.batch] for i in range(0, len(order), self.args.batch)])
        vectors: dict[int, Any] = {}

        def work(lane: int) -> None:
            for batch in batches:
                vectors.update(zip(batch, self.engine.embed([ids[i] for i in batch], lane), strict=True))

        others = self.pool.map(work, range(1, self.args.lanes))
        work(0)
        list(others)
        return [vectors[i] for i in range(len(lines))]

    def time(self, groups: list[list[str]]) -> dict[str, Any]:
        """From text to vectors of length 1."""
        start = time.perf_counter()
        vectors = np.array([vector for group in groups for vector in self.embed(group)])
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        return {"seconds": time.perf_counter() - start, "outputs": vectors.tolist()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=ENGINES)
    parser.add_argument("folder", type=Path, help="of the converted model")
    parser.add_argument("--precision")
    parser.add_argument("--compile", action="store_true", help="use torch.compile")
    parser.add_argument("--lanes", type=int, help="batches at a time")
    parser.add_argument("--threads", type=int, help="for each batch")
    parser.add_argument("--batch", type=int, help="texts in a batch")
    parser.add_argument("--limit", type=int, help="most tokens of a text")
    args = parser.parse_args()
    peer = Peer(args)
    serve({"name": f"{peer.engine.name} ({args.lanes} x {args.threads} threads)"}, peer)


if __name__ == "__main__":
    main()
