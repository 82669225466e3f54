"""Each head and key of an encoder's folder against the transformers of this interpreter, which also writes it."""

import json
import unittest
from pathlib import Path
from typing import Any

from encoders import SENTENCES, TEXT_PAIRS, TEXTS, EncoderTest
from folders import IS_5, TINY, read_json
from their_encoders import Classifier, Encoder, Tagger, randomize
from transformers import (
    AutoConfig,
    AutoModel,
    AutoModelForMaskedLM,
    AutoModelForSequenceClassification,
    AutoModelForTokenClassification,
    AutoTokenizer,
)

FAMILIES = ("bert", "distilbert", "roberta", "xlm-roberta", "mpnet", "modernbert")
TAGS = {"id2label": dict(enumerate(["O", "B-PER", "I-PER", "B-LOC", "I-LOC"])), "label2id": None}


def edit(file: Path, without: tuple[str, ...], **keys: Any) -> None:
    kept = {key: value for key, value in read_json(file).items() if key not in without}
    file.write_text(json.dumps(kept | keys), encoding="utf-8")


class RandomFolders(EncoderTest):
    def random(self, family: str, kind: Any, **keys: Any) -> Path:
        """A new model of the Auto class `kind`, with these keys in its config."""
        source, folder = self.copy(family), self.new_folder()
        edit(source / "config.json", ("layer_types", "rope_parameters"), **keys)  # which follow from older keys
        if not IS_5:
            renamed = {"tokenizer_class": "PreTrainedTokenizerFast"} if family == "modernbert" else {}
            edit(source / "tokenizer_config.json", ("extra_special_tokens", "add_prefix_space"), **renamed)
        randomize(kind.from_config(AutoConfig.from_pretrained(source))).save_pretrained(folder)
        AutoTokenizer.from_pretrained(source).save_pretrained(folder)
        return folder


class Heads(RandomFolders):
    def test_none(self) -> None:
        for family in FAMILIES:
            for kind in (AutoModel, AutoModelForMaskedLM):
                with self.subTest(family=family, kind=kind.__name__):
                    folder = self.random(family, kind)
                    self.assert_embeds(folder, TEXTS, Encoder(folder).embed(TEXTS))

    def test_texts_and_pairs(self) -> None:
        for family in FAMILIES:
            with self.subTest(family=family):
                folder = self.random(family, AutoModelForSequenceClassification)
                self.assert_classifies(folder, TEXTS, Classifier(folder))
                self.assert_classifies_pairs(folder, TEXT_PAIRS, Classifier(folder))

    def test_tokens(self) -> None:
        for family in FAMILIES:
            with self.subTest(family=family):
                folder = self.random(family, AutoModelForTokenClassification, **TAGS)
                self.assert_tags(folder, SENTENCES, Tagger(folder))


class Keys(RandomFolders):
    def test_obeyed_and_exported(self) -> None:
        cases: list[tuple[str, dict[str, Any]]] = [
            *(("bert", {"hidden_act": name}) for name in ("relu", "gelu_new", "gelu_pytorch_tanh", "silu")),
            ("bert", {"layer_norm_eps": 0.1, "type_vocab_size": 3, "num_attention_heads": 4}),
            ("bert", {"problem_type": "multi_label_classification"}),
            ("bert", {"problem_type": "regression"}),
            ("bert", {"num_labels": 1}),
            ("distilbert", {"activation": "relu", "sinusoidal_pos_embds": True}),
            ("roberta", {"layer_norm_eps": 0.1, "type_vocab_size": 2}),
            ("mpnet", {"hidden_act": "relu", "layer_norm_eps": 0.1}),
            ("modernbert", {"classifier_pooling": "cls", "classifier_bias": True, "classifier_activation": "silu"}),
            ("modernbert", {"attention_bias": True, "mlp_bias": True, "norm_bias": True, "norm_eps": 0.1}),
            ("modernbert", {"global_rope_theta": 50.0, "local_rope_theta": 3.0, "hidden_activation": "relu"}),
            ("modernbert", {"global_attn_every_n_layers": 2, "local_attention": 5}),
            ("modernbert", {"global_attn_every_n_layers": 1}),
            ("modernbert", {"global_attn_every_n_layers": 9}),
        ]
        for family, keys in cases:
            with self.subTest(family=family, **keys):
                folder = self.random(family, AutoModelForSequenceClassification, **keys)
                self.assert_classifies(folder, SENTENCES, Classifier(folder))
                export = self.exported(folder, AutoModelForSequenceClassification)
                self.assert_classifies(folder, SENTENCES, Classifier(export))


class Export(RandomFolders):
    def test_without_a_head(self) -> None:
        for family in FAMILIES:
            with self.subTest(family=family):
                folder = self.random(family, AutoModelForMaskedLM)
                export = self.exported(folder, AutoModel)
                theirs = Encoder(export).embed(TEXTS)
                self.assert_embeds(folder, TEXTS, theirs)
                self.assert_embeds(export, TEXTS, theirs)

    def test_fine_tuned_classifier(self) -> None:
        for family in (*FAMILIES, "bert-ner", "bert-rerank"):
            with self.subTest(family=family):
                tuned = self.fine_tuned(family, ["yes", "no", "maybe", "no"], "--objective", "classifier")
                export = self.exported(tuned, AutoModelForSequenceClassification)
                for model in (tuned, export):
                    self.assert_classifies(model, SENTENCES, Classifier(export))
                    self.assert_classifies_pairs(model, TEXT_PAIRS[:3], Classifier(export))

    def test_fine_tuned_tagger(self) -> None:
        tags = [" ".join("B-X" if "e" in word else "O" for word in text.split()) for text in SENTENCES[:4]]
        for family in (*FAMILIES, "bert-ner"):
            with self.subTest(family=family):
                tuned = self.fine_tuned(family, tags, "--objective", "tagger")
                self.assert_tags(tuned, SENTENCES, Tagger(self.exported(tuned, AutoModelForTokenClassification)))

    @unittest.skipUnless(IS_5, "version 5 wrote them")
    def test_stored_classifiers(self) -> None:
        for family in ("bert-rerank", "distilbert", "roberta", "modernbert"):
            with self.subTest(family=family):
                export = self.exported(TINY / family, AutoModelForSequenceClassification)
                self.assert_classifies_pairs(TINY / family, TEXT_PAIRS, Classifier(export))


if __name__ == "__main__":
    unittest.main()
