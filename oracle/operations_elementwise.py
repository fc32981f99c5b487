"""Conversions, elementwise operations, and their scalar and in-place forms."""

import math
import operator
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import tgraph
import torch
import torch.nn.functional as F
from cases import (
    ANY,
    BITS,
    BOOL,
    COMPLEX,
    FLOAT,
    INEXACT,
    INTEGER,
    NUMERIC,
    ORDERED,
    REAL,
    SIGNED,
    WIDE_FLOAT,
    Arguments,
    Draw,
    Dtypes,
    Error,
    Operation,
)
from tgraph import DTYPES, Graph, TgraphError

NONE, RESULT, PEAK = Error.NONE, Error.RESULT, Error.PEAK
MATHS = 5  # the 4 ulp that tgraph allows itself, and 1 for the reference
COMPOSED = 2 * MATHS
LOWEST = -math.inf


def one(r: Draw) -> Arguments:
    return (r.wild(r.shape()),)


def moderate(r: Draw) -> Arguments:
    return (r.plain(r.shape()),)


def two(r: Draw) -> Arguments:
    shape = r.shape()
    return r.wild(r.narrowed(shape)), r.wild(r.narrowed(shape))


def with_scalar(r: Draw) -> Arguments:
    return *one(r), r.scalar()


def nonzero(x: torch.Tensor) -> torch.Tensor:
    return torch.from_numpy(np.where(x.numpy() == 0, 1, x.numpy())) if x.dtype in INTEGER else x


def dividing(r: Draw) -> Arguments:
    dividend, divisor = two(r)
    return dividend, nonzero(divisor)


def raising(r: Draw) -> Arguments:
    base, exponent = two(r)
    if r.dtype in COMPLEX:
        return r.plain(base.shape), r.between(-1, 1, exponent.shape)
    return base, r.between(0, 70, exponent.shape) if r.dtype in INTEGER else exponent


def raising_by_scalar(r: Draw) -> Arguments:
    exponent = r.randint(0, 20) if r.dtype in INTEGER else r.choice([-2, -1, 0, 0.5, 1, 2, 3, 1.25])
    return *(moderate(r) if r.dtype in COMPLEX else one(r)), exponent


def shifting(r: Draw) -> Arguments:
    x, count = two(r)
    return x, r.between(-2, 8 * r.dtype.itemsize + 2, count.shape)


def promoting(r: Draw) -> Arguments:
    """PyTorch promotes neither a tensor of rank 0 nor the wide unsigned dtypes."""
    shape = r.shape((1, 3))
    return r.plain(shape), r.plain(shape, r.choice([d for d in PROMOTED if d not in BOOL]))


PROMOTED: Dtypes = [*INEXACT, *SIGNED, torch.uint8, torch.bool]


def choosing(r: Draw) -> Arguments:
    shape = r.shape()
    return r.plain(r.narrowed(shape), torch.bool), r.wild(r.narrowed(shape)), r.wild(shape)


def clamping(r: Draw) -> Arguments:
    shape = r.shape()
    return r.wild(shape), r.maybe(r.wild(r.narrowed(shape))), r.maybe(r.wild(r.narrowed(shape)))


def clamping_by_scalars(r: Draw) -> Arguments:
    return *one(r), r.maybe(r.scalar()) or LOWEST, r.maybe(r.scalar()) or math.inf


def clamp(x: torch.Tensor, low: Any, high: Any) -> torch.Tensor:
    return x if low is None and high is None else torch.clamp(x, low, high)


def clamp_integers(x: Any, low: Any, high: Any) -> Any:
    x = x if low is None or low is LOWEST else np.maximum(x, low)
    return x if high is None or high is math.inf else np.minimum(x, high)


def truncated_quotient(a: Any, b: Any) -> Any:
    return (a - np.fmod(a, b)) // b


def sign(x: torch.Tensor) -> torch.Tensor:
    return torch.where(x.isnan(), x, torch.sgn(x))


def gelu(x: torch.Tensor, approximate: str = "none") -> torch.Tensor:
    """PyTorch's vector code gives NaN at infinity, and its scalar code infinity."""
    return torch.where(x == math.inf, x, F.gelu(x, approximate=approximate))


def cast(x: torch.Tensor, to: torch.dtype) -> torch.Tensor:
    """PyTorch's, but saturating, and with one rounding where it would go by way of f32."""
    x = x.real if x.is_complex() and to not in COMPLEX and to not in BOOL else x
    if x.dtype in FLOAT and to in INTEGER:
        limits = torch.iinfo(to)
        values = [
            int(max(limits.min, min(limits.max, v)))
            for v in x.double().nan_to_num().flatten().tolist()
        ]
        return torch.tensor(values, dtype=to).reshape(x.shape)
    if to in (torch.float16, torch.bfloat16) and x.dtype.itemsize >= 4:
        wide, single = x.double(), x.double().float()
        bits = single.view(torch.int32) - (single.abs() > wide.abs()).int()
        odd = (bits | (single != wide).int()).view(torch.float32)
        x = single + (odd - single).nan_to_num(0, 0, 0).detach()
    return x.to(to)


def casting(r: Draw) -> Arguments:
    x = r.wild(r.shape())
    return x * r.choice([1, 1e3, 1e10, 1e20]) if r.dtype in WIDE_FLOAT else x, r.choice(ANY)


def is_safe(source: torch.dtype, to: torch.dtype) -> bool:
    """NumPy lacks bf16, which widens as f16 does."""
    if {source, to} == {torch.float16, torch.bfloat16}:
        return False
    names = [str(d).removeprefix("torch.").replace("bfloat", "float") for d in (source, to)]
    return bool(np.can_cast(names[0], names[1], "safe"))


def which_convert(g: Graph, x: int) -> Any:
    def converts(to: torch.dtype) -> bool:
        try:
            return bool(g.convert(x, to))
        except TgraphError as error:
            if error.args[1] != tgraph.ENUMS["err_dtype"]:
                raise
            return False

    return g.tensor(torch.tensor([converts(to) for to in DTYPES]))


def bitcasting(r: Draw) -> Arguments:
    return *one(r), r.choice([d for d in REAL if d.itemsize == r.dtype.itemsize])


def like(x: torch.Tensor, scalar: float) -> torch.Tensor:
    return torch.tensor(scalar, dtype=x.dtype)


def row(
    name: str,
    dtypes: Dtypes,
    draw: Callable[[Draw], Arguments],
    reference: Callable[..., Any],
    on_integers: Callable[..., Any] | None = None,
    roundings: float = 0,
    error: Error = RESULT,
) -> Operation:
    error = error if roundings else NONE
    return Operation(name, dtypes, draw, reference, error, roundings, on_integers=on_integers)


ARITHMETIC = [
    row("add", NUMERIC, two, lambda a, b: a + b, np.add, 0.5),
    row("sub", NUMERIC, two, lambda a, b: a - b, np.subtract, 0.5),
    row("mul", NUMERIC, two, torch.mul, np.multiply, 2),
    row("div", NUMERIC, dividing, torch.div, truncated_quotient, 4),
    row("maximum", REAL, two, torch.maximum, np.maximum),
    row("minimum", REAL, two, torch.minimum, np.minimum),
]

COMPARISONS = [
    row(name, ANY if name in ("eq", "ne") else ORDERED, two, getattr(torch, name), function)
    for name in ("eq", "ne", "lt", "le", "gt", "ge")
    for function in [getattr(operator, name)]
]


def scalar_form(base: Operation) -> Operation:
    return replace(
        base,
        name=f"{base.name}_scalar",
        draw=with_scalar,
        reference=lambda x, scalar: base.reference(x, like(x, scalar)),
    )


WRITABLE = [
    *ARITHMETIC,
    *map(scalar_form, ARITHMETIC),
    row("pow", NUMERIC, raising, torch.pow, np.power, 2 * COMPOSED),
    row(
        "pow_scalar",
        NUMERIC,
        raising_by_scalar,
        lambda x, s: x ** like(x, s).expand_as(x).clone(),
        np.power,
        2 * COMPOSED,
    ),
    row("clamp", REAL, clamping, clamp, clamp_integers),
    row("clamp_scalar", REAL, clamping_by_scalars, clamp, clamp_integers),
    row(
        "affine",
        REAL,
        lambda r: (*with_scalar(r), r.scalar()),
        lambda x, a, b: x * a + b,
        lambda x, a, b: x * a + b,
        2,
        PEAK,
    ),
    row("neg", NUMERIC, one, torch.neg, np.negative),
    row("abs", NUMERIC, one, torch.abs, np.abs, MATHS),
    row("sign", NUMERIC, one, sign, np.sign, MATHS),
    *(
        row(name, INEXACT, one, getattr(torch, name), None, COMPOSED)
        for name in ("exp", "expm1", "log", "log1p", "sin", "cos", "tanh", "sqrt", "rsqrt")
    ),
    *(row(name, FLOAT, one, getattr(torch, name)) for name in ("floor", "ceil", "round")),
    row("erf", FLOAT, one, torch.erf, None, MATHS),
    row("square", FLOAT, one, torch.square, None, 0.5),
    row("reciprocal", FLOAT, one, torch.reciprocal, None, 0.5),
    row("relu", FLOAT, one, F.relu),
    row("leaky_relu", FLOAT, with_scalar, F.leaky_relu, None, 0.5),
    row("sigmoid", FLOAT, one, torch.sigmoid, None, COMPOSED),
    row("silu", FLOAT, one, F.silu, None, COMPOSED),
    # 1 + erf cancels for negative x, in the references too.
    row("gelu", FLOAT, one, gelu, None, MATHS, PEAK),
    row("gelu_tanh", FLOAT, one, lambda x: gelu(x, "tanh"), None, MATHS, PEAK),
]


def write_through_view(g: Graph, name: str, x: int, *others: Any) -> Any:
    """Gives the base of the view that was written, and a result from before the write."""
    earlier = g.flip(x, [])
    view = g.unsqueeze(x, 0)
    getattr(g, name)(view, *others)
    return [x, earlier]


def in_place_form(base: Operation) -> Operation:
    def draw(r: Draw) -> Arguments:
        x, *others = base.draw(r)
        shapes = [y.shape for y in others if isinstance(y, torch.Tensor)]
        return x.expand(torch.broadcast_shapes(x.shape, *shapes)).clone(), *others

    def with_earlier(function: Any) -> Any:
        return function and (lambda x, *others: [function(x, *others), x])

    return replace(
        base,
        name=f"{base.name}_",
        dtypes=REAL if base.name == "abs" else base.dtypes,
        draw=draw,
        reference=with_earlier(base.reference),
        on_integers=with_earlier(base.on_integers),
        call=lambda g, *arguments: write_through_view(g, f"{base.name}_", *arguments),
    )


def add_own_transpose(g: Graph, x: int) -> Any:
    g.add_(x, g.transpose(x))
    g.assign(g.flatten(g.transpose(x)), g.flip(g.flatten(x), [0]))
    return x


def drawn_complex_scalar(r: Draw) -> Arguments:
    return *one(r), r.scalar(), r.scalar()


OPERATIONS = [
    Operation("cast", ANY, casting, cast),
    Operation(
        "convert", ANY, lambda r: (*one(r), r.choice([d for d in ANY if is_safe(r.dtype, d)])), cast
    ),
    Operation(
        "convert_refusals",
        ANY,
        one,
        lambda x: torch.tensor([is_safe(x.dtype, d) for d in DTYPES]),
        call=which_convert,
    ),
    Operation("bitcast", REAL, bitcasting, lambda x, to: x.view(to)),
    Operation("promotion", PROMOTED, promoting, torch.add, call=lambda g, a, b: g.add(a, b)),
    *WRITABLE,
    *map(in_place_form, WRITABLE),
    Operation(
        "assign",
        [*WIDE_FLOAT, *SIGNED, *COMPLEX],
        lambda r: (r.plain([r.length()] * 2),),
        lambda x: (x + x.T).flip(0, 1).T,
        call=add_own_transpose,
    ),
    *COMPARISONS,
    *map(scalar_form, COMPARISONS),
    row("scalar_sub", NUMERIC, lambda r: (r.scalar(), *one(r)), operator.sub, np.subtract, 0.5),
    row(
        "scalar_div",
        NUMERIC,
        lambda r: (r.scalar(), nonzero(*one(r))),
        lambda s, x: like(x, s) / x,
        lambda s, x: truncated_quotient(x.dtype.type(s), x),
        4,
    ),
    Operation(
        "complex_scalar",
        COMPLEX,
        drawn_complex_scalar,
        lambda z, a, b: z * complex(a, b),
        RESULT,
        2,
        lambda g, z, a, b: g.mul(z, g.complex_scalar(g.dtype_of(z), a, b)),
    ),
    row("remainder", REAL, dividing, torch.remainder, np.remainder, 0.5),
    row("fmod", REAL, dividing, torch.fmod, np.fmod, 0.5),
    row("where", ANY, choosing, torch.where, np.where),
    row("conj", NUMERIC, one, torch.conj_physical, np.conj),
    row("real", NUMERIC, one, torch.real, np.real),
    row("imag", COMPLEX, one, torch.imag),
    row("angle", COMPLEX, one, torch.angle, None, MATHS),
    row("complex", WIDE_FLOAT, two, torch.complex),
    row("atan2", FLOAT, two, torch.atan2, None, MATHS),
    row("hypot", FLOAT, two, torch.hypot, None, MATHS),
    *(
        row(
            f"logical_{name}",
            ANY,
            two,
            getattr(torch, f"logical_{name}"),
            getattr(np, f"logical_{name}"),
        )
        for name in ("and", "or", "xor")
    ),
    row("logical_not", ANY, one, torch.logical_not, np.logical_not),
    *(
        row(
            f"bitwise_{name}",
            BITS,
            two,
            getattr(torch, f"bitwise_{name}"),
            getattr(np, f"bitwise_{name}"),
        )
        for name in ("and", "or", "xor")
    ),
    row("bitwise_not", BITS, one, torch.bitwise_not, np.invert),
    row("shift_left", INTEGER, shifting, torch.bitwise_left_shift, np.left_shift),
    row("shift_right", INTEGER, shifting, torch.bitwise_right_shift, np.right_shift),
    row("elu", FLOAT, with_scalar, F.elu, None, COMPOSED),
    row("softplus", FLOAT, one, lambda x: F.softplus(x, threshold=50), None, COMPOSED),
]
