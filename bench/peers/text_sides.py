"""The sides of a race that starts from lines of text: the `maskattn` program on a pipe, and a peer's worker."""

import argparse
import json
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from corpus import invent_english
from workers import Worker

FIRST_LINE = [["The ferry leaves at seven, and the last one comes back at midnight."]]


def add_source_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--source", type=Path, help="English sentences, one on a line (default: invented ones)")


def read_source(args: argparse.Namespace, count: int) -> list[str]:
    """The lines of `--source`, or else `count` invented ones."""
    lines = args.source.read_text("utf-8-sig").split("\n") if args.source else invent_english(count)
    return [line for line in lines if line.strip()]


class Program(Worker):
    """A command that takes all the lines that are waiting, and answers each with JSON."""

    def __init__(self, command: list[Any]) -> None:
        self.writer = ThreadPoolExecutor(1)
        self.started = time.perf_counter()
        super().__init__(command)

    def greet(self) -> Any:
        self.ask(groups=FIRST_LINE)
        return {"first_line_seconds": time.perf_counter() - self.started}

    def write(self, lines: list[str]) -> None:
        print("\n".join([*lines, ""]), end="", file=self.process.stdin, flush=True)

    def exchange(self, lines: list[str]) -> list[str]:
        if len(lines) == 1:
            self.write(lines)
        else:
            self.writer.submit(self.write, lines)  # or both pipes could fill up
        return [self.read_line() for _ in lines]

    def ask(self, **request: Any) -> Any:
        self.process.send_signal(signal.SIGCONT)
        start = time.perf_counter()
        answers = [answer for group in request["groups"] for answer in self.exchange(group)]
        seconds = time.perf_counter() - start
        self.process.send_signal(signal.SIGSTOP)
        return {"seconds": seconds, "outputs": list(map(json.loads, answers))}


class Side:
    """Its turns in a race, in milliseconds for a line. A group's lines come together, and groups one by one."""

    def __init__(self, worker: Worker, groups: list[list[str]], warm_up: list[list[str]] = FIRST_LINE) -> None:
        self.worker, self.groups = worker, groups
        self.outputs: list[Any] = worker.ask(do="time", groups=warm_up)["outputs"]

    def __call__(self) -> float:
        answer = self.worker.ask(do="time", groups=self.groups)
        self.outputs = answer["outputs"]
        return float(1000 * answer["seconds"] / len(self.outputs))


def describe_race(result: dict[str, Any], unit: str) -> str:
    low, high = result["speedup_quartiles"]
    return (
        f"{result['case']}: {result['speedup']:.2f} times the peer (quartiles {low:.2f} and {high:.2f})."
        f" {result['ours']:.2f} ms for {unit}, against {result['peer']:.2f} ms for {result['peer_name']}."
    )
