"""Finds the GPU and the tools that run.py needs, and their versions."""

import os
import re
import shutil
import subprocess
import sys

PYTORCH = "import torch, triton; print(f'{torch.__version__}, Triton {triton.__version__}')"


def output_of(*command: str) -> str:
    """Empty if the command is missing or fails."""
    try:
        return subprocess.run(command, capture_output=True, text=True, timeout=60, check=True).stdout.strip()
    except (OSError, subprocess.SubprocessError):
        return ""


def find_nvcc() -> str:
    return os.environ.get("CUDACXX") or shutil.which("nvcc") or "/usr/local/cuda/bin/nvcc"


def describe_machine(python: str) -> dict[str, str]:
    """Ends the program at once if there is no GPU, or nothing to build with."""
    first = os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0]
    query = "--query-gpu=name,compute_cap,memory.total,driver_version"
    gpu = output_of("nvidia-smi", f"--id={first}", query, "--format=csv,noheader")
    if not gpu:
        sys.exit("There is no GPU here: nvidia-smi is missing, or lists none. Nothing was built or measured")
    machine = dict(zip(("GPU", "compute capability", "GPU memory", "driver"), gpu.split(", "), strict=True))

    tools = {"nvcc": find_nvcc(), "C++ compiler": os.environ.get("CXX", "c++"), "CMake": "cmake", "Ninja": "ninja"}
    for name, tool in tools.items():
        version = re.search(r"\d+\.\d+\.\d+", output_of(tool, "--version"))
        if version is None:
            sys.exit(f"{name} is needed, but {tool} does not run. Nothing was built or measured")
        machine[name] = version[0]
    return machine | {"PyTorch": output_of(python, "-c", PYTORCH) or "not found", "CPU cores": str(os.cpu_count())}
