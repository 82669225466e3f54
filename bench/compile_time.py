#!/usr/bin/env python3
"""Times the compilation of one_call.cpp, with the command that a configured build uses for it."""

import argparse
import json
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SOURCE = Path(__file__).resolve().with_name("one_call.cpp")
ROUNDS = 3


def compile_command(build: Path, output: Path) -> list[str]:
    database = build / "compile_commands.json"
    for entry in json.loads(database.read_text()) if database.is_file() else []:
        if Path(entry["file"]).resolve() == SOURCE:
            words = shlex.split(entry["command"])
            words[words.index("-o") + 1] = str(output)
            return [*words, "-O2"]
    sys.exit(f"{database} has no command for {SOURCE.name}. Configure the release preset first")


def seconds(command: list[str]) -> float:
    start = time.perf_counter()
    subprocess.run(command, check=True, env=os.environ | {"CCACHE_DISABLE": "1"})
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--build", type=Path, default=SOURCE.parents[1] / "build/release", help="default: build/release"
    )
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        command = compile_command(args.build, Path(scratch, "one_call.o"))
        print(shlex.join(command), file=sys.stderr)
        times = [seconds(command) for _ in range(ROUNDS)]
    print(f"{statistics.median(times):.1f} s, the median of {ROUNDS} from {min(times):.1f} to {max(times):.1f}")


if __name__ == "__main__":
    main()
