"""Compares runs of a model that quantizes its activations, one stretch at a time.

Where an activation lies at a tie, its last digit decides a code, and every later layer magnifies
that. So tgraph runs the whole model and also gives its codes, and in ONNX Runtime each layer reads
those codes instead of its own. Both then compute every stretch between quantizers from the same
values.
"""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from catalogue import Feeds
from onnx.helper import make_tensor_value_info

LAST_CODE = 255


def quantizers_of(model: Any) -> list[Any]:
    return [node for node in model.graph.node if node.op_type == "DynamicQuantizeLinear"]


def distance_from_codes(codes: Any, steps: Any) -> float:
    """How far real numbers of steps are from any that would round to `codes`."""
    return max(0.0, float(np.abs(np.clip(steps, 0, LAST_CODE) - codes).max()) - 0.5)


class Stretches:
    def __init__(self, model: Any, folder: Path) -> None:
        """Changes `model`. tgraph is to run the file `self.path`."""
        self.outputs = [output.name for output in model.graph.output]
        given = []
        for i, node in enumerate(quantizers_of(model)):
            for name, value in ((f"codes{i}", node.output[0]), (f"zero{i}", node.output[2])):
                given.append((name, value))
                model.graph.node.append(onnx.helper.make_node("Identity", [value], [name]))
                model.graph.output.append(
                    make_tensor_value_info(name, onnx.TensorProto.UINT8, None)
                )
        self.given = [name for name, _ in given]
        self.path = folder / "with_codes.onnx"
        onnx.save(model, self.path)

        del model.graph.node[-len(given) :]
        model.graph.input.extend(model.graph.output[-len(given) :])
        del model.graph.output[-len(given) :]
        replacements = {value: name for name, value in given}
        for node in model.graph.node:
            node.input[:] = [replacements.get(value, value) for value in node.input]
        self.reals = [(node.input[0], node.output[1]) for node in quantizers_of(model)]
        model.graph.output.extend(
            onnx.ValueInfoProto(name=name) for pair in self.reals for name in pair
        )
        self.peer = onnxruntime.InferenceSession(model.SerializeToString())

    def follow(self, feeds: Feeds, got: dict[str, Any]) -> tuple[dict[str, Any], float]:
        """ONNX Runtime's outputs from the codes in `got`, and the error of those codes: how far an
        activation of its own would have to move to give them, over the largest."""
        names = [output.name for output in self.peer.get_outputs()]
        inputs = feeds | {name: got[name] for name in self.given}
        values = dict(zip(names, self.peer.run(names, inputs), strict=True))
        worst = 0.0
        for i, (activations, scale) in enumerate(self.reals):
            steps, zero = values[activations].astype(np.float64) / values[scale], got[f"zero{i}"]
            distance = max(
                distance_from_codes(got[f"codes{i}"], steps + zero),
                distance_from_codes(zero, -steps.min()),
            )
            worst = max(worst, distance / max(1, np.abs(steps).max()))
        return {name: values[name] for name in self.outputs}, worst
