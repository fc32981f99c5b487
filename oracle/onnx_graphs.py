#!/usr/bin/env python3
"""Compares with ONNX Runtime the operators and attributes that ONNX's node tests barely touch.

Each case is a small graph in ONNX's text form, run on seeded random data. Arguments select the
cases whose names contain them.
"""

import itertools
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx_nodes import NotRunError, run

TOLERANCE = 1e-4
random = np.random.default_rng(0)


@dataclass(frozen=True)
class Case:
    name: str
    nodes: str
    outputs: str
    inputs: dict[str, Any]
    weights: dict[str, Any] = field(default_factory=dict)
    functions: str = ""


def reals(*shape: int, low: float = -1, high: float = 1) -> Any:
    return random.uniform(low, high, shape).astype(np.float32)


def codes(dtype: Any, *shape: int) -> Any:
    return random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def recurrent_cases() -> Iterator[Case]:
    cells = [
        ("RNN", 1, ""),
        ("GRU", 3, ""),
        ("GRU", 3, ", linear_before_reset=1"),
        ("LSTM", 4, ""),
        ("LSTM", 4, ", clip=0.5"),
        ("LSTM", 4, ", input_forget=1"),
    ]
    for (cell, gates, more), way in itertools.product(cells, ["reverse", "bidirectional"]):
        ways, width = 1 if way == "reverse" else 2, 17
        inputs = {"x": reals(6, 3, 5), "n": np.array([6, 2, 4], np.int32)}
        inputs |= {"h": reals(ways, 3, width), "c": reals(ways, 3, width)}
        weights = {"w": reals(ways, gates * width, 5), "r": reals(ways, gates * width, width) / 3}
        weights |= {"b": reals(ways, 2 * gates * width), "p": reals(ways, 3 * width)}
        outputs, rest = ("y, yh, yc", ", c, p") if cell == "LSTM" else ("y, yh", "")
        attributes = f'hidden_size={width}, direction="{way}"{more}'
        nodes = f"{outputs} = {cell} <{attributes}> (x, w, r, b, n, h{rest})"
        yield Case(f"{cell} {attributes}", nodes, outputs, inputs, weights)


def region_cases() -> Iterator[Case]:
    image = reals(2, 3, 13, 11)
    corners = np.concatenate([reals(7, 2, low=-4, high=10), reals(7, 2, low=10, high=30)], axis=1)
    samples = random.integers(0, 2, 7)
    for mode, ratio in itertools.product(["avg", "max"], [0, 2]):
        attributes = f'mode="{mode}", sampling_ratio={ratio}, spatial_scale=0.5, output_height=3'
        nodes = f"y = RoiAlign <{attributes}, output_width=2> (x, r, i)"
        yield Case(f"RoiAlign {attributes}", nodes, "y", {"x": image, "r": corners, "i": samples})
    regions = np.concatenate([samples[:, None].astype(np.float32), corners], axis=1)
    nodes = "y = MaxRoiPool <pooled_shape=[3, 2], spatial_scale=0.5> (x, r)"
    yield Case("MaxRoiPool", nodes, "y", {"x": image, "r": regions})

    boxes = {"b": reals(2, 200, 4, low=0), "s": reals(2, 3, 200)}
    for centred, least in itertools.product([0, 1], [0.2, 2]):
        limits = {"n": np.array([40]), "o": np.float32([0.3]), "t": np.float32([least])}
        nodes = f"y = NonMaxSuppression <center_point_box={centred}> (b, s, n, o, t)"
        yield Case(f"NonMaxSuppression {centred} {least}", nodes, "y", boxes, limits)
    tied = boxes | {"s": np.where(boxes["s"] < 0, -np.inf, boxes["s"].round()).astype(np.float32)}
    limits = {"n": np.array([150]), "o": np.float32([0.6])}
    yield Case("NonMaxSuppression of ties", "y = NonMaxSuppression(b, s, n, o)", "y", tied, limits)


def sampling_cases() -> Iterator[Case]:
    image = reals(2, 3, 23, 37)
    for mode, padding, aligned in itertools.product(
        ["linear", "nearest", "cubic"], ["zeros", "border", "reflection"], [0, 1]
    ):
        attributes = f'mode="{mode}", padding_mode="{padding}", align_corners={aligned}'
        inputs = {"x": image, "g": reals(2, 5, 9, 2, low=-3, high=3)}
        yield Case(f"GridSample {attributes}", f"y = GridSample <{attributes}> (x, g)", "y", inputs)
    for mode, antialias in itertools.product(["linear", "cubic"], [0, 1]):
        attributes = f'mode="{mode}", antialias={antialias}, exclude_outside={antialias}'
        attributes += ", cubic_coeff_a=-0.5"
        nodes = f'y = Resize <{attributes}> (x, "", "", s)'
        yield Case(f"Resize {attributes}", nodes, "y", {"x": image}, {"s": np.array([2, 3, 31, 5])})


def quantized_cases() -> Iterator[Case]:
    weights = {"w": codes(np.uint8, 700, 75), "z": codes(np.uint8, 75), "s": reals(75) / 1000}
    nodes = "q, scale, zero = DynamicQuantizeLinear(x) y = MatMulInteger(q, w, zero, z)"
    yield Case("MatMulInteger", nodes, "y", {"x": reals(2, 7, 700)}, weights)
    nodes = "d = DequantizeLinear(w, s, z) y = MatMul(x, d)"
    yield Case("DequantizeLinear", nodes, "y", {"x": reals(7, 700)}, weights)
    weights = {"w": codes(np.uint8, 24, 40, 3, 3), "z": codes(np.uint8), "xz": codes(np.uint8)}
    nodes = "y = ConvInteger <pads=[1, 0, 1, 2]> (x, w, xz, z)"
    yield Case("ConvInteger", nodes, "y", {"x": codes(np.uint8, 1, 40, 9, 9)}, weights)


def other_cases() -> Iterator[Case]:
    yield Case("Det", "y = Det(x)", "y", {"x": reals(3, 9, 9)})
    digits = {"x": random.integers(0, 2, (3, 40, 2)).astype(np.float32)}
    for ordered in 0, 1:
        nodes = f"y, a, b, c = Unique <axis=1, sorted={ordered}> (x)"
        yield Case(f"Unique {ordered}", nodes, "y, a, b, c", digits)
    nodes = "p = NonZero(x) t = Transpose(p) y = GatherND(v, t)"
    yield Case("NonZero", nodes, "y", digits | {"v": reals(3, 40, 2)})
    function = """<domain: "local", opset_import: ["" : 21]>
        Leaky <slope: float = 0.25> (x) => (y) {
            y = LeakyRelu <alpha: float = @slope> (x)
        }"""
    nodes = "a = local.Leaky(x) y = local.Leaky <slope=3.0> (a)"
    yield Case("function with a default", nodes, "y", {"x": reals(2, 3, 4)}, functions=function)


def model_of(case: Case) -> Any:
    header = '<ir_version: 10, opset_import: ["" : 21, "local" : 1]>'
    model = onnx.parser.parse_model(
        f"{header} case () => ({case.outputs}) {{ {case.nodes} }} {case.functions}"
    )
    for name, array in case.inputs.items():
        element_type = onnx.helper.np_dtype_to_tensor_dtype(array.dtype)
        model.graph.input.append(
            onnx.helper.make_tensor_value_info(name, element_type, array.shape)
        )
    for name, array in case.weights.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(array), name))
    return model


def check(case: Case) -> None:
    model = model_of(case)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    peer = onnxruntime.InferenceSession(model.SerializeToString(), options)
    results = run(model, list(case.inputs.values()))
    for got, expected in zip(results, peer.run(None, case.inputs), strict=True):
        tolerance = TOLERANCE if expected.dtype.kind == "f" else 0
        np.testing.assert_allclose(got, expected, tolerance, tolerance, strict=True)


def main() -> int:
    onnxruntime.set_default_logger_severity(3)
    makers = [recurrent_cases, region_cases, sampling_cases, quantized_cases, other_cases]
    cases = [case for make in makers for case in make()]
    cases = [case for case in cases if any(part in case.name for part in sys.argv[1:] or [""])]
    wrong = 0
    for case in cases:
        try:
            check(case)
        except (AssertionError, NotRunError) as error:
            print(f"{case.name}: {' '.join(str(error).split())[:400]}")
            wrong += 1
    print(f"{len(cases) - wrong} of {len(cases)} graphs agree with ONNX Runtime")
    return int(wrong > 0 or not cases)


if __name__ == "__main__":
    sys.exit(main())
