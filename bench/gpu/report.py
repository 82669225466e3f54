"""Judges a run on a GPU against the goals, and writes it as JSON and as Markdown."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from parts import Part

Result = dict[str, Any]

# A case, the word that marks its rivals' names, and the speed-up wanted on an H100.
GOALS = [("dman 4x16x4096x64 backward bf16", "flex", 1.5), ("small bf16", "PyTorch", 2.0)]


def judge(case: str, rival: str, wanted: float, comparisons: list[Result]) -> Result:
    """By the fastest rival. One that failed might have been faster still, so then the goal cannot count as met."""
    results = [r for r in comparisons if r["case"] == case]
    speedups = {name: x for r in results for name, x in r.get("speedups", {}).items() if rival in name}
    failed = any(rival in name or r["speedup"] is None for r in results for name in r["failed"])
    speedup = min(speedups.values(), default=None)
    if speedup is None:
        verdict = "not measured"
    elif speedup < wanted:
        verdict = "missed"
    else:
        verdict = "undecided: a peer failed" if failed else "met"
    return {"case": case, "wanted": wanted, "speedup": speedup, "against": list(speedups), "verdict": verdict}


def cell(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(cell, value))
    if isinstance(value, float):
        return f"{value:,.0f}" if value >= 1000 else f"{value:.4g}"
    return "" if value is None else str(value).replace("|", "\\|")


def table(title: str, columns: list[str], rows: Iterable[Result]) -> str:
    body = [[cell(row.get(column)) for column in columns] for row in rows]
    lines = [[column.replace("_", " ") for column in columns], ["---"] * len(columns), *body]
    return f"## {title}\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in lines) if body else ""


def write_report(folder: Path, machine: dict[str, str], parts: list[Part]) -> str:
    """Returns the Markdown."""
    comparisons = [result for part in parts if isinstance(part.results, list) for result in part.results]
    training = [part.results for part in parts if isinstance(part.results, dict)]
    goals = [judge(*goal, comparisons) for goal in GOALS]
    statuses = [{"part": part.name, "status": part.status, "seconds": part.seconds} for part in parts]
    report = {"machine": machine, "parts": statuses, "goals": goals, "training": training, "comparisons": comparisons}
    (folder / "report.json").write_text(json.dumps(report, indent=2) + "\n")

    failures = [{"case": r["case"], "side": side, "why": why} for r in comparisons for side, why in r["failed"].items()]
    sections = [
        f"# maskattn on {machine['GPU']}\n",
        table("Machine", list(machine), [machine]),
        table("Parts", ["part", "status", "seconds"], statuses),
        table("Goals, as set for an H100", ["case", "wanted", "speedup", "verdict", "against"], goals),
        table("Training", ["case", "steps", "first_loss", "last_loss", "tokens_per_second", "ms"], training),
        table("Against the fastest peer", ["case", "ours", "peer", "unit", "speedup", "peer_name"], comparisons),
        table("Failures", ["case", "side", "why"], failures),
    ]
    markdown = "\n".join(filter(None, sections))
    (folder / "report.md").write_text(markdown)
    return markdown
