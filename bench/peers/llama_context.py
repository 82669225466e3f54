"""A model in llama.cpp, through its C interface, with no work in Python for each token of a batch."""

import ctypes
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import llama_cpp as llama
import numpy as np
from llama_cpp._logger import set_verbose

NAME = "llama.cpp b9222"  # the library of install.sh does not tell its build


def load_model(folder: Path) -> Any:
    set_verbose(False)
    llama.llama_backend_init()
    model = llama.llama_model_load_from_file(bytes(folder / "model.gguf"), llama.llama_model_default_params())
    if not model:
        raise RuntimeError(f"llama.cpp cannot load {folder}")
    return model


class Context:
    """Takes up to `tokens` at a time. `settings` are members of `llama_context_params`."""

    def __init__(self, model: Any, tokens: int, threads: int, **settings: Any) -> None:
        params = llama.llama_context_default_params()
        sizes = {"n_ctx": tokens, "n_batch": tokens, "n_threads": threads, "n_threads_batch": threads}
        for name, value in (sizes | settings).items():
            setattr(params, name, value)
        self.handle = llama.llama_init_from_model(model, params)
        self.words = llama.llama_vocab_n_tokens(llama.llama_model_get_vocab(model))
        self.dim = llama.llama_model_n_embd(model)
        self.batch = llama.llama_batch_init(tokens, 0, 1)
        self.tokens, self.positions = (np.ctypeslib.as_array(p, [tokens]) for p in (self.batch.token, self.batch.pos))
        np.ctypeslib.as_array(self.batch.n_seq_id, [tokens])[:] = 1
        np.ctypeslib.as_array(self.batch.logits, [tokens])[:] = 1
        # Each token points to the number of its sequence. These point into one array, which NumPy can fill.
        self.sequences = np.zeros(tokens, np.int32)
        for i in range(tokens):
            self.batch.seq_id[i] = self.sequences[i:].ctypes.data_as(ctypes.POINTER(ctypes.c_int32))

    def decode(self, batch: Any) -> None:
        if status := llama.llama_decode(self.handle, batch):
            raise RuntimeError(f"llama_decode failed with status {status}")

    def forget(self) -> None:
        llama.llama_memory_clear(llama.llama_get_memory(self.handle), False)

    def next_logits(self, ids: Sequence[int]) -> Any:
        """After these tokens have joined those that it has read."""
        self.tokens[: len(ids)] = ids
        self.decode(llama.llama_batch_get_one(self.batch.token, len(ids)))
        return np.ctypeslib.as_array(llama.llama_get_logits_ith(self.handle, -1), [self.words])

    def embed(self, texts: Sequence[Sequence[int]]) -> Any:
        count = 0
        for i, ids in enumerate(texts):
            rows = slice(count, count + len(ids))
            self.tokens[rows], self.positions[rows], self.sequences[rows] = ids, np.arange(len(ids)), i
            count += len(ids)
        self.batch.n_tokens = count
        self.decode(self.batch)
        pooled = (llama.llama_get_embeddings_seq(self.handle, i) for i in range(len(texts)))
        return np.stack([np.ctypeslib.as_array(row, [self.dim]) for row in pooled])
