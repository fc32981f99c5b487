"""The peers as Python calls them. As a program, it times one of them on each folder that it is
sent: see workers.py.

Each peer loads its library and the inputs, and gives a function that opens the model.
"""

import json
import os
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from .folders import Folder
from .results import Record

Runner = Callable[[], Any]
Opener = Callable[[], Runner]
LEAST_RUNS, WARMING_RUNS = 5, 2


def onnxruntime(folder: Folder, threads: int) -> Opener:
    import onnxruntime as ort

    feeds, out = folder.inputs(), np.empty(folder.expected().shape, np.float32)

    def open_model() -> Runner:
        options = ort.SessionOptions()
        options.intra_op_num_threads = threads
        session = ort.InferenceSession(folder.model, options)
        binding = session.io_binding()
        for key, value in feeds.items():
            binding.bind_cpu_input(key, value)
        binding.bind_output("out", "cpu", 0, out.dtype, out.shape, out.ctypes.data)
        return lambda: (session.run_with_iobinding(binding), out)[1]

    return open_model


def openvino(folder: Folder, threads: int) -> Opener:
    import openvino as ov

    feeds = folder.inputs()

    def open_model() -> Runner:
        config = {"INFERENCE_NUM_THREADS": threads, "INFERENCE_PRECISION_HINT": "f32"}
        request = ov.Core().compile_model(str(folder.model), "CPU", config).create_infer_request()
        return lambda: request.infer(feeds, share_inputs=True, share_outputs=True)[0]

    return open_model


def eager(folder: Folder, threads: int) -> Opener:
    import torch

    from .workloads.modules import build

    torch.set_num_threads(threads)
    net, inputs = build(folder.name)
    return lambda: lambda: net(*inputs)


def inductor(folder: Folder, threads: int) -> Opener:
    import torch

    torch.set_num_threads(threads)
    inputs = [torch.from_numpy(value).clone() for value in folder.inputs().values()]

    def open_model() -> Runner:
        # What aoti_load_package wraps in Python. It has one runner, which then needs no lock.
        path = str(folder.inductor_package(threads))
        loader = torch._C._aoti.AOTIModelPackageLoader(path, "model", True, 1, -1)
        return lambda: loader.run(inputs)[0]

    return open_model


def xla(folder: Folder, threads: int) -> Opener:
    """It takes a thread for each core that the process may use."""
    import jax

    from .workloads import xla_programs

    inputs = [jax.device_put(value) for value in folder.inputs().values()]

    def open_model() -> Runner:
        compiled = jax.jit(getattr(xla_programs, folder.name))
        return lambda: compiled(*inputs).block_until_ready()

    return open_model


PEERS = {peer.__name__: peer for peer in (onnxruntime, openvino, eager, inductor, xla)}


def median_ms(run: Runner, seconds: float) -> float:
    times: list[float] = []
    deadline = time.perf_counter() + seconds
    while len(times) < WARMING_RUNS + LEAST_RUNS or time.perf_counter() < deadline:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return statistics.median(times[WARMING_RUNS:]) * 1e3


def time_peer(peer: str, folder: Folder, threads: int, seconds: float) -> Record:
    open_model = PEERS[peer](folder, threads)
    start = time.perf_counter()
    run = open_model()
    first = run()
    record = {"first_result_ms": (time.perf_counter() - start) * 1e3}
    record["error"] = folder.checked_error(np.asarray(first))
    return record | {"median_ms": median_ms(run, seconds)} if seconds else record


def serve(peer: str, threads: int) -> None:
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # what a library prints must not pass for an answer
    for line in sys.stdin:
        fields, seconds = json.loads(line)
        print(json.dumps(time_peer(peer, Folder(*fields), threads, seconds)), file=answers)
        answers.flush()


if __name__ == "__main__":
    serve(sys.argv[1], int(sys.argv[2]))
