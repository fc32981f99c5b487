#!/usr/bin/env python3
"""Checks real models against ONNX Runtime, by JIT and from object files linked with plain cc.

The models come from huggingface.co and are kept in ~/.cache/tgraph-models. An error is the
largest absolute difference of an output from ONNX Runtime's.
"""

import math
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

TOLERANCE = 1e-4
TOOLS = Path(__file__).resolve().parent.parent / "build/tools"
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "tgraph-models"

Feeds = dict[str, Any]
Lengths = dict[str, int]


@dataclass(frozen=True)
class Case:
    lengths: Lengths
    feeds: Feeds


@dataclass(frozen=True)
class Model:
    name: str
    path: Path
    output: str
    cases: list[Case]
    bounds: dict[str, str]


def sentences(batch: int, length: int) -> Case:
    """Random tokens, with every row but the first padded after a random length."""
    random = np.random.default_rng(batch * 1000 + length)
    used = random.integers(1, length, (batch, 1), endpoint=True)
    used[0] = length
    mask = (np.arange(length) < used).astype(np.int64)
    feeds = {
        "input_ids": random.integers(1000, 30000, (batch, length)) * mask,
        "attention_mask": mask,
        "token_type_ids": random.integers(0, 2, (batch, length)) * mask,
    }
    return Case({"batch_size": batch, "sequence_length": length}, feeds)


def minilm() -> Model:
    from huggingface_hub import hf_hub_download

    path = Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))
    cases = [sentences(*size) for size in [(3, 37), (1, 1), (1, 128), (8, 16), (2, 512)]]
    bounds = {"batch_size": "1..8", "sequence_length": "1..512"}
    return Model("all-MiniLM-L6-v2", path, "last_hidden_state", cases, bounds)


def export_resnet18(path: Path) -> None:
    import timm
    import torch

    net = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(".draft")
    torch.onnx.export(
        net,
        (torch.zeros(1, 3, 224, 224),),
        draft,
        input_names=["image"],
        output_names=["logits"],
        opset_version=20,
        external_data=False,
        verbose=False,
    )
    draft.replace(path)


def resnet18() -> Model:
    path = CACHE / "resnet18.onnx"
    if not path.exists():
        export_resnet18(path)
    image = np.random.default_rng(0).standard_normal((1, 3, 224, 224), np.float32)
    return Model("resnet18.a1_in1k", path, "logits", [Case({}, {"image": image})], {})


def run(*command: object, folder: Path) -> None:
    subprocess.run(
        [str(word) for word in command], cwd=folder, check=True, stdout=subprocess.DEVNULL
    )


def by_jit(model: Model, case: Case, folder: Path) -> Any:
    for name, value in case.feeds.items():
        np.save(folder / name, value)
    inputs = [f"--input={name}={name}.npy" for name in case.feeds]
    run(TOOLS / "tgraph-run", model.path, *inputs, "--output-dir=.", folder=folder)
    return np.load(folder / f"{model.output}.npy")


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


def link_host(model: Model, dims: dict[str, Any], symbols: list[str], folder: Path) -> None:
    options = [f"--dim={name}={value}" for name, value in dims.items()]
    run(TOOLS / "tgraph-aot", model.path, "-o", "net.o", *options, folder=folder)
    fields = [f".{name} = atoi(argv[{i + 1}])" for i, name in enumerate(symbols)]
    fields += [f'.{name} = map("{name}")' for name in [*model.cases[0].feeds, model.output]]
    (folder / "host.c").write_text(HOST.replace("FIELDS", ", ".join(fields)))
    run("cc", "host.c", "net.o", "-o", "host", folder=folder)


def by_host(model: Model, case: Case, symbols: list[str], shape: Any, folder: Path) -> Any:
    for name, value in case.feeds.items():
        value.tofile(folder / name)
    np.full(shape, np.nan, np.float32).tofile(folder / model.output)
    run("./host", *(case.lengths[name] for name in symbols), folder=folder)
    return np.fromfile(folder / model.output, np.float32).reshape(shape)


def error(got: Any, expected: Any) -> float:
    if got.shape != expected.shape or not np.isfinite(got).all():
        return math.inf
    return float(np.abs(got - expected).max())


def errors(model: Model, folder: Path) -> Iterator[tuple[str, Case, float]]:
    peer = onnxruntime.InferenceSession(model.path)
    trials = [(case, peer.run([model.output], case.feeds)[0]) for case in model.cases]
    for case, expected in trials:
        yield "JIT", case, error(by_jit(model, case, folder), expected)

    case, expected = trials[0]
    link_host(model, case.lengths, [], folder)
    yield "object", case, error(by_host(model, case, [], expected.shape, folder), expected)

    if model.bounds:
        symbols = list(model.bounds)
        link_host(model, model.bounds, symbols, folder)
        for case, expected in trials:
            got = by_host(model, case, symbols, expected.shape, folder)
            yield "symbolic object", case, error(got, expected)


def main() -> int:
    wrong = 0
    for model in (resnet18(), minilm()):
        with tempfile.TemporaryDirectory() as folder:
            for way, case, found in errors(model, Path(folder)):
                shape = "x".join(map(str, next(iter(case.feeds.values())).shape))
                verdict = "ok" if found <= TOLERANCE else "WRONG"
                print(f"{model.name:18} {way:16} {shape:12} {found:.1e} {verdict}", flush=True)
                wrong += found > TOLERANCE
    return int(wrong > 0)


if __name__ == "__main__":
    sys.exit(main())
