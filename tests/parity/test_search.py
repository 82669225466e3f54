"""Holds the keys of generation_config.json against transformers 5, on tiny models of each family.

With --record it writes what transformers gives for them, for tests/pipeline/generation_keys_test.cpp.
"""

import json
import math
import shutil
import sys
import tempfile
import unittest
from collections import Counter
from pathlib import Path
from typing import Any

import ours
import torch
from texts import PAIRS
from theirs import Reference
from transformers import GenerationConfig

PIPELINE_TESTS = Path(__file__).parents[1] / "pipeline"
SOURCES = [source for source, _ in PAIRS]
SCORE_TOLERANCE = 1e-4  # relative, as a negative length penalty makes large scores

Settings = dict[str, Any]


class Folder:
    """A copy of one of the offline tests' models, whose search can be changed."""

    def __init__(self, family: str, parent: str, random: bool = False) -> None:
        self.path = Path(shutil.copytree(PIPELINE_TESTS / "pretrained" / family, Path(parent, family)))
        self.own: Settings = json.loads((self.path / "generation_config.json").read_text(encoding="utf-8"))
        self.own.pop("_from_model_config", None)
        self.reference = Reference(self.path)
        if random:
            torch.manual_seed(1)
            for name, weights in self.reference.model.named_parameters():
                if weights.dim() == 2 and "positions" not in name:
                    torch.nn.init.normal_(weights, std=0.4)
            self.reference.model.save_pretrained(self.path)
        self.use({})

    def use(self, settings: Settings) -> None:
        self.settings = self.own | {"num_beams": 1, "max_length": 16} | settings
        (self.path / "generation_config.json").write_text(json.dumps(self.settings), encoding="utf-8")
        self.reference.model.generation_config = GenerationConfig.from_pretrained(self.path)

    @torch.inference_mode()
    def run(self, source: str) -> Any:
        """Alone, as the rules on the source would see a batch's padding."""
        inputs = self.reference.sources([source])
        return self.reference.model.generate(**inputs, return_dict_in_generate=True, output_scores=True)

    def best(self, source: str) -> dict[str, Any]:
        """The ids without the start and the model's own end token, and from a beam the score."""
        found = self.run(source)
        ids = found.sequences[0, 1:].tolist()
        ends = torch.tensor(self.settings["eos_token_id"]).reshape(-1).tolist()
        ids = ids[: next((i + 1 for i, token in enumerate(ids) if token in ends), None)]
        result = {"ids": ids[:-1] if ids[-1] == self.own["eos_token_id"] else ids}
        return result | ({"score": found.sequences_scores[0].item()} if "sequences_scores" in found else {})

    def rules(self) -> list[Settings]:
        """With ids from the model's plain outputs, so that they matter."""
        self.use({})
        skipped = 1 if "forced_bos_token_id" in self.own else 0
        outputs = [self.best(source)["ids"][skipped:] for source in SOURCES[:4]]
        start, end = self.own["decoder_start_token_id"], self.own["eos_token_id"]
        firsts = sorted({ids[0] for ids in outputs if ids})
        common = [token for token, _ in Counter(t for ids in outputs for t in ids[1:]).most_common(3)]
        runs = [ids[1:4] for ids in outputs if len(ids) > 2]
        return [
            {"repetition_penalty": 1.7},
            {"repetition_penalty": 0.6},
            {"repetition_penalty": 2.5, "renormalize_logits": True, "min_length": 10},
            {"encoder_repetition_penalty": 2.5},
            {"encoder_repetition_penalty": 0.5, "repetition_penalty": 1.3},
            {"encoder_no_repeat_ngram_size": 1},
            {"encoder_no_repeat_ngram_size": 2, "encoder_repetition_penalty": 5.0},
            {"no_repeat_ngram_size": 1},
            {"bad_words_ids": [[end], common[:1], *runs]},
            {"bad_words_ids": [[start, first] for first in firsts]},
            {"suppress_tokens": common},
            {"suppress_tokens": list(range(5, 85))},
            {"suppress_tokens": [end], "forced_eos_token_id": None},
            {"begin_suppress_tokens": firsts},
            {"eos_token_id": [end, *common]},
            {"eos_token_id": [end, *common], "min_new_tokens": 5, "early_stopping": True},
            {"length_penalty": -1.0},
            {"length_penalty": -0.5, "early_stopping": "never"},
            {"length_penalty": 3.0, "early_stopping": "never"},
            {"min_length": 20},
        ]

    def searches(self) -> list[Settings]:
        return [rule | {"num_beams": beams} for rule in self.rules() for beams in (1, 3)]


class Search(unittest.TestCase):
    family: str

    def folder(self, random: bool) -> Folder:
        return Folder(self.family, self.enterContext(tempfile.TemporaryDirectory()), random)

    def check(self, folder: Folder, settings: Settings, sources: list[str]) -> None:
        folder.use(settings)
        with self.subTest(**settings):
            for source, own in zip(sources, ours.generate(str(folder.path), sources), strict=True):
                their = folder.best(source)
                self.assertEqual(own["ids"], their["ids"], source)
                if "score" in their:
                    self.assertAlmostEqual(
                        own["score"], their["score"], delta=SCORE_TOLERANCE * max(1, abs(their["score"]))
                    )

    def test_greedy_and_beam_search(self) -> None:
        for random in (False, True):
            folder = self.folder(random)
            for settings in folder.searches():
                self.check(folder, settings, SOURCES[:4])

    def test_wide_beam(self) -> None:
        self.check(self.folder(random=True), {"num_beams": 80, "repetition_penalty": 1.2}, SOURCES[:2])

    def test_several_outputs(self) -> None:
        folder = self.folder(random=True)
        folder.use({"num_beams": 4, "num_return_sequences": 2})
        scores = [each["score"] for each in ours.generate(str(folder.path), SOURCES[:1])[0]["n_best"]]
        for own, their in zip(scores, folder.run(SOURCES[0]).sequences_scores.tolist(), strict=True):
            self.assertAlmostEqual(own, their, delta=SCORE_TOLERANCE * max(1, abs(their)))

    def test_sampling(self) -> None:
        """The first token that is drawn has their distribution, to within five standard deviations."""
        folder, draws = self.folder(random=True), 1000
        plain = {"do_sample": True, "max_new_tokens": 1, "forced_bos_token_id": None, "forced_eos_token_id": None}
        for rule in (
            {"min_p": 0.3, "temperature": 2.0, "top_k": 0},
            {"min_p": 0.05, "top_p": 0.9, "encoder_repetition_penalty": 2.0, "repetition_penalty": 3.0},
        ):
            folder.use(plain | rule)
            samples = ours.generate(str(folder.path), SOURCES[:1], "--n-best", draws)[0]["n_best"]
            counts = Counter([*sample["ids"], folder.own["eos_token_id"]][0] for sample in samples)
            for token, share in enumerate(folder.run(SOURCES[0]).scores[0][0].softmax(-1).tolist()):
                with self.subTest(token=token, **rule):
                    self.assertLessEqual(abs(counts[token] - draws * share), 5 * math.sqrt(draws * share))


class SearchT5(Search):
    family = "t5"


class SearchBart(Search):
    family = "bart"


class SearchMarian(Search):
    family = "marian"


del Search


def record() -> None:
    lines = []
    for family in ("bart", "marian"):
        with tempfile.TemporaryDirectory() as parent:
            folder = Folder(family, parent)
            for settings in folder.searches():
                folder.use(settings)
                outputs = {source: folder.best(source) for source in SOURCES[:2]}
                case = {"family": family, "settings": folder.settings, "outputs": outputs}
                lines.append(json.dumps(case, separators=(",", ":")))
    (PIPELINE_TESTS / "generation_keys.json").write_text("[\n" + ",\n".join(lines) + "\n]\n", encoding="utf-8")


if __name__ == "__main__":
    if sys.argv[1:] == ["--record"]:
        record()
    else:
        unittest.main()
