#!/usr/bin/env python3
"""Has peft write adapters for the tiny models, and the logits that it computes with them, for the offline tests.

build/parity-5/bin/python tests/parity/tiny_adapters.py tests/pipeline/pretrained
"""

import json
import sys
from pathlib import Path
from typing import Any

import peft
import torch
from safetensors.torch import save_file
from texts import PAIRS
from theirs import Reference

ADAPTERS: dict[str, dict[str, Any]] = {
    "t5": {
        "target_modules": ["q", "wo", "embed_tokens", "relative_attention_bias"],
        "modules_to_save": ["final_layer_norm"],
        "use_rslora": True,
        "rank_pattern": {r"decoder\..*\.q": 3},
        "alpha_pattern": {"wo": 1},
    },
    "bart": {"target_modules": r".*\.(fc1|v_proj)", "use_dora": True, "bias": "lora_only"},
    "marian": {"target_modules": ["fc2"], "lora_bias": True, "layers_to_transform": [1]},
}


def save_random_adapter(model: Any, folder: Path, **config: Any) -> None:
    """Everything that peft would train is moved a little from where it starts."""
    adapted = peft.get_peft_model(model, peft.LoraConfig(task_type="SEQ_2_SEQ_LM", r=2, lora_alpha=3, **config))
    with torch.no_grad():
        for parameter in adapted.parameters():
            if parameter.requires_grad:
                parameter += 0.1 * torch.randn_like(parameter)
    adapted.save_pretrained(folder)
    (folder / "README.md").unlink()


def with_adapter(reference: Reference, folder: Path) -> Reference:
    reference.model = peft.PeftModel.from_pretrained(reference.model, folder).eval()
    return reference


def main(root: Path) -> None:
    for family, config in ADAPTERS.items():
        torch.manual_seed(1)
        folder = root / f"{family}-lora"
        save_random_adapter(Reference(root / family).model, folder, **config)
        logits = with_adapter(Reference(root / family), folder).logits(*PAIRS[0])
        save_file({"logits": logits}, folder / "expected.safetensors")
        file = folder / "adapter_config.json"
        settings = json.loads(file.read_text(encoding="utf-8")) | {"base_model_name_or_path": f"tiny/{family}"}
        file.write_text(json.dumps(settings, indent=2) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
