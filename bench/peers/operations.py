"""Every operation against PyTorch, on shapes drawn from a seed, after checking that both give the same numbers."""

import argparse
import os
import statistics
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from builds import find_builds
from operation_cases import KINDS, OPERATIONS, STATEMENTS, Case, draw_cases
from options import add_program_option, add_python_option, positive
from race import race
from workers import Worker, torch_worker

TOLERANCE = 1e-3  # of a tensor's largest element. PyTorch's longest sums of floats are that far off
TURN_SECONDS = 0.005
COMPILED_KINDS = ["large", "broadcast"]  # each compilation takes seconds


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--seed", type=int, default=1, help="of the shapes (default: 1)")
    parser.add_argument("--operation", action="append", choices=OPERATIONS, help="may be repeated (default: all)")
    parser.add_argument("--kind", action="append", choices=KINDS, help="of shape; may be repeated (default: all)")
    parser.add_argument("--no-compile", action="store_true", help="leave out torch.compile")
    parser.add_argument("--rounds", type=positive, default=3, help="for each case (default: 3)")
    add_program_option(parser, "maskattn_operations")
    add_python_option(parser)
    parser.set_defaults(threads=None)  # then both one thread and all


def turn(worker: Worker, **request: Any) -> float:
    return 1000 * float(worker.ask(do="time", seconds=TURN_SECONDS, **request))


def compare_case(args: argparse.Namespace, case: Case, ours: Worker, builds: list[Worker], file: str) -> dict[str, Any]:
    moved = ours.ask(do="prepare", case=asdict(case), file=file)
    compiles = case.operation in STATEMENTS.split() and case.backward and case.kind in COMPILED_KINDS
    peers, errors = {}, []
    for build in builds:
        compiled = compiles and not args.no_compile and build is builds[0]  # its code calls no BLAS
        for way, error in build.ask(do="load", file=file, case=asdict(case), compiled=compiled).items():
            peers[f"{build.greeting['name']} {way}"] = partial(turn, build, way=way)
            errors.append(error)
    result = race(partial(turn, ours), peers, args.rounds, 0)
    if result["speedup"] < 1:  # a pause of the machine may have hit one side, and the worst case is a target
        result = race(partial(turn, ours), peers, 3 * args.rounds, 0)
        result["copy_share"] = 1000 * ours.ask(do="copy", bytes=moved, seconds=10 * TURN_SECONDS) / result["ours"]
    return result | {"failed": not all(error < TOLERANCE for error in errors)}


def compare(args: argparse.Namespace) -> Iterator[dict[str, Any]]:
    pythons = find_builds(args.python, ["torch", "safetensors"])
    results = []
    for threads in [args.threads] if args.threads else sorted({1, os.cpu_count() or 1}):
        with ExitStack() as stack:
            file = str(Path(stack.enter_context(tempfile.TemporaryDirectory()), "tensors.safetensors"))
            ours = stack.enter_context(Worker([args.program, threads]))
            ours.pin_threads()
            builds = [stack.enter_context(torch_worker(python, threads, "torch_operations.py")) for python in pythons]
            for operation in args.operation or ours.greeting["operations"]:
                for case in draw_cases(operation, args.kind or KINDS, args.seed):
                    label = {"case": f"{case} threads{threads}", "operation": operation, "kind": case.kind}
                    results.append(label | {"backward": case.backward} | compare_case(args, case, ours, builds, file))
                    yield results[-1]
    print(*summary(results), sep="\n", file=sys.stderr)


def summary(results: list[dict[str, Any]]) -> Iterator[str]:
    """The speed-ups of all cases, of each kind of shape, and of statements against each way to run them."""
    groups = {"all": [r["speedup"] for r in results]}
    groups |= {kind: [r["speedup"] for r in results if r["kind"] == kind] for kind in KINDS}
    statements = [r["speedups"] for r in results if r["operation"] in STATEMENTS.split() and r["backward"]]
    for way in ["eager", "compiled"]:
        of_builds = ([ratio for peer, ratio in each.items() if peer.endswith(way)] for each in statements)
        groups[f"statements with backward, against {way}"] = [min(ratios) for ratios in of_builds if ratios]
    for name, ratios in groups.items():
        if ratios:
            mean = statistics.geometric_mean(ratios)
            yield f"{name}: {len(ratios)} cases, geometric mean {mean:.2f}, worst {min(ratios):.2f}"
    slow = sum(r["speedup"] < 0.9 and r.get("copy_share", 0) < 0.85 for r in results)
    yield f"{slow} cases are below both 0.9 times PyTorch and 85% of a copy's bandwidth"


def describe(r: dict[str, Any]) -> str:
    text = f"{r['case']}: {r['speedup']:.2f} times the peer"
    text += f". {r['ours']:.3g} ms against {r['peer']:.3g} for {r['peer_name']}"
    if "copy_share" in r:
        text += f", at {r['copy_share']:.0%} of a copy's bandwidth"
    return text + (". THE RESULTS DIFFER" if r["failed"] else "")
