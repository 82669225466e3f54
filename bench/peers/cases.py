"""The names of attention cases, such as `dman 1x8x4096x64 backward fp32`."""

import argparse
import re
from dataclasses import dataclass

TARGET_SHAPES = ["128x4x32x32", "16x8x128x64", "2x8x1024x64", "1x8x4096x64"]


@dataclass(frozen=True)
class Case:
    mask: str
    shape: str  # BxHxTxd. H may be heads:key_heads, and T queries:keys
    passes: str = "backward"  # which includes forward
    precision: str = "fp32"

    def __str__(self) -> str:
        return f"{self.mask} {self.shape} {self.passes} {self.precision}"


def parse_case(text: str, precisions: str = "fp32") -> Case:
    words = re.fullmatch(rf"(\w+) ((?:[1-9]\d*(?::[1-9]\d*)?x){{3}}[1-9]\d*) (forward|backward) ({precisions})", text)
    if words is None:
        raise argparse.ArgumentTypeError(f"'{text}' is not of the form 'MASK BxHxTxd forward|backward {precisions}'")
    return Case(*words.groups())
