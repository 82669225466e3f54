"""Pairs of token sequences as the padded batches that torch_model.py takes."""

from collections.abc import Iterable

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

START, END = 1, 2
Pair = tuple[list[int], list[int]]
Batch = tuple[Tensor, ...]  # the source, the decoder's input and the target


def group(pairs: Iterable[Pair], tokens: int) -> list[list[Pair]]:
    """Sorted by both lengths, so that there is as little padding as can be."""
    groups: list[list[Pair]] = []
    room = 0
    for s, t in sorted(pairs, key=lambda pair: (len(pair[1]), len(pair[0]))):
        if room <= len(t) / 2:
            groups.append([])
            room = tokens
        groups[-1].append((s, t))
        room -= len(t) + 1
    return groups


def pad(pairs: list[Pair]) -> Batch:
    sides = ([[*s, END] for s, _ in pairs], [[START, *t] for _, t in pairs], [[*t, END] for _, t in pairs])
    return tuple(pad_sequence(list(map(torch.tensor, rows)), batch_first=True, padding_value=-1) for rows in sides)


def count_tokens(batches: list[Batch]) -> int:
    return sum(int((target >= 0).sum()) for _, _, target in batches)
