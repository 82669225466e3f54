"""One attention call against PyTorch's fastest way, after checking that both give the same numbers."""

import argparse
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

from builds import find_builds
from cases import TARGET_SHAPES, Case, parse_case
from options import add_program_option, add_python_option, add_race_options
from race import race
from workers import Worker, our_worker, torch_worker

CASES = [
    *(Case(mask, shape) for mask in ("san", "dman", "gaussian") for shape in TARGET_SHAPES),
    *(Case("band", "1x8x4096x64", passes) for passes in ("forward", "backward")),
    *(Case(mask, "1x8x4096x64") for mask in ("local_gaussian", "softcap")),
    *(Case("san", shape, "forward") for shape in ("1x8x1:8192x64", "1x32:4x1:8192x64")),
]
WAYS = ["sdpa", "folded", "eager", "compiled", "flex128", "flex64", "flex32", "flex16"]
# Of a tensor's largest element. A mask's gradient can be a sum of millions of terms that cancel.
TOLERANCES = {"fp32": 1e-3, "bf16": 8e-2}


def checked(worker: Worker, way: str, name: str, tolerance: float) -> float:
    """The largest error of the output and the gradients. This call also warms the peer up."""
    errors: dict[str, float] = worker.ask(do="check", way=way)
    for tensor, error in errors.items():
        if not error < tolerance:
            sys.exit(f"{tensor} differs from that of {name}, by {error:.2g} of its largest element")
    return max(errors.values())


def compare_case(args: argparse.Namespace, case: Case, ours: Worker, builds: list[Worker]) -> dict[str, Any]:
    peers = {}
    with tempfile.TemporaryDirectory() as scratch:
        file = str(Path(scratch, "tensors.safetensors"))
        ours.ask(do="save", file=file)
        for build in builds:
            backward = case.passes == "backward"
            for way in build.ask(do="load", file=file, mask=case.mask, backward=backward, precision=case.precision):
                if way in (args.way or WAYS):
                    peers[f"{build.greeting['name']} {way}"] = (build, way)
    if not peers:
        sys.exit(f"{case}: no way is left. On a CPU FlexAttention has no backward pass, and flex16 needs a hard mask")

    error = max(checked(build, way, name, TOLERANCES[case.precision]) for name, (build, way) in peers.items())
    turns = {name: partial(build.turn, way=way) for name, (build, way) in peers.items()}
    result = race(ours.turn, turns, args.rounds, args.seconds)
    for name, speedup in result["speedups"].items():
        print(f"  {speedup:.2f} times {name}", file=sys.stderr)
    build, way = peers[result["peer_name"]]
    return result | {
        "largest_error": error,
        "ours_extra_mib": ours.greeting["extra_bytes"] / 2**20,
        "peer_extra_mib": build.ask(do="weigh", way=way) / 2**20,
    }


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--case",
        action="append",
        type=partial(parse_case, precisions="fp32|bf16"),
        help=f"such as '{CASES[7]}'; may be repeated (default: the targets)",
    )
    parser.add_argument("--way", action="append", choices=WAYS, help="of the peer; may be repeated (default: all)")
    add_race_flags(parser, seconds=5)


def add_race_flags(parser: argparse.ArgumentParser, seconds: int) -> None:
    add_program_option(parser, "maskattn_bench_worker")
    add_python_option(parser)
    add_race_options(parser, rounds=3, seconds=seconds)


def compare(args: argparse.Namespace) -> Iterator[dict[str, Any]]:
    with ExitStack() as stack:
        pythons = find_builds(args.python, ["torch", "safetensors"])
        builds = [stack.enter_context(torch_worker(python, args.threads)) for python in pythons]
        for case in dict.fromkeys(args.case or CASES):
            print(case, file=sys.stderr)
            with our_worker(args, case, args.threads) as ours:
                yield {"case": str(case)} | compare_case(args, case, ours, builds)


def describe(r: dict[str, Any]) -> str:
    low, high = r["speedup_quartiles"]
    return (
        f"{r['case']}: {r['speedup']:.2f} times the peer (quartiles {low:.2f} and {high:.2f})."
        f" {r['ours']:.4g} ms in {r['ours_extra_mib']:.1f} MiB, against {r['peer']:.4g} ms"
        f" in {r['peer_extra_mib']:.1f} MiB for {r['peer_name']}. They agree to {r['largest_error']:.0e}"
    )
