"""What the comparisons on a GPU share: both workers, their flags, and a race that outlives a peer's failure."""

import argparse
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from functools import partial
from typing import Any

from options import HERE, add_program_option, add_race_options, program
from race import Turn, race
from workers import Failure, Worker

Result = dict[str, Any]
UNMEASURED: Result = dict.fromkeys(("ours", "peer", "peer_name", "speedup"))


class Ours(Worker):
    """maskattn_bench_cuda, whose requests are plain words."""

    def __init__(self, args: argparse.Namespace, command: str, **flags: object) -> None:
        words = [word for name, value in flags.items() for word in (f"--{name}", value)]
        super().__init__([args.program, command, *words, "--run", "serve"])

    def encode(self, request: dict[str, Any]) -> str:
        return " ".join(map(str, request.values()))


def add_side_options(parser: argparse.ArgumentParser, rounds: int) -> None:
    add_program_option(parser, "maskattn_bench_cuda", "cuda")
    parser.add_argument("--python", type=program, default=sys.executable, help="the peer's interpreter")
    add_race_options(parser, rounds)


def each_case(
    args: argparse.Namespace, script: str, cases: Iterable[Any], compare: Callable[[Any, Worker], Result]
) -> Iterator[Result]:
    """One peer serves all cases, since its compiler is slow to start. After a failure its GPU may be unusable."""
    with ExitStack() as stack:
        peer = None
        for case in dict.fromkeys(cases):
            print(case, file=sys.stderr)
            peer = peer or stack.enter_context(Worker([args.python, HERE / script]))
            try:
                result = compare(case, peer)
            except Failure as failure:
                result = UNMEASURED | {"failed": {"a worker": str(failure)}}
            if result["failed"]:
                stack.close()
                peer = None
            yield {"case": str(case)} | result


def checked_race(
    args: argparse.Namespace, ours: Turn, peer: Worker, turn: Callable[..., float], ways: list[str], tolerance: float
) -> Result:
    """Races the ways that run and agree with our side. The others are listed under "failed", each with its reason."""
    turns: dict[str, Turn] = {}
    failed = {}
    errors = []
    for way in ways:
        name = f"{peer.greeting['name']} {way}"
        answer = peer.ask(do="check", way=way)
        if isinstance(answer, str):
            failed[name] = answer
        elif wrong := [f"{what} by {error:.2g}" for what, error in answer.items() if not error < tolerance]:
            failed[name] = f"differs from maskattn: {', '.join(wrong)}"
        else:
            turns[name] = partial(turn, way=way)
            errors += answer.values()
    if not turns:
        return UNMEASURED | {"failed": failed or {"the peer": "none of the chosen ways suits this case"}}
    return race(ours, turns, args.rounds, args.seconds) | {"largest_error": max(errors), "failed": failed}


def describe(r: Result) -> str:
    lines = [f"{r['case']}: not measured"]
    if r["speedup"] is not None:
        lines[0] = (
            f"{r['case']}: {r['speedup']:.2f} times the peer. {r['ours']:.6g} {r['unit']}, against {r['peer']:.6g}"
            f" for {r['peer_name']}. They agree to {r['largest_error']:.0e}"
        )
    return "\n".join([*lines, *(f"  FAILED: {name}: {reason}" for name, reason in r["failed"].items())])
