"""Finds the installed peers, and the environment in which each is fastest."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from options import BUILD, HERE, LLAMA

SETTINGS = {
    "LLAMA_CPP_LIB_PATH": str(LLAMA / "native" / "bin"),
    "ORT_DISABLE_TELEMETRY": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
}


def find_builds(given: list[Path] | None, modules: list[str]) -> list[Path]:
    """The interpreters that have all of `modules`: those given, or else those of install.sh and this one."""
    candidates = given or [*sorted(BUILD.glob("peers/*/bin/python")), Path(sys.executable)]
    probe = f"import importlib.util; assert all(map(importlib.util.find_spec, {modules}))"
    usable = [p for p in candidates if subprocess.run([p, "-c", probe], capture_output=True).returncode == 0]
    if not usable or (given and usable != given):
        sys.exit(f"a peer's Python needs {', '.join(modules)}. {HERE / 'install.sh'} installs them")
    return usable


def tuned_environment(python: Path) -> dict[str, str]:
    environment = {name: value for name, value in os.environ.items() if not name.startswith("OPENBLAS_")}
    environment |= SETTINGS
    # Left alone, glibc gives PyTorch's large tensors back to the system after every step, which halves its speed.
    environment |= {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**34)}
    # Unpinned, two of OpenBLAS's threads can share a core for a second, and each spins while it waits for the other.
    environment["OMP_PROC_BIND"] = "spread"
    # conda-forge's PyTorch compiles FlexAttention to code that calls SLEEF, but does not link it.
    sleef = python.resolve().parents[1] / "lib/libsleef.so"
    if sleef.exists():
        environment["LD_PRELOAD"] = f"{sleef} {environment.get('LD_PRELOAD', '')}".strip()
    return environment


def converted(python: Path, model: str, peer: str, precision: str) -> Path:
    """The folder of a model in a peer's format, which is made once."""
    folder = BUILD / "peers" / "models" / f"{Path(model).name}-{peer}-{precision}"
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            unfinished = Path(scratch, "model")
            unfinished.mkdir()
            command: list[str | Path] = [python, HERE / "convert.py", model, peer, precision, unfinished]
            subprocess.run(command, check=True, stdout=sys.stderr, env=os.environ | SETTINGS)
            unfinished.rename(folder)
    return folder
