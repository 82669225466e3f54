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
]
WAYS = ["sdpa", "eager", "flex128", "flex16"]
TOLERANCE = 1e-3  # of a tensor's largest element. A mask's gradient can be a sum of millions of terms that cancel


def checked(worker: Worker, way: str, name: str) -> float:
    """The largest error of the output and the gradients. This call also warms the peer up."""
    errors: dict[str, float] = worker.ask(do="check", way=way)
    for tensor, error in errors.items():
        if not error < TOLERANCE:
            sys.exit(f"{tensor} differs from that of {name}, by {error:.2g} of its largest element")
    return max(errors.values())


def compare_case(args: argparse.Namespace, case: Case, ours: Worker, builds: list[Worker]) -> dict[str, Any]:
    peers = {}
    with tempfile.TemporaryDirectory() as scratch:
        file = str(Path(scratch, "tensors.safetensors"))
        ours.ask(do="save", file=file)
        for build in builds:
            for way in build.ask(do="load", file=file, mask=case.mask, backward=case.passes == "backward"):
                if way in (args.way or WAYS):
                    peers[f"{build.greeting['name']} {way}"] = (build, way)
    if not peers:
        sys.exit(f"{case}: no way is left. FlexAttention has no backward pass on a CPU, and flex16 needs a hard mask")

    error = max(checked(build, way, name) for name, (build, way) in peers.items())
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
        "--case", action="append", type=parse_case, help=f"such as '{CASES[7]}'; may be repeated (default: the targets)"
    )
    parser.add_argument("--way", action="append", choices=WAYS, help="of the peer; may be repeated (default: all)")
    add_program_option(parser, "maskattn_bench_worker")
    add_python_option(parser)
    add_race_options(parser, rounds=3)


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
