"""A language model of transformers in fp32, as the parity suite calls it."""

import copy
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from transformers import AutoModelForCausalLM, AutoTokenizer


class LanguageReference:
    def __init__(self, name: object) -> None:
        self.model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32).eval()
        self.tokenizer = AutoTokenizer.from_pretrained(name)

    def ids(self, text: str) -> list[int]:
        """An empty prompt is the start token, as in `generate` without inputs."""
        return self.tokenizer(text).input_ids or [self.model.generation_config.bos_token_id]

    def chat_ids(self, messages: Sequence[dict[str, str]]) -> list[int]:
        encoded = self.tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_dict=True)
        return list(encoded["input_ids"])

    @torch.inference_mode()
    def logits(self, ids: Sequence[int]) -> Tensor:
        return self.model(torch.tensor([ids])).logits[0]

    @torch.inference_mode()
    def exact_logits(self, ids: Sequence[int]) -> Tensor:
        """In double precision."""
        return copy.deepcopy(self.model).double()(torch.tensor([ids])).logits[0]

    @torch.inference_mode()
    def generate(self, prompts: Sequence[list[int]], **settings: Any) -> list[dict[str, Any]]:
        """Each output's new ids without the model's end token, the text that they add, and from a beam its score.

        Only prompts of one length share a batch, as padding would count for the lengths and the rules on repeats.
        """
        places = defaultdict(list)
        for i, prompt in enumerate(prompts):
            places[len(prompt)].append(i)
        results = {}
        for length, chosen in places.items():
            inputs = torch.tensor([prompts[i] for i in chosen])
            found = self.model.generate(
                inputs,
                attention_mask=torch.ones_like(inputs),
                pad_token_id=0,
                return_dict_in_generate=True,
                output_scores=settings.get("num_beams", 1) > 1,
                **settings,
            )
            for row, i in enumerate(chosen):
                ids = self.until_end(found.sequences[row, length:].tolist(), settings)
                results[i] = {"ids": ids, "text": self.text(prompts[i] + ids).removeprefix(self.text(prompts[i]))}
                if "sequences_scores" in found:
                    results[i]["score"] = found.sequences_scores[row].item()
        return [results[i] for i in range(len(prompts))]

    def text(self, ids: Sequence[int]) -> str:
        return str(self.tokenizer.decode(ids, skip_special_tokens=True))

    def until_end(self, ids: list[int], settings: dict[str, Any]) -> list[int]:
        """Any end token but the model's own stays in the output."""
        ends = torch.tensor(settings.get("eos_token_id", self.model.generation_config.eos_token_id)).flatten().tolist()
        for i, token in enumerate(ids):
            if token in ends:
                return ids[: i if token == self.model.config.eos_token_id else i + 1]
        return ids
