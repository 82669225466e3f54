"""llama.cpp's side of a language model's case. compare.py runs this."""

import argparse
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import llama_cpp
import numpy as np
from llama_context import NAME, Context, load_model
from serving import serve
from tokenizers import Tokenizer


class Peer:
    def __init__(self, args: argparse.Namespace) -> None:
        self.new_tokens = args.new_tokens
        self.tokenizer = Tokenizer.from_file(str(args.folder / "tokenizer.json"))
        model = load_model(args.folder)
        self.end = llama_cpp.llama_vocab_eos(llama_cpp.llama_model_get_vocab(model))
        self.context = Context(model, 1024, args.threads, flash_attn_type=int(args.flash))

    def cut(self, text: str, tokens: int) -> str:
        """The start of `text` that has this many tokens."""
        offsets = self.tokenizer.encode(text).offsets
        if len(offsets) < tokens:
            raise ValueError(f"the source has {len(offsets)} tokens, and the prompt needs {tokens}")
        return text[: offsets[tokens - 1][1]]

    def generate(self, prompt: str, count: int, choose: Callable[[Any], int]) -> list[int]:
        """Never the end token, so that both sides write as many."""
        self.context.forget()
        unread, ids = self.tokenizer.encode(prompt).ids, []
        for _ in range(count):
            logits = self.context.next_logits(unread)
            logits[self.end] = -np.inf
            unread = [choose(logits)]
            ids += unread
        return ids

    def time(self, groups: list[list[str]]) -> dict[str, Any]:
        start = time.perf_counter()
        outputs = (self.generate(line, self.new_tokens, lambda x: int(x.argmax())) for (line,) in groups)
        texts = list(map(self.tokenizer.decode, outputs))
        return {"seconds": time.perf_counter() - start, "outputs": texts}

    def shortfall(self, prompt: str, ids: list[int]) -> float:
        """The most by which one of `ids` falls below the likeliest token in its place."""
        gaps: list[float] = []

        def follow(logits: Any) -> int:
            given = ids[len(gaps)]
            gaps.append(logits.max() - logits[given])
            return given

        self.generate(prompt, len(ids), follow)
        return float(np.max(gaps, initial=0))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="of the converted model")
    parser.add_argument("--flash", action="store_true", help="use its FlashAttention")
    for name in ("--threads", "--new-tokens"):
        parser.add_argument(name, type=int)
    args = parser.parse_args()
    serve({"name": f"{NAME} ({'flash' if args.flash else 'plain'} attention)"}, Peer(args))


if __name__ == "__main__":
    main()
