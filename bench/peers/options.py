"""The flags that several benchmarks share."""

import argparse
import os
import shutil
from pathlib import Path

HERE = Path(__file__).resolve().parent
BUILD = HERE.parents[1] / "build"
LLAMA = BUILD / "peers" / "llama"


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} is not a whole number from 1 up")
    return int(text)


def program(text: str) -> Path:
    found = shutil.which(text)
    if found is None:
        raise argparse.ArgumentTypeError(f"{text}: no such program")
    return Path(found)


def add_device_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu", help="cuda has flags of its own")


def add_common_options(parser: argparse.ArgumentParser) -> None:
    add_device_option(parser)
    parser.add_argument("--json", action="store_true", help="print a list of objects")
    parser.add_argument("--threads", type=positive, default=os.cpu_count(), help="default: all cores")


def add_program_option(
    parser: argparse.ArgumentParser, name: str, preset: str = "release", flag: str = "--program"
) -> None:
    default = str(BUILD / preset / "bin" / name)
    parser.add_argument(flag, type=program, default=default, help=f"default: the {preset} preset's {name}")


def add_python_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--python", action="append", type=program, help="a peer's interpreter; may be repeated")


def add_race_options(parser: argparse.ArgumentParser, rounds: int, seconds: int = 5) -> None:
    parser.add_argument("--rounds", type=positive, default=rounds, help=f"the fewest for a case (default: {rounds})")
    parser.add_argument("--seconds", type=positive, default=seconds, help=f"the fewest for a case (default: {seconds})")
