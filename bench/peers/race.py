"""Times several sides in alternation, so that a drift in the machine's speed reaches all of them alike."""

import operator
import statistics
import time
from collections.abc import Callable, Mapping
from typing import Any

Turn = Callable[[], float]


def race(ours: Turn, peers: Mapping[str, Turn], rounds: int, seconds: float) -> dict[str, Any]:
    """Runs at least `rounds` rounds and `seconds`. A speed-up is the median of each round's own, and the lowest counts.

    Noise only ever slows a turn, so a peer leaves the race by its best turn, and by a margin that narrows with the
    evidence: twice the best of all after one round, 1.5 times after two, and so on down to 1.25.
    """
    our_times: list[float] = []
    times: dict[str, list[float]] = {name: [] for name in peers}
    running = list(peers)
    deadline = time.monotonic() + seconds
    while len(our_times) < rounds or time.monotonic() < deadline:
        our_times.append(ours())
        for name in running:
            times[name].append(peers[name]())
        limit = min(min(times[name]) for name in running) * (1 + max(1 / len(our_times), 0.25))
        running = [name for name in running if min(times[name]) <= limit]

    ratios = {name: sorted(map(operator.truediv, times[name], our_times)) for name in peers}
    fastest = min(peers, key=lambda name: statistics.median(ratios[name]))
    count = len(times[fastest])
    return {
        "ours": statistics.median(our_times[:count]),
        "peer": statistics.median(times[fastest]),
        "peer_name": fastest,
        "speedup": statistics.median(ratios[fastest]),
        "unit": "ms",
        "rounds": count,
        "speedup_quartiles": [ratios[fastest][count // 4], ratios[fastest][-1 - count // 4]],
        "speedups": {name: statistics.median(ratios[name]) for name in peers},
    }
