"""How each contender runs a model. No peer imports torch, whose threads could disturb it."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from .closeness import Floats
from .jobs import CONTEXT, LENGTH, Job

type Ids = NDArray[np.int64]  # [1, tokens]
type Encoder = Callable[[Ids, Ids], Floats]  # From tokens and their mask to their states.
# Replaces the tokens from a position on, and scores the next. The scores last until the next call.
type Decoder = Callable[[Ids, int], Floats]


def _ingot_decoder(job: Job, threads: int) -> Decoder:
    import torch

    import ingot

    step = ingot.load(job.built, threads=threads).generator_step
    return lambda ids, position: step(torch.from_numpy(ids), position).numpy()


def _llama_decoder(job: Job, threads: int, flash_attention: bool) -> Decoder:
    import llama_cpp as llama

    llama.llama_backend_init()
    model = llama.llama_model_load_from_file(bytes(job.built), llama.llama_model_default_params())
    options = llama.llama_context_default_params()
    options.n_ctx, options.n_threads, options.n_threads_batch = CONTEXT, threads, threads
    options.flash_attn_type = int(flash_attention)
    if not model or not (context := llama.llama_init_from_model(model, options)):
        raise RuntimeError(f"llama.cpp could not load {job.built}")
    cache = llama.llama_get_memory(context)
    vocabulary = llama.llama_vocab_n_tokens(llama.llama_model_get_vocab(model))

    def call(ids: Ids, position: int) -> Floats:
        llama.llama_memory_seq_rm(cache, 0, position, -1)
        tokens = (llama.llama_token * ids.size)(*ids[0].tolist())
        # Such a batch follows what is in the cache, and scores after its last token only.
        if status := llama.llama_decode(context, llama.llama_batch_get_one(tokens, ids.size)):
            raise RuntimeError(f"llama_decode gave {status}")
        return np.ctypeslib.as_array(llama.llama_get_logits_ith(context, -1), (vocabulary,))

    return call


def load_decoder(job: Job, threads: int, flash_attention: bool) -> Decoder:
    if job.is_ingot:
        return _ingot_decoder(job, threads)
    return _llama_decoder(job, threads, flash_attention)


def _ingot_encoder(job: Job, threads: int) -> Encoder:
    import torch

    import ingot

    forward = ingot.load(job.built, threads=threads).forward
    return lambda ids, mask: forward(torch.from_numpy(ids), torch.from_numpy(mask)).numpy()


def _onnx_runtime_encoder(job: Job, threads: int) -> Encoder:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(job.built, options, providers=["CPUExecutionProvider"])
    return lambda ids, mask: session.run(None, {"ids": ids, "mask": mask})[0]


def _openvino_encoder(job: Job, threads: int) -> Encoder:
    import openvino

    core = openvino.Core()
    options = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_PRECISION_HINT": "f32",
        "INFERENCE_NUM_THREADS": threads,
        # Otherwise it takes one thread where the others take two that share a core.
        "ENABLE_HYPER_THREADING": True,
    }
    model = core.read_model(job.built)
    dynamic = core.compile_model(model, "CPU", options)
    # It is faster at fixed sizes, so the timed call gets those.
    model.reshape({"ids": [1, LENGTH], "mask": [1, LENGTH]})
    fixed = core.compile_model(model, "CPU", options)
    if (used := fixed.get_property("INFERENCE_NUM_THREADS")) != threads:
        raise RuntimeError(f"OpenVINO would use {used} threads, not {threads}")
    return lambda ids, mask: (fixed if ids.size == LENGTH else dynamic)((ids, mask))[0]


def load_encoder(job: Job, threads: int) -> Encoder:
    loaders = {"ort": _onnx_runtime_encoder, "openvino": _openvino_encoder}
    return loaders.get(job.form, _ingot_encoder)(job, threads)
