#!/usr/bin/env python3
"""Compares the compiled gradients of every operation with torch.autograd's, on seeded cases.

Each case is a vector-Jacobian product for all its float and complex operands. In a third of them
the first operand has symbolic lengths. Another third is differentiated twice, through a sine that
gives even a linear operation a curvature. The losses and the optimizers are compared here too.
"""

import argparse
import math
import multiprocessing
import re
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from typing import Any

import gradients_training
import torch
from cases import INEXACT, Arguments, Draw, Operation, listed, mapped, tensors_in, widened
from operations import OPERATIONS as FORWARD
from operations_control import LIBM, c_function
from operations_elementwise import moderate
from operations_layers import rescaled
from tgraph import DTYPES, Graph, Program, TgraphError

WITHOUT_GRADIENT = re.compile("bitcast|while|call_c|apply_c.*")
BEYOND_PYTORCH = "derivative for .* is not implemented|double backwards|with complex dtype"


def through_softmax(ctc: Operation) -> Operation:
    """PyTorch's gradient is the true one only for the logits."""
    return replace(
        ctc,
        reference=lambda x, *rest: ctc.reference(x.log_softmax(-1), *rest),
        call=lambda g, x, *rest: ctc.record(g, (g.log_softmax(x, -1), *rest)),
    )


def by_channel(x: torch.Tensor, *vectors: Any) -> list[Any]:
    return [None if v is None else v.reshape(-1, *[1] * (x.ndim - 2)) for v in vectors]


def batch_norm(x: torch.Tensor, *rest: Any) -> torch.Tensor:
    """PyTorch's has no gradient for the statistics."""
    mean, variance, scale, bias = by_channel(x, *rest[:4])
    return rescaled((x - mean) / (variance + rest[4]).sqrt(), scale, bias)


def group_norm(x: torch.Tensor, groups: int, *rest: Any) -> torch.Tensor:
    """PyTorch's gradient fails for a bias without a scale."""
    return rescaled(torch.group_norm(x, groups, eps=rest[2]), *by_channel(x, *rest[:2]))


def c_sine(g: Graph, x: int) -> Any:
    function, slope = c_function(LIBM, "sin"), c_function(LIBM, "cos")
    return g.apply_c(x, {"dtype": torch.float64, "function": function, "derivatives": [slope]})


C_SINE = Operation("c_function", [torch.float64], moderate, torch.sin, call=c_sine)
OPERATIONS = {
    operation.name: operation
    for operation in (
        *(each for each in FORWARD.values() if not WITHOUT_GRADIENT.fullmatch(each.name)),
        through_softmax(FORWARD["ctc_loss"]),
        replace(FORWARD["batch_norm"], reference=batch_norm),
        replace(FORWARD["group_norm"], reference=group_norm),
        C_SINE,
        *gradients_training.OPERATIONS,
    )
}

# An error is relative to the largest element of the gradient.
TOLERANCES = {torch.float64: 1e-9, torch.complex128: 1e-9, torch.float32: 2e-4}

WAYS = ["once", "symbolic", "twice"]

Tensors = list[torch.Tensor]


def is_inexact(x: torch.Tensor) -> bool:
    return x.dtype in INEXACT


def pulled_back(ys: Tensors, seeds: Tensors, xs: Tensors) -> Tensors:
    pairs = [(y, widened(seed)) for y, seed in zip(ys, seeds, strict=True) if y.requires_grad]
    if not pairs:
        return [torch.zeros_like(x) for x in xs]
    outputs, cotangents = zip(*pairs, strict=True)
    return list(
        torch.autograd.grad(outputs, xs, cotangents, create_graph=True, materialize_grads=True)
    )


def as_stored(y: torch.Tensor, stored: torch.Tensor) -> torch.Tensor:
    """With tgraph's value, since the sine of a large result depends on its last digit.
    operations.py checks that value."""
    return y + (stored.to(y.dtype) - y).detach().nan_to_num(0, 0, 0)


class Case:
    """One draw of an operation, recorded in a graph and computed in float64 by PyTorch."""

    def __init__(self, g: Graph, operation: Operation, number: int) -> None:
        dtypes = [dtype for dtype in operation.dtypes if dtype in TOLERANCES]
        dtype, self.way = dtypes[number % len(dtypes)], WAYS[number // len(dtypes) % len(WAYS)]
        self.g, self.draw = g, Draw(f"{operation.name} {number}", dtype, tame=True)
        arguments = operation.draw(self.draw)
        self.label = f"case {number} {mapped(arguments, lambda x: (x.dtype, list(x.shape)))}"
        used = [dtype, *(x.dtype for x in tensors_in(arguments) if is_inexact(x))]
        self.tolerance = max(TOLERANCES.get(each.to_real(), math.inf) for each in used)
        self.inputs: Tensors = []
        self.found: list[int] = []
        self.expected: Tensors = []
        try:
            if self.tolerance < math.inf:
                self.differentiate(operation, arguments)
        except RuntimeError as error:
            if not re.search(BEYOND_PYTORCH, str(error)):
                raise

    def variable(self, x: torch.Tensor) -> Any:
        g = self.g
        if self.way != "symbolic" or self.inputs:
            return g.require_grad(g.tensor(x))
        self.inputs.append(x)
        return g.input("x", x.dtype, [n if n == 1 else g.symbol(f"n{n}") for n in x.shape])

    def differentiate(self, operation: Operation, arguments: Arguments) -> None:
        g, xs, exact_xs = self.g, [], []

        # Copies of the variables, since some operations write in place.
        def operand(x: torch.Tensor) -> Any:
            if not is_inexact(x):
                return g.tensor(x)
            xs.append(self.variable(x))
            return g.mul_scalar(xs[-1], 1)

        def exact_operand(x: torch.Tensor) -> torch.Tensor:
            if not is_inexact(x):
                return x
            exact_xs.append(widened(x).detach().requires_grad_())
            return exact_xs[-1].clone()

        exact_ys = listed(operation.reference(*mapped(arguments, exact_operand)))
        ys = operation.record(g, mapped(arguments, operand))
        pairs = [pair for pair in zip(ys, exact_ys, strict=True) if g.requires_grad(pair[0])]
        if not pairs:
            assert not any(y.requires_grad and y.numel() for y in exact_ys), "a gradient is cut"
            return
        ys, exact_ys = [y for y, _ in pairs], [y for _, y in pairs]
        twice = self.way == "twice" and operation is not C_SINE
        if twice:
            exact_ys = [as_stored(exact, g.value(y)).sin() for y, exact in pairs]
            ys = [g.sin(y) for y in ys]
        for _ in range(1 + twice):
            seeds = [self.seed(y, exact) for y, exact in zip(ys, exact_ys, strict=True)]
            exact_ys = pulled_back(exact_ys, seeds, exact_xs)
            results: list[Any] = [None] * len(xs)
            g.vjp(ys, [g.tensor(seed) for seed in seeds], len(ys), xs, len(xs), results)
            self.found, self.expected, ys = results, exact_ys, results

    def seed(self, y: int, exact: torch.Tensor) -> torch.Tensor:
        """A cast to a narrow dtype rounds the gradient that passes through it."""
        dtype = DTYPES[self.g.dtype_of(y)]
        self.tolerance = max(self.tolerance, torch.finfo(dtype).eps * 4)
        return self.draw.between(-1, 1, exact.shape, dtype)

    def computed(self) -> Tensors:
        g = self.g
        if not self.inputs or not self.found:
            g.realize_all(self.found, len(self.found))
            return [g.value(x) for x in self.found]
        for i, x in enumerate(self.found):
            g.output(f"gradient{i}", x)
        with Program(g, self.inputs) as program:
            return program.run()

    def mismatches(self) -> Iterator[str]:
        """Outside a function's domain PyTorch's gradient is NaN or an accident."""
        for i, (found, expected) in enumerate(zip(self.computed(), self.expected, strict=True)):
            x, exact = widened(found), expected.detach()
            if x.shape != exact.shape:
                yield f"{self.label}: gradient {i} has the shape {list(x.shape)}"
                continue
            peak = max([1, *exact.abs().nan_to_num(0, 0, 0).flatten().tolist()])
            good = ((x - exact).abs() <= self.tolerance * peak) | ~exact.isfinite()
            if not good.all():
                at = tuple(torch.nonzero(~good)[0].tolist())
                yield f"{self.label}: gradient {i} at {at} is {x[at]}, not {exact[at]}"


def check(name: str, count: int) -> tuple[list[str], int]:
    """The faults of an operation, and how many of its cases had a gradient to compare."""
    faults: list[str] = []
    compared = 0
    for number in range(count):
        with Graph() as g:
            try:
                case = Case(g, OPERATIONS[name], number)
                faults += case.mismatches()
                compared += bool(case.found)
            except TgraphError as error:
                faults.append(f"case {number}: {error.args[0]}")
    return faults, compared


def apart(function: Callable[..., tuple[list[str], int]], *given: Any) -> tuple[list[str], int]:
    """In a process of its own, so that a crash is one more fault."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        try:
            return pool.submit(function, *given).result()
        except Exception as error:
            return [repr(error)], 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default=".*", help="the operations to check")
    parser.add_argument("--cases", type=int, default=18, help="how many for each")
    options = parser.parse_args()
    torch.set_num_threads(1)
    jobs: dict[str, tuple[Any, ...]] = {
        name: (check, name, options.cases)
        for name, operation in OPERATIONS.items()
        if TOLERANCES.keys() & set(operation.dtypes)
    }
    jobs |= {name: (gradients_training.check, name) for name in gradients_training.OPTIMIZERS}

    operations = cases = total = 0
    for name in filter(re.compile(options.pattern).fullmatch, jobs):
        faults, compared = apart(*jobs[name])
        operations, cases, total = (
            operations + bool(compared),
            cases + compared,
            total + len(faults),
        )
        if faults or compared:
            print(f"{name:28} {f'{len(faults)} mismatches' if faults else 'ok'}", flush=True)
        for fault in faults[:3]:
            print(f"    {fault}")
    print(f"{operations} operations, {cases} cases, {total} mismatches")
    return 1 if total or not cases else 0


if __name__ == "__main__":
    sys.exit(main())
