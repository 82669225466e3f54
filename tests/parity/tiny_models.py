#!/usr/bin/env python3
"""Has transformers write a tiny model of each family, and what it computes with them, for the offline tests.

build/parity-4/bin/python tests/parity/tiny_models.py tests/pipeline/pretrained
"""

import io
import json
import random
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import sentencepiece
import torch
import transformers
from safetensors.torch import save_file
from texts import AWKWARD, PAIRS
from theirs import Reference
from tokenizers import ByteLevelBPETokenizer
from transformers.convert_slow_tokenizer import import_protobuf

ENGLISH, GERMAN = ([pair[side] for pair in PAIRS] for side in (0, 1))

SEARCHES: list[dict[str, Any]] = [
    {"num_beams": 1, "max_length": 30},
    {"num_beams": 3, "max_length": 30, "early_stopping": False},
    {"num_beams": 3, "max_length": 30, "early_stopping": True, "length_penalty": 2.0},
    {"num_beams": 3, "max_length": 30, "early_stopping": "never", "length_penalty": 2.0},
    {"num_beams": 2, "max_length": 30, "min_length": 20, "no_repeat_ngram_size": 2, "renormalize_logits": True},
    {"num_beams": 3, "max_new_tokens": 9, "early_stopping": True},
]


def learn_pieces(lines: Sequence[str], path: Path, size: int, **ids: int) -> Any:
    """With a normaliser of one rule, as the usual table alone takes 240 KB."""
    rules = path.with_suffix(".tsv")
    rules.write_text("FB01\t66 69\n", encoding="utf-8")
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(lines),
        model_writer=model,
        vocab_size=size,
        hard_vocab_limit=False,
        character_coverage=1,
        normalization_rule_tsv=str(rules),
        minloglevel=2,
        **ids,
    )
    rules.unlink()
    proto = import_protobuf().ModelProto.FromString(model.getvalue())
    proto.normalizer_spec.ClearField("normalization_rule_tsv")  # a path of this machine
    path.write_bytes(proto.SerializeToString())
    return [piece.piece for piece in proto.pieces]


def t5(folder: Path, flan: bool) -> tuple[Any, Any]:
    learn_pieces(ENGLISH + GERMAN, folder / "spiece.model", 110, pad_id=0, eos_id=1, unk_id=2, bos_id=-1)
    kind = transformers.T5TokenizerFast if flan else transformers.T5Tokenizer
    tokenizer = kind(
        str(folder / "spiece.model"),
        extra_ids=2,
        legacy=True,
        add_prefix_space=True,
        clean_up_tokenization_spaces=not flan,
    )
    config = transformers.T5Config(
        vocab_size=len(tokenizer) + 3,
        d_model=16,
        d_kv=4 if flan else 8,
        num_heads=3 if flan else 2,
        d_ff=20,
        num_layers=2,
        num_decoder_layers=1 if flan else 2,
        relative_attention_num_buckets=8,
        relative_attention_max_distance=12,
        feed_forward_proj="gated-gelu" if flan else "relu",
        tie_word_embeddings=not flan,
        decoder_start_token_id=0,
        task_specific_params={"short": {"prefix": "The ", "num_beams": 2, "max_length": 6}},
    )
    return tokenizer, transformers.T5ForConditionalGeneration(config)


def sizes(dim: int, layers: int, heads: int, ffn: int) -> dict[str, int]:
    shared = {"layers": layers, "attention_heads": heads, "ffn_dim": ffn}
    return {"d_model": dim} | {f"{side}_{key}": n for side in ("encoder", "decoder") for key, n in shared.items()}


def bart(folder: Path) -> tuple[Any, Any]:
    learner = ByteLevelBPETokenizer()
    special = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
    learner.train_from_iterator(ENGLISH + GERMAN + AWKWARD, 400, special_tokens=special, show_progress=False)
    tokenizer = transformers.BartTokenizer(*learner.save_model(str(folder)))
    config = transformers.BartConfig(vocab_size=len(tokenizer), max_position_embeddings=64, **sizes(16, 2, 2, 20))
    model = transformers.BartForConditionalGeneration(config)
    model.generation_config.update(forced_bos_token_id=0, forced_eos_token_id=2)
    return tokenizer, model


def marian(
    folder: Path, sources: Sequence[str], targets: Sequence[str], pieces: int, shape: dict[str, Any]
) -> tuple[Any, Any]:
    """With the ids, the activation and the search of the opus-mt models."""
    files = [folder / name for name in ("source.spm", "target.spm", "vocab.json")]
    both = learn_pieces(sources, files[0], pieces) + learn_pieces(targets, files[1], pieces)
    entries = ["</s>", "<unk>", *sorted(set(both) - {"<s>", "</s>", "<unk>"}), ">>deu<<", "<pad>"]
    files[2].write_text(json.dumps({piece: i for i, piece in enumerate(entries)}), encoding="utf-8")
    pad = len(entries) - 1
    config = transformers.MarianConfig(
        vocab_size=len(entries),
        pad_token_id=pad,
        decoder_start_token_id=pad,
        activation_function="swish",
        scale_embedding=True,
        **shape,
    )
    model = transformers.MarianMTModel(config)
    model.final_logits_bias.normal_(std=0.5)
    model.generation_config.update(num_beams=4, bad_words_ids=[[pad]], forced_eos_token_id=0, renormalize_logits=True)
    return transformers.MarianTokenizer(*map(str, files)), model


def train_briefly(tokenizer: Any, model: Any, pairs: Sequence[tuple[str, str]], steps: int) -> None:
    """Until its outputs differ and end, but not until it is sure of them."""
    optimizer = torch.optim.Adam(model.parameters(), 1e-2)
    for _ in range(steps):
        sources, targets = zip(*random.sample(pairs, 8), strict=True)
        batch = tokenizer(list(sources), text_target=list(targets), padding=True, return_tensors="pt")
        batch.labels[batch.labels == tokenizer.pad_token_id] = -100
        model(**batch).loss.backward()
        optimizer.step()
        optimizer.zero_grad()


def record(folder: Path) -> None:
    reference = Reference(folder)
    tokenizer = reference.tokenizer
    if folder.name == "t5":
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder, use_fast=False)
    texts = []
    for text in [*AWKWARD, *PAIRS[1], "Gute Nacht , it 's late !", "the lighthouse keeper <mask> sleeps"]:
        source = tokenizer(text, add_special_tokens=False).input_ids
        target = tokenizer(text_target=text, add_special_tokens=False).input_ids
        decoded = tokenizer.decode(target, skip_special_tokens=True)
        texts.append({"text": text, "source": source, "target": target, "decoded": decoded})
    own = reference.model.generation_config.to_diff_dict()
    searches = [{"settings": own | each, "outputs": reference.generate(ENGLISH[:8], **each)} for each in SEARCHES]
    expected = {"texts": texts, "pair": PAIRS[0], "sources": ENGLISH[:8], "searches": searches}
    (folder / "expected.json").write_text(json.dumps(expected, separators=(",", ":")) + "\n", encoding="utf-8")
    save_file({"logits": reference.logits(*PAIRS[0])}, folder / "expected.safetensors")


def main(root: Path) -> None:
    makers: dict[str, tuple[Callable[[Path], tuple[Any, Any]], Any, str]] = {
        "t5": (lambda folder: t5(folder, flan=False), torch.float32, "1GB"),
        "flan": (lambda folder: t5(folder, flan=True), torch.bfloat16, "10KB"),
        "bart": (bart, torch.float16, "1GB"),
        "marian": (lambda folder: marian(folder, ENGLISH, GERMAN, 70, sizes(16, 2, 2, 20)), torch.float32, "1GB"),
    }
    for name, (make, dtype, shard) in makers.items():
        random.seed(1)
        torch.manual_seed(1)
        folder = root / name
        folder.mkdir(parents=True)
        tokenizer, model = make(folder)
        train_briefly(tokenizer, model, [(source, " ".join(target.split()[:3])) for source, target in PAIRS], 150)
        if name == "t5":
            tokenizer.add_tokens(["lighthouse"])
        tokenizer.save_pretrained(folder)
        model.to(dtype).save_pretrained(folder, max_shard_size=shard)
        record(folder)
        if name == "flan":
            (folder / "spiece.model").unlink()  # so that tokenizer.json is read
        (folder / "special_tokens_map.json").unlink()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
