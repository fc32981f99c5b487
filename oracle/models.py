#!/usr/bin/env python3
"""Checks real models against ONNX Runtime: `models.py [NAME]...`, by default all of catalogue.py.

Each is compiled once, with its dynamic axes symbolic, and run at every size. The first size is also
run by tgraph-run, which specializes on it. A model with bounds is also linked from an object file
by plain cc. An error is the largest absolute difference of an output from ONNX Runtime's, over the
largest magnitude there if that is above 1.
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
import onnxruntime
import tgraph
import torch
from catalogue import Feeds, Model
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


def trials(model: Model, folder: Path) -> Iterator[tuple[str, Feeds, Outputs, Outputs]]:
    """The way, the inputs, tgraph's outputs and ONNX Runtime's."""
    path, cases = model.fetch(), model.cases
    peer = onnxruntime.InferenceSession(path)
    names = [output.name for output in peer.get_outputs()]
    wanted = [dict(zip(names, peer.run(names, feeds), strict=True)) for feeds in cases]

    yield "specialized", cases[0], by_tool(path, cases[0], names, folder), wanted[0]
    for trial in zip(cases, by_one_program(path, cases), wanted, strict=True):
        yield "symbolic", *trial
    if model.bounds:
        link_host(path, model.bounds, [*cases[0], *names], folder)
        first = peer.get_inputs()[0]
        for feeds, expected in zip(cases, wanted, strict=True):
            lengths = [feeds[first.name].shape[first.shape.index(axis)] for axis in model.bounds]
            yield "object", feeds, by_host(lengths, feeds, expected, folder), expected


def check(model: Model, folder: Path) -> bool:
    right = True
    for way, feeds, got, expected in trials(model, folder):
        worst = max(error(got[name], expected[name]) for name in expected)
        verdict = "ok" if worst <= TOLERANCE else "WRONG"
        size = catalogue.size_of(feeds)
        print(f"{model.name:28} {way:12} {size:14} {worst:.1e} {verdict}", flush=True)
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
