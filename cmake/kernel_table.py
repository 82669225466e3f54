#!/usr/bin/env python3
"""Tabulates the registers and shared memory of every CUDA kernel in a build folder.

It reads the records that record_kernels.sh leaves there, and writes the tables to kernels.md and to stdout.
"""

import argparse
import re
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

REPORT = re.compile(
    r"Compiling entry function '(?P<symbol>[^']+)' for '(?P<arch>\w+)'"
    r".*?Function properties for (?P=symbol)\s+(?P<stack>\d+) bytes stack frame, (?P<spilled>\d+) bytes spill stores"
    r".*?Used (?P<registers>\d+) registers(?:[^\n]*?(?P<shared>\d+) bytes smem)?",
    re.DOTALL,
)
# ptxas cannot know the dynamic shared memory, so the library puts its size in the kernel's name.
RUN_KERNEL = re.compile(r"void run_kernel<(?P<kernel>.+), (?P<shared>\d+)ul>\(")
NAMESPACES = re.compile(r"maskattn::(detail::)?(gpu::)?|\(anonymous namespace\)::")


class Use(NamedTuple):
    """What one kernel takes on one architecture. Only the shared memory is a block's; the rest is a thread's."""

    kernel: str
    arch: str
    registers: int
    shared: int
    stack: int
    spilled: int


def demangle(symbols: Iterable[str]) -> list[str]:
    command = ["c++filt", "--no-recurse-limit"]
    names = subprocess.run(command, input="\n".join(symbols), capture_output=True, text=True, check=True).stdout
    return NAMESPACES.sub("", names).replace(" >", ">").splitlines()


def read_uses(build: Path) -> list[Use]:
    reports = [report for record in build.rglob("*.ptxas") for report in REPORT.finditer(record.read_text())]
    uses = set()
    for report, name in zip(reports, demangle(report["symbol"] for report in reports), strict=True):
        ours = RUN_KERNEL.match(name)
        kernel, dynamic = (ours["kernel"], int(ours["shared"])) if ours else (name, 0)
        shared = dynamic + int(report["shared"] or 0)
        uses.add(
            Use(kernel, report["arch"], int(report["registers"]), shared, int(report["stack"]), int(report["spilled"]))
        )
    return sorted(uses)


def grouped(pairs: Iterable[tuple[str, Use]]) -> dict[str, list[Use]]:
    groups = defaultdict(list)
    for key, use in pairs:
        groups[key].append(use)
    return groups


def span(numbers: list[int]) -> str:
    return " to ".join(map(str, sorted({min(numbers), max(numbers)}))) if numbers else ""


def table(heading: str, rows: dict[str, list[Use]], archs: list[str]) -> str:
    def cells(label: str, uses: list[Use]) -> list[str]:
        registers = [[use.registers for use in uses if use.arch == arch] for arch in archs]
        sizes = [[use.shared for use in uses], [use.stack for use in uses], [use.spilled for use in uses]]
        return [label, *map(span, registers + sizes)]

    head = [heading, *(f"Registers, {arch}" for arch in archs), "Shared bytes", "Stack bytes", "Spilled bytes"]
    lines = [head, ["---"] * len(head), *(cells(label, uses) for label, uses in rows.items())]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="such as build/cuda")
    build = parser.parse_args().build
    uses = read_uses(build)
    if not uses:
        sys.exit(f"{build}: no kernel has been compiled there. Build the preset cuda first")

    archs = sorted({use.arch for use in uses})
    families = grouped((re.split("[<(]", use.kernel)[0], use) for use in uses)
    counted = {f"`{name}` ({len({use.kernel for use in family})})": family for name, family in families.items()}
    summary = table("Family (kernels)", counted, archs)
    sections = [
        f"## {name}\n\n" + table("Kernel", grouped((f"`{use.kernel}`", use) for use in family), archs)
        for name, family in families.items()
    ]
    text = "\n".join(["# CUDA kernels\n", *sections, "## Summary\n", summary])
    (build / "kernels.md").write_text(text)
    print(text, end="")


if __name__ == "__main__":
    main()
