#!/usr/bin/env python3
"""Times maskattn beside its fastest peer, in alternation, in one run. Run it on an idle machine."""

import argparse
import json
import signal
import sys

import attention
import cuda_attention
import cuda_training
import decoding
import embedding
import latency
import operations
import products
import scaling
import training
from options import add_common_options, add_device_option

BENCHMARKS = {
    "cpu": {
        "attention": attention,
        "decode": decoding,
        "embed": embedding,
        "latency": latency,
        "operations": operations,
        "products": products,
        "scaling": scaling,
        "train": training,
    },
    "cuda": {"attention": cuda_attention, "train": cuda_training},
}


def parse_arguments() -> argparse.Namespace:
    first = argparse.ArgumentParser(add_help=False)
    add_device_option(first)
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="benchmark", required=True)
    for name, module in BENCHMARKS[first.parse_known_args()[0].device].items():
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        add_common_options(command)
        module.add_options(command)
    return parser.parse_args()


def main() -> None:
    args = parse_arguments()
    benchmark = BENCHMARKS[args.device][args.benchmark]
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("stopped"))  # so that the workers end too
    results = []
    try:
        for result in benchmark.compare(args):
            results.append(result)
            if not args.json:
                print(benchmark.describe(result), flush=True)
    finally:  # a run that is cut short keeps the cases that it finished
        if args.json:
            print(json.dumps(results, indent=2), flush=True)
    if failed := [result["case"] for result in results if result.get("failed")]:
        sys.exit(f"a side failed in: {', '.join(failed)}")


if __name__ == "__main__":
    main()
