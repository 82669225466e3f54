"""Generates text: t5-small against CTranslate2, and SmolLM2 against llama.cpp."""

import argparse
from collections.abc import Iterator
from typing import Any

import continuing
import translating
from options import add_program_option, add_python_option, add_race_options
from text_sides import add_source_option

CASES = [*translating.CASES, *continuing.CASES]


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--case", action="append", choices=CASES, help="may be repeated (default: all)")
    parser.add_argument("--model", default="google-t5/t5-small", help="t5-small's folder or hub name")
    parser.add_argument(
        "--library", action="append", choices=translating.LIBRARIES, help="CTranslate2's (default: both)"
    )
    add_source_option(parser)
    add_program_option(parser, "maskattn")
    add_python_option(parser)
    add_race_options(parser, rounds=7)


def compare(args: argparse.Namespace) -> Iterator[dict[str, Any]]:
    for task in (translating, continuing):
        if names := [name for name in dict.fromkeys(args.case or CASES) if name in task.CASES]:
            yield from task.compare(args, names)


def describe(result: dict[str, Any]) -> str:
    return translating.describe(result) if result["case"] in translating.CASES else continuing.describe(result)
