"""Copies of the tiny models to change, and the checks that a folder means the same to transformers and to us."""

import json
import shutil
import tempfile
import unittest
from pathlib import Path
from typing import Any

import ours
import torch
import transformers
from safetensors.torch import load_file, save_file
from texts import PAIRS
from theirs import Reference
from torch import Tensor

TINY = Path(__file__).parents[1] / "pipeline" / "pretrained"
FAMILIES = ("t5", "flan", "bart", "marian")
IS_5 = not transformers.__version__.startswith("4.")
SOURCES = [source for source, _ in PAIRS[:4]]


def read_json(file: Path) -> Any:
    return json.loads(file.read_text(encoding="utf-8"))


def set_keys(file: Path, **keys: Any) -> None:
    file.write_text(json.dumps(read_json(file) | keys), encoding="utf-8")


def add_tensors(folder: Path, tensors: dict[str, Tensor]) -> None:
    file = folder / "model.safetensors"
    save_file({name: tensor.clone() for name, tensor in (load_file(file) | tensors).items()}, file, {"format": "pt"})


class FolderTest(unittest.TestCase):
    def setUp(self) -> None:
        torch.manual_seed(1)

    def new_folder(self) -> Path:
        return Path(self.enterContext(tempfile.TemporaryDirectory()))

    def copy(self, family: str) -> Path:
        """As transformers 4 saved it."""
        folder = shutil.copytree(TINY / family, self.new_folder(), dirs_exist_ok=True)
        if family == "flan":  # With this key set, version 4 looks for the spiece.model that this folder lacks.
            set_keys(folder / "tokenizer_config.json", add_prefix_space=None)
        return folder

    def save(self, model: Any, family: str) -> Path:
        """With the family's tokenizer, as the transformers of this interpreter saves them."""
        folder = self.new_folder()
        model.save_pretrained(folder)
        transformers.AutoTokenizer.from_pretrained(self.copy(family)).save_pretrained(folder)
        return folder

    def saved(self, family: str) -> Path:
        return self.save(Reference(self.copy(family)).model, family)

    def assert_same_logits(self, folder: object, reference: Reference | None = None) -> None:
        reference = reference or Reference(folder)
        found = ours.probe(folder, pairs=PAIRS[:3])
        for i, pair in enumerate(PAIRS[:3]):
            self.assertLess((found[f"logits.{i}"] - reference.logits(*pair)).abs().max(), 1e-4)

    def assert_same_outputs(self, folder: Path) -> None:
        theirs = [output["ids"] for output in Reference(folder).generate(SOURCES)]
        self.assertEqual([output["ids"] for output in ours.generate(str(folder), SOURCES)], theirs)
