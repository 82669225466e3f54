"""LoRA adapters of every kind that we merge, against peft with the adapter attached."""

import shutil
import unittest
from typing import Any

import torch
from folders import TINY, FolderTest
from peft import AutoPeftModelForSeq2SeqLM
from theirs import Reference
from tiny_adapters import ADAPTERS, save_random_adapter, with_adapter

CASES: list[tuple[str, dict[str, Any]]] = [
    *ADAPTERS.items(),
    ("flan", {}),
    ("flan", {"target_modules": "all-linear", "use_dora": True, "use_rslora": True}),
    ("flan", {"target_modules": ["k", "v"], "exclude_modules": r"encoder\..*", "init_lora_weights": "gaussian"}),
    ("flan", {"target_modules": ["q"], "layers_to_transform": 0, "layers_pattern": "block"}),
    ("t5", {"target_modules": ["lm_head", "shared"]}),
    ("t5", {"modules_to_save": ["shared"]}),
    ("t5", {"modules_to_save": ["lm_head"]}),
    ("bart", {"target_modules": ["embed_tokens", "q_proj"], "bias": "all"}),
    ("bart", {"modules_to_save": ["embed_tokens", "lm_head", "layernorm_embedding"]}),
    ("marian", {"target_modules": ["embed_tokens", "out_proj"], "fan_in_fan_out": True}),
]


class Adapters(FolderTest):
    def test_alone_and_beside_the_base(self) -> None:
        for family, config in CASES:
            with self.subTest(family=family, **config):
                base, adapter = self.copy(family), self.new_folder()
                save_random_adapter(Reference(base).model, adapter, **config)
                reference = with_adapter(Reference(base), adapter)
                self.assert_same_logits(adapter, reference)
                shutil.copytree(adapter, base, dirs_exist_ok=True)
                self.assert_same_logits(base, reference)

    def test_added_tokens(self) -> None:
        for family in ("t5", "flan", "bart"):
            with self.subTest(family=family):
                reference, adapter = Reference(TINY / family), self.new_folder()
                reference.tokenizer.add_tokens(["harbour", "pigeons", "bakery", "Tauben", "Hafenstadt"])
                reference.model.resize_token_embeddings(len(reference.tokenizer), mean_resizing=False)
                save_random_adapter(reference.model, adapter)
                reference.tokenizer.save_pretrained(adapter)
                reference.model = AutoPeftModelForSeq2SeqLM.from_pretrained(adapter, dtype=torch.float32).eval()
                self.assert_same_logits(adapter, reference)


if __name__ == "__main__":
    unittest.main()
