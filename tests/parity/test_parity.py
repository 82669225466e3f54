"""Holds this library against transformers on real models, and a MAN of ours against the benchmark's PyTorch twin."""

import json
import sys
import tempfile
import unittest
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import ours
import tiny_models
import torch
from safetensors.torch import load_file
from texts import AWKWARD, PAIRS, shared_lines
from theirs import Reference
from tiny_adapters import with_adapter
from transformers import PreTrainedConfig

LOGIT_TOLERANCE = 1e-3
NEAR_TIE = 1e-3  # between two outputs' scores, or between the log-probabilities of their first differing tokens

ENGLISH, GERMAN = (shared_lines(f"multi30k/raw/test_2016_flickr.{language}") for language in ("en", "de"))
CAPTIONS = list(zip(ENGLISH, GERMAN, strict=True))[:200]


def report(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


class Parity(unittest.TestCase):
    """A subclass names the model, its pairs, and each search as their settings and our flags."""

    name: str
    pairs: Sequence[tuple[str, str]]
    searches: Sequence[tuple[dict[str, Any], Sequence[object]]]
    batch = 20
    reference: Reference

    @classmethod
    def setUpClass(cls) -> None:
        cls.reference = Reference(cls.name)

    @classmethod
    def save_again(cls, published: Reference) -> None:
        """Tests the folder that this version of transformers writes, in place of the published one."""
        cls.name = cls.enterClassContext(tempfile.TemporaryDirectory())
        published.model.save_pretrained(cls.name)
        published.tokenizer.save_pretrained(cls.name)
        cls.reference = Reference(cls.name)

    def test_token_ids(self) -> None:
        """Version 4 cuts some awkward texts differently. It judges those of its own folders, in test_tokenizers.py."""
        written = PreTrainedConfig.get_config_dict(self.name)[0].get("transformers_version", "5")
        awkward = AWKWARD if written.startswith("5") else []
        texts = [*ENGLISH, *GERMAN, *(text for pair in self.pairs for text in pair), *awkward]
        found = ours.probe(self.name, texts=texts)
        for i, text in enumerate(texts):
            for side, key in (("source", "text"), ("target", "text_target")):
                theirs = self.reference.tokenizer(**{key: text}, add_special_tokens=False).input_ids
                with self.subTest(text=text, side=side):
                    self.assertEqual(found[f"{side}.{i}"].tolist(), theirs)
        report(f"{len(texts)} texts")

    def test_logits(self) -> None:
        pairs = self.pairs[:20]
        found = ours.probe(self.name, pairs=pairs)
        gaps = torch.stack(
            [(found[f"logits.{i}"] - self.reference.logits(*p)).abs().max() for i, p in enumerate(pairs)]
        )
        report(f"logits of {len(pairs)} pairs differ by at most {gaps.max():.1e}")
        self.assertLess(gaps.max(), LOGIT_TOLERANCE)

    def test_search(self) -> None:
        sources = [source for source, _ in self.pairs]
        for settings, flags in self.searches:
            with self.subTest(**settings):
                both = zip(
                    ours.generate(self.name, sources, *flags),
                    self.reference.generate(sources, self.batch, **settings),
                    strict=True,
                )
                gaps = []
                for source, (own, their) in zip(sources, both, strict=True):
                    if own["ids"] == their["ids"]:
                        self.assertEqual(own["text"].strip(), their["text"].replace("\n", " ").strip())
                        self.assertLess(abs(own["score"] - their.get("score", own["score"])), NEAR_TIE)
                    else:
                        gaps.append(self.gap(source, own, their))
                report(
                    f"{settings}: {len(sources) - len(gaps)} of {len(sources)} are the same; the others' gaps: {gaps}"
                )
                self.assertLessEqual(len(gaps), len(sources) // 100)
                self.assertTrue(all(gap < NEAR_TIE for gap in gaps))

    def gap(self, source: str, own: dict[str, Any], their: dict[str, Any]) -> float:
        if "score" in their:
            return float(abs(own["score"] - their["score"]))
        a, b = ([*output["ids"], self.reference.model.config.eos_token_id] for output in (own, their))
        fork = next(i for i, (x, y) in enumerate(zip(a, b, strict=False)) if x != y)
        chances = self.reference.log_probabilities(source, a[:fork])[fork]
        return float(abs(chances[a[fork]] - chances[b[fork]]))


class T5Small(Parity):
    name = "google-t5/t5-small"
    pairs = tuple(("translate English to German: " + source, target) for source, target in CAPTIONS or PAIRS)
    searches = (
        ({"max_length": 80}, ["--max-length", 80]),
        (
            {"max_length": 80, "num_beams": 4, "early_stopping": True},
            ["--max-length", 80, "--beam", 4, "--set", "stop=full"],
        ),
    )


class FlanT5Small(T5Small):
    name = "google/flan-t5-small"
    searches = (T5Small.searches[0], ({"max_length": 80, "num_beams": 4}, ["--max-length", 80, "--beam", 4]))


class T5SmallSavedBy5(T5Small):
    @classmethod
    def setUpClass(cls) -> None:
        cls.save_again(Reference(cls.name))


class FlanT5SmallLora(unittest.TestCase):
    def test_output(self) -> None:
        adapter, source = Path(__file__).parent / "lora", "translate English to German: A dog runs."
        theirs = with_adapter(Reference(FlanT5Small.name), adapter).generate([source])[0]["text"]
        self.assertEqual(theirs, "Ein bisschen läuft.")
        self.assertEqual(ours.generate(str(adapter), [source])[0]["text"], theirs)


class BartLargeCnn(Parity):
    name = "facebook/bart-large-cnn"
    pairs = list(zip(shared_lines("cnndm100/articles"), shared_lines("cnndm100/references"), strict=True))[:20]
    searches = (({"num_beams": 1}, ["--beam", 1]), ({}, []))
    batch = 5

    @classmethod
    def setUpClass(cls) -> None:
        if not cls.pairs:
            raise unittest.SkipTest("SKIPPED: needs cnndm100 under MASKATTN_TEST_DATA")
        super().setUpClass()


class OpusMt(Parity):
    name = "Helsinki-NLP/opus-mt-de-en"
    pairs = tuple((german, english) for english, german in CAPTIONS or PAIRS)
    searches = (({"num_beams": 1}, ["--beam", 1]), ({}, []))

    @classmethod
    def setUpClass(cls) -> None:
        """With safetensors, which the hub may not have for it."""
        try:
            published = Reference(cls.name)
        except OSError as error:
            raise unittest.SkipTest(f"SKIPPED: {cls.name} cannot be had") from error
        cls.save_again(published)


class RandomMarian(Parity):
    """The sizes of opus-mt, but for its vocabulary, with random weights. Its outputs seldom end before the limit."""

    pairs = OpusMt.pairs
    searches = OpusMt.searches

    @classmethod
    def setUpClass(cls) -> None:
        torch.manual_seed(1)
        cls.name = cls.enterClassContext(tempfile.TemporaryDirectory())
        sources, targets = zip(*cls.pairs, strict=True)
        shape = tiny_models.sizes(512, 6, 8, 2048) | {"max_position_embeddings": 512, "init_std": 0.05}
        tokenizer, model = tiny_models.marian(Path(cls.name), sources, targets, 1000, shape)
        model.generation_config.update(max_length=24)  # Their default of 20 would not be saved.
        model.save_pretrained(cls.name)
        tokenizer.save_pretrained(cls.name)
        super().setUpClass()


class ManInPyTorch(unittest.TestCase):
    def test_logits(self) -> None:
        sys.path.append(str(Path(__file__).parents[2] / "bench" / "peers"))
        from torch_model import Seq2Seq, Variant

        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        for side, name in enumerate(("en", "de")):
            (folder / name).write_text("".join(pair[side] + "\n" for pair in PAIRS), encoding="utf-8")
        saved = folder / "man"
        files = ["--src", folder / "en", "--tgt", folder / "de", "--out", saved]
        ours.program("train", *files, "--steps", 40, "--set", "warmup=10", "--set", "rate=1e-3")
        config = json.loads((saved / "config.json").read_text(encoding="utf-8"))
        twin = Seq2Seq(config, Variant(sdpa=False, own_dropout=False)).eval()
        twin.load(load_file(saved / "model.safetensors"))

        found = ours.probe(saved, texts=[text for pair in PAIRS for text in pair], pairs=PAIRS)
        for i in range(len(PAIRS)):
            source = torch.tensor([[*found[f"source.{2 * i}"], config["end_token"]]])
            previous = torch.tensor([[config["start_token"], *found[f"target.{2 * i + 1}"]]])
            logits = torch.nn.functional.linear(twin.states(source, previous), twin.embedding.weight)[0]
            self.assertLess((logits - found[f"logits.{i}"]).abs().max(), 1e-4)


del Parity

if __name__ == "__main__":
    unittest.main()
