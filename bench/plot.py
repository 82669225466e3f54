#!/usr/bin/env python3
"""Runs maskattn_bench over all lengths for a few masks, and draws docs/attention.svg. It needs matplotlib."""
# mypy: disable-error-code="import-not-found"

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import matplotlib as mpl
from matplotlib.figure import Figure

ROOT = Path(__file__).resolve().parents[1]
LENGTHS = [2**n for n in range(4, 15)]

# The page shows through, so every colour is a mid-tone that reads on both white and black.
INK = "#7d8590"
MASKS = {
    "san": ("SAN", "#3b82d9", "o"),
    "dman": ("DMAN", "#e0622b", "s"),
    "gaussian": ("Gaussian", "#b58a00", "D"),
    "causal": ("causal", "#1f9e77", "^"),
    "sliding_window": ("window of 256", "#9d6fdb", "v"),
    "band": ("band of 4", "#d9579b", "X"),
}
STYLE = {
    **dict.fromkeys(
        ["text.color", "axes.labelcolor", "axes.edgecolor", "xtick.color", "ytick.color", "grid.color"], INK
    ),
    **dict.fromkeys(["axes.spines.top", "axes.spines.right", "ytick.minor.left", "legend.frameon"], False),
    "axes.titlelocation": "left",
    "axes.titlesize": "medium",
    "grid.alpha": 0.2,
    "lines.markersize": 4,
    "svg.fonttype": "none",
    "svg.hashsalt": "maskattn",
}


def measure(program: Path) -> Any:
    """The report of Google Benchmark, whose table goes to stderr as it runs."""
    with tempfile.NamedTemporaryFile("r") as report:
        flags = ["--mask", ",".join(MASKS), "--length", ",".join(map(str, LENGTHS)), "--pass", "backward"]
        flags += ["--benchmark_repetitions=3", "--benchmark_display_aggregates_only", f"--benchmark_out={report.name}"]
        subprocess.run([program, *flags], stdout=sys.stderr, check=True)
        return json.load(report)


def draw(report: Any) -> Figure:
    figure = Figure(figsize=(8.4, 3.5), layout="constrained")
    times, shares = figure.subplots(1, 2, sharex=True)
    medians = [run for run in report["benchmarks"] if run.get("aggregate_name") == "median"]
    for mask, (label, color, marker) in MASKS.items():
        runs = [run for run in medians if run["name"].startswith(f"{mask}/")]
        times.plot(LENGTHS, [run["real_time"] for run in runs], color=color, marker=marker, label=label)
        shares.plot(LENGTHS, [run["%peak"] for run in runs], color=color, marker=marker)

    context = report["context"]
    times.set(xscale="log", yscale="log", title="Forward and backward, ms for 16,384 queries")
    times.yaxis.set_major_formatter("{x:,.0f}")
    shares.set(ylim=(0, 100), title=f"Share of the FMA peak of {context['FMA peak, GFLOP/s']} GFLOP/s")
    shares.yaxis.set_major_formatter("{x:.0f}%")
    for axes in (times, shares):
        axes.set_xticks(LENGTHS[::2], [f"{length:,}" for length in LENGTHS[::2]])
        axes.set_xticks([], minor=True)
        axes.set_xlabel("Sequence length")
        axes.grid(axis="y")
    figure.legend(loc="outside lower center", ncols=len(MASKS))
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", type=Path, default=ROOT / "build/release/bin/maskattn_bench")
    parser.add_argument("--out", type=Path, default=ROOT / "docs/attention.svg", help="its ending sets the format")
    args = parser.parse_args()
    if not args.program.is_file():
        sys.exit(f"{args.program}: no such program. Build the release preset first")
    with mpl.rc_context(STYLE):
        draw(measure(args.program.resolve())).savefig(args.out, transparent=True, metadata={"Date": None})


if __name__ == "__main__":
    main()
