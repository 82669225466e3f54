"""Holds our reading of a tokenizer's files against the installed transformers, whether that is 4 or 5."""

import json
import os
import random
import shutil
import subprocess
import tempfile
import unittest
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import transformers
from texts import AWKWARD, PAIRS, shared_lines
from transformers import AddedToken, AutoTokenizer
from transformers.utils import cached_file

TINY = Path(__file__).parent.parent / "pipeline" / "pretrained"
IS_FIVE = transformers.__version__.startswith("5.")
LACKING = "Ö<{¥\U0001f600½⁶ł\u200c"
TEXTS = [
    *AWKWARD,
    *(text for pair in PAIRS for text in pair),
    "The FERRY, a ferryman and the ferry's cat .",
    "Gute Nacht , it 's late ! ΟΔΟΣ",
    "the lighthouse keeper <mask> sleeps <sep>, <extra_id_1>and [X]  [X]y",
    "Öl und GRÖSSE: a<b {name} 1½ 10⁶ ¥5 Wałęsa \U0001f600\U0001f600 x\u200cy",
]


def edit(file: Path, **changes: Any) -> None:
    content = json.loads(file.read_text(encoding="utf-8")) if file.exists() else {}
    file.write_text(json.dumps(content | changes), encoding="utf-8")


def replace(pattern: dict[str, str], content: str) -> dict[str, Any]:
    return {"type": "Replace", "pattern": pattern, "content": content}


def metaspace(scheme: str, split: bool = True) -> dict[str, Any]:
    return {"type": "Metaspace", "replacement": "▁", "prepend_scheme": scheme, "split": split}


def before_metaspace(step: dict[str, Any]) -> dict[str, Any]:
    return {"pre_tokenizer": {"type": "Sequence", "pretokenizers": [step, metaspace("always")]}}


STEPS: list[dict[str, Any]] = [
    *({"normalizer": {"type": name}} for name in ("Lowercase", "NFC", "NFD", "NFKC", "NFKD", "StripAccents")),
    {"normalizer": {"type": "Strip", "strip_left": True, "strip_right": True}},
    {"normalizer": {"type": "Prepend", "prepend": "e"}},
    {"normalizer": replace({"String": "er"}, "a")},
    {"normalizer": replace({"Regex": r"^\w|\d+|\s{2,}"}, "$e")},
    {"pre_tokenizer": None, "decoder": None},
    *({"pre_tokenizer": step, "decoder": step} for step in (metaspace("first", False), metaspace("never"))),
    *(before_metaspace({"type": name}) for name in ("Whitespace", "WhitespaceSplit", "Punctuation")),
    *(before_metaspace({"type": "Digits", "individual_digits": each}) for each in (False, True)),
    before_metaspace({"type": "CharDelimiterSplit", "delimiter": "e"}),
    *(
        before_metaspace({"type": "Split", "pattern": {"Regex": "[rT ]"}, "behavior": behavior, "invert": invert})
        for behavior in ("Removed", "Isolated", "MergedWithPrevious", "MergedWithNext", "Contiguous")
        for invert in (False, True)
    ),
    {"decoder": {"type": "Sequence", "decoders": [{"type": "Fuse"}, replace({"String": "e▁"}, "+")]}},
]

SETTINGS: list[dict[str, Any]] = [
    {"clean_up_tokenization_spaces": True},
    {"split_special_tokens": True},
    {"add_prefix_space": True, "legacy": False},
    {"add_prefix_space": False},
    {"mask_token": "[X]", "sep_token": "</s>"},
]


class Tokenizers(unittest.TestCase):
    def folder(self) -> Path:
        return Path(self.enterContext(tempfile.TemporaryDirectory()))

    def copy(self, origin: Path, version: str = transformers.__version__) -> Path:
        """Without the weights, and with spare rows for the tokens that a test adds."""
        folder = self.folder()
        shutil.copytree(origin, folder, ignore=shutil.ignore_patterns("*.safetensors*"), dirs_exist_ok=True)
        size = json.loads((folder / "config.json").read_text(encoding="utf-8"))["vocab_size"]
        edit(folder / "config.json", transformers_version=version, vocab_size=size + 6)
        return folder

    def saved(self, family: str, change: Callable[[Any], object] = lambda _: None) -> Path:
        """A tiny model's folder, over which transformers has saved its tokenizer."""
        folder = self.copy(TINY / family)
        if family == "flan":
            edit(folder / "tokenizer_config.json", add_prefix_space=None)  # or 4 would look for a spiece.model
        tokenizer = AutoTokenizer.from_pretrained(folder)
        change(tokenizer)
        tokenizer.save_pretrained(folder)
        return folder

    def probe(self, folder: Path, texts: Sequence[str], ids: Sequence[Any] = (), characters: str = "") -> Any:
        """The answer's "copy" is a folder with the files that we would save."""
        copy, request = self.folder(), self.folder() / "request.json"
        edit(request, texts=texts, ids=ids, characters=[*map(ord, characters)], copy=str(copy))
        command = [os.environ["MASKATTN_TOKENIZER_PROBE"], str(folder), str(request)]
        done = subprocess.run(command, capture_output=True, encoding="utf-8", check=False)
        self.assertEqual(done.returncode, 0, done.stderr)
        answer = json.loads(done.stdout)
        shutil.copyfile(folder / "config.json", copy / "config.json")
        edit(copy / "config.json", vocab_size=answer["size"], transformers_version=transformers.__version__)
        return answer | {"copy": copy}

    def compare(self, folder: Path, texts: Sequence[str] = TEXTS, **options: Any) -> Any:
        theirs = AutoTokenizer.from_pretrained(folder, **options)
        sources, targets = theirs(list(texts)).input_ids, theirs(text_target=list(texts)).input_ids
        draw = random.Random(1)
        ids = targets + [draw.choices(range(len(theirs)), k=8) for _ in range(50)]
        own = self.probe(folder, texts, ids)
        for side, expected in (("source", sources), ("target", targets)):
            for text, found, wanted in zip(texts, own[side], expected, strict=True):
                self.assertEqual(own["opening"] + found, wanted[:-1], f"{text!a}")
        for row, found in zip(ids, own["decoded"], strict=True):
            wanted = theirs.decode(row, skip_special_tokens=True).replace("\n", " ").replace("\r", " ")
            if not theirs.is_fast and not IS_FIVE:  # which puts spaces on both sides of an added token
                found, wanted = (text.replace(" ", "") for text in (found, wanted))
            self.assertEqual(found, wanted, row)
        return own

    def check(self, folder: Path, texts: Sequence[str] = TEXTS, **options: Any) -> None:
        """Both the folder and the files that we save of it."""
        own = self.compare(folder, texts, **options)
        self.assertEqual(self.compare(own["copy"], texts)["source"], own["source"])

    def test_real_tokenizers(self) -> None:
        texts = TEXTS + [
            line for side in ("en", "de") for line in shared_lines(f"multi30k/raw/test_2016_flickr.{side}")
        ]
        for name in ("google-t5/t5-small", "google/flan-t5-small", "facebook/bart-large-cnn"):
            with self.subTest(name):
                AutoTokenizer.from_pretrained(name)  # which fetches its files
                folder = self.copy(Path(cached_file(name, "config.json")).parent)
                self.check(folder, texts)
                self.check_characters(folder)

    def test_the_families_own_files(self) -> None:
        for family in ("t5", "bart", "marian"):
            with self.subTest(family):
                folder = self.copy(TINY / family)
                (folder / "tokenizer.json").unlink(missing_ok=True)
                self.check(folder, use_fast=family != "t5")  # Only a slow class of 4 saves no tokenizer.json.

    def test_steps(self) -> None:
        for name in ("T5Tokenizer", "PreTrainedTokenizerFast"):
            for steps in STEPS:
                with self.subTest(name, **steps):
                    folder = self.saved("flan", lambda tokenizer: tokenizer.add_tokens(["Nacht"]))
                    edit(folder / "tokenizer.json", **steps)
                    edit(folder / "tokenizer_config.json", tokenizer_class=name)
                    self.check(folder)

    def test_settings(self) -> None:
        for family in ("t5", "bart", "marian"):
            for settings in SETTINGS:
                with self.subTest(family, **settings):
                    folder = self.saved(family)
                    edit(folder / "tokenizer_config.json", **settings)
                    self.check(folder)

    def test_added_tokens(self) -> None:
        for family in ("flan", "bart", "marian"):
            for flags in (
                {},
                {"lstrip": True},
                {"rstrip": True, "normalized": False},
                {"single_word": family != "marian"},
            ):
                with self.subTest(family, **flags):
                    tokens = [AddedToken(text, **flags) for text in ("ferry", "ferrym", "[X]", "\ufb01ne")]
                    self.check(self.saved(family, lambda tokenizer, tokens=tokens: tokenizer.add_tokens(tokens)))  # type: ignore[misc]

    def test_special_tokens_map(self) -> None:
        for family in ("bart", "marian"):
            with self.subTest(family):
                folder = self.copy(TINY / family)
                (folder / "tokenizer_config.json").unlink()
                edit(folder / "special_tokens_map.json", mask_token={"content": "[X]", "lstrip": True})
                edit(folder / "special_tokens_map.json", additional_special_tokens=["<sep>"])
                self.check(folder)

    def check_characters(self, folder: Path) -> None:
        own = self.probe(folder, TEXTS, characters=LACKING)
        self.assertEqual(self.compare(own["copy"])["source"], own["source"])
        theirs = AutoTokenizer.from_pretrained(own["copy"])
        text = f"{LACKING} e{LACKING}e"
        self.assertEqual(theirs.decode(theirs(text_target=text).input_ids, skip_special_tokens=True), text)

    def test_new_characters(self) -> None:
        for family in ("t5", "flan", "bart", "marian"):
            for version in ("4.57.6", "5.0.0"):
                with self.subTest(family, version=version):
                    self.check_characters(self.copy(TINY / family, version))


if __name__ == "__main__":
    unittest.main()
