"""Writes what the contenders read into a workload's folder. This is the slow part of a race."""

import copy
from pathlib import Path

import numpy as np
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from .workloads.modules import build


def write_model(name: str, folder: Path) -> None:
    """The ONNX file, its inputs, and the result in float64."""
    net, inputs = build(name)
    names = [f"in{i}" for i in range(len(inputs))]
    torch.onnx.export(
        net,
        inputs,
        folder / "model.onnx",
        input_names=names,
        output_names=["out"],
        opset_version=20,
        external_data=False,
        verbose=False,
    )
    for input_name, value in zip(names, inputs, strict=True):
        np.save(folder / input_name, value.numpy())
    wide = [x.double() if x.is_floating_point() else x for x in inputs]
    torch.set_default_dtype(torch.float64)
    try:
        with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
            expected = copy.deepcopy(net).double()(*wide)
    finally:
        torch.set_default_dtype(torch.float32)
    (folder / "flops").write_text(str(counter.get_total_flops()))
    np.save(folder / "expected", expected.numpy())


def write_inductor_package(name: str, path: Path, threads: int) -> None:
    """Inductor's code for frozen weights, called from C++, as a package that loads at once."""
    from torch._inductor import aoti_compile_and_package
    from torch._inductor.cpu_vec_isa import valid_vec_isa_list

    if not valid_vec_isa_list():
        raise RuntimeError(
            "Inductor would emit scalar code: conda's build needs libsleef preloaded"
        )
    torch.set_num_threads(threads)  # oneDNN's layout of weights depends on it
    program = torch.export.export(*build(name))
    options = {"freezing": True, "cpp.threads": threads, "compile_threads": 1}
    partial = path.with_stem("partial")
    aoti_compile_and_package(program, package_path=str(partial), inductor_configs=options)
    partial.rename(path)
