"""Made-up text, for timing where no real one is at hand."""

import itertools
import random
import string
from pathlib import Path


def invent_corpus(folder: Path) -> list[Path]:
    """Random words with Zipf's frequencies, in sentences as long as Multi30k's."""
    rng = random.Random(1)
    words = ["".join(rng.choices(string.ascii_lowercase, k=rng.randint(2, 5))) for _ in range(9000)]
    ranks = list(itertools.accumulate(1 / (rank + 1) for rank in range(len(words))))
    paths = []
    for part, count in (("train", 29_000), ("valid", 200)):
        lengths = [max(3, round(rng.gauss(13, 4))) for _ in range(count)]
        for side in ("src", "tgt"):
            lines = (" ".join(rng.choices(words, cum_weights=ranks, k=n + rng.randint(-2, 2))) for n in lengths)
            paths.append(folder / f"{part}.{side}")
            paths[-1].write_text("\n".join(lines) + "\n")
    return paths


def invent_english(count: int) -> list[str]:
    """Sentences that a pretrained model can translate, of 6 to 20 words."""
    people = ["An old man", "A girl in a red coat", "The baker", "My neighbour's brother", "A tired young doctor"]
    deeds = ["carries two heavy boxes", "is painting a boat", "reads a letter", "waits for the last train", "sings"]
    places = ["", " near the harbour", " in front of a small church", " on a busy street", " behind the market"]
    times = [" today", " every morning", " while the children are playing outside", " before the rain begins"]
    rng = random.Random(1)
    return ["".join(map(rng.choice, (people, [" "], deeds, places, times, ["."]))) for _ in range(count)]
