"""Finds the installed peers, and the environment in which each is fastest."""

import os
import subprocess
import sys
from pathlib import Path

from options import BUILD, HERE


def find_builds(given: list[Path] | None, modules: list[str]) -> list[Path]:
    """The interpreters that have all of `modules`: those given, or else those of install.sh and this one."""
    candidates = given or [*sorted(BUILD.glob("peers/*/bin/python")), Path(sys.executable)]
    probe = f"import {', '.join(modules)}"
    usable = [p for p in candidates if subprocess.run([p, "-c", probe], capture_output=True).returncode == 0]
    if not usable or (given and usable != given):
        sys.exit(f"a peer's Python needs {', '.join(modules)}. {HERE / 'install.sh'} installs them")
    return usable


def tuned_environment(python: Path) -> dict[str, str]:
    environment = {name: value for name, value in os.environ.items() if not name.startswith("OPENBLAS_")}
    # Left alone, glibc gives PyTorch's large tensors back to the system after every step, which halves its speed.
    environment |= {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**34)}
    # Unpinned, two of OpenBLAS's threads can share a core for a second, and each spins while it waits for the other.
    environment["OMP_PROC_BIND"] = "spread"
    # conda-forge's PyTorch compiles FlexAttention to code that calls SLEEF, but does not link it.
    sleef = python.resolve().parents[1] / "lib/libsleef.so"
    if sleef.exists():
        environment["LD_PRELOAD"] = f"{sleef} {environment.get('LD_PRELOAD', '')}".strip()
    return environment
