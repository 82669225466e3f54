#!/usr/bin/env python3
"""Prints the program's peak resident memory, loading included, over the size of a model's weights.

    bench/memory.py FOLDER... [--command embed] [--precision fp32 int8]

The weights count as they are stored, or as the precision has them if that is less. F16 counts as fp32.
"""

import argparse
import json
import math
import os
import subprocess
import time
from pathlib import Path

BYTES = {"fp32": 4, "bf16": 2, "int8": 1}
LINE = b"The ferry leaves at noon.\n"


def weight_bytes(folder: Path, precision: str) -> int:
    total = 0
    for path in folder.glob("model*.safetensors"):
        with path.open("rb") as file:
            header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
        header.pop("__metadata__", None)
        for tensor in header.values():
            total += math.prod(tensor["shape"]) * min(2 if tensor["dtype"] == "BF16" else 4, BYTES[precision])
    return total


def peak_bytes(command: list[str]) -> int:
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as process:
        assert process.stdin is not None
        process.stdin.write(LINE)
        process.stdin.close()
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        raise SystemExit(f"failed: {' '.join(command)}")
    return usage.ru_maxrss * 1024  # Linux counts KiB


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--program", default="build/release/bin/maskattn")
    parser.add_argument("--command", default="generate", choices=["generate", "embed", "classify"])
    parser.add_argument("--precision", nargs="+", default=list(BYTES), choices=list(BYTES))
    args = parser.parse_args()
    limit = ["--max-length", "32"] if args.command == "generate" else []  # or the cache of keys would count

    print("| Model | Precision | Weights, MB | Peak, MB | Ratio | Seconds |\n|---|---|---|---|---|---|")
    for folder in args.folders:
        for precision in args.precision:
            start = time.perf_counter()
            peak = peak_bytes([args.program, args.command, str(folder), "--precision", precision, *limit])
            seconds = time.perf_counter() - start
            weights = weight_bytes(folder, precision)
            sizes = f"{weights / 1e6:.0f} | {peak / 1e6:.0f} | {peak / weights:.2f}"
            print(f"| {folder.name} | {precision} | {sizes} | {seconds:.2f} |", flush=True)


if __name__ == "__main__":
    main()
