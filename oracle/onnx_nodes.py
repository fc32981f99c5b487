#!/usr/bin/env python3
"""Runs the node tests of the installed onnx package through tgraph-run.

Each must be right at the suite's own tolerances, or be refused by name. Results that are random
are checked by their distribution instead. Arguments select the tests whose names contain them;
with none, the table of operators in docs/onnx-operators.md is written from the results.
"""

import collections
import re
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx.backend.test.case.node import collect_testcases
from onnx.backend.test.runner import Runner
from onnx.reference import ReferenceEvaluator

ROOT = Path(__file__).resolve().parent.parent
TGRAPH_RUN = ROOT / "build/tools/tgraph-run"
TABLE = ROOT / "docs/onnx-operators.md"
REFUSAL = re.compile(r"not supported|must be known")
TGRAPH_TYPES = set(range(1, onnx.TensorProto.BFLOAT16 + 1)) - {onnx.TensorProto.STRING}
LEAST_SHARE_RIGHT = 0.97
RANDOM_COPIES = 2000
MOST_DEVIATIONS = 5
VERDICTS = ("right", "refused", "disputed", "wrong")


class NotRunError(Exception):
    """tgraph-run gave no outputs."""

    def __init__(self, verdict: str, reason: str) -> None:
        super().__init__(reason)
        self.verdict = verdict


@dataclass(frozen=True)
class Result:
    test: Any
    verdict: str
    reason: str = ""


def as_array(value: Any) -> Any:
    if isinstance(value, onnx.TensorProto):
        return onnx.numpy_helper.to_array(value)
    return np.asarray(value)


def has_tgraph_type(value: Any) -> bool:
    return value.type.tensor_type.elem_type in TGRAPH_TYPES


def is_in_scope(test: Any) -> bool:
    return all(map(has_tgraph_type, [*test.model.graph.input, *test.model.graph.output]))


def run(model: Any, inputs: list[Any]) -> list[Any]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        onnx.save(model, folder / "model.onnx")
        command = [str(TGRAPH_RUN), "model.onnx", "--output-dir=.", "--threads=1"]
        for i, (declared, value) in enumerate(zip(model.graph.input, inputs, strict=False)):
            if declared.type.HasField("tensor_type"):
                tensor = onnx.numpy_helper.from_array(as_array(value))
                onnx.save_tensor(tensor, folder / f"{i}.pb")
                command.append(f"--input={declared.name}={i}.pb")

        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        if done.returncode:
            refused = done.returncode == 1 and REFUSAL.search(done.stderr)
            reason = f"exit {done.returncode}: {done.stderr.strip()}"
            raise NotRunError("refused" if refused else "wrong", reason)
        return [read_output(folder, declared) for declared in model.graph.output]


def read_output(folder: Path, declared: Any) -> Any:
    array = np.load(folder / (re.sub(r"[^A-Za-z0-9._-]", "_", declared.name) + ".npy"))
    if declared.type.tensor_type.elem_type == onnx.TensorProto.BFLOAT16:  # saved as f32
        return array.astype(onnx.helper.tensor_dtype_to_np_dtype(onnx.TensorProto.BFLOAT16))
    return array


def run_on_copies(model: Any, inputs: list[Any]) -> list[Any]:
    """Runs an elementwise model on many copies of its first input, along a new first axis."""
    widened = onnx.ModelProto()
    widened.CopyFrom(model)
    widened.graph.input[0].type.tensor_type.ClearField("shape")
    return run(widened, [np.stack([inputs[0]] * RANDOM_COPIES), *inputs[1:]])


def check_frequency(hits: Any, probability: Any) -> None:
    deviation = np.sqrt(probability * (1 - probability) / RANDOM_COPIES)
    distance = np.abs(hits.mean(axis=0) - probability)
    np.testing.assert_array_less(distance, MOST_DEVIATIONS * deviation + 1 / RANDOM_COPIES)


def check_bernoulli(test: Any, inputs: list[Any], expected: list[Any]) -> None:
    (draws,) = run_on_copies(test.model, inputs)
    np.testing.assert_equal(draws.dtype, expected[0].dtype)
    np.testing.assert_array_equal(np.unique(draws), [0, 1])
    # The function that defines the operator draws 1 where a uniform number exceeds the input,
    # which is the opposite of its description.
    is_spelled_out = len(test.model.graph.node) > 1
    check_frequency(draws, 1 - inputs[0] if is_spelled_out else inputs[0])


def check_dropout(test: Any, inputs: list[Any]) -> None:
    x, ratio, _ = inputs
    y, *masks = run_on_copies(test.model, inputs)
    kept = masks[0] if masks else y != 0
    Runner.assert_similar_outputs([kept * x / (1 - ratio)], [y], test.rtol, test.atol)
    check_frequency(kept, 1 - ratio)


def check(test: Any) -> None:
    operators = {node.op_type for node in test.model.graph.node}
    for inputs, outputs in test.data_sets:
        if not is_in_scope(test):
            run(test.model, inputs)
            raise AssertionError("it ran, although tgraph lacks one of its types")
        arrays, expected = list(map(as_array, inputs)), list(map(as_array, outputs))
        if operators & {"Bernoulli", "RandomUniformLike"}:
            check_bernoulli(test, arrays, expected)
        elif operators == {"Dropout"} and len(arrays) == 3 and arrays[1] and arrays[2]:
            check_dropout(test, arrays)
        else:
            Runner.assert_similar_outputs(expected, run(test.model, arrays), test.rtol, test.atol)


# The stored results hold rounding errors of f32 above the tolerance, where the exact ones are 0.
# These never count as right, and must instead match ONNX's reference in f64.
DISPUTED = ("test_dft_inverse", "test_dft_inverse_opset19")


def check_disputed(test: Any) -> None:
    inputs, stored = (list(map(as_array, values)) for values in test.data_sets[0])
    wide = [x.astype(np.float64) if x.dtype == np.float32 else x for x in inputs]
    feeds = {d.name: x for d, x in zip(test.model.graph.input, wide, strict=True)}
    exact = [y.astype(np.float32) for y in ReferenceEvaluator(test.model).run(None, feeds)]
    if np.allclose(exact, stored, test.rtol, test.atol):
        raise AssertionError("its stored result is right, so there is nothing to dispute")
    Runner.assert_similar_outputs(exact, run(test.model, inputs), test.rtol, test.atol)


def judge(test: Any) -> Result:
    try:
        if test.name in DISPUTED:
            check_disputed(test)
            return Result(test, "disputed")
        check(test)
    except NotRunError as error:
        return Result(test, error.verdict, str(error))
    except AssertionError as error:
        return Result(test, "wrong", " ".join(str(error).split())[:400])
    return Result(test, "right")


def operators_in(graph: Any) -> Iterator[str]:
    for node in graph.node:
        yield f"{node.domain}.{node.op_type}" if node.domain else node.op_type
        for attribute in node.attribute:
            yield from operators_in(attribute.g)


def summary(results: list[Result]) -> str:
    verdicts = collections.Counter(result.verdict for result in results)
    return ", ".join(f"{verdicts[kind]} {kind}" for kind in VERDICTS)


def write_table(results: list[Result]) -> None:
    by_operator = collections.defaultdict(list)
    for result in results:
        for operator in set(operators_in(result.test.model.graph)):
            by_operator[operator].append(result.verdict)
    lines = [
        "# ONNX operators",
        "",
        f"`./dev oracle onnx_nodes` writes this from the node tests of onnx {onnx.__version__}.",
        f"Of those, {len(results)} take and give only tensors of tgraph's dtypes:",
        f"{summary(results)}.",
        "A test counts for every operator that it holds. [ONNX](onnx.md#operators) has the limits.",
        "",
        "| Operator | Right | Refused | Disputed | Wrong |",
        "| --- | --- | --- | --- | --- |",
    ]
    for operator, verdicts in sorted(by_operator.items()):
        counts = (str(verdicts.count(kind) or "") for kind in VERDICTS)
        lines.append(f"| {operator} | {' | '.join(counts)} |")
    TABLE.write_text("\n".join(lines) + "\n")


def main() -> int:
    with warnings.catch_warnings(action="ignore"):  # The tests overflow on purpose.
        tests = collect_testcases()
    wanted = sys.argv[1:]
    tests = [test for test in tests if not wanted or any(part in test.name for part in wanted)]
    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(judge, tests))

    for result in results:
        if result.verdict == "wrong" or (result.reason and wanted):
            print(f"{result.test.name}: {result.verdict}: {result.reason}")
    in_scope = [result for result in results if is_in_scope(result.test)]
    others = [result for result in results if not is_in_scope(result.test)]
    print(f"node tests of onnx {onnx.__version__} on tgraph's dtypes: {summary(in_scope)}")
    print(f"on other types: {summary(others)}")
    if not wanted:
        write_table(in_scope)
    right = sum(result.verdict == "right" for result in in_scope)
    is_enough = right > 0 and (bool(wanted) or right >= LEAST_SHARE_RIGHT * len(in_scope))
    return int(not is_enough or any(result.verdict == "wrong" for result in results))


if __name__ == "__main__":
    sys.exit(main())
