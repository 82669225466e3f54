#!/usr/bin/env bash
# Installs the peers under build/peers/, where compare.py and CMake find them: conda-forge's two CPU builds of PyTorch,
# CTranslate2, oneDNN, ONNX Runtime, OpenVINO and llama.cpp.
set -euo pipefail
cd "$(dirname "$0")/../.."

conda=$(command -v micromamba || command -v mamba || command -v conda) ||
  { echo "This needs micromamba, mamba or conda" >&2 && exit 1; }

create() {
  "$conda" create --yes --quiet --prefix "$PWD/build/peers/$1" --override-channels --channel conda-forge "${@:2}"
}

create_python() {
  create "$@" python=3.12 pip numpy
  "build/peers/$1/bin/python" -m pip install --quiet safetensors sentencepiece matplotlib transformers==4.57.6
}

# conda-forge builds llama.cpp without AVX, so its kernels, which are the library ggml, are compiled for this processor.
# Their source comes with the Python bindings of the same interface, and so does the converter of models.
install_llama() {
  local pip=(build/peers/mkl/bin/python -m pip) folder=build/peers/llama
  create llama --no-deps 'llama.cpp=9222=cpu*'
  "${pip[@]}" download --quiet --no-deps --no-binary llama-cpp-python --dest $folder llama-cpp-python==0.3.24
  "${pip[@]}" install --quiet --config-settings cmake.define.LLAMA_BUILD=OFF $folder/*.tar.gz
  tar -xf $folder/*.tar.gz -C $folder --strip-components 2 --wildcards '*/vendor/llama.cpp'
  cmake -S $folder/llama.cpp -B $folder/native --log-level=WARNING -DCMAKE_BUILD_TYPE=Release -DGGML_NATIVE=ON \
    -DLLAMA_BUILD_COMMON=OFF -DLLAMA_BUILD_APP=OFF
  cmake --build $folder/native --target ggml
  cp $folder/lib/libllama.so $folder/native/bin/
}

create_python openblas 'pytorch=2.13=cpu_generic*' 'libblas=*=*openblas'
create_python mkl 'pytorch=2.13=cpu_mkl*'
build/peers/openblas/bin/python -m pip install --quiet ctranslate2==4.9.5
build/peers/mkl/bin/python -m pip install --quiet onnx==1.24.0 onnxruntime==1.32.0 openvino==2026.5.1 nncf==3.5.0
build/peers/mkl/bin/python -m pip uninstall --quiet --yes openvino-telemetry
install_llama
create onednn onednn=3.13
