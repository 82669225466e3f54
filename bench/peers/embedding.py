"""Sentence embeddings against ONNX Runtime, OpenVINO, llama.cpp and PyTorch, from text to vectors."""

import argparse
import itertools
import math
import operator
import statistics
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from builds import converted, find_builds, tuned_environment
from options import HERE, add_program_option, add_python_option, add_race_options
from race import race
from text_sides import FIRST_LINE, Program, Side, add_source_option, describe_race, read_source
from workers import Failure, Worker

# Each peer's format of models, and the modules that it needs.
PEERS = {
    "onnxruntime": ("onnxruntime", ["onnxruntime", "onnx"]),
    "openvino": ("openvino", ["openvino"]),
    "llama.cpp": ("llama.cpp", ["llama_cpp"]),
    "pytorch": ("pytorch", ["torch", "transformers"]),
    "torch.compile": ("pytorch", ["torch", "transformers"]),
}
LEAST_COSINE = {"fp32": 0.9999, "int8": 0.9}  # In int8 the sides round differently, some of them coarsely.


@dataclass(frozen=True)
class Case:
    model: str
    limit: int  # tokens of a text
    precision: str = "fp32"
    batch: int = 1

    @property
    def is_long(self) -> bool:
        """Whether it is one text that fills the model, which takes so long that no turn is spent on warming up."""
        return self.limit > 512

    def groups(self, lines: list[str], threads: int) -> list[list[str]]:
        """A turn's work. Its sentences come from all over the source."""
        if self.is_long:
            return [[" ".join(itertools.islice(itertools.cycle(" ".join(lines).split()), self.limit))]]
        count = 128 if self.batch == 1 else 8 * threads * self.batch
        sample = lines[:: max(1, len(lines) // count)][:count]
        return [[line] for line in sample] if self.batch == 1 else [sample]


MINILM = "sentence-transformers/all-MiniLM-L6-v2"
CASES = {
    "minilm fp32 batch32": Case(MINILM, 256, batch=32),
    "minilm int8 batch32": Case(MINILM, 256, "int8", batch=32),
    "minilm fp32 single": Case(MINILM, 256),
    "modernbert fp32 8192": Case("answerdotai/ModernBERT-base", 8192),
}


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--case", action="append", choices=list(CASES), help="may be repeated (default: all)")
    parser.add_argument("--peer", action="append", choices=list(PEERS), help="may be repeated (default: all)")
    add_source_option(parser)
    add_program_option(parser, "maskattn")
    add_python_option(parser)
    add_race_options(parser, rounds=7)


def start_peer(python: Path, peer: str, case: Case, lanes: int, threads: int) -> Worker:
    engine = PEERS[peer][0]
    command = [python, HERE / "embed_peer.py", engine, converted(python, case.model, engine, case.precision)]
    command += ["--precision", case.precision, "--batch", case.batch, "--limit", case.limit]
    command += ["--lanes", lanes, "--threads", threads, *(["--compile"] if peer == "torch.compile" else [])]
    environment = tuned_environment(python) | {"TORCHINDUCTOR_COMPILE_THREADS": "1", "OMP_NUM_THREADS": str(threads)}
    if lanes > 1 or peer in ("onnxruntime", "openvino"):
        del environment["OMP_PROC_BIND"]  # which would bind all the threads that are not OpenMP's to one core
    return Worker(command, environment)


def ways(builds: dict[str, list[Path]], case: Case, threads: int) -> Iterator[tuple[Path, str, int, int]]:
    """Each peer in each build, with the threads within a batch or on a batch each."""
    splits = sorted({(1, threads), (threads, 1)}) if case.batch > 1 else [(1, threads)]
    for peer, pythons in builds.items():
        # torch.compile needs a turn to warm up, and does not take PyTorch's int8 layers.
        if peer != "torch.compile" or (case.precision == "fp32" and not case.is_long):
            yield from ((python, peer, *split) for python in pythons for split in splits)


class PeerSide(Side):
    """Loses the race if it fails, as a peer may for want of memory."""

    def __call__(self) -> float:
        try:
            return super().__call__()
        except Failure:
            return math.inf


def mean_cosine(ours: Side, peer: Side) -> float:
    """The peer's vectors have length 1."""
    pairs = zip(ours.outputs, peer.outputs, strict=True)
    return statistics.fmean(sum(map(operator.mul, a, b)) / math.hypot(*a) for a, b in pairs)


def race_case(args: argparse.Namespace, builds: dict[str, list[Path]], case: Case) -> dict[str, Any]:
    groups = case.groups(read_source(args, 256 * args.threads), args.threads)
    warm_up = FIRST_LINE if case.is_long else groups
    command = [args.program, "embed", case.model, "--truncate", "--precision", case.precision]
    peers, left_out = {}, []
    with ExitStack() as stack:
        ours = Side(stack.enter_context(Program([*command, "--threads", args.threads])), groups, warm_up)
        for python, peer, lanes, threads in ways(builds, case, args.threads):
            try:
                worker = stack.enter_context(start_peer(python, peer, case, lanes, threads))
                peers[worker.greeting["name"]] = PeerSide(worker, groups, warm_up)
            except (Failure, subprocess.CalledProcessError):
                left_out.append(f"{peer} ({lanes} x {threads} threads)")
        if not peers:
            sys.exit(f"no peer can run {case.model}")
        result = race(ours, peers, min(args.rounds, 2) if case.is_long else args.rounds, args.seconds)
    left_out += [name for name, speedup in result["speedups"].items() if math.isinf(speedup)]
    result["speedups"] = {name: speedup for name, speedup in result["speedups"].items() if name not in left_out}
    cosines = {name: mean_cosine(ours, peers[name]) for name in result["speedups"]}
    agree = cosines and all(cosine >= LEAST_COSINE[case.precision] for cosine in cosines.values())
    return result | {"cosines": cosines, "left_out": left_out, "failed": not agree}


def compare(args: argparse.Namespace) -> Iterator[dict[str, Any]]:
    builds = {peer: find_builds(args.python, PEERS[peer][1]) for peer in args.peer or PEERS}
    for name in dict.fromkeys(args.case or CASES):
        yield {"case": name} | race_case(args, builds, CASES[name])


def describe(r: dict[str, Any]) -> str:
    lines = [describe_race(r, "a text")]
    lines += [f"{ratio:6.2f} times {name}, cosine {r['cosines'][name]:.5f}" for name, ratio in r["speedups"].items()]
    return "\n".join(lines + [f"  Left out, as it failed: {name}" for name in r["left_out"]])
