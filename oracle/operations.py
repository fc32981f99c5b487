#!/usr/bin/env python3
"""Compares every operation, compiled, with PyTorch, torchvision or NumPy on seeded cases.

The cases of an operation are spread over three ways of running: realized lazily, in a program
whose first operand has symbolic lengths, and in one whose other operands are constants.
"""

import argparse
import functools
import math
import multiprocessing
import re
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
import operations_control
import operations_elementwise
import operations_layers
import operations_random
import operations_shapes
import operations_sums
import tgraph
import torch
from cases import (
    BITS,
    INEXACT,
    Arguments,
    Draw,
    Error,
    Operation,
    listed,
    mapped,
    tensors_in,
    widened,
)
from tgraph import Graph, Program, TgraphError

OPERATIONS = {
    operation.name: operation
    for table in (
        operations_elementwise,
        operations_shapes,
        operations_sums,
        operations_layers,
        operations_control,
        operations_random,
    )
    for operation in table.OPERATIONS
}

# Every function of these must be called by some row.
COVERED_HEADERS = "control cumulative elementwise foreign in_place index linalg nn random reduce"
COVERED_HEADERS += " scatter shape sort"

Tensors = list[torch.Tensor]


@dataclass(frozen=True)
class Case:
    number: int
    arguments: Arguments

    def __str__(self) -> str:
        text = repr(mapped(self.arguments, lambda x: f"{x.dtype}{list(x.shape)}"))
        return f"case {self.number} " + re.sub(r"torch\.|'", "", text)


def draw_case(operation: Operation, number: int) -> Case:
    dtype = operation.dtypes[number % len(operation.dtypes)]
    return Case(number, operation.draw(Draw(f"{operation.name} {number}", dtype)))


def run_lazily(operation: Operation, cases: list[Case]) -> list[Tensors]:
    with Graph() as g:
        results = [operation.record(g, mapped(case.arguments, g.tensor)) for case in cases]
        every = [x for each in results for x in each]
        g.realize_all(every, len(every))
        return [[g.value(x) for x in each] for each in results]


def run_program(operation: Operation, cases: list[Case], symbolic: bool) -> list[Tensors]:
    inputs: Tensors = []

    def declare(x: torch.Tensor, first: torch.Tensor) -> Any:
        if x is not first and not symbolic:
            return g.tensor(x, constant=True)
        shape = [g.symbol(f"n{n}") if symbolic and x is first and n != 1 else n for n in x.shape]
        inputs.append(x)
        return g.input(f"x{len(inputs)}", x.dtype, shape)

    with Graph() as g:
        counts = []
        for case in cases:
            first = next(iter(tensors_in(case.arguments)), None)
            operands = mapped(case.arguments, functools.partial(declare, first=first))
            results = operation.record(g, operands)
            counts.append(len(results))
            for i, result in enumerate(results):
                g.output(f"y{case.number}_{i}", result)
        with Program(g, inputs) as program:
            outputs = iter(program.run())
            return [[next(outputs) for _ in range(count)] for count in counts]


WAYS: dict[str, Callable[[Operation, list[Case]], list[Tensors]]] = {
    "lazy": run_lazily,
    "symbolic": functools.partial(run_program, symbolic=True),
    "constant": functools.partial(run_program, symbolic=False),
}


def expected_of(operation: Operation, arguments: Arguments) -> Tensors:
    if operation.on_integers and all(x.dtype in BITS for x in tensors_in(arguments)):
        with np.errstate(all="ignore"):
            results = operation.on_integers(*mapped(arguments, lambda x: x.numpy().copy()))
        return [torch.from_numpy(np.array(result)) for result in listed(results)]
    prepare = torch.clone if operation.error is Error.NONE else lambda x: widened(x).clone()
    return listed(operation.reference(*mapped(arguments, prepare)))


def rounded(operation: Operation, arguments: Arguments, exact: torch.Tensor) -> torch.Tensor:
    """A result of the reference, in the dtype that the operands call for."""
    dtypes = [x.dtype for x in tensors_in(arguments) if x.dtype in INEXACT]
    if operation.error is Error.NONE or exact.dtype not in INEXACT or not dtypes:
        return exact
    dtype = functools.reduce(torch.promote_types, dtypes)
    return exact.to(dtype.to_complex() if exact.is_complex() else dtype.to_real())


def error_sizes(operation: Operation, arguments: Arguments, exact: Tensors) -> Tensors:
    operands = [widened(x) for x in tensors_in(arguments) if x.dtype in INEXACT]
    if operation.error is Error.TERMS and operands:
        sizes = mapped(arguments, lambda x: widened(x).abs() if x.dtype in INEXACT else x)
        growth = math.log2(2 + max(x.numel() for x in operands))
        return [growth * size.abs() for size in listed(operation.reference(*sizes))]
    sizes = [widened(x).abs() if x.dtype in INEXACT else x for x in exact]
    if operation.error is Error.FACTORS and operands:
        return [math.sqrt(1 + operands[0].numel()) * size for size in sizes]
    if operation.error is Error.PEAK:
        every = torch.cat([x.flatten() for x in operands + exact if x.dtype in INEXACT] + [ZERO])
        return [every.abs().nan_to_num(0, 0, 0).max()] * len(exact)
    return sizes


ZERO = torch.zeros(1, dtype=torch.float64)


def mismatches(operation: Operation, arguments: Arguments, found: Tensors) -> Iterator[str]:
    """Halves compute in f32 and round once, so they get its error and half a unit of their own."""
    exact = expected_of(operation, arguments)
    for y, want, size in zip(found, exact, error_sizes(operation, arguments, exact), strict=True):
        near = rounded(operation, arguments, want)
        if (y.dtype, y.shape) != (near.dtype, near.shape):
            yield f"{y.dtype}{list(y.shape)} should be {near.dtype}{list(near.shape)}"
            continue
        good = (y == near) | ((y != y) & (near != near))
        if operation.error is not Error.NONE and y.dtype in INEXACT:
            own = torch.finfo(y.dtype)
            work = torch.finfo(torch.promote_types(y.dtype, torch.float32))
            allowed = operation.roundings * work.eps * (size + work.tiny)
            allowed = allowed + own.eps / 2 * (want.abs() + own.tiny)
            good |= ((widened(y) - want).abs() <= allowed) & want.isfinite()
        if not good.all():
            at = tuple(torch.nonzero(~good)[0].tolist())
            wrong = f"{int((~good).sum())} of {y.numel()} differ"
            yield f"{wrong}; at {at}, {y[at].item()} should be {want[at].item()}"


def check(name: str, numbers: range) -> tuple[list[str], set[str]]:
    """The faults of an operation, and the functions that it called."""
    operation, faults = OPERATIONS[name], []
    for turn, (way, run) in enumerate(WAYS.items()):
        chosen = [n for n in numbers if n // len(operation.dtypes) % len(WAYS) == turn]
        cases = [draw_case(operation, number) for number in chosen]
        try:
            results = run(operation, cases) if cases else []
        except TgraphError as error:
            faults.append(f"{way}: {error.args[0]}")
            continue
        for case, found in zip(cases, results, strict=True):
            faults += [f"{way} {case}: {m}" for m in mismatches(operation, case.arguments, found)]
    return faults, tgraph.CALLED


def check_apart(name: str, numbers: range) -> tuple[list[str], set[str]]:
    """In a process of its own, so that a crash is one more fault."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        try:
            return pool.submit(check, name, numbers).result()
        except Exception as error:
            return [repr(error)], set()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default=".*", help="the operations to check")
    parser.add_argument("--cases", type=int, default=105, help="how many for each")
    parser.add_argument("--first", type=int, default=0, help="the number of the first case")
    options = parser.parse_args()
    names = [name for name in OPERATIONS if re.fullmatch(options.pattern, name)]
    if not names:
        parser.error("no operation matches")
    torch.set_num_threads(1)

    total, called = 0, set[str]()
    for name in names:
        faults, used = check_apart(name, range(options.first, options.first + options.cases))
        total, called = total + len(faults), called | used
        print(f"{name:28} {f'{len(faults)} mismatches' if faults else 'ok'}", flush=True)
        for fault in faults[:3]:
            print(f"    {fault}")
    print(f"{len(names)} operations, {len(names) * options.cases} cases, {total} mismatches")

    headers = [f"{header}.h" for header in COVERED_HEADERS.split()]
    called.add("provide_function")  # no operation: it serves the loading of IR text
    missed = [
        name for name in tgraph.HEADER_OF.keys() - called if tgraph.HEADER_OF[name] in headers
    ]
    if len(names) == len(OPERATIONS) and missed:
        print("no row calls", ", ".join(f"tg_{name}" for name in sorted(missed)))
        return 1
    return 1 if total else 0


if __name__ == "__main__":
    sys.exit(main())
