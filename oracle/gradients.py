#!/usr/bin/env python3
"""Compares the compiled gradients of every operation with torch.autograd's, on seeded cases.

Each case is a vector-Jacobian product for all its float and complex operands. One in three is
differentiated once more, through a sine that gives even a linear operation a curvature. The losses,
batch normalization in training and the optimizers are compared here too.
"""

import argparse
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
from tgraph import DTYPES, Graph, TgraphError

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


class Case:
    """One draw of an operation, recorded in a graph and computed in float64 by PyTorch."""

    def __init__(self, g: Graph, operation: Operation, number: int) -> None:
        dtypes = [dtype for dtype in operation.dtypes if dtype in TOLERANCES]
        self.g, self.dtype = g, dtypes[number % len(dtypes)]
        self.draw = Draw(f"{operation.name} {number}", self.dtype, tame=True)
        arguments = operation.draw(self.draw)
        self.label = f"case {number} {mapped(arguments, lambda x: (x.dtype, list(x.shape)))}"
        self.coarsest = max(
            TOLERANCES.get(x.dtype.to_real(), 1) if is_inexact(x) else 0
            for x in [*tensors_in(arguments), torch.empty(0, dtype=self.dtype)]
        )
        self.found: list[int] = []
        self.expected: Tensors = []
        if self.coarsest < 1:
            twice = number // len(dtypes) % 3 == 2 and operation is not C_SINE
            self.differentiate(operation, arguments, twice)

    def differentiate(self, operation: Operation, arguments: Arguments, twice: bool) -> None:
        g, xs, exact_xs = self.g, [], []

        # Copies of the variables, since some operations write in place.
        def variable(x: torch.Tensor) -> Any:
            if not is_inexact(x):
                return g.tensor(x)
            xs.append(g.require_grad(g.tensor(x)))
            return g.mul_scalar(xs[-1], 1)

        def exact_variable(x: torch.Tensor) -> torch.Tensor:
            if not is_inexact(x):
                return x
            exact_xs.append(widened(x).detach().requires_grad_())
            return exact_xs[-1].clone()

        exact_ys = listed(operation.reference(*mapped(arguments, exact_variable)))
        ys = operation.record(g, mapped(arguments, variable))
        pairs = [pair for pair in zip(ys, exact_ys, strict=True) if g.requires_grad(pair[0])]
        if not pairs:
            assert not any(y.requires_grad and y.numel() for y in exact_ys), "a gradient is cut"
            return
        ys, exact_ys = [y for y, _ in pairs], [y for _, y in pairs]
        if twice:
            ys, exact_ys = [g.sin(y) for y in ys], [y.sin() for y in exact_ys]
        for order in range(1 + twice):
            seeds = [self.seed_like(y) for y in ys]
            try:
                exact_ys = pulled_back(exact_ys, seeds, exact_xs)
            except RuntimeError as error:
                if re.search(BEYOND_PYTORCH, str(error)):
                    return
                raise
            results: list[Any] = [None] * len(xs)
            g.vjp(ys, [g.tensor(seed) for seed in seeds], len(ys), xs, len(xs), results)
            self.found, self.expected, ys = results, exact_ys, results

    def seed_like(self, y: int) -> torch.Tensor:
        dtype = DTYPES[self.g.dtype_of(y)]
        self.coarsest = max(self.coarsest, torch.finfo(dtype).eps * 4)
        return self.draw.between(-1, 1, self.g.shape_of(y), dtype)

    def mismatches(self) -> Iterator[str]:
        """Outside a function's domain PyTorch's gradient is NaN or an accident."""
        for i, (found, expected) in enumerate(zip(self.found, self.expected, strict=True)):
            x, exact = widened(self.g.value(found)), expected.detach()
            if x.shape != exact.shape:
                yield f"{self.label}: gradient {i} has the shape {list(x.shape)}"
                continue
            peak = max([1, *exact.abs().nan_to_num(0, 0, 0).flatten().tolist()])
            good = ((x - exact).abs() <= self.coarsest * peak) | ~exact.isfinite()
            if not good.all():
                at = tuple(torch.nonzero(~good)[0].tolist())
                yield f"{self.label}: gradient {i} at {at} is {x[at]}, not {exact[at]}"


def check(name: str, count: int) -> tuple[list[str], int]:
    """The faults of an operation, and how many of its cases had a gradient to compare."""
    with Graph() as g:
        try:
            cases = [Case(g, OPERATIONS[name], number) for number in range(count)]
            every = [x for case in cases for x in case.found]
            g.realize_all(every, len(every))
        except TgraphError as error:
            return [error.args[0]], 0
        faults = [fault for case in cases for fault in case.mismatches()]
        return faults, sum(bool(case.found) for case in cases)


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
