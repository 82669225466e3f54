"""Whole training steps against PyTorch."""

import argparse
import itertools
import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from builds import find_builds, tuned_environment
from corpus import invent_corpus
from options import HERE, add_program_option, add_python_option, positive

CASES = {"tiny-man fp32": "tiny", "tiny-transformer fp32": "transformer-tiny"}
VARIANTS = [(), ("--sdpa",), ("--own-dropout",), ("--sdpa", "--own-dropout")]
WARMUP_STEPS = 10
TRIAL_STEPS = 15


@dataclass(frozen=True)
class Timing:
    name: str
    tokens_per_second: float
    validation_loss: float
    peak_mib: float


def run(command: list[Any], environment: dict[str, str] | None = None) -> tuple[str, float]:
    """The command's output, and its peak memory in MiB."""
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
        process = subprocess.Popen([str(word) for word in command], stdout=out, stderr=err, env=environment)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        out.seek(0)
        err.seek(0)
        if process.returncode != 0:
            sys.exit(f"{command[0]} failed:\n{err.read()}")
        return out.read(), usage.ru_maxrss / 1024


def median_speed(timings: list[Timing]) -> float:
    return statistics.median(timing.tokens_per_second for timing in timings)


@dataclass(frozen=True)
class Training:
    """One preset on one corpus. The peer starts from the weights that `ours` leaves in `model`."""

    args: argparse.Namespace
    preset: str
    files: list[Path]

    def ours(self, model: Path) -> Timing:
        flags = dict(zip(("--src", "--tgt", "--valid-src", "--valid-tgt"), self.files, strict=True))
        command = [self.args.program, "train", *itertools.chain(*flags.items()), "--out", model]
        command += ["--preset", self.preset, "--steps", WARMUP_STEPS + self.args.steps, "--log-every", 1]
        _, peak = run([*command, "--threads", self.args.threads])
        timed = [json.loads(line) for line in (model / "log.jsonl").read_text().splitlines()][WARMUP_STEPS:]
        speed = sum(step["tokens"] for step in timed) / sum(
            step["tokens"] / step["tokens_per_second"] for step in timed
        )
        return Timing("maskattn", speed, timed[-1]["validation_loss"], peak)

    def peer(self, model: Path, python: Path, variant: tuple[str, ...], steps: int) -> Timing:
        command = [python, HERE / "torch_train.py", model, *self.files, *variant, "--threads", self.args.threads]
        command += ["--warmup", min(WARMUP_STEPS, steps // 3), "--steps", steps]
        out, peak = run(command, tuned_environment(python))
        result = json.loads(out)
        name = " ".join([result["name"], *(flag.removeprefix("--") for flag in variant)])
        return Timing(name, result["tokens_per_second"], result["validation_loss"], peak)

    def best_variants(self, model: Path, python: Path, expected_loss: float) -> list[tuple[str, ...]]:
        """One build's fastest variant with each kind of dropout. Trials are too short to choose more than that."""
        speeds = {}
        for variant in VARIANTS:
            trial = self.peer(model, python, variant, TRIAL_STEPS)
            print(f"  trial: {trial.name}: {trial.tokens_per_second:.0f} tokens/s", file=sys.stderr)
            if not abs(trial.validation_loss - expected_loss) < 1e-4:
                sys.exit(
                    f"not the same model: the loss is {expected_loss}, but {trial.validation_loss} in {trial.name}"
                )
            speeds[variant] = trial.tokens_per_second
        ranked = sorted(VARIANTS, key=speeds.__getitem__, reverse=True)
        return [next(v for v in ranked if ("--own-dropout" in v) == own) for own in (True, False)]

    def compare(self, builds: list[Path], scratch: Path) -> dict[str, Any]:
        model = scratch / self.preset
        loss = self.ours(model).validation_loss
        ours = []
        peers: dict[tuple[Path, tuple[str, ...]], list[Timing]] = {
            (python, variant): [] for python in builds for variant in self.best_variants(model, python, loss)
        }
        for number in range(self.args.rounds):
            ours.append(self.ours(scratch / f"{self.preset}-{number}"))
            for choice, timings in peers.items():
                timings.append(self.peer(model, *choice, self.args.steps))
            for *_, last in (ours, *peers.values()):
                print(f"  round {number + 1}: {last.name}: {last.tokens_per_second:.0f} tokens/s", file=sys.stderr)

        peer = max(peers.values(), key=median_speed)
        stock = max(median_speed(timings) for (_, variant), timings in peers.items() if "--own-dropout" not in variant)
        return {
            "ours": median_speed(ours),
            "peer": median_speed(peer),
            "peer_name": peer[0].name,
            "speedup": median_speed(ours) / median_speed(peer),
            "peer_with_stock_dropout": stock,
            "speedup_over_stock_dropout": median_speed(ours) / stock,
            "unit": "target tokens/s",
            "ours_peak_mib": max(t.peak_mib for t in ours),
            "peer_peak_mib": max(t.peak_mib for t in peer),
        }


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--case", action="append", choices=list(CASES), help="may be repeated (default: all)")
    parser.add_argument(
        "--corpus",
        nargs=4,
        type=Path,
        metavar=("SRC", "TGT", "VALID_SRC", "VALID_TGT"),
        help="default: an invented one",
    )
    add_program_option(parser, "maskattn")
    add_python_option(parser)
    parser.add_argument("--steps", type=positive, default=60, help="timed steps in a round (default: 60)")
    parser.add_argument("--rounds", type=positive, default=5, help="the result is their median (default: 5)")


def compare(args: argparse.Namespace) -> Iterator[dict[str, Any]]:
    builds = find_builds(args.python, ["torch", "safetensors", "sentencepiece"])
    with tempfile.TemporaryDirectory() as scratch:
        files = args.corpus or invent_corpus(Path(scratch))
        for case in dict.fromkeys(args.case or CASES):
            print(case, file=sys.stderr)
            yield {"case": case} | Training(args, CASES[case], files).compare(builds, Path(scratch))


def describe(r: dict[str, Any]) -> str:
    return (
        f"{r['case']}: {r['speedup']:.2f} times the peer. {r['ours']:.0f} {r['unit']} in {r['ours_peak_mib']:.0f}"
        f" MiB, against {r['peer']:.0f} in {r['peer_peak_mib']:.0f} MiB for {r['peer_name']}."
        f" With PyTorch's stock dropout: {r['speedup_over_stock_dropout']:.2f} times"
    )
