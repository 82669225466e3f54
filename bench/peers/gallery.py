#!/usr/bin/env python3
"""Writes docs/gallery.md: each formula of examples/gallery.hpp, with its picture and its time beside FlexAttention's.

It needs matplotlib in the peer's environment. With --variant, the other variants keep the figures that the page has.
"""

import argparse
import re
import sys
import tempfile
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import attention
from builds import find_builds
from cases import Case
from options import HERE, add_common_options
from workers import Worker, our_worker, torch_worker

ROOT = HERE.parents[1]
PAGE = ROOT / "docs" / "gallery.md"
MARKER = "<!-- bench/peers/gallery.py writes the rest of this page. -->\n"
ENTRY = re.compile(r"^// (## .*)$|((?:^/// .*\n)+)(inline auto (\w+)\((?:.*\{.*\}$|(?s:.*?)^\}$))", re.MULTILINE)
FLEX = ["flex128", "flex64", "flex32", "flex16"]


@dataclass(frozen=True)
class Variant:
    name: str
    title: str
    text: str
    code: str


def entries() -> Iterator[str | Variant]:
    """The headings and the variants, in order."""
    for heading, comment, code, name in ENTRY.findall((ROOT / "examples" / "gallery.hpp").read_text()):
        title, _, text = " ".join(line.removeprefix("/// ") for line in comment.splitlines()).partition(". ")
        yield heading or Variant(name, title, text, code.removeprefix("inline "))


def draw(args: argparse.Namespace, name: str, peer: Worker) -> None:
    case = Case(f"gallery_{name}", "1x8x1024x64", "forward")
    with tempfile.TemporaryDirectory() as scratch, our_worker(args, case, args.threads) as ours:
        file = str(Path(scratch, "tensors.safetensors"))
        ours.ask(do="save", file=file)
        peer.ask(do="load", file=file, mask=case.mask, backward=False)
        peer.ask(do="draw", file=str(PAGE.with_suffix("") / f"{name}.png"))


def measure(args: argparse.Namespace, name: str, peer: Worker) -> str:
    case = Case(f"gallery_{name}", "1x8x4096x64", "forward")
    print(case, file=sys.stderr)
    args.way = ["eager"] if name == "sigmoid_attention" else FLEX
    with our_worker(args, case, args.threads) as ours:
        result = attention.compare_case(args, case, ours, [peer])
    way = result["peer_name"].split()[-1].replace("flex", "")
    return f"| {result['ours']:.1f} | {result['peer']:.1f} | {way} | **{result['speedup']:.1f}** |"


def write(figures: dict[str, str]) -> None:
    table = ["", "| Variant | ms | FlexAttention, ms | Its best block | Times faster |", "|---|---|---|---|---|"]
    sections = []
    for entry in entries():
        if isinstance(entry, str):
            sections.append(entry)
            continue
        anchor = re.sub(r"[^\w -]", "", entry.title.lower()).replace(" ", "-")
        table.append(f"| [{entry.title}](#{anchor}) {figures.get(entry.title, '| | | | |')}")
        picture = f'<img src="gallery/{entry.name}.png" width="128" alt="{entry.title}: the weights of one head">'
        sections += [f"### {entry.title}", textwrap.fill(entry.text, 130), f"```cpp\n{entry.code}\n```", picture]
    introduction = PAGE.read_text().partition(MARKER)[0]
    PAGE.write_text(introduction + MARKER + "\n\n".join(["\n".join(table), *sections]) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_common_options(parser)
    attention.add_race_flags(parser, seconds=1)
    variants = [entry for entry in entries() if isinstance(entry, Variant)]
    parser.add_argument("--variant", action="append", choices=[each.name for each in variants], help="default: all")
    args = parser.parse_args()

    figures = dict(re.findall(r"^\| \[(.+?)\]\(#.*?\) (\|.*)$", PAGE.read_text(), re.MULTILINE))
    PAGE.with_suffix("").mkdir(exist_ok=True)
    # FlexAttention is as fast in one build as in the other.
    with torch_worker(find_builds(args.python, ["torch", "safetensors", "matplotlib"])[0], args.threads) as peer:
        for variant in variants:
            if args.variant is None or variant.name in args.variant:
                draw(args, variant.name, peer)
                figures[variant.title] = measure(args, variant.name, peer)
                write(figures)


if __name__ == "__main__":
    main()
