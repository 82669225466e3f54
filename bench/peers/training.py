"""Whole training steps against PyTorch."""

import argparse
import itertools
import json
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from builds import find_builds, tuned_environment
from corpus import invent_corpus
from options import HERE, add_program_option, add_python_option, add_race_options, positive
from race import race
from workers import Worker

# Each with its preset, and the steps in a turn.
MODELS = {"tiny-man": ("tiny", 4), "tiny-transformer": ("transformer-tiny", 4), "small-man": ("small", 1)}
CASES = [f"{model} {precision}" for model in MODELS for precision in ("fp32", "bf16")]
CHECKED_PAIRS = 100


class Train(Worker):
    """`maskattn train`, which runs until it has reported the steps that it is asked for."""

    def __init__(self, command: list[Any], folder: Path) -> None:
        self.log = folder / "log.jsonl"
        self.steps = 0
        self.notes = ""
        super().__init__([*command, "--out", folder, "--log-every", 1, "--save-every", 10**9], with_stderr=True)

    def greet(self) -> Any:
        return self.ask(steps=1)

    def ask(self, **request: Any) -> Any:
        assert self.process.stdout is not None
        first, self.steps = self.steps, self.steps + request["steps"]
        start = time.perf_counter()
        self.process.send_signal(signal.SIGCONT)
        while not (line := self.process.stdout.readline()).startswith(f"step {self.steps}/"):
            if not line:
                sys.exit(f"{self.program} failed:\n{self.notes}")
            self.notes += "" if line.startswith("step ") else line
        self.process.send_signal(signal.SIGSTOP)
        seconds = time.perf_counter() - start
        reports = map(json.loads, self.log.read_text().splitlines()[first : self.steps])
        return {"seconds": seconds, "tokens": sum(report["tokens"] for report in reports)}


@dataclass(frozen=True)
class Side:
    """Its turns in a race, in milliseconds for a target token."""

    worker: Worker
    steps: int

    def __call__(self) -> float:
        answer = self.worker.ask(do="time", steps=self.steps)
        return float(1000 * answer["seconds"] / answer["tokens"])


class Training:
    """One case on one corpus. Every side starts from the same weights, and every process ends with `stack`."""

    def __init__(self, args: argparse.Namespace, case: str, files: list[Path], stack: ExitStack) -> None:
        self.args, self.stack = args, stack
        self.scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        model, self.precision = case.split()
        preset, steps = MODELS[model]
        self.steps = args.steps or steps
        self.files = [*files[:2], self.scratch / "valid.src", self.scratch / "valid.tgt"]
        for whole, part in zip(files[2:], self.files[2:], strict=True):
            part.write_bytes(b"\n".join(whole.read_bytes().split(b"\n")[:CHECKED_PAIRS]))
        self.command = [args.program, "train", "--src", files[0], "--tgt", files[1], "--preset", preset]
        self.command += ["--set", "accumulate=1"]

        self.model = self.scratch / "model"
        first = [*self.command, "--valid-src", self.files[2], "--valid-tgt", self.files[3], "--out", self.model]
        done = subprocess.run([*map(str, first), "--steps", "1"], stderr=subprocess.PIPE, text=True)
        if done.returncode != 0:
            sys.exit(f"{args.program} failed:\n{done.stderr}")
        self.loss = json.loads((self.model / "log.jsonl").read_text())["validation_loss"]

    def ours(self, precision: str, threads: int) -> Side:
        command = [*self.command, "--init", self.model, "--precision", precision, "--threads", threads]
        worker = self.stack.enter_context(Train(command, self.scratch / f"{precision}-{threads}"))
        if "computing in fp32" in worker.notes:
            print(worker.notes, file=sys.stderr)
        return Side(worker, self.steps)

    def build(self, python: Path) -> Worker:
        command = [python, HERE / "torch_train.py", self.args.threads, self.model, *self.files]
        return Worker(command, tuned_environment(python))

    def start(self, build: Worker, variant: dict[str, bool]) -> Side:
        loss = build.ask(do="load", bf16=self.precision == "bf16", **variant)
        if not abs(loss - self.loss) < 1e-4:
            sys.exit(f"not the same model: the loss is {self.loss}, but {loss} in {build.greeting['name']}")
        build.ask(do="time", steps=1)
        return Side(build, self.steps)

    def peers(self, python: Path) -> dict[str, Side]:
        """One build with each kind of dropout, and the faster kind of attention. Each has a heap of its own."""
        with self.build(python) as build:
            trials = {sdpa: self.start(build, {"sdpa": sdpa, "own_dropout": True})() for sdpa in (False, True)}
        sdpa = min(trials, key=trials.__getitem__)
        sides = {}
        for own in (True, False):
            build = self.stack.enter_context(self.build(python))
            name = build.greeting["name"] + " sdpa" * sdpa + " own-dropout" * own
            sides[name] = self.start(build, {"sdpa": sdpa, "own_dropout": own})
        return sides

    def compare(self, builds: list[Path]) -> dict[str, Any]:
        args = self.args
        ours = self.ours(self.precision, args.threads)
        peers = dict(itertools.chain.from_iterable(self.peers(python).items() for python in builds))
        result = race(ours, peers, args.rounds, args.seconds)
        peer = peers[result["peer_name"]].worker
        result |= {side: 1000 / result[side] for side in ("ours", "peer")} | {"unit": "target tokens/s"}
        result["speedup_over_stock_dropout"] = min(x for name, x in result["speedups"].items() if "own-" not in name)
        result |= {"ours_peak_mib": ours.worker.peak_mib(), "peer_peak_mib": peer.peak_mib()}

        if self.precision != "fp32":
            fp32 = race(ours, {"fp32": self.ours("fp32", args.threads)}, args.rounds, args.seconds)
            return result | {"speedup_over_fp32": fp32["speedup"]}

        flops = peer.ask(do="flops_per_token")
        machine = self.stack.enter_context(Worker([args.peak_program, "san", "1x1x16x16", "forward", args.threads]))
        alone = self.ours("fp32", 1)
        ratios = []
        for _ in range(args.rounds):
            ideal, both = 1000 * flops / machine.ask(do="peak", seconds=0.5), ours()
            ratios.append((ideal / both, alone() / both))
        sustained, scaling = map(statistics.median, zip(*ratios, strict=True))
        share = result["ours"] * flops / machine.ask(do="peak")
        return result | {"share_of_peak": share, "share_of_sustained": sustained, "speedup_over_one_thread": scaling}


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--case", action="append", choices=CASES, help="may be repeated (default: all)")
    parser.add_argument(
        "--corpus",
        nargs=4,
        type=Path,
        metavar=("SRC", "TGT", "VALID_SRC", "VALID_TGT"),
        help="default: an invented one",
    )
    add_program_option(parser, "maskattn")
    add_program_option(parser, "maskattn_bench_worker", flag="--peak-program")
    add_python_option(parser)
    parser.add_argument("--steps", type=positive, help="in a turn (default: 4, and 1 for small)")
    add_race_options(parser, rounds=11)


def compare(args: argparse.Namespace) -> Iterator[dict[str, Any]]:
    builds = find_builds(args.python, ["torch", "safetensors", "sentencepiece"])
    with tempfile.TemporaryDirectory() as scratch:
        files = args.corpus or invent_corpus(Path(scratch))
        for case in dict.fromkeys(args.case or CASES):
            with ExitStack() as stack:
                result = Training(args, case, files, stack).compare(builds)
            yield {"case": case} | result


def describe(r: dict[str, Any]) -> str:
    low, high = r["speedup_quartiles"]
    against_itself = (
        f"{r['share_of_peak']:.0%} of the FMA peak, {r['share_of_sustained']:.0%} of the sustained rate,"
        f" and {r['speedup_over_one_thread']:.2f} times one thread"
        if "share_of_peak" in r
        else f"{r['speedup_over_fp32']:.2f} times our fp32"
    )
    return (
        f"{r['case']}: {r['speedup']:.2f} times the peer (quartiles {low:.2f} and {high:.2f})."
        f" {r['ours']:.0f} {r['unit']} in {r['ours_peak_mib']:.0f} MiB, against {r['peer']:.0f}"
        f" in {r['peer_peak_mib']:.0f} MiB for {r['peer_name']}."
        f" With PyTorch's stock dropout: {r['speedup_over_stock_dropout']:.2f} times. {against_itself}"
    )
