#!/usr/bin/env python3
"""Times maskattn beside its fastest peer, in alternation, in one run. Run it on an idle machine."""

import argparse
import itertools
import json
import os
import random
import statistics
import string
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
BUILD = HERE.parents[1] / "build"
CASES = {"tiny-man fp32": "tiny", "tiny-transformer fp32": "transformer-tiny"}
WARMUP_STEPS = 10

# Left alone, glibc gives PyTorch's large tensors back to the system after every step, which halves its speed.
PEER_ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith("OPENBLAS_")} | {
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_TRIM_THRESHOLD_": str(2**34),
}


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


def invent_corpus(folder: Path) -> list[Path]:
    """Random words with Zipf's frequencies, in sentences as long as Multi30k's."""
    rng = random.Random(1)
    words = ["".join(rng.choices(string.ascii_lowercase, k=rng.randint(2, 5))) for _ in range(9000)]
    ranks = list(itertools.accumulate(1 / (rank + 1) for rank in range(len(words))))
    paths = []
    for part, count in (("train", 29_000), ("valid", 200)):
        lengths = [max(3, round(rng.gauss(13, 4))) for _ in range(count)]
        for side in ("src", "tgt"):
            lines = (" ".join(rng.choices(words, cum_weights=ranks, k=n + rng.randint(-2, 2))) for n in lengths)
            paths.append(folder / f"{part}.{side}")
            paths[-1].write_text("\n".join(lines) + "\n")
    return paths


def find_peers(given: list[Path] | None) -> list[Path]:
    candidates = given or [*sorted(BUILD.glob("peers/*/bin/python")), Path(sys.executable)]
    probe = "import safetensors, sentencepiece, torch"
    usable = [p for p in candidates if subprocess.run([p, "-c", probe], capture_output=True).returncode == 0]
    if not usable or (given and usable != given):
        sys.exit(f"a peer's Python needs torch, safetensors and sentencepiece. {HERE / 'install.sh'} installs them")
    return usable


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
        out, peak = run([*command, "--warmup", min(WARMUP_STEPS, steps // 3), "--steps", steps], PEER_ENVIRONMENT)
        result = json.loads(out)
        name = " ".join([result["name"], *(flag.removeprefix("--") for flag in variant)])
        return Timing(name, result["tokens_per_second"], result["validation_loss"], peak)

    def compare(self, peers: list[Path], scratch: Path) -> dict[str, Any]:
        model = scratch / self.preset
        expected = self.ours(model).validation_loss
        trials = {}
        for choice in itertools.product(peers, [(), ("--sdpa",), ("--own-dropout",), ("--sdpa", "--own-dropout")]):
            trial = self.peer(model, *choice, 15)
            print(f"  trial: {trial.name}: {trial.tokens_per_second:.0f} tokens/s", file=sys.stderr)
            if not abs(trial.validation_loss - expected) < 1e-4:
                sys.exit(f"not the same model: the loss is {expected} here and {trial.validation_loss} in {trial.name}")
            trials[choice] = trial.tokens_per_second
        fastest = max(trials, key=trials.__getitem__)
        fastest_stock = max((choice for choice in trials if "--own-dropout" not in choice[1]), key=trials.__getitem__)

        ours, peer, stock = [], [], []
        for number in range(self.args.rounds):
            peer.append(self.peer(model, *fastest, self.args.steps))
            ours.append(self.ours(scratch / f"{self.preset}-{number}"))
            stock.append(self.peer(model, *fastest_stock, self.args.steps))
            speeds = ", ".join(f"{side[-1].tokens_per_second:.0f}" for side in (ours, peer, stock))
            print(f"  round (ours, peer, peer with stock dropout): {speeds}", file=sys.stderr)
        our_speed, peer_speed, stock_speed = (
            statistics.median(t.tokens_per_second for t in side) for side in (ours, peer, stock)
        )
        return {
            "ours": our_speed,
            "peer": peer_speed,
            "peer_name": peer[0].name,
            "speedup": our_speed / peer_speed,
            "peer_with_stock_dropout": stock_speed,
            "speedup_over_stock_dropout": our_speed / stock_speed,
            "unit": "target tokens/s",
            "ours_peak_mib": max(t.peak_mib for t in ours),
            "peer_peak_mib": max(t.peak_mib for t in peer),
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("benchmark", choices=["train"])
    parser.add_argument("--json", action="store_true", help="print a list of objects")
    parser.add_argument("--case", action="append", choices=list(CASES), help="may be repeated (default: all)")
    parser.add_argument(
        "--corpus",
        nargs=4,
        type=Path,
        metavar=("SRC", "TGT", "VALID_SRC", "VALID_TGT"),
        help="default: an invented one",
    )
    parser.add_argument("--program", type=Path, default=BUILD / "release/bin/maskattn")
    parser.add_argument("--python", action="append", type=Path, help="a peer's interpreter; may be repeated")
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--steps", type=int, default=60, help="timed steps in a round (default: 60)")
    parser.add_argument("--rounds", type=int, default=5, help="the result is their median (default: 5)")
    args = parser.parse_args()
    if min(args.steps, args.rounds) < 1:
        parser.error("--steps and --rounds must be at least 1")
    if not args.program.is_file():
        sys.exit(f"{args.program}: no such program. Build the release preset first")
    peers = find_peers(args.python)

    results = []
    with tempfile.TemporaryDirectory() as scratch:
        files = args.corpus or invent_corpus(Path(scratch))
        for case in dict.fromkeys(args.case or CASES):
            print(case, file=sys.stderr)
            results.append({"case": case} | Training(args, CASES[case], files).compare(peers, Path(scratch)))
    if args.json:
        print(json.dumps(results, indent=2))
        return
    for r in results:
        print(
            f"{r['case']}: {r['speedup']:.2f} times the peer. {r['ours']:.0f} {r['unit']} in {r['ours_peak_mib']:.0f}"
            f" MiB, against {r['peer']:.0f} in {r['peer_peak_mib']:.0f} MiB for {r['peer_name']}."
            f" With PyTorch's stock dropout: {r['speedup_over_stock_dropout']:.2f} times"
        )


if __name__ == "__main__":
    main()
