"""Users' functions, branches and loops. Each reference is a plain loop."""

import ctypes
import math
from collections.abc import Callable
from typing import Any

import torch
from cases import ANY, COMPLEX, FLOAT, SIGNED, WIDE_FLOAT, Arguments, Draw, Operation
from tgraph import DTYPES, Graph
from torch import Tensor

LIBM, LIBC = ctypes.CDLL("libm.so.6"), ctypes.CDLL(None)
CARRIED = [*FLOAT, *SIGNED, *COMPLEX]


def operands_of(form: str) -> Callable[[Draw], Arguments]:
    def draw(r: Draw) -> Arguments:
        x = r.plain(r.shape())
        return x, *{"": [], "_binary": [r.plain(r.narrowed(x.shape))], "_scalar": [r.scalar()]}[
            form
        ]

    return draw


def expression(g: Graph, form: str, _: int) -> Arguments:
    if form:
        return lambda a, b, _: g.maximum(g.abs(a), g.neg(b)), None
    return lambda x, _: g.maximum(g.abs(x), g.floor(x)), None


def expression_reference(x: Tensor, other: Any = None) -> Tensor:
    return torch.maximum(
        x.abs(), x.floor() if other is None else -torch.as_tensor(other, dtype=x.dtype)
    )


def c_function(library: ctypes.CDLL, name: str) -> dict[str, Any]:
    return {"address": ctypes.cast(library[name], ctypes.c_void_p).value, "name": name}


def kernel(g: Graph, form: str, x: int) -> Arguments:
    dtype = DTYPES[g.dtype_of(x)]
    name = ("copysign" if form else "trunc") + "f" * (dtype == torch.float32)
    return ({"dtype": dtype, "function": c_function(LIBM, name)},)


def kernel_reference(x: Tensor, other: Any = None) -> Tensor:
    return x.trunc() if other is None else x.copysign(other)


def application(stem: str, form: str, in_place: str) -> Operation:
    name, is_c = stem + form + in_place, stem == "apply_c"

    def call(g: Graph, x: int, *others: Any) -> Any:
        result = getattr(g, name)(x, *others, *(kernel if is_c else expression)(g, form, x))
        return x if in_place else result

    reference = kernel_reference if is_c else expression_reference
    return Operation(name, WIDE_FLOAT if is_c else FLOAT, operands_of(form), reference, call=call)


def call_c(g: Graph, x: int, size: int, fraction: int, exponent: int, pure: bool) -> Any:
    """memcpy takes pointers, and ldexp takes and returns scalars."""
    copy = {
        "passing": "pass_output",
        "dtype": g.dtype_of(x),
        "shape": g.shape_of(x),
        "tensor": None,
    }
    given = [copy, {"passing": "pass_input", "tensor": x}, {"tensor": size}]
    g.call_c(c_function(LIBC, "memcpy"), given, 3, pure)
    number = {"passing": "pass_return", "dtype": torch.float64, "tensor": None}
    g.call_c(
        c_function(LIBM, "ldexp"), [{"tensor": fraction}, {"tensor": exponent}, number], 3, pure
    )
    return [copy["tensor"], number["tensor"]]


def calling(r: Draw) -> Arguments:
    x = r.wild(r.shape())
    return x, torch.tensor(x.nbytes), r.plain([], torch.float64), r.plain([], torch.int32), r.flag()


def whole(r: Draw, shape: list[int]) -> Tensor:
    """Small integers, on which the arithmetic of these rows is exact in every dtype."""
    x = r.between(-2, 2, shape, torch.int64).to(r.dtype)
    return x + 1j * x.flip(list(range(x.ndim))) if r.dtype in COMPLEX else x


def branching(r: Draw) -> Arguments:
    shape = r.shape()
    return whole(r, shape), whole(r, r.narrowed(shape)), r.plain([], torch.bool)


def cond(g: Graph, x: int, y: int, condition: int) -> Any:
    def if_true(results: Any, _: Any) -> None:
        results[0], results[1] = g.mul(x, y), y

    def if_false(results: Any, _: Any) -> None:
        results[0], results[1] = g.sub(x, y), g.neg(y)

    results = [None, None]
    g.cond(condition, if_true, if_false, None, 2, results)
    return results


def looping(r: Draw) -> Arguments:
    return *branching(r)[:2], r.between(0, 6, [], torch.int32)


def loop(g: Graph, x: int, y: int, count: int) -> Any:
    def body(carried: Any, _: Any) -> None:
        carried[0], carried[1] = g.sub(carried[1], y), g.add(carried[0], carried[1])
        carried[2] = g.sub_scalar(carried[2], 1)

    carried = [x, g.neg(x), count]
    getattr(g, "while")(carried, 3, lambda values, _: g.gt_scalar(values[2], 0), body, None)
    return carried


def loop_reference(x: Tensor, y: Tensor, count: Tensor) -> list[Tensor]:
    first, second = x, -x
    for _ in range(int(count)):
        first, second = second - y, first + second
    return [first, second, torch.zeros_like(count)]


def scanning(r: Draw) -> Arguments:
    shape = r.shape((0, 2))
    return whole(r, [r.length() % 20, *shape]), whole(r, shape), r.flag()


def scan(g: Graph, inputs: int, first: int, reverse: bool) -> Any:
    def body(carried: Any, rows: Any, outputs: Any, _: Any) -> None:
        outputs[0], carried[0] = g.mul(carried[0], rows[0]), g.sub(rows[0], carried[0])

    lists: dict[str, Any] = {"carried": [first], "inputs": [inputs], "outputs": [None]}
    counts = {"carried_count": 1, "input_count": 1, "output_count": 1}
    g.scan(lists | counts | {"reverse": reverse}, body, None)
    return lists["carried"] + lists["outputs"]


def scan_reference(inputs: Tensor, carried: Tensor, reverse: bool) -> list[Tensor]:
    outputs = torch.zeros_like(inputs)
    for step in range(len(inputs))[:: -1 if reverse else 1]:
        outputs[step], carried = carried * inputs[step], inputs[step] - carried
    return [carried, outputs]


OPERATIONS = [
    *(
        application(stem, form, in_place)
        for stem in ("apply", "apply_c")
        for form in ("", "_binary", "_scalar")
        for in_place in ("", "_")
    ),
    Operation(
        "call_c",
        ANY,
        calling,
        lambda x, _, a, n, __: [x, a.new_tensor(math.ldexp(a.item(), int(n)))],
        call=call_c,
    ),
    Operation(
        "cond", CARRIED, branching, lambda x, y, c: [x * y, y] if c else [x - y, -y], call=cond
    ),
    Operation("while", CARRIED, looping, loop_reference, call=loop),
    Operation("scan", CARRIED, scanning, scan_reference, call=scan),
    Operation(
        "checked",
        ANY,
        lambda r: (r.wild(r.shape()), torch.ones(r.shape(), dtype=torch.bool)),
        lambda x, _: x,
    ),
]
