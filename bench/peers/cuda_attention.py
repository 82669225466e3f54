"""One attention call on a GPU against SDPA and FlexAttention, after checking that all give the same numbers."""

import argparse
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from cases import Case, parse_case
from cuda_race import Ours, Result, add_side_options, checked_race, each_case
from cuda_race import describe as describe
from workers import Worker

LONG = "4x16x4096x64"
SENTENCES = "512x4x32x128"  # as in a step of `small`
GOAL = Case("dman", LONG, precision="bf16")
CASES = [
    GOAL,
    Case("dman", SENTENCES, precision="bf16"),
    *(Case(mask, LONG, precision="bf16") for mask in ("san", "causal", "band", "documents", "gaussian")),
    *(Case(mask, LONG) for mask in ("dman", "san")),
]
WAYS = ["sdpa", "cudnn", "eager", "flex", "flex-tuned"]
TOLERANCE = {"fp32": 1e-3, "bf16": 8e-2}  # of a tensor's largest element. Rounding to bf16 costs each side up to 2e-2


def compare_case(args: argparse.Namespace, case: Case, peer: Worker) -> Result:
    wanted = args.way or [way for way in WAYS if way != "flex-tuned" or case == GOAL]  # tuning is slow
    flags = {"mask": case.mask, "shape": case.shape, "pass": case.passes, "precision": case.precision}
    with Ours(args, "attention", **flags) as ours, tempfile.TemporaryDirectory() as scratch:
        file = str(Path(scratch, "tensors.safetensors"))
        ours.ask(do="save", file=file)
        ways = peer.ask(
            do="load",
            file=file,
            mask=case.mask,
            backward=case.passes == "backward",
            precision=case.precision,
            sets=ours.greeting["input_sets"],
        )
        ways = [way for way in ways if way in wanted]
        return checked_race(args, ours.turn, peer, peer.turn, ways, TOLERANCE[case.precision])


def add_options(parser: argparse.ArgumentParser) -> None:
    parse = partial(parse_case, precisions="bf16|fp32")
    parser.add_argument("--case", action="append", type=parse, help=f"such as '{GOAL}'; may be repeated")
    parser.add_argument(
        "--way", action="append", choices=WAYS, help="may be repeated (default: all, but flex-tuned only for that case)"
    )
    add_side_options(parser, rounds=5)


def compare(args: argparse.Namespace) -> Iterator[Result]:
    return each_case(args, "torch_cuda_attention.py", args.case or CASES, partial(compare_case, args))
