"""One frame of a stream against PyTorch eager, after checking that both give the same numbers."""

import argparse
import statistics
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

from builds import find_builds, tuned_environment
from options import HERE, add_program_option, add_python_option, add_race_options
from race import race
from workers import Worker

CASE = "stream 4x128 window64 fp32"
TURN_FRAMES = 1000
WAKING_FRAMES = 20  # at the start of a turn, while the caches refill after the other side's
TOLERANCE = 1e-4


class Side:
    """Its turns in a race, with the milliseconds of every frame."""

    def __init__(self, worker: Worker, **request: Any) -> None:
        self.worker, self.request = worker, request
        self.times: list[float] = []

    def __call__(self) -> float:
        seconds = self.worker.ask(do="time", frames=WAKING_FRAMES + TURN_FRAMES, **self.request)
        self.times += [1000 * frame for frame in seconds[WAKING_FRAMES:]]
        return statistics.median(self.times[-TURN_FRAMES:])

    def tail(self, prefix: str) -> dict[str, float]:
        return {f"{prefix}_p99": statistics.quantiles(self.times, n=100)[-1], f"{prefix}_worst": max(self.times)}


def add_options(parser: argparse.ArgumentParser) -> None:
    add_program_option(parser, "maskattn_latency")
    add_python_option(parser)
    add_race_options(parser, rounds=30)


def compare(args: argparse.Namespace) -> Iterator[dict[str, Any]]:
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        ours = Side(stack.enter_context(Worker([args.program, "--serve"])))
        config = ours.worker.ask(do="describe", folder=folder)
        peers, errors = {}, []
        for python in find_builds(args.python, ["torch", "safetensors", "numpy"]):
            for threads in sorted({1, args.threads}):
                command = [python, HERE / "torch_latency.py", threads]
                build = stack.enter_context(Worker(command, tuned_environment(python)))
                for way, error in build.ask(do="load", folder=folder, **config).items():
                    name = f"{build.greeting['name']} {way}, threads: {threads}"
                    if not error < TOLERANCE:
                        sys.exit(f"the output differs from that of {name} by {error:.2g}")
                    errors.append(error)
                    peers[name] = Side(build, way=way)
        usual = {name: side for name, side in peers.items() if side.request["way"] == "modules"}
        for case, sides in {CASE: peers, f"{CASE} modules": usual}.items():
            for side in (ours, *sides.values()):
                side.times.clear()
            result = race(ours, sides, args.rounds, args.seconds)
            tails = ours.tail("ours") | sides[result["peer_name"]].tail("peer")
            yield {"case": case} | result | tails | {"largest_error": max(errors)}


def describe(r: dict[str, Any]) -> str:
    def side(key: str) -> str:
        return ", ".join(f"{1000 * r[key + suffix]:.0f}" for suffix in ("", "_p99", "_worst"))

    low, high = r["speedup_quartiles"]
    return (
        f"{r['case']}: {r['speedup']:.2f} times the peer (quartiles {low:.2f} and {high:.2f})."
        f" Median, 99th percentile and worst: {side('ours')} us, against {side('peer')} us for {r['peer_name']}."
        f" They agree to {r['largest_error']:.0e}"
    )
