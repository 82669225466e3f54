"""Attention against itself: what a learned mask, a longer sequence or fewer threads cost."""

import argparse
from collections.abc import Iterator
from typing import Any

from cases import TARGET_SHAPES, Case
from options import add_program_option, add_race_options
from race import race
from workers import our_worker

Side = tuple[Case, int]  # with its threads


def pairs(threads: int) -> dict[str, list[tuple[Side, Side]]]:
    """Each case with its baseline."""
    one_head = [Case(mask, "1x1x8192x64", passes) for mask in ("san", "dman") for passes in ("forward", "backward")]
    return {
        "masks": [
            ((Case(mask, shape), threads), (Case("san", shape), threads))
            for mask in ("dman", "gaussian")
            for shape in TARGET_SHAPES
        ],
        "length": [
            ((Case("band", f"1x8x{4 * length}x64"), threads), (Case("band", f"1x8x{length}x64"), threads))
            for length in (1024, 4096)
        ],
        "fading": [
            *(
                ((Case("causal_alibi", f"1x8x{length}x64"), threads), (Case("causal", f"1x8x{length}x64"), threads))
                for length in (4096, 16384)
            ),
            ((Case("local_gaussian", "1x8x100000x64"), threads), (Case("local_gaussian", "1x8x25000x64"), threads)),
        ],
        "scores": [((Case("softcap", "1x8x4096x64"), threads), (Case("san", "1x8x4096x64"), threads))],
        "bf16": [
            ((Case("dman", shape, precision="bf16"), threads), (Case("dman", shape), threads))
            for shape in TARGET_SHAPES[1:]
        ],
        "threads": [((case, 1), (case, threads)) for case in one_head],
    }


def name(case: Case, threads: int) -> str:
    return f"{case} threads{threads}"


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--only", action="append", choices=list(pairs(1)), help="may be repeated (default: all but bf16)"
    )
    add_program_option(parser, "maskattn_bench_worker")
    add_race_options(parser, rounds=9)


def compare(args: argparse.Namespace) -> Iterator[dict[str, Any]]:
    groups = pairs(args.threads)
    for group in dict.fromkeys(args.only or (group for group in groups if group != "bf16")):
        for side, baseline in groups[group]:
            with our_worker(args, *side) as ours, our_worker(args, *baseline) as peer:
                result = race(ours.turn, {name(*baseline): peer.turn}, args.rounds, args.seconds)
                yield (
                    {"case": name(*side)}
                    | result
                    | {
                        "ours_extra_mib": ours.greeting["extra_bytes"] / 2**20,
                        "peer_extra_mib": peer.greeting["extra_bytes"] / 2**20,
                    }
                )


def describe(r: dict[str, Any]) -> str:
    low, high = r["speedup_quartiles"]
    return (
        f"{r['case']}: {1 / r['speedup']:.2f} times the time (quartiles {1 / high:.2f} and {1 / low:.2f})."
        f" {r['ours']:.4g} ms in {r['ours_extra_mib']:.1f} MiB, against {r['peer']:.4g} ms"
        f" in {r['peer_extra_mib']:.1f} MiB for {r['peer_name']}"
    )
