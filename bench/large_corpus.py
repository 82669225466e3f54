#!/usr/bin/env python3
"""Time and peak memory of training and generating, on made-up corpora up to the size of WMT's. For Linux."""

import argparse
import itertools
import os
import random
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

SYLLABLES = [c + v + e for c in "bdfghklmnprstvwz" for v in "aeiouäü" for e in ("", "n", "r", "s", "ch")]


def phrases(seed: int) -> list[str]:
    """Runs of words from a lexicon of 500,000, whose frequencies follow Zipf's law."""
    rng = random.Random(seed)
    words = ["".join(rng.choices(SYLLABLES, k=1 + (rank > 100) + (rank > 10_000))) for rank in range(500_000)]
    weights = list(itertools.accumulate(1 / (rank + 1) for rank in range(len(words))))
    return [" ".join(rng.choices(words, cum_weights=weights, k=rng.randint(2, 7))) for _ in range(400_000)]


def write_corpus(folder: Path, pairs: int, pools: list[list[str]]) -> None:
    """Sentences of 27 words on average."""
    for side, pool in zip(("src", "tgt"), pools, strict=True):
        rng, lengths = random.Random(side), random.Random(0)
        with (folder / side).open("w", encoding="utf-8") as out:
            out.writelines(" ".join(rng.choices(pool, k=lengths.randint(1, 11))) + " .\n" for _ in range(pairs))


def measure(*command: object) -> str:
    """Under GNU time, since a child of this process would start with its memory on the books."""
    start = time.monotonic()
    done = subprocess.run(
        ["time", "-f", "%M", *map(str, command)],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        check=False,
    )
    if done.returncode != 0:
        raise SystemExit(done.stderr)
    return f"{time.monotonic() - start:.1f} s in {int(done.stderr.split()[-1]) / 1024:.0f} MiB"


def mebibytes(*files: Path) -> str:
    return f"{sum(map(os.path.getsize, files)) / 2**20:.0f} MiB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", type=Path, default=Path(__file__).parents[1] / "build/release/bin/maskattn")
    parser.add_argument("--pairs", type=int, nargs="*", default=[10_000, 500_000, 1_500_000, 4_500_000])
    parser.add_argument("--lines", type=int, nargs="*", default=[10_000, 300_000], help="for generate")
    parser.add_argument("--steps", type=int, default=20)
    args = parser.parse_args()

    pools = [phrases(1), phrases(2)]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        model = folder / "model"
        train = [args.program, "train", "--src", folder / "src", "--tgt", folder / "tgt", "--out", model]
        for pairs in args.pairs:
            write_corpus(folder, pairs, pools)
            first = measure(*train, "--steps", args.steps)
            again = measure(*train, "--steps", 2 * args.steps, "--resume")
            text, cache = mebibytes(folder / "src", folder / "tgt"), mebibytes(*(model / "cache").iterdir())
            print(f"{pairs} pairs: text {text}, cache {cache}; first run {first}; resumed {again}", flush=True)
            shutil.rmtree(model)

        write_corpus(folder, 1000, pools)
        measure(*train, "--steps", 1, "--set", "layers=1", "--set", "dim=32", "--set", "vocabulary=1000")
        for lines in args.lines:
            write_corpus(folder, lines, pools)
            cost = measure(args.program, "generate", model, folder / "src", "--beam", 1, "--max-length", 2)
            print(f"generate, {lines} lines: {cost}", flush=True)


if __name__ == "__main__":
    main()
