"""CTranslate2's side of a decoding case. compare.py runs this."""

import argparse
import time
from pathlib import Path
from typing import Any

import ctranslate2
from sentencepiece import SentencePieceProcessor
from serving import serve

PIECES = "spiece.model"


def convert(args: argparse.Namespace) -> None:
    ctranslate2.converters.TransformersConverter(args.model, copy_files=[PIECES]).convert(args.folder)


class Peer:
    def __init__(self, args: argparse.Namespace) -> None:
        self.args = args
        self.pieces = SentencePieceProcessor(model_file=str(Path(args.folder) / PIECES))
        self.model = ctranslate2.Translator(
            args.folder, compute_type=args.type, inter_threads=args.inter, intra_threads=args.intra
        )

    def time(self, groups: list[list[str]]) -> dict[str, Any]:
        """Translates one group after another, from text to text."""
        start = time.perf_counter()
        texts = []
        for group in groups:
            sources = [[*self.pieces.encode(self.args.prefix + line, out_type=str), "</s>"] for line in group]
            results = self.model.translate_batch(sources, max_batch_size=self.args.batch, beam_size=self.args.beam)
            texts += [self.pieces.decode(result.hypotheses[0]) for result in results]
        return {"seconds": time.perf_counter() - start, "outputs": texts}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", help="of the converted model")
    parser.add_argument("--model", help="only convert this one")
    for name in ("--type", "--prefix"):
        parser.add_argument(name)
    for name in ("--inter", "--intra", "--batch", "--beam"):
        parser.add_argument(name, type=int)
    args = parser.parse_args()
    if args.model:
        convert(args)
    else:
        serve({"name": f"CTranslate2 {ctranslate2.__version__}"}, Peer(args))


if __name__ == "__main__":
    main()
