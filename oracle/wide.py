"""Runs a model of f32 in f64, by ONNX's reference implementation."""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
from catalogue import Feeds
from onnx.reference import ReferenceEvaluator
from onnx.reference.op_run import OpRun


class LayerNormalization(OpRun):
    """The reference's own computes in f32, whatever it is given."""

    op_domain = ""

    def _run(self, x: Any, scale: Any, bias: Any = 0, **attributes: Any) -> Any:
        axes = tuple(range(attributes["axis"] % x.ndim, x.ndim))
        deviation = np.sqrt(x.var(axes, keepdims=True) + attributes["epsilon"])
        return ((x - x.mean(axes, keepdims=True)) / deviation * scale + bias,)


def widened(x: Any) -> Any:
    return x.astype(np.float64) if x.dtype == np.float32 else x


def run_in_f64(path: Path, feeds: Feeds) -> dict[str, Any]:
    model = onnx.load(path)
    attributes = [attribute for node in model.graph.node for attribute in node.attribute]
    for tensor in [*model.graph.initializer, *(attribute.t for attribute in attributes)]:
        if tensor.data_type == onnx.TensorProto.FLOAT:
            values = widened(onnx.numpy_helper.to_array(tensor))
            tensor.CopyFrom(onnx.numpy_helper.from_array(values, tensor.name))
    for attribute in attributes:
        if attribute.name == "to" and attribute.i == onnx.TensorProto.FLOAT:
            attribute.i = onnx.TensorProto.DOUBLE
    evaluator = ReferenceEvaluator(model, new_ops=[LayerNormalization])
    outputs = evaluator.run(None, {name: widened(x) for name, x in feeds.items()})
    return dict(zip(evaluator.output_names, outputs, strict=True))
