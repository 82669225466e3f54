"""Beam search with t5-small against CTranslate2, from text to text."""

import argparse
import itertools
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any

from builds import find_builds, tuned_environment
from corpus import invent_english
from options import HERE, add_program_option, add_python_option, add_race_options
from race import race
from workers import Worker

TASK, PREFIX, BEAM = "translation_en_to_de", "translate English to German: ", 4
LIBRARIES = ["oneDNN", "MKL"]
TYPES = {"fp32": "float32", "int8": "int8"}
LEAST_LIKENESS = {"fp32": 0.99, "int8": 0.8}  # The two round differently in int8, which changes some words.
FIRST_LINE = [["The ferry leaves at seven, and the last one comes back at midnight."]]


@dataclass(frozen=True)
class Case:
    precision: str
    batch: int

    def groups(self, lines: list[str], threads: int) -> list[list[str]]:
        """A turn's work. Single sentences wait for each other, and batches come together, two for each thread."""
        return [[line] for line in lines[:8]] if self.batch == 1 else [lines[: 2 * threads * self.batch]]


CASES = {f"t5-small {precision} batch{batch}": Case(precision, batch) for precision in TYPES for batch in (32, 1)}


class Generate(Worker):
    """`maskattn generate`, which takes all the lines that are waiting, and answers each with JSON."""

    def __init__(self, args: argparse.Namespace, case: Case, threads: int) -> None:
        self.writer = ThreadPoolExecutor(1)  # or both pipes could fill up
        self.started = time.perf_counter()
        command = [args.program, "generate", args.model, "--task", TASK, "--beam", BEAM, "--json", "--no-split"]
        super().__init__([*command, "--precision", case.precision, "--batch-size", case.batch, "--threads", threads])

    def greet(self) -> Any:
        self.ask(groups=FIRST_LINE)
        return {"first_line_seconds": time.perf_counter() - self.started}

    def ask(self, **request: Any) -> Any:
        start = time.perf_counter()
        texts = []
        for group in request["groups"]:
            self.process.send_signal(signal.SIGCONT)
            written = self.writer.submit(print, "\n".join([*group, ""]), end="", file=self.process.stdin, flush=True)
            texts += [self.read()["text"] for _ in group]
            written.result()
        seconds = time.perf_counter() - start
        self.process.send_signal(signal.SIGSTOP)
        return {"seconds": seconds, "texts": texts}


class Side:
    """Its turns in a race, in milliseconds for a sentence."""

    def __init__(self, worker: Worker, groups: list[list[str]]) -> None:
        self.worker, self.groups = worker, groups
        self.texts: list[str] = worker.ask(do="time", groups=FIRST_LINE)["texts"]

    def __call__(self) -> float:
        answer = self.worker.ask(do="time", groups=self.groups)
        self.texts = answer["texts"]
        return float(1000 * answer["seconds"] / len(self.texts))


def peers(args: argparse.Namespace, python: Path, folder: Path, case: Case) -> Iterator[tuple[str, Worker]]:
    """On each of its libraries of matrix products, with the threads within a batch or on a batch each."""
    splits = {(1, args.threads), (args.threads if case.batch > 1 else 1, 1)}
    for (inter, intra), library in itertools.product(sorted(splits), args.library or LIBRARIES):
        command = [python, HERE / "ct2_decode.py", folder, "--type", TYPES[case.precision], "--prefix", PREFIX]
        command += ["--inter", inter, "--intra", intra, "--batch", case.batch, "--beam", BEAM]
        environment = tuned_environment(python) | {"CT2_USE_MKL": str(int(library == "MKL"))}
        if inter > 1:
            del environment["OMP_PROC_BIND"]  # which would bind all of its workers to one core
        worker = Worker(command, environment)
        yield f"{worker.greeting['name']} ({library}, {inter} x {intra} threads)", worker


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--case", action="append", choices=list(CASES), help="may be repeated (default: all)")
    parser.add_argument("--model", default="google-t5/t5-small", help="its folder or hub name")
    parser.add_argument("--source", type=Path, help="English sentences, one on a line (default: invented ones)")
    parser.add_argument("--library", action="append", choices=LIBRARIES, help="CTranslate2's (default: both)")
    add_program_option(parser, "maskattn")
    add_python_option(parser)
    add_race_options(parser, rounds=7)


def likeness(one: str, other: str) -> float:
    return SequenceMatcher(None, one.split(), other.split()).ratio()


def first_line_seconds(args: argparse.Namespace, case: Case) -> float:
    with Generate(args, case, args.threads) as process:
        return float(process.greeting["first_line_seconds"])


def compare(args: argparse.Namespace) -> Iterator[dict[str, Any]]:
    python = find_builds(args.python, ["ctranslate2", "transformers", "torch", "sentencepiece"])[0]
    lines = args.source.read_text("utf-8-sig").split("\n") if args.source else invent_english(64 * args.threads)
    lines = [line for line in lines if line.strip()]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch) / "model"
        subprocess.run([python, HERE / "ct2_decode.py", folder, "--model", args.model], check=True, stdout=sys.stderr)
        for name in dict.fromkeys(args.case or CASES):
            case = CASES[name]
            groups = case.groups(lines, args.threads)
            start = statistics.median(first_line_seconds(args, case) for _ in range(5))
            with ExitStack() as stack:
                ours = Side(stack.enter_context(Generate(args, case, args.threads)), groups)
                workers = peers(args, python, folder, case)
                sides = {peer: Side(stack.enter_context(worker), groups) for peer, worker in workers}
                result = race(ours, sides, args.rounds, args.seconds)
                alone = Side(stack.enter_context(Generate(args, case, 1)), groups)
                scaling = race(ours, {"one thread": alone}, args.rounds, args.seconds)["speedup"]
            alike = statistics.mean(map(likeness, ours.texts, sides[result["peer_name"]].texts))
            extra = {"same_words": alike, "speedup_over_one_thread": scaling, "first_line_seconds": start}
            yield {"case": name} | result | extra | {"failed": alike < LEAST_LIKENESS[case.precision]}


def describe(r: dict[str, Any]) -> str:
    low, high = r["speedup_quartiles"]
    return (
        f"{r['case']}: {r['speedup']:.2f} times the peer (quartiles {low:.2f} and {high:.2f})."
        f" {r['ours']:.1f} ms for a sentence, against {r['peer']:.1f} ms for {r['peer_name']}."
        f" {r['same_words']:.0%} of the words are the same. {r['speedup_over_one_thread']:.2f} times one thread."
        f" From the start to the first line: {r['first_line_seconds']:.2f} s"
    )
