#!/usr/bin/env bash
# Runs the parity tests: all, those whose names match a pattern, or with --quick those of CI. It installs PyTorch and
# both major versions of transformers in build/parity*/, or in MASKATTN_CACHE if that is set.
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

# An environment for one version of transformers. It shares the PyTorch of conda, if that has installed one.
install() {
  local folder=$prefix-$1
  shift
  "$prefix/bin/python" -m venv --system-site-packages "$folder"
  "$folder/bin/python" -m pip install --quiet --disable-pip-version-check torch sentencepiece protobuf "$@"
}
install 4 transformers==4.57.6 tokenizers==0.22.2
install 5 transformers==5.27.1 tokenizers==0.23.3 peft==0.22.0 sentence-transformers==6.3.0

choice=(--tests-regex "${1:-.}")
if [[ ${1:-} == --quick ]]; then choice=(--label-regex '^quick-parity$'); fi

cmake --preset release --log-level=WARNING \
  "-DMASKATTN_PARITY_PYTHON=$prefix-5/bin/python" "-DMASKATTN_PARITY_PYTHON_4=$prefix-4/bin/python"
cmake --build --preset release --target maskattn_program maskattn_probe maskattn_language_probe maskattn_tokenizer_probe
ctest --preset parity "${choice[@]}"
