#!/usr/bin/env python3
"""Training on several ranks against one process, each of one thread, in alternating rounds.

Flags that it does not know go to `maskattn train`, and must name the corpus.
"""

import argparse
import json
import statistics
import subprocess
import tempfile
from pathlib import Path


def last_report(command: list[str], out: Path) -> dict[str, float]:
    done = subprocess.run([*command, "--out", str(out), "--overwrite"], capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise SystemExit(done.stderr)
    report: dict[str, float] = json.loads((out / "log.jsonl").read_text().splitlines()[-1])
    return report


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--program", type=Path, default=Path(__file__).parents[1] / "build/release/bin/maskattn")
    parser.add_argument("--ranks", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--timed-steps", type=int, default=20, help="as many go before them, untimed")
    parser.add_argument("--tcp", action="store_true", help="make Open MPI use TCP on loopback, not shared memory")
    args, flags = parser.parse_known_args()

    alone = [str(args.program), "train", *flags, "--threads", "1"]
    alone += ["--steps", str(2 * args.timed_steps), "--log-every", str(args.timed_steps)]
    transport = "--mca pml ob1 --mca btl self,tcp --mca btl_tcp_if_include 127.0.0.0/8" if args.tcp else ""
    together = ["mpirun", "-n", str(args.ranks), *transport.split(), *alone]

    ratios = []
    with tempfile.TemporaryDirectory() as folder:
        for _ in range(args.rounds):
            one, many = (last_report(command, Path(folder)) for command in (alone, together))
            ratios.append(many["tokens_per_second"] / one["tokens_per_second"])
            step = many["tokens"] / many["tokens_per_second"] / args.timed_steps
            print(
                f"1 rank {one['tokens_per_second']:.0f} tokens/s, {args.ranks} ranks {many['tokens_per_second']:.0f}."
                f" Of a step's {step:.3f} s, rank 0 waits {many['waiting'] * step:.3f} s",
                flush=True,
            )
    print(f"{statistics.median(ratios):.2f} times as fast (from {min(ratios):.2f} to {max(ratios):.2f})")


if __name__ == "__main__":
    main()
