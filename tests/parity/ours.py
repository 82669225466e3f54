"""This library as the parity suite calls it. CTest gives the paths of the two programs."""

import json
import os
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load
from torch import Tensor


def program(*arguments: object, lines: Sequence[str] = ()) -> list[str]:
    command = [os.environ["MASKATTN_PROGRAM"], *map(str, arguments)]
    text = "".join(line + "\n" for line in lines)
    done = subprocess.run(command, input=text, capture_output=True, encoding="utf-8", check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout.split("\n")[:-1]


def generate(model: str, lines: Sequence[str], *flags: object) -> list[dict[str, Any]]:
    """With each line given to the model as it is, as transformers gives it."""
    return [json.loads(line) for line in program("generate", model, "--json", "--no-split", *flags, lines=lines)]


def embed(model: object, lines: Sequence[str], *flags: object) -> Tensor:
    return torch.tensor([json.loads(line) for line in program("embed", model, "--truncate", *flags, lines=lines)])


def classify(model: object, lines: Sequence[str], *flags: object) -> list[dict[str, Any]]:
    return [json.loads(line) for line in program("classify", model, "--json", "--truncate", *flags, lines=lines)]


def probe(model: object, texts: Sequence[str] = (), pairs: Sequence[tuple[str, str]] = ()) -> dict[str, Tensor]:
    """The ids "source.I" and "target.I" of each text, without any markers, and "logits.I" of each pair."""
    with tempfile.TemporaryDirectory() as folder:
        request, answer = Path(folder, "request.json"), Path(folder, "answer.safetensors")
        request.write_text(json.dumps({"texts": list(texts), "pairs": list(pairs)}), encoding="utf-8")
        subprocess.run([os.environ["MASKATTN_PROBE"], str(model), request, answer], check=True)
        return dict(load(answer.read_bytes()))
