"""Reductions, running reductions, sorting and contractions."""

import math
import string
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from cases import (
    ANY,
    BITS,
    FLOAT,
    INEXACT,
    NUMERIC,
    ORDERED,
    Arguments,
    Draw,
    Error,
    Operation,
    widened,
)
from tgraph import ALL_AXES, Graph
from torch import Tensor

NONE, TERMS, PEAK = Error.NONE, Error.TERMS, Error.PEAK
KEEP = "keep_axes"


def shape_to_reduce(r: Draw, least_rank: int = 0, least: int = 0) -> list[int]:
    if r.random() < 0.1:
        return r.sample([r.choice([1000, 4099, 70001]), r.randint(1, 3)], 2)
    return r.shape((least_rank, 4), least)


def factors(r: Draw, shape: list[int]) -> Tensor:
    """Whose product stays in range however many they are."""
    if r.dtype in BITS:
        return r.plain(shape)
    spread = 1 / math.sqrt(1 + math.prod(shape))
    return widened(r.between(-spread, spread, shape)).exp().to(r.dtype)


def reducing(values: Callable[[Draw, list[int]], Tensor]) -> Callable[[Draw], Arguments]:
    def draw(r: Draw) -> Arguments:
        x = values(r, shape_to_reduce(r))
        axes = ALL_AXES if r.random() < 0.2 else r.axes(x.ndim)
        return x, axes, r.choice([KEEP, "drop_axes"])

    return draw


def over(reduce: Callable[..., Any]) -> Callable[..., Any]:
    """Joins the reduced axes into a last one, which `reduce` drops. Takes arrays too."""

    def reference(x: Any, axes: list[int], *rest: Any) -> Any:
        gone = range(x.ndim) if axes == ALL_AXES else sorted(axis % x.ndim for axis in axes)
        kept = [axis for axis in range(x.ndim) if axis not in gone]
        moved = x.permute([*kept, *gone]) if isinstance(x, Tensor) else x.transpose([*kept, *gone])
        rows = moved.reshape([*moved.shape[: len(kept)], math.prod(moved.shape[len(kept) :])])
        result = reduce(rows, *rest[:-1])
        shape = [1 if axis in gone else n for axis, n in enumerate(x.shape)]
        return result.reshape(shape) if rest[-1] == KEEP else result

    return reference


def identity(name: str, dtype: Any) -> Any:
    """Of NumPy's ufunc `name`."""
    if name in ("add", "multiply"):
        return int(name == "multiply")
    if dtype == np.bool_:
        return name == "minimum"
    if isinstance(dtype, torch.dtype):
        return math.inf if name == "minimum" else -math.inf
    return np.iinfo(dtype).max if name == "minimum" else np.iinfo(dtype).min


def after_identity(name: str, x: Tensor) -> Tensor:
    return torch.cat([x.new_full([*x.shape[:-1], 1], identity(name, x.dtype)), x], -1)


def accumulated(name: str, x: Any) -> Any:
    return x.astype(np.int64) if name in ("add", "multiply") else x


def reduction(
    name: str, dtypes: Any, values: Any, function: Any, ufunc: str, error: Error
) -> Operation:
    def on_integers(x: Any) -> Any:
        return getattr(np, ufunc).reduce(
            accumulated(ufunc, x), -1, initial=identity(ufunc, x.dtype)
        )

    reference = over(lambda x: function(after_identity(ufunc, x), -1))
    return Operation(
        name, dtypes, reducing(values), reference, error, on_integers=over(on_integers)
    )


def variance(x: Tensor, correction: int) -> Tensor:
    if x.shape[-1] > correction and x.numel():
        return x.var(-1, correction=correction)
    return (x - x.mean(-1, keepdim=True)).square().sum(-1) / max(x.shape[-1] - correction, 0)


def flagging(r: Draw) -> Arguments:
    x = r.plain(r.shape())
    flags = [r.flag() for _ in range(r.randint(0, x.ndim))]
    return x, flags, len(flags)


def by_flags(function: Any) -> Callable[..., Any]:
    return lambda x, flags, _: function(x, [i for i, flag in enumerate(flags) if flag], "drop_axes")


def locating(r: Draw) -> Arguments:
    x = r.wild(shape_to_reduce(r, 1, 1))
    return x, r.axis(x.ndim), r.choice([KEEP, "drop_axes"])


def locator(name: str) -> Operation:
    def reference(x: Any, axis: int, reduced: str) -> Any:
        return getattr(x, name)(axis, keepdims=reduced == KEEP)

    return Operation(name, ORDERED, locating, reference, on_integers=reference)


def running(
    name: str, dtypes: Any, values: Any, function: Any, ufunc: str, error: Error
) -> Operation:
    def draw(r: Draw) -> Arguments:
        x = values(r, shape_to_reduce(r, 1))
        return x, r.axis(x.ndim), {"reverse": r.flag(), "exclusive": r.flag()}

    def reference(x: Tensor, axis: int, options: dict[str, bool]) -> Tensor:
        flips = [-1] * options["reverse"]
        runs = function(after_identity(ufunc, x.movedim(axis, -1).flip(flips)), -1)
        return (
            (runs[..., :-1] if options["exclusive"] else runs[..., 1:])
            .flip(flips)
            .movedim(-1, axis)
        )

    def on_integers(x: Any, axis: int, options: dict[str, bool]) -> Any:
        step = -1 if options["reverse"] else 1
        x = accumulated(ufunc, np.moveaxis(x, axis, -1)[..., ::step])
        first = np.full([*x.shape[:-1], 1], identity(ufunc, x.dtype), x.dtype)
        runs = getattr(np, ufunc).accumulate(np.concatenate([first, x], -1), -1)
        return np.moveaxis(
            (runs[..., :-1] if options["exclusive"] else runs[..., 1:])[..., ::step], -1, axis
        )

    return Operation(name, dtypes, draw, reference, error, on_integers=on_integers)


def sorting(r: Draw) -> Arguments:
    x = r.wild(shape_to_reduce(r, 1))
    return x, r.axis(x.ndim), r.choice(["ascending", "descending"])


def sort(x: Tensor, axis: int, direction: str) -> Any:
    return list(x.sort(dim=axis, descending=direction == "descending", stable=True))


def ranking(r: Draw) -> Arguments:
    x, axis, direction = sorting(r)
    return x, min(x.shape[axis], r.choice([0, 1, 2, 5, 17, 300])), axis, direction


def with_positions(name: str) -> Callable[..., Any]:
    def call(g: Graph, *arguments: Any) -> Any:
        positions = [None]
        return [getattr(g, name)(*arguments, positions), *positions]

    return call


def multiplying(r: Draw) -> Arguments:
    batch = r.integers(r.choice([0, 0, 1, 2]), 1, 3)
    rows, depth, columns = (r.choice([r.length(), r.length(), r.randint(1, 150)]) for _ in range(3))
    lhs = [depth] if r.random() < 0.15 else [*r.narrowed(batch), rows, depth]
    rhs = [depth] if r.random() < 0.15 else [*r.narrowed(batch), depth, columns]
    return r.plain(lhs), r.plain(rhs)


def contracting(r: Draw) -> Arguments:
    batch, summed, left, right = (
        list(letters[: r.randint(0, 2)]) for letters in ("ab", "cd", "ef", "gh")
    )
    lengths = {letter: r.choice([0, *[1, 2, 3, 4, 7] * 4]) for letter in "abcdefgh"}
    lengths[r.choice("cdefgh")] = r.length()
    options, operands = {}, []
    for side, free in (("lhs", left), ("rhs", right)):
        letters = r.sample(batch + summed + free, len(batch + summed + free))
        operands.append(r.plain([lengths[letter] for letter in letters]))
        options[f"{side}_batch"] = [letters.index(letter) for letter in batch]
        options[f"{side}_contract"] = [letters.index(letter) for letter in summed]
    return *operands, options


def dot_general(einsum: Any) -> Callable[..., Any]:
    def reference(lhs: Any, rhs: Any, options: dict[str, list[int]]) -> Any:
        left, right = (
            list(string.ascii_lowercase[: lhs.ndim]),
            list(string.ascii_uppercase[: rhs.ndim]),
        )
        for role in ("batch", "contract"):
            for i, j in zip(options[f"lhs_{role}"], options[f"rhs_{role}"], strict=True):
                right[j] = left[i]
        result = [left[i] for i in options["lhs_batch"]]
        result += [letter for letter in left + right if (left + right).count(letter) == 1]
        return einsum(f"{''.join(left)},{''.join(right)}->{''.join(result)}", lhs, rhs)

    return reference


def summing(r: Draw) -> Arguments:
    lengths = {letter: r.choice([0, *[1, 2, 3, 5, 7, 9] * 5]) for letter in "ijkLm"}
    dots = r.integers(r.choice([0, 0, 1, 2]), 1, 3)
    terms = ["".join(r.choices(list(lengths), k=r.randint(0, 3))) for _ in range(r.randint(1, 4))]
    operands = [
        r.plain([*r.narrowed(dots), *(lengths[letter] for letter in term)]) for term in terms
    ]
    used, prefix = sorted(set("".join(terms))), "..." if dots else ""
    result = (
        "->" + prefix + "".join(r.sample(used, r.randint(0, len(used)))) if r.random() < 0.7 else ""
    )
    return ",".join(prefix + term for term in terms) + result, operands, len(operands)


SUM = reduction("sum", ANY, Draw.plain, torch.sum, "add", TERMS)

OPERATIONS = [
    SUM,
    reduction("product", ANY, factors, torch.prod, "multiply", Error.FACTORS),
    reduction("max", ORDERED, Draw.wild, torch.amax, "maximum", NONE),
    reduction("min", ORDERED, Draw.wild, torch.amin, "minimum", NONE),
    Operation(
        "sum_flagged",
        ANY,
        flagging,
        by_flags(SUM.reference),
        TERMS,
        on_integers=by_flags(SUM.on_integers),
    ),
    Operation("mean", INEXACT, reducing(Draw.plain), over(lambda x: x.mean(-1)), TERMS),
    Operation(
        "variance",
        FLOAT,
        lambda r: (*(drawn := reducing(Draw.plain)(r))[:2], r.randint(0, 1), drawn[2]),
        over(variance),
        PEAK,
        8,
    ),
    Operation("any", ANY, reducing(Draw.plain), over(lambda x: (x != 0).any(-1))),
    Operation("all", ANY, reducing(Draw.plain), over(lambda x: (x != 0).all(-1))),
    locator("argmax"),
    locator("argmin"),
    running("cumsum", ANY, Draw.plain, torch.cumsum, "add", TERMS),
    running("cumprod", ANY, factors, torch.cumprod, "multiply", Error.FACTORS),
    running("cummax", ORDERED, Draw.wild, lambda x, axis: x.cummax(axis).values, "maximum", NONE),
    running("cummin", ORDERED, Draw.wild, lambda x, axis: x.cummin(axis).values, "minimum", NONE),
    Operation("sort", ORDERED, sorting, sort, call=with_positions("sort")),
    Operation("argsort", ORDERED, sorting, lambda *given: sort(*given)[1]),
    Operation(
        "top_k",
        ORDERED,
        ranking,
        lambda x, k, axis, d: [y.narrow(axis, 0, k) for y in sort(x, axis, d)],
        call=with_positions("top_k"),
    ),
    Operation("matmul", NUMERIC, multiplying, torch.matmul, TERMS, on_integers=np.matmul),
    Operation(
        "dot_general",
        NUMERIC,
        contracting,
        dot_general(torch.einsum),
        TERMS,
        on_integers=dot_general(np.einsum),
    ),
    Operation(
        "einsum",
        NUMERIC,
        summing,
        lambda e, xs, _: torch.einsum(e, *xs),
        TERMS,
        on_integers=lambda e, xs, _: np.einsum(e, *xs),
    ),
]
