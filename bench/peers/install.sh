#!/usr/bin/env bash
# Installs the peers under build/peers/, where compare.py and CMake find them: conda-forge's two CPU builds of PyTorch,
# CTranslate2 and oneDNN.
set -euo pipefail
cd "$(dirname "$0")/../.."

conda=$(command -v micromamba || command -v mamba || command -v conda) ||
  { echo "This needs micromamba, mamba or conda" >&2 && exit 1; }

create() {
  "$conda" create --yes --quiet --prefix "$PWD/build/peers/$1" --override-channels --channel conda-forge "${@:2}"
}

create_python() {
  create "$@" python=3.12 pip numpy
  "build/peers/$1/bin/python" -m pip install --quiet safetensors sentencepiece matplotlib
}

create_python openblas 'pytorch=2.13=cpu_generic*' 'libblas=*=*openblas'
create_python mkl 'pytorch=2.13=cpu_mkl*'
build/peers/openblas/bin/python -m pip install --quiet ctranslate2==4.9.5 transformers==4.57.6
create onednn onednn=3.13
