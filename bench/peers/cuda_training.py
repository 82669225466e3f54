"""Whole training steps on a GPU against PyTorch, after checking that both have the same model."""

import argparse
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from cuda_race import Ours, Result, add_side_options, checked_race, each_case
from cuda_race import describe as describe
from options import positive
from workers import Worker

GOAL = "small bf16"
CASES = [f"{preset} {precision}" for preset in ("tiny", "small", "base") for precision in ("bf16", "fp32")]
WAYS = ["sdpa", "matmul", "compiled"]
TOLERANCE = 2e-4  # of the loss for each token, which both sides compute in fp32


def seconds_per_token(worker: Worker, **request: object) -> float:
    return 1 / float(worker.ask(do="time", **request))


def compare_case(args: argparse.Namespace, case: str, peer: Worker) -> Result:
    preset, precision = case.split()
    with (
        Ours(args, "train", preset=preset, precision=precision, tokens=args.tokens) as ours,
        tempfile.TemporaryDirectory() as scratch,
    ):
        file = str(Path(scratch, "training.safetensors"))
        ours.ask(do="save", file=file)
        peer.ask(do="load", file=file, ours=ours.greeting, precision=precision, steps=args.steps)
        our_turn = partial(seconds_per_token, ours, steps=args.steps)
        result = checked_race(args, our_turn, peer, partial(seconds_per_token, peer), args.way or WAYS, TOLERANCE)
    speeds = {side: result[side] and 1 / result[side] for side in ("ours", "peer")}
    return result | speeds | {"unit": "target tokens/s"}


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--case", action="append", choices=CASES, help=f"may be repeated (default: {GOAL})")
    parser.add_argument("--way", action="append", choices=WAYS, help="of the peer; may be repeated (default: all)")
    parser.add_argument("--steps", type=positive, default=16, help="in a turn (default: 16)")
    parser.add_argument("--tokens", type=positive, default=16384, help="target tokens in a step (default: 16384)")
    add_side_options(parser, rounds=5)


def compare(args: argparse.Namespace) -> Iterator[Result]:
    return each_case(args, "torch_cuda_train.py", args.case or [GOAL], partial(compare_case, args))
