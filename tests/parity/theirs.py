"""transformers in fp32, as the parity suite calls it."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer


class Reference:
    def __init__(self, name: object) -> None:
        self.model = AutoModelForSeq2SeqLM.from_pretrained(name, dtype=torch.float32).eval()
        self.tokenizer = AutoTokenizer.from_pretrained(name)
        self.limit = getattr(self.model.config, "max_position_embeddings", None)

    def sources(self, lines: Sequence[str]) -> Any:
        cuts = self.limit is not None
        return self.tokenizer(list(lines), return_tensors="pt", padding=True, truncation=cuts, max_length=self.limit)

    @torch.inference_mode()
    def logits(self, source: str, target: str) -> Tensor:
        labels = self.tokenizer(text_target=[target], return_tensors="pt").input_ids
        return self.model(**self.sources([source]), labels=labels).logits[0]

    @torch.inference_mode()
    def log_probabilities(self, source: str, ids: Sequence[int]) -> Tensor:
        """Of every token, at each place of an output and at its end."""
        labels = torch.tensor([[*ids, self.model.config.eos_token_id]])
        return self.model(**self.sources([source]), labels=labels).logits[0].log_softmax(-1)

    @torch.inference_mode()
    def generate(self, lines: Sequence[str], batch: int = 1, **settings: Any) -> list[dict[str, Any]]:
        """Each output's ids without the start and the end, its text, and from a beam its score."""
        results = []
        for first in range(0, len(lines), batch):
            inputs = self.sources(lines[first : first + batch])
            found = self.model.generate(**inputs, return_dict_in_generate=True, output_scores=True, **settings)
            for i, row in enumerate(found.sequences.tolist()):
                end = self.model.config.eos_token_id
                ids = row[1 : [*row, end].index(end, 1)]
                result = {"ids": ids, "text": self.tokenizer.decode(ids, skip_special_tokens=True)}
                results.append(
                    result | ({"score": found.sequences_scores[i].item()} if "sequences_scores" in found else {})
                )
        return results
