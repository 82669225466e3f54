"""Holds `load_tokenizer` against AutoTokenizer and the tokenizers package: ids, offsets, words, pairs and decoding.

With transformers 4 it checks only the files that we save, as the classes of these families follow 5.
"""

import json
import os
import random
import shutil
import subprocess
import tempfile
import unittest
from collections.abc import Sequence
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

import transformers
from test_tokenizers import IS_FIVE, STEPS, TEXTS, TINY, edit
from texts import shared_lines
from tokenizer_pipelines import PIPELINES
from tokenizers import Tokenizer
from transformers import AutoTokenizer
from transformers.utils import cached_file

HUB = [
    "sentence-transformers/all-MiniLM-L6-v2",
    "sentence-transformers/all-mpnet-base-v2",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    "intfloat/e5-small-v2",
    "cross-encoder/ms-marco-MiniLM-L6-v2",
    "distilbert/distilbert-base-uncased-finetuned-sst-2-english",
    "dslim/bert-base-NER",
    "FacebookAI/roberta-base",
    "FacebookAI/xlm-roberta-base",
    "answerdotai/ModernBERT-base",
    "openai-community/gpt2",
    "HuggingFaceTB/SmolLM2-135M-Instruct",
]
ROLES = [f"{role}_token" for role in ("bos", "eos", "unk", "sep", "pad", "cls", "mask")]
HARD = [
    *TEXTS,
    "[CLS] a [MASK]b  <mask> c<|endoftext|> <|im_start|>user\nHi<|im_end|>\n[unused1] [mask] <MASK>",
    "<s>a<s> b </s>\n\n1.  2024   12345 \r\n\r\n  x\n \n",
    "I do not know , do n't ask ; ##ing un##known $5+3 \u00bfqu\u00e9?",
    " ",
    "e" * 100 + " " + "\u00e9" * 101,
]
CORPORA = ["multi30k/raw/val.de", "cnndm100/articles", "gum-trees/dev.words"]

SETTINGS: dict[str, list[dict[str, Any]]] = {
    "bert": [
        {"do_lower_case": False},
        {"do_lower_case": False, "strip_accents": True},
        {"strip_accents": False, "tokenize_chinese_chars": False},
        {"clean_up_tokenization_spaces": True, "split_special_tokens": True},
        {"tokenizer_class": "PreTrainedTokenizerFast"},
        {"tokenizer_class": "MPNetTokenizer"},
    ],
    "gpt2": [
        {"add_prefix_space": True, "add_bos_token": True},
        {"unk_token": None, "pad_token": "<pad>"},
        {"tokenizer_class": "RobertaTokenizer", "add_prefix_space": True},
        {"tokenizer_class": "RobertaTokenizer", "trim_offsets": False},
    ],
    "xlm-roberta": [{"add_prefix_space": False}],
    "llama": [
        {"tokenizer_class": "LlamaTokenizer"},
        {"tokenizer_class": "LlamaTokenizer", "legacy": True, "add_eos_token": True},
        {"tokenizer_class": "LlamaTokenizerFast", "add_prefix_space": False},
    ],
    "mistral": [{"tokenizer_class": "LlamaTokenizer", "legacy": True}],
    "llama3": [{"tokenizer_class": "LlamaTokenizer"}],
    "qwen2": [{"tokenizer_class": "PreTrainedTokenizerFast", "unk_token": None}, {"add_prefix_space": True}],
}


def expected(encoding: Any, texts: Sequence[str]) -> dict[str, Any]:
    """Their offsets count characters, and ours bytes."""
    starts = [[0, *accumulate(len(character.encode()) for character in text)] for text in texts]
    places = zip(encoding.sequence_ids, encoding.offsets, strict=True)
    return {
        "ids": encoding.ids,
        "type_ids": encoding.type_ids,
        "offsets": [[starts[text or 0][at] for at in offsets] for text, offsets in places],
        "words": [-1 if word is None else word for word in encoding.word_ids],
    }


class Pipelines(unittest.TestCase):
    def folder(self) -> Path:
        return Path(self.enterContext(tempfile.TemporaryDirectory()))

    def probe(self, path: Path, **request: Any) -> Any:
        file = self.folder() / "request.json"
        edit(file, **request)
        command = [os.environ["MASKATTN_TOKENIZER_PROBE"], str(path), str(file)]
        done = subprocess.run(command, capture_output=True, encoding="utf-8", check=False)
        self.assertEqual(done.returncode, 0, done.stderr)
        return json.loads(done.stdout)

    def compare(self, path: Path, theirs: Tokenizer, decode: Any, texts: Sequence[str]) -> Any:
        theirs.no_truncation()
        theirs.no_padding()
        pairs = list(pairwise(HARD))
        encodings = [theirs.encode(text) for text in texts]
        draw = random.Random(1)
        ids = [each.ids for each in encodings] + [draw.choices(range(theirs.get_vocab_size()), k=8) for _ in range(99)]
        own = self.probe(path, texts=texts, pairs=pairs, ids=ids, roles=ROLES)
        self.assertEqual(own["size"], theirs.get_vocab_size())
        for text, wanted, found_ids, found in zip(texts, encodings, own["ids"], own["encodings"], strict=True):
            self.assertEqual(found_ids, wanted.ids, ascii(text))
            self.assertEqual(found, expected(wanted, [text]), ascii(text))
        for pair, found in zip(pairs, own["pairs"], strict=True):
            self.assertEqual(found, expected(theirs.encode(*pair), pair), ascii(pair))
        for row, found in zip(ids, own["decoded"], strict=True):
            self.assertEqual(found, [decode(row, skip_special_tokens=skip) for skip in (True, False)], row)
        return own

    def compare_file(self, file: Path) -> None:
        theirs = Tokenizer.from_file(str(file))
        self.compare(file, theirs, theirs.decode, HARD)

    def compare_folder(self, folder: Path, texts: Sequence[str] = HARD, judged: Path | None = None) -> None:
        """Our reading of `folder`, and theirs of `judged`."""
        theirs = AutoTokenizer.from_pretrained(judged or folder)
        own = self.compare(folder, theirs.backend_tokenizer, theirs.decode, texts)
        self.assertEqual(own["roles"], {role: getattr(theirs, f"{role}_id") for role in ROLES})
        self.assertEqual(own["max_length"] or int(1e30), theirs.model_max_length)
        self.assertEqual(own["chat_template"], theirs.chat_template)

    def check(self, folder: Path, texts: Sequence[str] = HARD) -> None:
        """Both the folder and the files that we save of it."""
        copy = self.folder()
        self.probe(folder, texts=[], ids=[], characters=[], copy=str(copy))
        shutil.copyfile(folder / "config.json", copy / "config.json")
        self.compare_folder(folder, judged=copy)
        if IS_FIVE:
            self.compare_folder(folder, texts)
            self.compare_folder(copy, judged=folder)
        if IS_FIVE and "distilbert" not in str(folder):  # whose model takes no type ids, so our files ask for none
            self.assertEqual(*(AutoTokenizer.from_pretrained(each).model_input_names for each in (folder, copy)))

    def model_folder(self, name: str, **settings: Any) -> Path:
        folder, tokenizer = self.folder(), PIPELINES[name]()
        tokenizer.save(str(folder / "tokenizer.json"))
        edit(folder / "config.json", model_type=name.removesuffix("3"), vocab_size=tokenizer.get_vocab_size() + 8)
        edit(folder / "config.json", transformers_version=transformers.__version__)
        edit(folder / "tokenizer_config.json", **settings)
        return folder

    def test_real_tokenizers(self) -> None:
        texts = HARD + [line for name in CORPORA for line in shared_lines(name)[:200]]
        for name in HUB:
            with self.subTest(name):
                AutoTokenizer.from_pretrained(name)  # which fetches its files
                self.check(Path(cached_file(name, "config.json")).parent, texts)

    def test_files_by_themselves(self) -> None:
        for name in PIPELINES:
            with self.subTest(name):
                self.compare_file(self.model_folder(name) / "tokenizer.json")

    def test_offsets_through_each_step(self) -> None:
        for steps in STEPS:
            with self.subTest(**steps):
                file = Path(shutil.copy(TINY / "flan" / "tokenizer.json", self.folder()))
                edit(file, **steps)
                self.compare_file(file)

    def test_classes_and_settings(self) -> None:
        for name, variants in SETTINGS.items():
            for settings in ({}, *variants):
                with self.subTest(name, **settings):
                    self.check(self.model_folder(name, **settings))

    def test_the_classes_own_files(self) -> None:
        for name in ("bert", "gpt2", "qwen2"):
            for settings in ({}, *SETTINGS[name]):
                if name == "bert" and settings.get("tokenizer_class") == "PreTrainedTokenizerFast":
                    continue
                with self.subTest(name, **settings):
                    folder = self.model_folder(name, **settings)
                    Tokenizer.from_file(str(folder / "tokenizer.json")).model.save(str(folder))
                    (folder / "tokenizer.json").unlink()
                    self.check(folder)

    def test_a_chat_template_in_its_own_file_comes_first(self) -> None:
        folder = self.model_folder("llama3", chat_template="old")
        (folder / "chat_template.jinja").write_bytes(b"{{ messages }}\r\n")
        self.check(folder)


if __name__ == "__main__":
    unittest.main()
