"""Beam search with t5-small against CTranslate2, from text to text."""

import argparse
import itertools
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any

from builds import find_builds, tuned_environment
from options import HERE
from race import race
from text_sides import Program, Side, describe_race, read_source
from workers import Worker

TASK, PREFIX, BEAM = "translation_en_to_de", "translate English to German: ", 4
LIBRARIES = ["oneDNN", "MKL"]
TYPES = {"fp32": "float32", "int8": "int8"}
LEAST_LIKENESS = {"fp32": 0.99, "int8": 0.8}  # The two round differently in int8, which changes some words.


@dataclass(frozen=True)
class Case:
    precision: str
    batch: int

    def groups(self, lines: list[str], threads: int) -> list[list[str]]:
        """A turn's work. Single sentences wait for each other, and batches come together, two for each thread."""
        return [[line] for line in lines[:8]] if self.batch == 1 else [lines[: 2 * threads * self.batch]]


CASES = {f"t5-small {precision} batch{batch}": Case(precision, batch) for precision in TYPES for batch in (32, 1)}


def our_worker(args: argparse.Namespace, case: Case, threads: int) -> Program:
    command = [args.program, "generate", args.model, "--task", TASK, "--beam", BEAM, "--json", "--no-split"]
    return Program([*command, "--precision", case.precision, "--batch-size", case.batch, "--threads", threads])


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


def likeness(one: str, other: str) -> float:
    return SequenceMatcher(None, one.split(), other.split()).ratio()


def first_line_seconds(args: argparse.Namespace, case: Case) -> float:
    with our_worker(args, case, args.threads) as process:
        return float(process.greeting["first_line_seconds"])


def compare(args: argparse.Namespace, names: list[str]) -> Iterator[dict[str, Any]]:
    python = find_builds(args.python, ["ctranslate2", "transformers", "torch", "sentencepiece"])[0]
    lines = read_source(args, 64 * args.threads)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch) / "model"
        subprocess.run([python, HERE / "ct2_decode.py", folder, "--model", args.model], check=True, stdout=sys.stderr)
        for name in names:
            case = CASES[name]
            groups = case.groups(lines, args.threads)
            start = statistics.median(first_line_seconds(args, case) for _ in range(5))
            with ExitStack() as stack:
                ours = Side(stack.enter_context(our_worker(args, case, args.threads)), groups)
                workers = peers(args, python, folder, case)
                sides = {peer: Side(stack.enter_context(worker), groups) for peer, worker in workers}
                result = race(ours, sides, args.rounds, args.seconds)
                alone = Side(stack.enter_context(our_worker(args, case, 1)), groups)
                scaling = race(ours, {"one thread": alone}, args.rounds, args.seconds)["speedup"]
            texts = [output["text"] for output in ours.outputs]
            alike = statistics.mean(map(likeness, texts, sides[result["peer_name"]].outputs))
            extra = {"same_words": alike, "speedup_over_one_thread": scaling, "first_line_seconds": start}
            yield {"case": name} | result | extra | {"failed": alike < LEAST_LIKENESS[case.precision]}


def describe(r: dict[str, Any]) -> str:
    return describe_race(r, "a sentence") + (
        f" {r['same_words']:.0%} of the words are the same. {r['speedup_over_one_thread']:.2f} times one thread."
        f" From the start to the first line: {r['first_line_seconds']:.2f} s"
    )
