#!/usr/bin/env bash
# Runs the parity tests whose names match a pattern, or all. It installs PyTorch and transformers in build/parity/,
# or in MASKATTN_CACHE if that is set.
set -euo pipefail
cd "$(dirname "$0")/../.."

prefix=${MASKATTN_CACHE:-$PWD/build}/parity
if [[ ! -x $prefix/bin/python ]]; then
  if conda=$(command -v micromamba || command -v mamba || command -v conda); then # whose PyTorch comes without CUDA
    "$conda" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge \
      python=3.12 pip numpy 'pytorch=2.13=cpu_generic*' 'libblas=*=*openblas'
  else
    python3 -m venv "$prefix"
  fi
fi
"$prefix/bin/python" -m pip install --quiet --disable-pip-version-check --root-user-action=ignore \
  torch transformers==4.57.6 sentencepiece protobuf

cmake --preset release --log-level=WARNING "-DMASKATTN_PARITY_PYTHON=$prefix/bin/python"
cmake --build --preset release --target maskattn_program maskattn_probe
ctest --preset parity --tests-regex "${1:-.}"
