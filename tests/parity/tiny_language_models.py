#!/usr/bin/env python3
"""Has transformers write a tiny language model of each family, and what it computes with them, for the offline tests.

build/parity-5/bin/python tests/parity/tiny_language_models.py tests/pipeline/pretrained
"""

import json
import random
import sys
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors.torch import save_file
from texts import PAIRS
from their_language_model import LanguageReference
from tokenizers import ByteLevelBPETokenizer, SentencePieceBPETokenizer, Tokenizer, processors

# Each has a line break, and characters that take several tokens.
TEXTS = [f"{english}\n{' '.join(german.split()[:3])} \u2603" for english, german in PAIRS]
PROMPTS = ["The", "Two boys ", " Snow covers", "Good night!\n", "Why is the bakery closed today?\nWarum", ""]
LONG_TEXT = " ".join(TEXTS[:2])

SEARCHES: list[dict[str, Any]] = [
    {"max_new_tokens": 50},
    {"max_length": 40, "min_length": 36, "repetition_penalty": 1.5},
    {"max_new_tokens": 12, "min_new_tokens": 9, "no_repeat_ngram_size": 2, "encoder_repetition_penalty": 1.2},
    {"num_beams": 3, "max_length": 44, "length_penalty": 2.0, "early_stopping": "never"},
]

CHATS = [
    [{"role": "user", "content": "Good night!"}],
    [
        {"role": "system", "content": "Sing."},
        {"role": "user", "content": "\nTwo  boys "},
        {"role": "assistant", "content": ""},
        {"role": "system", "content": "Stop."},
        {"role": "user", "content": "Why?"},
    ],
]

TURN = "{{ '<|im_start|>' + message['role'] + '\\n' + message['content'] + '<|im_end|>' + '\\n' }}"
OWN_SYSTEM = "{{ '<|im_start|>system\\nDon\\'t wake the dog.<|im_end|>\\n' }}"
OPEN_ANSWER = "{% if add_generation_prompt %}{{ '<|im_start|>assistant\\n' }}{% endif %}"

AS_SMOLLM2 = (
    "{{ bos_token }}{% for message in messages %}{% if loop.first and messages[0]['role'] != 'system' %}"
    + f"{OWN_SYSTEM}{{% endif %}}{TURN}{{% endfor %}}{OPEN_ANSWER}"
)
AS_QWEN25 = "\n".join(
    [
        "{%- if tools %}{%- for tool in tools %}{{- tool | tojson }}{%- endfor %}",
        "{%- else %}",
        "    {%- if messages[0]['role'] == 'system' %}",
        "        {{- '<|im_start|>system\\n' + messages[0]['content'] + '<|im_end|>\\n' }}",
        "    {%- else %}" + OWN_SYSTEM,
        "    {%- endif %}",
        "{%- endif %}",
        "{%- for message in messages %}",
        '    {%- if (message.role == "user") or (message.role == "system" and not loop.first)',
        '        or (message.role == "assistant" and not message.tool_calls) %}' + TURN,
        '    {%- elif message.role == "assistant" %}{%- if message.content %}call{%- else %}{{ "}}" }}{%- endif %}',
        '    {%- elif message.role == "tool" %}result',
        "    {%- endif %}",
        "{%- endfor %}",
        OPEN_ANSWER + "\n",
    ]
)

SIZES = {"hidden_size": 16, "intermediate_size": 24, "num_hidden_layers": 2, "max_position_embeddings": 256}
CHATML = ["<|im_start|>", "<|im_end|>"]


def learned(learner: Any, size: int) -> tuple[dict[str, int], list[tuple[str, str]]]:
    """Its pieces and merges."""
    learner.train_from_iterator([text[:-2] for text in TEXTS], size, special_tokens=[], show_progress=False)
    model = json.loads(learner.to_str())["model"]
    return model["vocab"], [tuple(merge) for merge in model["merges"]]


def markers(tokenizer: Any) -> dict[str, int]:
    return {
        "vocab_size": len(tokenizer),
        "bos_token_id": tokenizer.bos_token_id,
        "eos_token_id": tokenizer.eos_token_id,
    }


def gpt2() -> tuple[Any, Any]:
    tokenizer = transformers.GPT2Tokenizer(*learned(ByteLevelBPETokenizer(), 310))
    config = transformers.GPT2Config(n_embd=16, n_inner=24, n_layer=2, n_head=2, n_positions=96, **markers(tokenizer))
    return tokenizer, transformers.GPT2LMHeadModel(config)


def llama() -> tuple[Any, Any]:
    """As Llama 3: pieces of bytes after a start token, grouped keys, and scaled rotary positions."""
    learner = ByteLevelBPETokenizer()
    learned(learner, 310)
    steps = Tokenizer.from_str(learner.to_str())
    steps.add_special_tokens(["<|begin|>", *CHATML])
    start = ("<|begin|>", steps.token_to_id("<|begin|>"))
    steps.post_processor = processors.TemplateProcessing(single="<|begin|> $A", special_tokens=[start])
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=steps, bos_token="<|begin|>", eos_token="<|im_end|>", chat_template=AS_SMOLLM2
    )
    rope = {"rope_type": "llama3", "rope_theta": 500.0, "factor": 8.0, "original_max_position_embeddings": 32}
    config = transformers.LlamaConfig(
        num_attention_heads=4,
        num_key_value_heads=2,
        head_dim=8,
        rope_parameters=rope | {"low_freq_factor": 1.0, "high_freq_factor": 4.0},
        **SIZES,
        **markers(tokenizer),
    )
    return tokenizer, transformers.LlamaForCausalLM(config)


def mistral() -> tuple[Any, Any]:
    """With pieces of characters that fall back to bytes, and a window that is shorter than the texts."""
    pieces, merges = learned(SentencePieceBPETokenizer(), 100)
    entries = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256)), *pieces]
    tokenizer = transformers.LlamaTokenizer(
        {piece: i for i, piece in enumerate(entries)},
        merges,
        add_bos_token=True,
        chat_template="{% for message in messages %}[INST] {{ message.content }} [/INST]{% endfor %}",
    )
    config = transformers.MistralConfig(
        num_attention_heads=2, num_key_value_heads=1, sliding_window=6, **SIZES, **markers(tokenizer)
    )
    return tokenizer, transformers.MistralForCausalLM(config)


def qwen2() -> tuple[Any, Any]:
    """With spare rows in a tied table, and a second end token."""
    tokenizer = transformers.Qwen2Tokenizer(
        *learned(ByteLevelBPETokenizer(), 310), eos_token="<|im_end|>", chat_template=AS_QWEN25
    )
    tokenizer.add_tokens(CHATML, special_tokens=True)
    ids = markers(tokenizer) | {"vocab_size": len(tokenizer) + 3, "bos_token_id": tokenizer.pad_token_id}
    config = transformers.Qwen2Config(
        num_attention_heads=2, num_key_value_heads=1, tie_word_embeddings=True, **SIZES, **ids
    )
    model = transformers.Qwen2ForCausalLM(config)
    model.generation_config.eos_token_id = [tokenizer.convert_tokens_to_ids("?"), tokenizer.eos_token_id]
    return tokenizer, model


def train_briefly(tokenizer: Any, model: Any, steps: int) -> None:
    """Until it writes whole characters and ends, but not until it is sure of its texts."""
    optimizer = torch.optim.Adam(model.parameters(), 1e-2)
    texts = [[*tokenizer(text).input_ids, tokenizer.eos_token_id] for text in TEXTS]
    for _ in range(steps):
        rows = [torch.tensor(ids) for ids in random.sample(texts, 8)]
        labels = torch.nn.utils.rnn.pad_sequence(rows, batch_first=True, padding_value=-100)
        model(labels.clamp(min=0), labels=labels).loss.backward()
        optimizer.step()
        optimizer.zero_grad()


def record(folder: Path, has_chatml: bool) -> None:
    reference = LanguageReference(folder)
    prompts = [reference.ids(prompt) for prompt in PROMPTS]
    chats = CHATS if has_chatml else []
    chat_ids = [reference.chat_ids(messages) for messages in chats]
    answers = reference.generate(chat_ids, max_new_tokens=12)
    expected = {
        "text": LONG_TEXT,
        "ids": reference.ids(LONG_TEXT),
        "prompts": PROMPTS,
        "searches": [{"settings": each, "outputs": reference.generate(prompts, **each)} for each in SEARCHES],
        "chats": [{"messages": m, "ids": i, "answer": a} for m, i, a in zip(chats, chat_ids, answers, strict=True)],
    }
    (folder / "expected.json").write_text(json.dumps(expected, separators=(",", ":")) + "\n", encoding="utf-8")
    save_file({"logits": reference.logits(expected["ids"])[-4:]}, folder / "expected.safetensors")


def main(root: Path) -> None:
    for make in (gpt2, llama, mistral, qwen2):
        random.seed(1)
        torch.manual_seed(1)
        folder = root / make.__name__
        tokenizer, model = make()
        train_briefly(tokenizer, model, 200)
        tokenizer.save_pretrained(folder)
        Tokenizer.from_file(str(folder / "tokenizer.json")).save(str(folder / "tokenizer.json"), pretty=False)
        model.to(torch.bfloat16 if make in (llama, mistral) else torch.float32).save_pretrained(folder)
        record(folder, has_chatml=make in (llama, qwen2))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
