"""The peers' encoders. Each gives the mean of the last states for a batch of ids, on any of `lanes` threads at once."""

import argparse
from typing import Any

import numpy as np

Batch = list[list[int]]


class PaddingEngine:
    def states(self, ids: Any, mask: Any, lane: int) -> Any:
        raise NotImplementedError

    def embed(self, batch: Batch, lane: int) -> Any:
        lengths = np.array([[len(ids)] for ids in batch])
        mask = np.arange(lengths.max()) < lengths
        padded = np.zeros(mask.shape, np.int64)
        padded[mask] = np.concatenate(batch)
        states = self.states(padded, mask.astype(np.int64), lane)
        return np.einsum("bt,btd->bd", (mask / lengths).astype(np.float32), states)


class OnnxRuntime(PaddingEngine):
    def __init__(self, args: argparse.Namespace) -> None:
        import onnxruntime

        self.name = f"ONNX Runtime {onnxruntime.__version__}"
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = args.threads
        self.session = onnxruntime.InferenceSession(args.folder / "model.onnx", options, ["CPUExecutionProvider"])

    def states(self, ids: Any, mask: Any, lane: int) -> Any:
        integers = np.int32 if self.session.get_inputs()[0].type == "tensor(int32)" else np.int64  # once fused
        return self.session.run(None, {"ids": ids.astype(integers), "mask": mask.astype(integers)})[0]


class OpenVino(PaddingEngine):
    def __init__(self, args: argparse.Namespace) -> None:
        import openvino

        self.name = f"OpenVINO {openvino.__version__.partition('-')[0]}"
        # Left alone, it computes in bf16 on a processor that has it.
        options = {"NUM_STREAMS": args.lanes, "INFERENCE_NUM_THREADS": args.lanes * args.threads}
        options |= {"INFERENCE_PRECISION_HINT": "f32", "ENABLE_HYPER_THREADING": True}
        model = openvino.Core().compile_model(args.folder / "model.xml", "CPU", options)
        self.requests = [model.create_infer_request() for _ in range(args.lanes)]

    def states(self, ids: Any, mask: Any, lane: int) -> Any:
        return self.requests[lane].infer([ids, mask], share_inputs=True, share_outputs=True)[0]


class PyTorch(PaddingEngine):
    def __init__(self, args: argparse.Namespace) -> None:
        import torch
        from convert import States

        self.torch = torch
        self.name = f"PyTorch {torch.__version__} on {'MKL' if torch.backends.mkl.is_available() else 'OpenBLAS'}"
        torch.set_num_threads(args.threads)
        torch.set_flush_denormal(True)
        self.model = States(args.folder, "sdpa")
        if args.precision == "int8":
            rounding = {torch.nn.Linear: torch.ao.quantization.per_channel_dynamic_qconfig}
            self.model = torch.ao.quantization.quantize_dynamic(self.model, rounding)
        if args.compile:
            self.name += ", compiled"
            self.model = torch.compile(self.model, dynamic=True, options={"freezing": True})

    def states(self, ids: Any, mask: Any, lane: int) -> Any:
        with self.torch.inference_mode():
            return self.model(self.torch.from_numpy(ids), self.torch.from_numpy(mask)).numpy()


class LlamaCpp:
    """It pads nothing, but attends across all the tokens of a call, under a mask. So a call takes few of them."""

    CALL_TOKENS = 256

    def __init__(self, args: argparse.Namespace) -> None:
        import llama_context
        import llama_cpp

        self.name = llama_context.NAME
        model = llama_context.load_model(args.folder)
        settings = {"embeddings": True, "pooling_type": llama_cpp.LLAMA_POOLING_TYPE_MEAN, "kv_unified": True}
        settings |= {"n_ubatch": args.limit, "n_seq_max": args.batch}
        settings |= {"flash_attn_type": llama_cpp.LLAMA_FLASH_ATTN_TYPE_ENABLED}
        self.contexts = [llama_context.Context(model, args.limit, args.threads, **settings) for _ in range(args.lanes)]

    def embed(self, batch: Batch, lane: int) -> Any:
        step = max(1, self.CALL_TOKENS // max(map(len, batch)))
        return np.concatenate([self.contexts[lane].embed(batch[i : i + step]) for i in range(0, len(batch), step)])


ENGINES: dict[str, Any] = {"onnxruntime": OnnxRuntime, "openvino": OpenVino, "llama.cpp": LlamaCpp, "pytorch": PyTorch}
