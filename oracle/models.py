#!/usr/bin/env python3
"""Checks real models against ONNX Runtime: `models.py [NAME]...`, by default all of catalogue.py.

Each is compiled once, with its dynamic axes symbolic, and run at every size. The first size is also
run by tgraph-run, which specializes on it. A model with bounds is also linked from an object file
by plain cc. An error is the largest absolute difference of an output from ONNX Runtime's, over the
largest magnitude there if that is above 1. A model that quantizes its activations is compared as
quantizers.py says.
"""

import ctypes
import math
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import catalogue
import numpy as np
import onnx
import onnxruntime
import tgraph
import torch
from catalogue import Feeds, Model
from quantizers import Stretches, quantizers_of
from tgraph import LIBRARY, TYPES, Graph, TgraphError

TOLERANCE = 1e-4
TOOLS = tgraph.ROOT / "build/tools"

Outputs = dict[str, Any]


def run(*command: object, folder: Path) -> None:
    done = subprocess.run(list(map(str, command)), cwd=folder, capture_output=True, text=True)
    if done.returncode:
        raise TgraphError(done.stderr.strip(), done.returncode)


def produce(program: int, feeds: Feeds) -> Outputs:
    signature = LIBRARY.tg_program_signature(program)[0]
    ports = signature.inputs[: signature.input_count]
    inputs = [torch.from_numpy(feeds[port.name.decode()]) for port in ports]
    made, error = (TYPES["tg_buffer"] * signature.output_count)(), TYPES["tg_error"]()
    if status := LIBRARY.tg_program_produce(program, tgraph.buffers_of(inputs), made, error):
        raise TgraphError(error.message.decode(), status)

    outputs = {}
    for port, buffer in zip(signature.outputs, made, strict=False):
        y = torch.empty(buffer.shape.at[: buffer.shape.count], dtype=tgraph.DTYPES[buffer.dtype])
        ctypes.memmove(y.data_ptr(), buffer.data, y.nbytes)
        ctypes.CDLL(None).free(ctypes.c_void_p(buffer.data))
        outputs[port.name.decode()] = y.numpy()
    return outputs


def by_one_program(path: Path, cases: list[Feeds]) -> list[Outputs]:
    with Graph() as graph:
        graph.load_onnx_file(str(path), None)
        program = graph.compile(None)
    try:
        return [produce(program, feeds) for feeds in cases]
    finally:
        LIBRARY.tg_program_free(program)


def by_tool(path: Path, feeds: Feeds, names: list[str], folder: Path) -> Outputs:
    inputs = catalogue.input_options(feeds, folder)
    run(TOOLS / "tgraph-run", path, *inputs, "--output-dir=out", folder=folder)
    return {name: np.load(folder / f"out/{name}.npy") for name in names}


# Takes the symbolic lengths as its arguments, and maps each tensor from the file of its name.
HOST = """
#include "net.h"
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static void *map(const char *path)
{
    int file = open(path, O_RDWR);
    return mmap(NULL, lseek(file, 0, SEEK_END), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
}

int main(int argc, char **argv)
{
    net_args args = {FIELDS};
    size_t size = net_workspace_bytes(&args, 1);
    int code = net_run(&args, memset(aligned_alloc(64, size), 0xff, size), NULL);
    if (code)
        fprintf(stderr, "%s\\n", net_error(code));
    return code != 0;
}
"""


def link_host(path: Path, bounds: dict[str, str], tensors: list[str], folder: Path) -> None:
    options = [f"--dim={name}={value}" for name, value in bounds.items()]
    run(TOOLS / "tgraph-aot", path, "-o", "net.o", *options, folder=folder)
    fields = [f".{name} = atoi(argv[{i + 1}])" for i, name in enumerate(bounds)]
    fields += [f'.{name} = map("{name}")' for name in tensors]
    (folder / "host.c").write_text(HOST.replace("FIELDS", ", ".join(fields)))
    run("cc", "host.c", "net.o", "-o", "host", folder=folder)


def by_host(lengths: list[int], feeds: Feeds, like: Outputs, folder: Path) -> Outputs:
    for name, value in (feeds | {name: y * np.nan for name, y in like.items()}).items():
        value.tofile(folder / name)
    run("./host", *lengths, folder=folder)
    return {name: np.fromfile(folder / name, y.dtype).reshape(y.shape) for name, y in like.items()}


def error(got: Any, expected: Any) -> float:
    if got.shape != expected.shape or not np.isfinite(got).all():
        return math.inf
    return float(np.abs(got - expected).max() / max(1, np.abs(expected).max()))


def largest_error(got: Outputs, expected: Outputs) -> float:
    return max(error(got[name], expected[name]) for name in expected)


def trials(
    model: Model, path: Path, names: list[str], folder: Path
) -> Iterator[tuple[str, Feeds, Outputs]]:
    """The way, the inputs and tgraph's outputs."""
    cases = model.cases
    yield "specialized", cases[0], by_tool(path, cases[0], names, folder)
    results = by_one_program(path, cases)
    for trial in zip(cases, results, strict=True):
        yield "symbolic", *trial
    if model.bounds:
        link_host(path, model.bounds, [*cases[0], *names], folder)
        first = onnx.load(path).graph.input[0]
        axes = [axis.dim_param for axis in first.type.tensor_type.shape.dim]
        for feeds, like in zip(cases, results, strict=True):
            lengths = [feeds[first.name].shape[axes.index(axis)] for axis in model.bounds]
            yield "object", feeds, by_host(lengths, feeds, like, folder)


Measure = tuple[str, Feeds, float, str]  # the way, the inputs, the error and a remark


def measure_floats(model: Model, peer: Any, folder: Path) -> Iterator[Measure]:
    path, names = model.fetch(), [output.name for output in peer.get_outputs()]
    for way, feeds, got in trials(model, path, names, folder):
        expected = dict(zip(names, peer.run(names, feeds), strict=True))
        yield way, feeds, largest_error(got, expected), ""


def measure_quantized(model: Model, peer: Any, folder: Path) -> Iterator[Measure]:
    stretches = Stretches(onnx.load(model.fetch()), folder)
    names = stretches.outputs
    with_codes = trials(model, stretches.path, names + stretches.given, folder)
    as_it_is = trials(model, model.fetch(), names, folder)
    for (way, feeds, got), (_, _, plain) in zip(with_codes, as_it_is, strict=True):
        expected, of_codes = stretches.follow(feeds, got)
        alone = largest_error(plain, dict(zip(names, peer.run(names, feeds), strict=True)))
        worst = max(of_codes, largest_error(got, expected), largest_error(plain, expected))
        yield way, feeds, worst, f"by stretches; {alone:.1e} end to end"


def check(model: Model, folder: Path) -> bool:
    peer = onnxruntime.InferenceSession(model.fetch())
    measure = measure_quantized if quantizers_of(onnx.load(model.fetch())) else measure_floats
    right = True
    for way, feeds, worst, remark in measure(model, peer, folder):
        verdict = "ok" if worst <= TOLERANCE else "WRONG"
        size = catalogue.size_of(feeds)
        print(f"{model.name:28} {way:12} {size:14} {worst:.1e} {verdict} {remark}", flush=True)
        right &= worst <= TOLERANCE
    return right


def main() -> int:
    onnxruntime.set_default_logger_severity(3)
    wrong = 0
    for model in catalogue.models(sys.argv[1:]):
        with tempfile.TemporaryDirectory() as folder:
            try:
                wrong += not check(model, Path(folder))
            except TgraphError as failure:
                print(f"{model.name:28} FAILED: {failure.args[0]}", flush=True)
                wrong += 1
    return int(wrong > 0)


if __name__ == "__main__":
    sys.exit(main())
