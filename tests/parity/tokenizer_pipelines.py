"""Small tokenizers with the steps of each family, learned from the suite's own sentences."""

import json
from collections.abc import Callable
from typing import Any

from texts import PAIRS
from tokenizers import Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers

SENTENCES = [text for pair in PAIRS for text in pair] + ["1  22\n\n 日本"] * 3
BYTES = [f"<0x{byte:02X}>" for byte in range(256)]
WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|DIGITS| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)


def learned(model: Any, trainer: Any, **steps: Any) -> Tokenizer:
    tokenizer = Tokenizer(model)
    for stage, step in steps.items():
        setattr(tokenizer, stage, step)
    tokenizer.train_from_iterator(SENTENCES, trainer)
    return tokenizer


def without_byte_tokens(tokenizer: Tokenizer) -> Tokenizer:
    """A trainer takes the pieces for bytes only as special tokens, which they must not stay."""
    content = json.loads(tokenizer.to_str())
    content["added_tokens"] = [token for token in content["added_tokens"] if token["content"] not in BYTES]
    content["model"]["byte_fallback"] = True
    return Tokenizer.from_str(json.dumps(content))


def bert() -> Tokenizer:
    special = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    return learned(
        models.WordPiece(unk_token="[UNK]"),
        trainers.WordPieceTrainer(vocab_size=200, special_tokens=special, show_progress=False),
        normalizer=normalizers.BertNormalizer(),
        pre_tokenizer=pre_tokenizers.BertPreTokenizer(),
        post_processor=processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2)),
        decoder=decoders.WordPiece(),
    )


def of_bytes(special: list[str], model: Any, **steps: Any) -> Tokenizer:
    letters = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(vocab_size=420, special_tokens=special, initial_alphabet=letters, show_progress=False)
    return learned(model, trainer, decoder=decoders.ByteLevel(), **steps)


def gpt2() -> Tokenizer:
    splitter = pre_tokenizers.ByteLevel(add_prefix_space=False)
    return of_bytes(["<|endoftext|>"], models.BPE(), pre_tokenizer=splitter, post_processor=processors.ByteLevel())


def words_of_bytes(digits: str) -> Any:
    split = pre_tokenizers.Split(Regex(WORDS.replace("DIGITS", digits)), "isolated")
    return pre_tokenizers.Sequence([split, pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)])


def opening_with(token: str, number: int) -> Any:
    return processors.TemplateProcessing(f"{token} $A", f"{token} $A {token}:1 $B:1", [(token, number)])


def llama3() -> Tokenizer:
    """It has lost some merges, so that `ignore_merges` matters."""
    tokenizer = of_bytes(
        ["<s>", "</s>"],
        models.BPE(ignore_merges=True),
        pre_tokenizer=words_of_bytes(r"\p{N}{1,3}"),
        post_processor=processors.Sequence([processors.ByteLevel(trim_offsets=False), opening_with("<s>", 0)]),
    )
    content = json.loads(tokenizer.to_str())
    del content["model"]["merges"][::5]
    return Tokenizer.from_str(json.dumps(content))


def qwen2() -> Tokenizer:
    return of_bytes(
        ["<|endoftext|>", "<|im_start|>", "<|im_end|>"],
        models.BPE(),
        normalizer=normalizers.NFC(),
        pre_tokenizer=words_of_bytes(r"\p{N}"),
        post_processor=processors.ByteLevel(trim_offsets=False),
    )


def with_byte_fallback(byte_pieces: list[str], **steps: Any) -> Tokenizer:
    undo = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse(), decoders.Strip(" ", left=1)]
    special = ["<unk>", "<s>", "</s>", *byte_pieces]
    tokenizer = learned(
        models.BPE(unk_token="<unk>", fuse_unk=True),
        trainers.BpeTrainer(vocab_size=200 + len(byte_pieces), special_tokens=special, show_progress=False),
        post_processor=opening_with("<s>", 1),
        decoder=decoders.Sequence(undo),
        **steps,
    )
    return without_byte_tokens(tokenizer)


def llama(byte_pieces: list[str] = BYTES) -> Tokenizer:
    marks = normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])
    return with_byte_fallback(byte_pieces, normalizer=marks)


def mistral() -> Tokenizer:
    return with_byte_fallback(BYTES, pre_tokenizer=pre_tokenizers.Metaspace(prepend_scheme="first", split=False))


def unigram(byte_pieces: list[str]) -> Tokenizer:
    special = ["<s>", "<pad>", "</s>", "<unk>", *byte_pieces]
    return learned(
        models.Unigram(),
        trainers.UnigramTrainer(vocab_size=400, special_tokens=special, unk_token="<unk>", show_progress=False),
        normalizer=normalizers.NFKC(),
        pre_tokenizer=pre_tokenizers.Metaspace(),
        decoder=decoders.Sequence([decoders.ByteFallback(), decoders.Metaspace()]),
    )


PIPELINES: dict[str, Callable[[], Tokenizer]] = {
    "bert": bert,
    "gpt2": gpt2,
    "llama": llama,
    "llama without bytes": lambda: llama([]),
    "llama3": llama3,
    "mistral": mistral,
    "qwen2": qwen2,
    "xlm-roberta": lambda: unigram([]),
    "unigram with bytes": lambda: without_byte_tokens(unigram(BYTES)),
}
