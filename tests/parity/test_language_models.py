"""Holds language models against transformers: GPT-2 and SmolLM2, and tiny ones that were tuned here and exported."""

import json
import os
import subprocess
import sys
import tempfile
import unittest
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import ours
import torch
from safetensors.torch import load
from texts import PAIRS, shared_lines
from their_language_model import LanguageReference
from tiny_language_models import CHATS, PROMPTS, SEARCHES, TEXTS
from torch import Tensor

LOGIT_TOLERANCE = 1e-3
NEW_TOKENS = 16
TINY = Path(__file__).parents[1] / "pipeline/pretrained"

SENTENCES = shared_lines("multi30k/raw/test_2016_flickr.en")[:200] or [english for english, _ in PAIRS]
BEGINNINGS = [" ".join(sentence.split()[:5]) for sentence in SENTENCES]
ODD_PROMPTS = [
    "",
    " ",
    "def area(r):\n    return",
    "A list:\n\n- one \n",
    "\u65e5\u672c\u8a9e \U0001f600",
    "a<|endoftext|>b",
]


def report(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def probe(model: object, prompts: Sequence[Any]) -> dict[str, Tensor]:
    """The "ids.I" and "logits.I" of each prompt, which is a text or a list of messages."""
    with tempfile.TemporaryDirectory() as folder:
        request, answer = Path(folder, "request.json"), Path(folder, "answer.safetensors")
        request.write_text(json.dumps({"prompts": list(prompts)}), encoding="utf-8")
        subprocess.run([os.environ["MASKATTN_LANGUAGE_PROBE"], str(model), request, answer], check=True)
        return dict(load(answer.read_bytes()))


def generate(model: object, prompts: Sequence[str], *flags: object) -> list[dict[str, Any]]:
    rows = [json.dumps({"prompt": prompt}) for prompt in prompts]
    return ours.generate(str(model), rows, "--column", "prompt", "--no-echo", *flags)


def logit_gap(found: Tensor, reference: LanguageReference, ids: Sequence[int]) -> Tensor:
    """GPT-2's logits reach 300. Where transformers' own rounding exceeds the tolerance, its fp64 logits count."""
    theirs = reference.logits(ids)
    gap = (found - theirs).abs().max()
    if gap < LOGIT_TOLERANCE:
        return gap
    exact = reference.exact_logits(ids)
    their_error, our_error = ((each - exact).abs().max() for each in (theirs, found))
    report(f"a gap of {gap:.1e}: from their fp64 logits theirs differ by {their_error:.1e}, ours by {our_error:.1e}")
    return our_error if their_error >= LOGIT_TOLERANCE else gap


class Comparison(unittest.TestCase):
    def check_logits(self, model: object, reference: LanguageReference, prompts: Sequence[Any]) -> None:
        found = probe(model, prompts)
        gaps = []
        for i, prompt in enumerate(prompts):
            ids = reference.ids(prompt) if isinstance(prompt, str) else reference.chat_ids(prompt)
            self.assertEqual(found[f"ids.{i}"].tolist(), ids, prompt)
            gaps.append(logit_gap(found[f"logits.{i}"], reference, ids))
        worst = torch.stack(gaps).max()
        report(f"logits of {len(prompts)} prompts differ by at most {worst:.1e}")
        self.assertLess(worst, LOGIT_TOLERANCE)


class Gpt2(Comparison):
    name = "openai-community/gpt2"
    reference: LanguageReference

    @classmethod
    def setUpClass(cls) -> None:
        cls.reference = LanguageReference(cls.name)

    def check_greedy(self, prompts: Sequence[str], ids: Sequence[list[int]], *flags: object) -> None:
        theirs = self.reference.generate(ids, max_new_tokens=NEW_TOKENS)
        found = generate(self.name, prompts, "--max-length", NEW_TOKENS + 1, *flags)
        same = sum((a["ids"], a["text"]) == (b["ids"], b["text"]) for a, b in zip(found, theirs, strict=True))
        report(f"{same} of {len(prompts)} greedy outputs are the same")
        self.assertGreaterEqual(same, 0.99 * len(prompts))

    def test_logits(self) -> None:
        self.check_logits(self.name, self.reference, [*ODD_PROMPTS, *SENTENCES[:13], " ".join(SENTENCES[:30])])

    def test_greedy(self) -> None:
        prompts = [*ODD_PROMPTS, *BEGINNINGS][:200]
        self.check_greedy(prompts, [self.reference.ids(prompt) for prompt in prompts])


class SmolLm2(Gpt2):
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"

    def test_chat(self) -> None:
        self.check_logits(self.name, self.reference, CHATS)
        questions = [f"Put this in other words: {beginning}" for beginning in BEGINNINGS[:20]]
        ids = [self.reference.chat_ids([{"role": "user", "content": question}]) for question in questions]
        self.check_greedy(questions, ids, "--chat")


class Exports(Comparison):
    def test_tuned_models_load_with_their_search(self) -> None:
        for family, keys in zip(("gpt2", "llama", "mistral", "qwen2"), SEARCHES, strict=True):
            with self.subTest(family=family), tempfile.TemporaryDirectory() as name:
                start, tuned, exported = (Path(name, part) for part in ("start", "tuned", "exported"))
                original = LanguageReference(TINY / family)
                original.model.generation_config.update(**keys)
                original.model.save_pretrained(start)
                original.tokenizer.save_pretrained(start)
                ours.program("train", "--init", start, "--src", "-", "--out", tuned, "--steps", 3, lines=SENTENCES[:16])
                ours.program("export", tuned, "--out", exported)

                reference = LanguageReference(exported)
                self.check_logits(tuned, reference, TEXTS[:4])
                theirs = reference.generate([reference.ids(prompt) for prompt in PROMPTS])
                self.assertEqual([each["ids"] for each in generate(tuned, PROMPTS)], [each["ids"] for each in theirs])


if __name__ == "__main__":
    unittest.main()
