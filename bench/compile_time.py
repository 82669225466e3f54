#!/usr/bin/env python3
"""Times the compilation of one attention call and of a whole model, with the commands of a configured build."""

import argparse
import json
import os
import shlex
import statistics
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
SOURCES = ["bench/one_call.cpp", "examples/classify.cpp"]
ROUNDS = 3


def compile_command(build: Path, source: str, output: Path) -> list[str]:
    database = build / "compile_commands.json"
    for entry in json.loads(database.read_text()) if database.is_file() else []:
        if Path(entry["file"]).resolve() == ROOT / source:
            words = shlex.split(entry["command"])
            words[words.index("-o") + 1] = str(output)
            return [*words, "-O2"]
    sys.exit(f"{database} has no command for {source}. Configure the release preset first")


def measure(command: list[str]) -> tuple[float, float]:
    """Seconds, and the peak memory in GiB."""
    start = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawnp(command[0], command, os.environ | {"CCACHE_DISABLE": "1"}), 0)
    if status != 0:
        sys.exit("the compiler failed")
    return time.perf_counter() - start, usage.ru_maxrss / 2**20


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=ROOT / "build/release", help="default: build/release")
    args = parser.parse_args()
    for source in SOURCES:
        with tempfile.TemporaryDirectory() as scratch:
            command = compile_command(args.build, source, Path(scratch, "out.o"))
            print(shlex.join(command), file=sys.stderr)
            times, peaks = zip(*(measure(command) for _ in range(ROUNDS)), strict=True)
        spread = f"the median of {ROUNDS} from {min(times):.1f} to {max(times):.1f}"
        print(f"{source}: {statistics.median(times):.1f} s, {spread}; {max(peaks):.2f} GiB")


if __name__ == "__main__":
    main()
