"""Writes a model of the Hugging Face cache in a peer's own format, with its tokenizer. compare.py runs this."""

import argparse
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import torch
import transformers
from corpus import invent_english
from options import LLAMA


class States(torch.nn.Module):
    """An encoder with plain tensors in and out, as tracing needs it."""

    def __init__(self, source: Path, attention: str) -> None:
        super().__init__()
        self.encoder = transformers.AutoModel.from_pretrained(source, attn_implementation=attention)
        self.eval()

    def forward(self, ids: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        return self.encoder(ids, mask).last_hidden_state


def examples(source: Path, batches: int) -> list[tuple[Any, Any]]:
    """Padded batches of ids, with their masks."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(source)
    lines = invent_english(4 * batches)
    encoded = (tokenizer(lines[i::batches], padding=True, return_tensors="pt") for i in range(batches))
    return [(batch.input_ids, batch.attention_mask) for batch in encoded]


def to_onnx(source: Path, folder: Path, precision: str) -> None:
    """With attention, GELU, and sums and their norms fused, wherever ONNX Runtime's optimiser finds them."""
    import onnx
    from onnxruntime.quantization import quantize_dynamic
    from onnxruntime.transformers.optimizer import optimize_model

    file, model = str(folder / "model.onnx"), States(source, "eager")
    names: dict[str, Any] = {"input_names": ["ids", "mask"], "output_names": ["states"]}
    axes = {name: {0: "texts", 1: "tokens"} for name in ("ids", "mask", "states")}
    torch.onnx.export(model, examples(source, 1)[0], file, **names, dynamic_axes=axes, opset_version=17, dynamo=False)
    config = model.encoder.config
    fused = optimize_model(file, "bert", config.num_attention_heads, config.hidden_size)
    print({name: count for name, count in fused.get_fused_operator_statistics().items() if count})
    fused.save_model_to_file(file)
    if precision == "int8":
        untyped = {"DefaultTensorType": onnx.TensorProto.FLOAT}  # the fused operations' results
        quantize_dynamic(file, file, ["MatMul", "Attention"], per_channel=True, extra_options=untyped)


def to_openvino(source: Path, folder: Path, precision: str) -> None:
    """In int8 the activations' ranges are calibrated beforehand, which is its fastest way."""
    import nncf
    import openvino

    shapes = [([-1, -1], openvino.Type.i64)] * 2
    model = openvino.convert_model(States(source, "sdpa"), example_input=examples(source, 1)[0], input=shapes)
    if precision == "int8":
        data = nncf.Dataset([[tensor.numpy() for tensor in batch] for batch in examples(source, 32)])
        model = nncf.quantize(model, data, model_type=nncf.ModelType.TRANSFORMER, subset_size=32)
    openvino.save_model(model, folder / "model.xml", compress_to_fp16=False)


def to_gguf(source: Path, folder: Path, precision: str) -> None:
    kind = {"fp32": "f32", "bf16": "bf16", "int8": "q8_0"}[precision]
    script = LLAMA / "llama.cpp" / "convert_hf_to_gguf.py"
    with tempfile.TemporaryDirectory() as scratch:
        if transformers.AutoConfig.from_pretrained(source).architectures[0].endswith("ForMaskedLM"):
            for part in (transformers.AutoModel, transformers.AutoTokenizer):  # without the head, which it refuses
                part.from_pretrained(source).save_pretrained(scratch)
            source = Path(scratch)
        output = ["--outtype", kind, "--outfile", str(folder / "model.gguf")]
        subprocess.run([sys.executable, script, source, *output], check=True)


def to_torch(source: Path, folder: Path, _precision: str) -> None:
    for name in ("config.json", "model.safetensors"):
        (folder / name).symlink_to(source / name)


CONVERTERS = {"onnxruntime": to_onnx, "openvino": to_openvino, "llama.cpp": to_gguf, "pytorch": to_torch}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="its hub name")
    parser.add_argument("peer", choices=CONVERTERS)
    parser.add_argument("precision")
    parser.add_argument("folder", type=Path)
    args = parser.parse_args()
    source = Path(transformers.utils.cached_file(args.model, "config.json", local_files_only=True)).parent
    with torch.no_grad():
        CONVERTERS[args.peer](source, args.folder, args.precision)
    shutil.copyfile(source / "tokenizer.json", args.folder / "tokenizer.json")


if __name__ == "__main__":
    main()
