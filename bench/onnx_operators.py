#!/usr/bin/env python3
"""Times the heavier ONNX operators through tgraph-run, beside ONNX Runtime, on one thread.

Arguments select the cases whose names contain them.
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime

TGRAPH_RUN = Path(__file__).resolve().parent.parent / "build/tools/tgraph-run"
SECONDS = 0.3
random = np.random.default_rng(0)

Arrays = dict[str, Any]


def reals(*shape: int, low: float = -1, high: float = 1) -> Any:
    return random.uniform(low, high, shape).astype(np.float32)


def recurrent(cell: str, gates: int, batch: int) -> tuple[str, Arrays, Arrays]:
    weights = {"w": reals(1, gates * 256, 128) / 16, "r": reals(1, gates * 256, 256) / 16}
    return f"y = {cell} <hidden_size=256> (x, w, r)", {"x": reals(100, batch, 128)}, weights


def cases() -> dict[str, tuple[str, Arrays, Arrays]]:
    """The nodes, inputs and weights of each."""
    image = {"x": reals(1, 32, 128, 128)}
    codes = {"w": random.integers(-127, 128, (1024, 1024), np.int8)}
    scaled = codes | {"s": reals(1024), "z": np.zeros(1024, np.int8)}
    dequantized = "d = DequantizeLinear(w, s, z) y = MatMul(x, d)"
    integer_product = "q, s, z = DynamicQuantizeLinear(x) y = MatMulInteger(q, w, z)"
    pixels = {"x": random.integers(0, 256, (1, 64, 56, 56), np.uint8)}
    taps = {"w": random.integers(-127, 128, (64, 64, 3, 3), np.int8)}
    linear: Arrays = {"s": np.array(0.01, np.float32), "t": np.array(0.5, np.float32)}
    linear |= {"z": np.array(120, np.uint8), "n": np.array(0, np.int8)}
    corners = reals(2000, 2, low=0, high=100)
    boxes = np.concatenate([corners, corners + reals(2000, 2, low=5, high=25)], axis=1)
    return {
        "LSTM, 100 steps of 1x256": recurrent("LSTM", 4, 1),
        "LSTM, 100 steps of 16x256": recurrent("LSTM", 4, 16),
        "GRU, 100 steps of 1x256": recurrent("GRU", 3, 1),
        "8-bit weights, 1x1024x1024": (dequantized, {"x": reals(1, 1024)}, scaled),
        "8-bit weights, 128x1024x1024": (dequantized, {"x": reals(128, 1024)}, scaled),
        "MatMulInteger, 128x1024x1024": (integer_product, {"x": reals(128, 1024)}, codes),
        "MatMulInteger, 1x1024x1024": (integer_product, {"x": reals(1, 1024)}, codes),
        "QLinearMatMul, 128x1024x1024": (
            "y = QLinearMatMul(x, s, z, w, s, n, t, z)",
            {"x": random.integers(0, 256, (128, 1024), np.uint8)},
            codes | linear,
        ),
        "ConvInteger, 3x3 of 64x56x56": (
            "y = ConvInteger <pads=[1,1,1,1]> (x, w, z)",
            pixels,
            taps | {"z": linear["z"]},
        ),
        "QLinearConv, 3x3 of 64x56x56": (
            "y = QLinearConv <pads=[1,1,1,1]> (x, s, z, w, s, n, t, z)",
            pixels,
            taps | linear,
        ),
        "GridSample, 32x128x128": (
            "y = GridSample(x, g)",
            image | {"g": reals(1, 128, 128, 2)},
            {},
        ),
        "Resize with antialias, 32x128x128 to 48x48": (
            'y = Resize <mode="linear", antialias=1> (x, "", "", s)',
            image,
            {"s": np.array([1, 32, 48, 48])},
        ),
        "RoiAlign, 200 of 32x7x7": (
            "y = RoiAlign <output_height=7, output_width=7, sampling_ratio=2> (x, r, i)",
            image | {"r": boxes[:200], "i": np.zeros(200, np.int64)},
            {},
        ),
        "NonMaxSuppression, 100 of 2000": (
            "y = NonMaxSuppression(b, s, n, o)",
            {"b": boxes[None], "s": reals(1, 1, 2000)},
            {"n": np.array([100]), "o": np.float32([0.5])},
        ),
        "NonMaxSuppression, 20 of 2000 in 80 classes": (
            "y = NonMaxSuppression(b, s, n, o, t)",
            {"b": boxes[None], "s": reals(1, 80, 2000)},
            {"n": np.array([100]), "o": np.float32([0.5]), "t": np.float32([0.98])},
        ),
        "STFT, 500 frames of 512": (
            "y = STFT(x, step, window)",
            {"x": reals(1, 499 * 160 + 512, 1)},
            {"step": np.array(160), "window": reals(512)},
        ),
    }


def model_of(nodes: str, inputs: Arrays, weights: Arrays) -> Any:
    header = '<ir_version: 10, opset_import: ["" : 21]>'
    model = onnx.parser.parse_model(f"{header} case () => (y) {{ {nodes} }}")
    for name, array in inputs.items():
        element = onnx.helper.np_dtype_to_tensor_dtype(array.dtype)
        model.graph.input.append(onnx.helper.make_tensor_value_info(name, element, array.shape))
    model.graph.initializer.extend(onnx.numpy_helper.from_array(w, n) for n, w in weights.items())
    return model


def tgraph_ms(model: Any, inputs: Arrays) -> float:
    command = [str(TGRAPH_RUN), "model.onnx", "--threads=1", f"--bench={SECONDS}", "--json"]
    with tempfile.TemporaryDirectory() as folder:
        onnx.save(model, Path(folder) / "model.onnx")
        for name, array in inputs.items():
            np.save(Path(folder) / f"{name}.npy", array)
            command.append(f"--input={name}={name}.npy")
        report = subprocess.check_output(command, cwd=folder, text=True)
    return float(json.loads(report.splitlines()[-1])["median_ms"])


def peer_ms(model: Any, inputs: Arrays) -> float:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    samples: list[float] = []
    while len(samples) < 5 or sum(samples) < SECONDS:
        start = time.perf_counter()
        session.run(None, inputs)
        samples.append(time.perf_counter() - start)
    return 1e3 * statistics.median(samples)


def main() -> None:
    print("| Case | tgraph, ms | ONNX Runtime, ms |\n| --- | --- | --- |")
    for name, (nodes, inputs, weights) in cases().items():
        if any(part in name for part in sys.argv[1:] or [""]):
            model = model_of(nodes, inputs, weights)
            print(f"| {name} | {tgraph_ms(model, inputs):.3g} | {peer_ms(model, inputs):.3g} |")


if __name__ == "__main__":
    main()
