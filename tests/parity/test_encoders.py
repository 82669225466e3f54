"""Holds published encoders against transformers and sentence-transformers."""

import sys
import unittest
from itertools import pairwise
from typing import Any

from encoders import AWKWARD_LINES, SENTENCES, TEXT_PAIRS, EncoderTest
from texts import PAIRS, shared_lines
from their_encoders import Classifier, Embedder, Encoder, Tagger
from transformers import AutoModel, AutoModelForSequenceClassification, AutoModelForTokenClassification

NAMES = ["Ada Lovelace met Charles Babbage in London.", "Søren Müller-Lüdenscheidt of Nestlé flew from São Paulo."]
CORPORA = ["gum-trees/dev.words", "reuters-headlines/test.src", "multi30k/raw/test_2016_flickr.de"]
LINES = [line for name in CORPORA for line in shared_lines(name)[:120:10]] or [text for pair in PAIRS for text in pair]
TEXTS = [*NAMES, *LINES, *AWKWARD_LINES, " ".join(5 * SENTENCES)]  # the last is longer than most models take


def report(what: str, count: int, gap: float) -> None:
    print(f"{what}, {count} inputs: the largest difference is {gap:.1e}", file=sys.stderr, flush=True)


class Embeddings(EncoderTest):
    name: str
    reference: Any = Embedder

    def test_embeddings(self) -> None:
        theirs = self.reference(self.name).embed(TEXTS)
        report("embeddings", len(TEXTS), self.assert_embeds(self.name, TEXTS, theirs))

    def test_export(self) -> None:
        self.assert_embeds(self.name, NAMES, self.reference(self.exported(self.name, AutoModel)).embed(NAMES))


class MiniLm(Embeddings):
    name = "sentence-transformers/all-MiniLM-L6-v2"


class MpNet(Embeddings):
    name = "sentence-transformers/all-mpnet-base-v2"


class MultilingualMiniLm(Embeddings):
    name = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


class E5(Embeddings):
    name = "intfloat/e5-small-v2"


class Roberta(Embeddings):
    name, reference = "FacebookAI/roberta-base", Encoder


class XlmRoberta(Embeddings):
    name, reference = "FacebookAI/xlm-roberta-base", Encoder


class ModernBert(Embeddings):
    name, reference = "answerdotai/ModernBERT-base", Encoder

    def test_embeddings(self) -> None:
        """Against fp64. On the line of Japanese and Korean, transformers in fp32 is itself 1e-5 away from that."""
        reference = Encoder(self.name)
        reference.model.double()
        report("embeddings", len(TEXTS), self.assert_embeds(self.name, TEXTS, reference.embed(TEXTS)))

    def test_longest_text(self) -> None:
        reference = Encoder(self.name)
        texts = [" ".join(shared_lines(CORPORA[0])[:600] or 64 * SENTENCES)]
        self.assertGreater(len(reference.tokenizer(texts[0]).input_ids), 8192)
        report("8,192 tokens", 1, self.assert_embeds(self.name, texts, reference.embed(texts)))


class Labels(EncoderTest):
    name: str

    def test_texts(self) -> None:
        report("logits", len(TEXTS), self.assert_classifies(self.name, TEXTS, Classifier(self.name)))

    def test_pairs(self) -> None:
        pairs = [*TEXT_PAIRS, *pairwise(LINES[:13]), (TEXTS[-1], NAMES[0]), (TEXTS[-1], TEXTS[-1])]
        report("logits of pairs", len(pairs), self.assert_classifies_pairs(self.name, pairs, Classifier(self.name)))

    def test_export(self) -> None:
        folder = self.exported(self.name, AutoModelForSequenceClassification)
        self.assert_classifies(self.name, NAMES, Classifier(folder))


class Reranker(Labels):
    name = "cross-encoder/ms-marco-MiniLM-L6-v2"


class Sentiment(Labels):
    name = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"


class Entities(EncoderTest):
    name = "dslim/bert-base-NER"

    def test_tokens_and_spans(self) -> None:
        reference = Tagger(self.name)
        self.assertEqual([span["text"] for span in reference.spans(NAMES[0])][-1], "London")
        report("logits", len(TEXTS), self.assert_tags(self.name, TEXTS, reference))

    def test_export(self) -> None:
        self.assert_tags(self.name, NAMES, Tagger(self.exported(self.name, AutoModelForTokenClassification)))


if __name__ == "__main__":
    unittest.main()
