"""Each module and key of a sentence-transformers folder, in the published form and as that library now saves it."""

import unittest
from pathlib import Path
from typing import Any

import torch
from encoders import TEXTS, EncoderTest
from folders import TINY, set_keys
from sentence_transformers import SentenceTransformer
from sentence_transformers.base.modules import Dense, Normalize, Transformer
from sentence_transformers.sentence_transformer.modules import Pooling
from their_encoders import Embedder
from transformers import AutoModel

PROMPTS = {"query": "why? ", "passage": "the"}


class SentenceModules(EncoderTest):
    def saved_with(self, family: str, *modules: Any, **options: Any) -> Path:
        folder = self.new_folder()
        model = SentenceTransformer(modules=[Transformer(str(TINY / family)), *modules], device="cpu", **options)
        model.save(str(folder), create_model_card=False)
        return folder

    def assert_same_vectors(self, folder: Path, prompt: str | None = None) -> None:
        """From the folder and from its export, on both sides."""
        theirs = Embedder(folder).embed(TEXTS, prompt_name=prompt)
        flags = ["--prompt", prompt] if prompt else []
        self.assert_embeds(folder, TEXTS, theirs, *flags)
        export = self.exported(folder, AutoModel)
        self.assert_embeds(export, TEXTS, theirs, *flags)
        self.assert_embeds(folder, TEXTS, Embedder(export).embed(TEXTS, prompt_name=prompt), *flags)

    def test_published_form(self) -> None:
        for family, prompt in (("bert", None), ("bert", "query"), ("mpnet", None)):
            with self.subTest(family=family, prompt=prompt):
                self.assert_same_vectors(TINY / family, prompt)

    def test_flags_of_several_poolings(self) -> None:
        folder = self.copy("mpnet")
        modes = ("lasttoken", "weightedmean_tokens", "mean_sqrt_len_tokens", "mean_tokens", "max_tokens")
        set_keys(folder / "1_Pooling" / "config.json", **{f"pooling_mode_{mode}": True for mode in modes})
        self.assert_same_vectors(folder)

    def test_each_pooling(self) -> None:
        for mode in (*Pooling.POOLING_MODES, ("lasttoken", "mean", "cls")):
            with self.subTest(mode=mode):
                self.assert_same_vectors(self.saved_with("bert", Pooling(16, mode)))

    def test_prompts_in_and_out_of_the_pooling(self) -> None:
        for family in ("bert", "roberta", "xlm-roberta", "modernbert"):
            for included in (True, False):
                pooling = Pooling(16, Pooling.POOLING_MODES, include_prompt=included)
                folder = self.saved_with(family, pooling, prompts=PROMPTS)
                for prompt in (None, *PROMPTS):
                    with self.subTest(family=family, included=included, prompt=prompt):
                        self.assert_same_vectors(folder, prompt)

    def test_default_prompt(self) -> None:
        folder = self.saved_with("bert", Pooling(16), prompts=PROMPTS, default_prompt_name="query")
        for prompt in (None, "passage"):
            with self.subTest(prompt=prompt):
                self.assert_same_vectors(folder, prompt)

    def test_dense(self) -> None:
        for activation, bias in ((torch.nn.Identity(), False), (torch.nn.ReLU(), True), (torch.nn.GELU(), True)):
            with self.subTest(activation=activation):
                modules = Pooling(16, ("mean", "max")), Dense(32, 5, bias, activation), Normalize()
                self.assert_same_vectors(self.saved_with("distilbert", *modules))

    def test_length_and_case(self) -> None:
        for family in ("bert-ner", "roberta"):  # whose tokenizers keep capitals
            with self.subTest(family=family):
                folder = self.saved_with(family, Pooling(16))
                set_keys(folder / "sentence_bert_config.json", max_seq_length=12, do_lower_case=True)
                self.assert_same_vectors(folder)


if __name__ == "__main__":
    unittest.main()
