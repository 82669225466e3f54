#!/usr/bin/env python3
"""Builds the CUDA backend for this GPU, tests it, times it beside PyTorch, and writes a report. It needs no network."""

import argparse
import json
import signal
import sys
import time
from pathlib import Path

from machine import describe_machine, find_nvcc
from parts import Part
from report import write_report

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build/gpu"
CONFORMANCE = BUILD / "bin/test_conformance_cuda"
BENCH = BUILD / "bin/maskattn_bench_cuda"
PARTS = ["conformance", "training", "train-peer", "attention", "train-compiled"]


def build(machine: dict[str, str], targets: list[Path]) -> Part:
    options = {
        "CMAKE_CUDA_COMPILER": find_nvcc(),
        "CMAKE_CUDA_ARCHITECTURES": machine["compute capability"].replace(".", "") + "-real",
        "CMAKE_PREFIX_PATH": ROOT / "build/offline/usr",  # see prepare.sh
        "MASKATTN_COMPONENTS": "OFF",
        "MASKATTN_INSTALL": "OFF",
        **{f"CMAKE_REQUIRE_FIND_PACKAGE_{name}": "ON" for name in ("Eigen3", "TBB", "doctest")},  # never download
    }
    configure = ["cmake", "-S", ROOT, "-B", BUILD, "--preset", "cuda", *(f"-D{k}={v}" for k, v in options.items())]
    return Part("build", 0.5, [configure, ["cmake", "--build", BUILD, "--target", *(t.name for t in targets)]])


def skipped(output: str) -> str | None:
    return "failed: it skipped the GPU" if "SKIPPED" in output else None


def loss_stays(output: str) -> str | None:
    run = json.loads(output)
    first, last = run["first_loss"], run["last_loss"]  # null unless finite
    return None if first and last and last < 0.9 * first else f"failed: the loss went from {first} to {last}"


def plan(machine: dict[str, str], args: argparse.Namespace) -> list[Part]:
    def compare(*words: str) -> list[list[object]]:
        common = ["--device", "cuda", "--json", "--program", BENCH, "--python", args.python, "--seconds", 2]
        return [[sys.executable, ROOT / "bench/peers/compare.py", *words, *common]]

    parts = [
        Part("conformance", 0.6, [[CONFORMANCE]], skipped),
        Part("training", 0.63, [[BENCH, "train"]], loss_stays),
        Part("train-peer", 0.72, compare("train", "--way", "sdpa", "--way", "matmul")),
        Part("attention", 1, compare("attention")),
        Part("train-compiled", 1, compare("train", "--way", "compiled"), optional=True),
    ]
    parts = [part for part in parts if part.name in (args.only or PARTS)]
    parts[-1].ends_by = 1
    targets = {CONFORMANCE if part.name == "conformance" else BENCH for part in parts}
    return [build(machine, sorted(targets)), *parts]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=BUILD / "report", help="a folder (default: build/gpu/report)")
    parser.add_argument("--budget", type=float, default=570, help="seconds for the whole run (default: 570)")
    parser.add_argument("--only", action="append", choices=PARTS, help="may be repeated (default: all)")
    parser.add_argument("--python", default=sys.executable, help="an interpreter with PyTorch (default: this one)")
    args = parser.parse_args()

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the running part ends too
    start = time.monotonic()
    machine = describe_machine(args.python)
    parts = plan(machine, args)
    args.out.mkdir(parents=True, exist_ok=True)
    with (args.out / "log.txt").open("w") as log:
        for part in parts:
            part.run(start + part.ends_by * args.budget, log)
            print(f"{part.name}: {part.status}, in {part.seconds} s", file=sys.stderr)
            markdown = write_report(args.out, machine, parts)
            if parts[0].failed:
                break
    print(markdown)
    if any(part.failed for part in parts):
        sys.exit(f"Not every part passed; see {args.out / 'log.txt'}")


if __name__ == "__main__":
    main()
