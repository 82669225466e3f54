#!/usr/bin/env bash
# Installs conda-forge's two CPU builds of PyTorch under build/peers/, where compare.py finds them and picks the faster.
set -euo pipefail
cd "$(dirname "$0")/../.."

conda=$(command -v micromamba || command -v mamba || command -v conda) ||
  { echo "This needs micromamba, mamba or conda" >&2 && exit 1; }

create() {
  "$conda" create --yes --quiet --prefix "$PWD/build/peers/$1" --override-channels --channel conda-forge \
    python=3.12 pip numpy "${@:2}"
  "build/peers/$1/bin/python" -m pip install --quiet safetensors sentencepiece
}

create openblas 'pytorch=2.13=cpu_generic*' 'libblas=*=*openblas'
create mkl 'pytorch=2.13=cpu_mkl*'
