#!/usr/bin/env python3
"""Has transformers write a tiny random encoder of each family, and what it computes with them, for the offline tests.

build/parity-5/bin/python tests/parity/tiny_encoders.py tests/pipeline/pretrained
"""

import json
import sys
from collections import Counter
from pathlib import Path
from typing import Any

import tokenizers
import torch
import transformers
from safetensors.torch import save_file
from texts import PAIRS
from their_encoders import Classifier, Embedder, Tagger, randomize
from tiny_models import ENGLISH, GERMAN, learn_pieces

TEXTS = [
    "Good night!",
    "Snow covers the roof of the barn.",
    "Die Fähre, café \u65e5",
    "The bridge was repaired after the flood in May.",
]
POSITIONS = 48
SIZES = {"hidden_size": 16, "num_attention_heads": 2, "num_hidden_layers": 2, "intermediate_size": 20}
BERT_MARKERS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
ROBERTA_MARKERS = ["<s>", "<pad>", "</s>", "<unk>"]


def write_json(file: Path, value: Any) -> None:
    file.parent.mkdir(exist_ok=True)
    file.write_text(json.dumps(value, separators=(",", ":")) + "\n", encoding="utf-8")


def word_pieces(markers: list[str], lower: bool) -> dict[str, int]:
    """Every letter and the most frequent pairs of them, as the trainer of tokenizers differs from run to run."""
    text = tokenizers.normalizers.BertNormalizer(lowercase=lower).normalize_str(" ".join(ENGLISH + GERMAN[:1]))
    words = [word for word, _ in tokenizers.pre_tokenizers.BertPreTokenizer().pre_tokenize_str(text)]
    letters, longer = set(), Counter[str]()
    for word in words:
        for i in range(len(word)):
            mark = "##" if i else ""
            letters |= {word[i], mark + word[i]}
            longer.update(mark + word[i:end] for end in range(i + 2, min(i + 3, len(word)) + 1))
    pieces = [*markers, *sorted(letters), *(piece for piece, _ in longer.most_common())]
    return {piece: i for i, piece in enumerate(pieces[:150])}


def bert_tokenizer(lower: bool = True, kind: Any = transformers.BertTokenizer) -> Any:
    return kind(word_pieces(BERT_MARKERS, lower), do_lower_case=lower)


def byte_pairs(markers: list[str]) -> Any:
    learner = tokenizers.ByteLevelBPETokenizer()
    learner.train_from_iterator(ENGLISH + GERMAN, 380, special_tokens=markers, show_progress=False)
    return tokenizers.Tokenizer.from_str(learner.to_str())


def labels(*names: str) -> dict[str, Any]:
    return {"id2label": dict(enumerate(names)), "label2id": {name: i for i, name in enumerate(names)}}


def bert_config(tokenizer: Any, **keys: Any) -> Any:
    return transformers.BertConfig(vocab_size=len(tokenizer), max_position_embeddings=POSITIONS, **SIZES, **keys)


def roberta_keys(tokenizer: Any) -> dict[str, Any]:
    """Its positions start after the padding's id."""
    return SIZES | {"vocab_size": len(tokenizer), "max_position_embeddings": POSITIONS + 2, "layer_norm_eps": 1e-5}


def write_modules(folder: Path, pooling: str, after: list[str]) -> None:
    """In the long-standing form of sentence-transformers, which most published folders have."""
    kinds = ["Transformer", "Pooling", *after]
    modules = [
        {"idx": i, "name": str(i), "path": f"{i}_{kind}" if i else "", "type": f"sentence_transformers.models.{kind}"}
        for i, kind in enumerate(kinds)
    ]
    write_json(folder / "modules.json", modules)
    modes = {f"pooling_mode_{mode}": mode == pooling for mode in ("cls_token", "mean_tokens", "max_tokens")}
    write_json(folder / "1_Pooling" / "config.json", {"word_embedding_dimension": 16} | modes)


def bert(folder: Path) -> tuple[Any, Any]:
    write_modules(folder, "mean_tokens", ["Dense", "Normalize"])
    dense = {"in_features": 16, "out_features": 12, "bias": True}
    write_json(folder / "2_Dense" / "config.json", dense | {"activation_function": "torch.nn.modules.activation.Tanh"})
    weights = {"linear.weight": 0.25 * torch.randn(12, 16), "linear.bias": 0.2 * torch.randn(12)}
    save_file(weights, folder / "2_Dense" / "model.safetensors")
    write_json(folder / "sentence_bert_config.json", {"max_seq_length": 32, "do_lower_case": False})
    prompts = {"prompts": {"query": "why? ", "passage": "the "}, "default_prompt_name": None}
    write_json(folder / "config_sentence_transformers.json", prompts)
    tokenizer = bert_tokenizer()
    return tokenizer, transformers.BertModel(bert_config(tokenizer))


def bert_ner(_: Path) -> tuple[Any, Any]:
    tokenizer = bert_tokenizer(lower=False)
    config = bert_config(tokenizer, **labels("O", "B-PER", "I-PER", "B-LOC", "I-LOC"))
    return tokenizer, transformers.BertForTokenClassification(config)


def bert_rerank(_: Path) -> tuple[Any, Any]:
    tokenizer = bert_tokenizer()
    return tokenizer, transformers.BertForSequenceClassification(bert_config(tokenizer, num_labels=1))


def distilbert(_: Path) -> tuple[Any, Any]:
    tokenizer = bert_tokenizer(kind=transformers.DistilBertTokenizer)
    sizes = {"dim": 16, "n_heads": 2, "n_layers": 2, "hidden_dim": 20, "max_position_embeddings": POSITIONS}
    config = transformers.DistilBertConfig(vocab_size=len(tokenizer), **sizes, **labels("NEGATIVE", "POSITIVE"))
    return tokenizer, transformers.DistilBertForSequenceClassification(config)


def roberta(_: Path) -> tuple[Any, Any]:
    learned = json.loads(byte_pairs([*ROBERTA_MARKERS, "<mask>"]).to_str())["model"]
    tokenizer = transformers.RobertaTokenizer(learned["vocab"], [tuple(merge) for merge in learned["merges"]])
    names = labels("contradiction", "neutral", "entailment")
    config = transformers.RobertaConfig(type_vocab_size=1, **roberta_keys(tokenizer), **names)
    return tokenizer, transformers.RobertaForSequenceClassification(config)


def xlm_roberta(folder: Path) -> tuple[Any, Any]:
    pieces = folder / "sentencepiece.bpe.model"
    learn_pieces(ENGLISH + GERMAN, pieces, 150)
    tokenizer = transformers.XLMRobertaTokenizer.from_pretrained(folder)
    pieces.unlink()
    config = transformers.XLMRobertaConfig(type_vocab_size=1, **roberta_keys(tokenizer))
    return tokenizer, transformers.XLMRobertaForMaskedLM(config)


def mpnet(folder: Path) -> tuple[Any, Any]:
    write_modules(folder, "cls_token", [])
    write_json(folder / "sentence_bert_config.json", {"max_seq_length": POSITIONS, "do_lower_case": False})
    tokenizer = transformers.MPNetTokenizer(word_pieces([*ROBERTA_MARKERS, "[UNK]", "<mask>"], lower=True))
    return tokenizer, transformers.MPNetModel(transformers.MPNetConfig(**roberta_keys(tokenizer)))


def modernbert(_: Path) -> tuple[Any, Any]:
    steps = byte_pairs(BERT_MARKERS)
    steps.normalizer = tokenizers.normalizers.NFC()
    steps.post_processor = tokenizers.processors.TemplateProcessing(
        single="[CLS] $A [SEP]", pair="[CLS] $A [SEP] $B [SEP]", special_tokens=[("[CLS]", 2), ("[SEP]", 3)]
    )
    markers = {f"{marker[1:-1].lower()}_token": marker for marker in BERT_MARKERS}
    inputs = ["input_ids", "attention_mask"]
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=steps, model_input_names=inputs, **markers)
    config = transformers.ModernBertConfig(
        vocab_size=len(tokenizer),
        max_position_embeddings=POSITIONS,
        global_attn_every_n_layers=3,
        local_attention=8,
        classifier_pooling="mean",
        **SIZES | {"num_hidden_layers": 4},
        **{"pad_token_id": 0, "cls_token_id": 2, "bos_token_id": 2, "sep_token_id": 3, "eos_token_id": 3},
        **labels("bad", "fair", "good"),
    )
    return tokenizer, transformers.ModernBertForSequenceClassification(config)


def rounded(value: Any) -> Any:
    """To the digits that a float holds."""
    return json.loads(json.dumps(value, default=torch.Tensor.tolist), parse_float=lambda x: float(f"{float(x):.8g}"))


def record(folder: Path, architecture: str) -> None:
    embedder = Embedder(folder)
    expected = {"texts": TEXTS, "ids": embedder.tokenizer(TEXTS).input_ids, "embeddings": embedder.embed(TEXTS)}
    if folder.name == "bert":
        expected["query_embeddings"] = embedder.embed(TEXTS, prompt_name="query")
    if architecture.endswith("SequenceClassification"):
        classifier = Classifier(folder)
        pairs = [PAIRS[14], (TEXTS[1], TEXTS[0])]
        expected |= {"logits": classifier.logits(TEXTS), "pairs": pairs, "pair_logits": classifier.logits(pairs)}
    if architecture.endswith("TokenClassification"):
        tagger = Tagger(folder)
        expected |= {"token_logits": list(map(tagger.logits, TEXTS)), "spans": list(map(tagger.spans, TEXTS))}
    write_json(folder / "expected.json", rounded(expected))


@torch.no_grad()
def balance_labels(model: Any, tokenizer: Any) -> None:
    """So that each label wins at some tokens, and spans start, go on and end."""
    logits = [model(**tokenizer(text, return_tensors="pt")).logits[0] for text in TEXTS]
    model.classifier.bias -= torch.cat(logits).mean(0)


def keep_only_vocab_txt(folder: Path, tokenizer: Any) -> None:
    (folder / "tokenizer.json").unlink()
    pieces = tokenizer.convert_ids_to_tokens(range(len(tokenizer)))
    (folder / "vocab.txt").write_text("".join(piece + "\n" for piece in pieces), encoding="utf-8")


def main(root: Path) -> None:
    for make in (bert, bert_ner, bert_rerank, distilbert, roberta, xlm_roberta, mpnet, modernbert):
        torch.manual_seed(1)
        folder = root / make.__name__.replace("_", "-")
        folder.mkdir(parents=True)
        tokenizer, model = make(folder)
        tokenizer.model_max_length = POSITIONS
        tokenizer.save_pretrained(folder)
        randomize(model).eval()
        if make is bert_ner:
            balance_labels(model, tokenizer)
            keep_only_vocab_txt(folder, tokenizer)
        else:
            tokenizer.backend_tokenizer.save(str(folder / "tokenizer.json"), pretty=False)
        model.save_pretrained(folder)
        record(folder, type(model).__name__)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
