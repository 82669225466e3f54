"""The checks that an encoder's folder means the same to transformers and to us. Each returns the largest difference."""

import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import ours
import torch
import transformers
from folders import TINY, FolderTest
from texts import AWKWARD, PAIRS
from their_encoders import Classifier, Tagger
from torch import Tensor

EMBEDDING_TOLERANCE = 1e-5  # of a vector's length, or of 1 if it is shorter
LOGIT_TOLERANCE = 1e-3

# As the program reads them: one on a line, with composed accents.
AWKWARD_LINES = [unicodedata.normalize("NFC", text) for text in AWKWARD if not {"\n", "\0"} & set(text)]
SENTENCES = [source for source, _ in PAIRS]
TEXTS = [*SENTENCES[:4], " ".join(SENTENCES), *AWKWARD_LINES]
TEXT_PAIRS = [*PAIRS[:3], (" ".join(SENTENCES), "Why?"), ("Why?", " ".join(SENTENCES))]

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()


class EncoderTest(FolderTest):
    def assert_close(self, texts: Sequence[object], gaps: Sequence[Tensor], tolerance: float) -> float:
        """`gaps` has the differences for each text."""
        worst = [max(gap.abs().nan_to_num(torch.inf).flatten().tolist(), default=0.0) for gap in gaps]
        self.assertEqual([(text, gap) for text, gap in zip(texts, worst, strict=True) if gap >= tolerance], [])
        return max(worst)

    def assert_embeds(self, model: object, texts: Sequence[str], theirs: Tensor, *flags: object) -> float:
        found = ours.embed(model, texts, *flags)
        self.assertEqual(found.shape, theirs.shape)
        gaps = (found - theirs) / theirs.norm(dim=1, keepdim=True).clamp(min=1)
        return self.assert_close(texts, list(gaps), EMBEDDING_TOLERANCE)

    def assert_logits(self, inputs: Sequence[object], found: list[dict[str, Any]], theirs: Tensor) -> float:
        logits = torch.tensor([each["logits"] for each in found])
        self.assertEqual(logits.shape, theirs.shape)
        return self.assert_close(inputs, list(logits - theirs), LOGIT_TOLERANCE)

    def assert_classifies(self, model: object, texts: Sequence[str], reference: Classifier) -> float:
        found = ours.classify(model, texts)
        scores = reference.scores(texts[0])
        self.assertEqual(found[0]["label"], max(scores, key=scores.__getitem__))
        self.assertEqual(found[0]["scores"].keys(), scores.keys())
        for label, score in scores.items():
            self.assertLess(abs(found[0]["scores"][label] - score), LOGIT_TOLERANCE)
        return self.assert_logits(texts, found, reference.logits(texts))

    def assert_classifies_pairs(self, model: object, pairs: Sequence[tuple[str, str]], reference: Classifier) -> float:
        found = ours.classify(model, ["\t".join(pair) for pair in pairs], "--pairs")
        return self.assert_logits(pairs, found, reference.logits(pairs))

    def assert_tags(self, model: object, texts: Sequence[str], reference: Tagger) -> float:
        gaps = []
        for text, found in zip(texts, ours.classify(model, texts), strict=True):
            theirs = reference.logits(text)
            self.assertEqual(len(found["tokens"]), len(theirs), text)
            gaps.append(torch.tensor([token["logits"] for token in found["tokens"]]).view_as(theirs) - theirs)
            with self.subTest(text=text):
                spans = reference.spans(text)
                self.assertEqual(*([span | {"score": None} for span in side] for side in (found["spans"], spans)))
                for own, their in zip(found["spans"], spans, strict=True):
                    self.assertLess(abs(own["score"] - their["score"]), LOGIT_TOLERANCE)
        return self.assert_close(texts, gaps, LOGIT_TOLERANCE)

    def exported(self, model: object, kind: Any) -> Path:
        """A folder in which the Auto class `kind` finds all its tensors, but for a pooler that nothing reads."""
        folder = self.new_folder()
        ours.program("export", model, "--out", folder)
        _, loading = kind.from_pretrained(folder, output_loading_info=True)
        lacking = [name for name in loading.pop("missing_keys") if not name.startswith("pooler.")]
        self.assertFalse(lacking or any(loading.values()), (lacking, loading))
        return folder

    def fine_tuned(self, family: str, labels: Sequence[str], *flags: object) -> Path:
        """After a few large steps on the first sentences, which have these labels."""
        data, tuned = self.new_folder() / "labelled.tsv", self.new_folder()
        rows = ["text\tlabel", *map("\t".join, zip(SENTENCES, labels, strict=False))]
        data.write_text("\n".join(rows) + "\n", encoding="utf-8")
        flags = ("--steps", 3, "--set", "rate=1e-2", *flags)
        ours.program("train", "--init", TINY / family, "--data", data, "--out", tuned, *flags)
        return tuned
