#!/usr/bin/env python3
"""Times the compilation of a user's file, header-only and with maskattn::compiled, and a Debug build's run."""

import argparse
import json
import os
import re
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
CLASSIFIER = ROOT / "examples/classify.cpp"
ROUNDS = 3


def compiler_of(build: Path) -> list[str]:
    """The compiler with the build's include paths and instruction set."""
    database = build / "compile_commands.json"
    for entry in json.loads(database.read_text()) if database.is_file() else []:
        if Path(entry["file"]).resolve() == CLASSIFIER:
            words = shlex.split(entry["command"].replace("-isystem ", "-isystem"))
            return [words[0], *(word for word in words if word.startswith(("-I", "-isystem", "-march", "-std")))]
    sys.exit(f"{database} has no command for {CLASSIFIER}. Configure the release preset first")


def readme_example(scratch: Path) -> Path:
    blocks: list[str] = re.findall(r"```cpp\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    source = scratch / "t5.cpp"
    source.write_text(next(block for block in blocks if "t5-small" in block))
    return source


def measure(command: list[str]) -> tuple[float, float]:
    """Seconds, and the peak memory in GiB."""
    quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
    start = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawnp(command[0], command, os.environ, file_actions=quiet), 0)
    if status != 0:
        sys.exit(f"failed: {shlex.join(command)}")
    return time.perf_counter() - start, usage.ru_maxrss / 2**20


def report(name: str, command: list[str]) -> None:
    times, peaks = zip(*(measure(command) for _ in range(ROUNDS)), strict=True)
    spread = f"the median of {ROUNDS} from {min(times):.2f} to {max(times):.2f}"
    print(f"{name}: {statistics.median(times):.2f} s, {spread}; {max(peaks):.2f} GiB", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=ROOT / "build/release", help="default: build/release")
    args = parser.parse_args()
    compiler = compiler_of(args.build)
    subprocess.run(["cmake", "--build", args.build, "--target", "maskattn_compiled"], check=True, stdout=sys.stderr)
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        output = str(scratch / "out")
        for source in (ROOT / "bench/one_call.cpp", CLASSIFIER, readme_example(scratch)):
            for way, flags in (("header-only", []), ("compiled", ["-DMASKATTN_COMPILED"])):
                report(f"{source.name}, {way}", [*compiler, "-O2", *flags, "-c", str(source), "-o", output])
        for way, flag in (("Release", "-O2"), ("Debug", "-g")):
            library = [str(args.build / "libmaskattn_compiled.a"), "-ltbb", "-pthread"]
            measure([*compiler, flag, "-DMASKATTN_COMPILED", str(CLASSIFIER), *library, "-o", output])
            report(f"running {CLASSIFIER.name}, compiled, {way}", [output])


if __name__ == "__main__":
    main()
