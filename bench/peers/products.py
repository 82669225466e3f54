"""Matrix products on one core against oneDNN, with this processor's instructions and with AVX2 alone."""

import argparse
import os
import sys
from collections.abc import Iterator
from functools import partial
from typing import Any

from options import BUILD, HERE, add_race_options, program
from race import race
from workers import Worker

# M x N x K. The last two are the gradients of the first two's weights.
SHAPES = ["4096x512x512", "4096x128x128", "5x512x512", "512x512x4096", "128x128x4096"]
LAYOUTS = ["nn", "nt", "tn", "packed"]  # t marks a transposed factor; packed is nt with a weight made ready once
TOLERANCE = 1e-5


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--shape", action="append", help="MxNxK; may be repeated")
    parser.add_argument("--layout", action="append", choices=LAYOUTS, help="may be repeated (default: all)")
    parser.add_argument("--program", action="append", type=program, help="default: each maskattn_products")
    add_race_options(parser, rounds=15, seconds=1)


def compare(args: argparse.Namespace) -> Iterator[dict[str, Any]]:
    programs = args.program or sorted(BUILD.glob("release/bin/maskattn_products*"))
    if not programs:
        sys.exit(f"maskattn_products is built only with oneDNN. Run {HERE / 'install.sh'}, and configure again")
    for path in programs:
        with Worker([path], os.environ | {"OMP_NUM_THREADS": "1"}) as worker:
            for shape in args.shape or SHAPES:
                for layout in args.layout or LAYOUTS:
                    m, n, k = map(int, shape.split("x"))
                    errors = worker.ask(do="prepare", m=m, n=n, k=k, layout=layout)
                    peers = {way: partial(worker.turn, way=way) for way in errors}
                    result = race(partial(worker.turn, way="maskattn"), peers, args.rounds, args.seconds)
                    rates = {f"{side}_gflops": 2e-6 * m * n * k / result[side] for side in ("ours", "peer")}
                    failed = not all(error is not None and error < TOLERANCE for error in errors.values())
                    yield {"case": f"{shape} {layout} {worker.greeting['simd']}", "failed": failed} | result | rates


def describe(r: dict[str, Any]) -> str:
    low, high = r["speedup_quartiles"]
    return (
        f"{r['case']}: {r['speedup']:.2f} times the peer (quartiles {low:.2f} and {high:.2f})."
        f" {r['ours_gflops']:.0f} GFLOP/s, against {r['peer_gflops']:.0f} for {r['peer_name']}"
    )
