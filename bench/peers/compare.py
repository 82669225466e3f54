#!/usr/bin/env python3
"""Times maskattn beside its fastest peer, in alternation, in one run. Run it on an idle machine."""

import argparse
import json

import attention
import scaling
import training
from options import add_common_options

BENCHMARKS = {"attention": attention, "scaling": scaling, "train": training}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="benchmark", required=True)
    for name, module in BENCHMARKS.items():
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        add_common_options(command)
        module.add_options(command)
    args = parser.parse_args()

    benchmark = BENCHMARKS[args.benchmark]
    if args.json:
        print(json.dumps(list(benchmark.compare(args)), indent=2))
        return
    for result in benchmark.compare(args):
        print(benchmark.describe(result), flush=True)


if __name__ == "__main__":
    main()
