"""What PyTorch's workers on a GPU share: the device, their name, and how they report a way that fails."""

import sys
import traceback
from collections.abc import Callable
from typing import Any

import torch

DEVICE = torch.device("cuda")
DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16}


def greeting() -> dict[str, Any]:
    if not torch.cuda.is_available():
        sys.exit(f"PyTorch {torch.__version__} in {sys.executable} sees no GPU; choose another with --python")
    return {"name": f"PyTorch {torch.__version__}"}


def attempt(check: Callable[[], dict[str, float]]) -> dict[str, float] | str:
    """What `check` returns once the GPU has finished, or else why it failed."""
    try:
        errors = check()
        torch.cuda.synchronize()
    except Exception as error:
        traceback.print_exc()
        return f"{type(error).__name__}: {error}".splitlines()[0][:300]
    return errors
