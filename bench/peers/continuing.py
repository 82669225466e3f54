"""Greedy search with SmolLM2 against llama.cpp: reading a prompt, and writing each new token."""

import argparse
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

from builds import converted, find_builds, tuned_environment
from options import HERE
from race import race
from text_sides import Program, Side, describe_race, read_source
from workers import Worker

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
# Rounding turns a close choice, after which two texts differ for good. So the peer scores our tokens instead, and each
# may fall this far below the log-probability of its own choice.
MOST_SHORTFALL = {"bf16": 0.25, "int8": 1.0}


@dataclass(frozen=True)
class Case:
    precision: str
    prompt_tokens: int
    new_tokens: int


CASES = {
    f"smollm2 {precision} {part}": Case(precision, *tokens)
    for precision in MOST_SHORTFALL
    for part, tokens in (("prompt", (512, 1)), ("token", (4, 64)))
}


def our_worker(args: argparse.Namespace, case: Case) -> Program:
    command = [args.program, "generate", MODEL, "--json", "--no-split", "--beam", 1, "--threads", args.threads]
    lengths = ["--min-length", case.new_tokens, "--max-length", case.new_tokens + 1]  # which counts the end token
    return Program([*command, *lengths, "--precision", case.precision])


def for_each_token(side: Side, case: Case) -> Callable[[], float]:
    return lambda: side() / case.new_tokens


def compare(args: argparse.Namespace, names: list[str]) -> Iterator[dict[str, Any]]:
    python = find_builds(args.python, ["llama_cpp", "transformers", "torch"])[0]
    text = " ".join(read_source(args, 64))
    for name in names:
        case = CASES[name]
        folder = converted(python, MODEL, "llama.cpp", case.precision)
        command = [python, HERE / "llama_decode.py", folder, "--threads", args.threads, "--new-tokens", case.new_tokens]
        with ExitStack() as stack:
            workers = [
                stack.enter_context(Worker(command + flags, tuned_environment(python))) for flags in ([], ["--flash"])
            ]
            prompt = workers[0].ask(do="cut", text=text, tokens=case.prompt_tokens)
            groups = [[prompt]]
            ours = Side(stack.enter_context(our_worker(args, case)), groups, warm_up=groups)
            peers = {w.greeting["name"]: for_each_token(Side(w, groups, warm_up=groups), case) for w in workers}
            result = race(for_each_token(ours, case), peers, args.rounds, args.seconds)
            ids = ours.outputs[0]["ids"]
            shortfall = workers[0].ask(do="shortfall", prompt=prompt, ids=ids)
        agree = len(ids) == case.new_tokens and shortfall <= MOST_SHORTFALL[case.precision]
        yield {"case": name} | result | {"new_tokens": len(ids), "shortfall": shortfall, "failed": not agree}


def describe(r: dict[str, Any]) -> str:
    return describe_race(r, "a " + r["case"].split()[-1]) + (
        f" For the peer, our {r['new_tokens']} tokens are at most {r['shortfall']:.2f} below the best log-probability"
    )
