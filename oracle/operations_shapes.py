"""Making tensors, views and their queries, and moving elements by slices and indices."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from cases import ANY, BITS, NUMERIC, REAL, Arguments, Draw, Error, Operation
from tgraph import DTYPES, Graph
from torch import Tensor


def data(r: Draw, least_rank: int = 0, least: int = 0) -> Tensor:
    return r.wild(r.shape((least_rank, 4), least))


def and_axis(r: Draw, least: int = 0) -> tuple[Tensor, int]:
    x = data(r, 1, least)
    return x, r.axis(x.ndim)


def moving(
    name: str,
    draw: Callable[[Draw], Arguments],
    reference: Callable[..., Any],
    call: Callable[..., Any] | None = None,
) -> Operation:
    """A row that only moves elements. PyTorch lacks many moves for the wide unsigned dtypes, so
    those go as the signed ones of the same bits."""

    def on_integers(*arguments: Any) -> Any:
        def signed(value: Any) -> Any:
            if isinstance(value, list):
                return [signed(item) for item in value]
            if not isinstance(value, np.ndarray):
                return value
            if value.dtype.kind != "u" or value.itemsize == 1:
                return torch.from_numpy(value)
            unsigned.append(value.dtype)
            return torch.from_numpy(value.view(f"i{value.itemsize}"))

        unsigned: list[Any] = []
        results = reference(*map(signed, arguments))
        arrays = [y.numpy() for y in (results if isinstance(results, tuple | list) else [results])]
        return [y.view(unsigned[0]) if unsigned else y for y in arrays]

    return Operation(name, ANY, draw, reference, call=call, on_integers=on_integers)


def strided(flat: Any, shape: Any, steps: list[int], order: list[int]) -> Any:
    return flat.reshape(shape)[(*(slice(None, None, step) for step in steps), ...)].transpose(order)


def import_strided(g: Graph, layout: dict[str, Any]) -> Any:
    source = layout["source"]()
    bytes_ = source.view(torch.uint8).numpy().view(f"V{source.itemsize}")
    view = strided(bytes_, *layout["view"])
    g.kept.append(source)
    options = {
        "strides": [step // view.itemsize for step in view.strides],
        "borrow": layout["borrow"],
    }
    return getattr(g, "import")(source.dtype, view.shape, view.ctypes.data, options)


def drawn_layout(r: Draw) -> Arguments:
    x = data(r, 1, 1)
    steps = [r.choice([1, 1, 2, -1, -3]) for _ in x.shape]
    view = (x.shape, steps, r.sample(range(x.ndim), x.ndim))
    return ({"source": x.flatten, "view": view, "borrow": r.flag()},)


def read_layout(layout: dict[str, Any]) -> Tensor:
    source = layout["source"]()
    positions = strided(np.arange(source.numel()), *layout["view"]).copy()
    rows = source.view(torch.uint8).reshape(-1, source.itemsize)
    return rows[torch.from_numpy(positions)].view(source.dtype).squeeze(-1)


def reversed_axes(x: Tensor) -> Tensor:
    return x.permute(list(reversed(range(x.ndim))))


def by_columns(g: Graph, source: Callable[[], Tensor]) -> Any:
    """Imports the memory of a tensor by columns, and exports that tensor by columns."""
    x, exported = source(), reversed_axes(source()).clone(memory_format=torch.contiguous_format)
    exported.view(-1).view(torch.uint8).zero_()
    g.read_column_major(g.tensor(x), exported.data_ptr(), x.nbytes)
    imported = getattr(g, "import")(x.dtype, x.shape[::-1], x.data_ptr(), {"column_major": True})
    return [imported, g.tensor(exported)]


def reshaping(r: Draw) -> Arguments:
    x = data(r)
    shape = r.sample(list(x.shape), x.ndim)
    cut = r.randint(0, x.ndim)
    shape = [*shape[:cut], math.prod(shape[cut:])]
    if x.numel() and r.flag():
        shape[r.randrange(len(shape))] = -1
    return x, shape


def squeezing(r: Draw) -> Arguments:
    x = data(r)
    axis = r.axis(x.ndim + 1)
    return x.unsqueeze(axis), axis


def stretching(r: Draw) -> Arguments:
    shape = r.shape()
    return r.wild(r.narrowed(shape)), shape


def stretching_both(r: Draw) -> Arguments:
    x, shape = stretching(r)
    return x, r.narrowed(shape)


def landing(r: Draw) -> Arguments:
    shape = r.shape()
    axes = r.sample(range(len(shape)), r.randint(0, len(shape)))
    return r.wild([r.choice([1, shape[axis], shape[axis]]) for axis in axes]), shape, axes


def broadcast_in_dim(x: Tensor, shape: list[int], axes: list[int]) -> Tensor:
    x = x.reshape([*x.shape, *[1] * (len(shape) - x.ndim)])
    return x.movedim(tuple(range(len(axes))), tuple(axes)).expand(shape)


def several(r: Draw) -> Arguments:
    shape = r.shape()
    return ([r.wild(r.narrowed(shape)) for _ in range(r.randint(1, 3))],)


def filled(count: int, call: Callable[[list[Any]], Any]) -> list[Any]:
    """The list of tensors that `call` fills."""
    results = [None] * count
    call(results)
    return results


def querying(r: Draw) -> Arguments:
    """PyTorch's strides of empty tensors and of axes of length 1 follow no rule."""
    shape = r.shape(least=2)
    return shape, r.sample(range(len(shape)), len(shape)), r.shape((0, 2), 2)


def ask(g: Graph, shape: list[int], order: list[int], leading: list[int]) -> Any:
    x = g.permute(g.zeros(torch.float32, shape), order)
    wide = [*leading, *g.shape_of(x)]
    answers = [g.strides_of(x), g.broadcast_strides(x, wide), g.padded_shape(x, len(wide))]
    answers.append(g.broadcast_shapes([g.shape_of(x), leading + [1] * len(shape)], 2))
    return [g.tensor(torch.tensor(answer, dtype=torch.int64)) for answer in answers]


def answer(shape: list[int], order: list[int], leading: list[int]) -> Any:
    x = torch.zeros(shape).permute(order)
    wide = x.expand([*leading, *x.shape])
    answers = [x.stride(), wide.stride(), [1] * len(leading) + list(x.shape), wide.shape]
    return [torch.tensor(answer, dtype=torch.int64) for answer in answers]


def slicing(r: Draw) -> Arguments:
    x, axis = and_axis(r)
    length = x.shape[axis]
    start, end = r.integers(2, -length - 2, length + 2)
    step = r.choice([1, 1, 2, 3, -1, -2, 7])
    return x, axis, start, end if r.flag() else (2**63 - 1 if step > 0 else -(2**63)), step


def sliced_positions(x: Tensor, axis: int, *bounds: int) -> Tensor:
    return torch.tensor(range(x.shape[axis])[slice(*bounds)], dtype=torch.int64)


def take_slice(x: Tensor, axis: int, *bounds: int) -> Tensor:
    return x.index_select(axis, sliced_positions(x, axis, *bounds))


def updating(r: Draw) -> Arguments:
    x, *rest = slicing(r)
    return x, *rest, r.wild(r.narrowed(take_slice(torch.empty(x.shape), *rest).shape))


def slice_update(x: Tensor, axis: int, start: int, end: int, step: int, update: Tensor) -> Tensor:
    update = update.expand_as(take_slice(x, axis, start, end, step))
    return x.index_copy(axis, sliced_positions(x, axis, start, end, step), update)


def overwriting(r: Draw) -> Arguments:
    x = data(r, 1)
    lengths = [r.randint(0, n) if r.flag() else n for n in x.shape]
    firsts = [r.randint(0, n - m) for n, m in zip(x.shape, lengths, strict=True)]
    offsets = [r.maybe(torch.tensor(r.randint(0, first))) for first in firsts]
    start = [first - int(offset or 0) for first, offset in zip(firsts, offsets, strict=True)]
    return x, r.wild(lengths), start, offsets


def update_slice(x: Tensor, update: Tensor, start: list[int], offsets: list[Any]) -> Tensor:
    firsts = [first + int(offset or 0) for first, offset in zip(start, offsets, strict=True)]
    x = x.clone()
    x[tuple(slice(i, i + n) for i, n in zip(firsts, update.shape, strict=True))] = update
    return x


def narrowing(r: Draw) -> Arguments:
    x, axis = and_axis(r)
    start, end = sorted(r.integers(2, 0, x.shape[axis]))
    return x, axis, start, end - start


def joining(r: Draw) -> Arguments:
    shape = r.shape((1, 3))
    axis = r.randrange(len(shape))
    count = r.choice([1, 2, 2, 3, 5, 20])
    parts = [r.wild([*shape[:axis], r.length() % 20, *shape[axis + 1 :]]) for _ in range(count)]
    return parts, count, axis - len(shape) * r.flag()


def stacking(r: Draw) -> Arguments:
    shape, count = r.shape((0, 3)), r.randint(1, 5)
    return [r.wild(shape) for _ in range(count)], count, r.axis(len(shape) + 1)


def splitting(r: Draw) -> Arguments:
    shape, lengths = r.shape((1, 3)), r.integers(r.randint(1, 4), 0, 9)
    axis, evenly = r.axis(len(shape)), r.flag()
    shape[axis] = lengths[0] * len(lengths) if evenly else sum(lengths)
    return r.wild(shape), axis, None if evenly else lengths, len(lengths)


def split(x: Tensor, axis: int, lengths: list[int] | None, count: int) -> Any:
    return x.split(lengths, axis) if lengths else x.tensor_split(count, axis)


def padding(r: Draw, count: int | None = None) -> Arguments:
    mode = r.choice(["pad_constant", "pad_reflect", "pad_edge"])
    x = data(r, count or 0, 0 if mode == "pad_constant" else 1)
    lengths = x.shape[x.ndim - (count or r.randint(0, x.ndim)) :]
    limits = [min(n - 1, 4) if mode == "pad_reflect" else 4 for n in lengths]
    before, after = ([r.randint(0, limit) for limit in limits] for _ in range(2))
    return x, before, after, {"mode": mode, "value": abs(r.scalar())}


def pad(x: Tensor, before: list[int], after: list[int], options: dict[str, Any]) -> Tensor:
    mode = options["mode"].removeprefix("pad_")
    for axis, amounts in enumerate(zip(before, after, strict=True), x.ndim - len(before)):
        if mode == "constant":
            x = F.pad(x, [0, 0] * (x.ndim - 1 - axis) + list(amounts), value=options["value"])
        else:
            x = x.index_select(
                axis, torch.from_numpy(np.pad(np.arange(x.shape[axis]), amounts, mode))
            )
    return x


def padding_2d(r: Draw) -> Arguments:
    x, (top, left), (bottom, right), options = padding(r, 2)
    return x, left, right, top, bottom, options


def pad_with(x: Tensor, before: list[int], after: list[int], value: Tensor) -> Tensor:
    zeros = {"mode": "pad_constant", "value": 0}
    inside = pad(torch.ones(x.shape, dtype=torch.bool), before, after, zeros)
    return torch.where(inside, pad(x, before, after, zeros), value)


def taking(r: Draw) -> Arguments:
    x, axis = and_axis(r, 1)
    return x, r.indices(x.shape[axis], r.integers(r.randint(0, 2), 0, 5)), axis


def wrapped(indices: Tensor, length: int) -> Tensor:
    return indices.long() % length


def take(x: Tensor, indices: Tensor, axis: int) -> Tensor:
    return x[(slice(None),) * (axis % x.ndim) + (indices.long(),)]


def taking_along(r: Draw) -> Arguments:
    x, axis = and_axis(r, 1)
    shape = [r.choice([1, n, n, n]) for n in x.shape]
    shape[axis] = r.length() % 20
    return x, r.indices(x.shape[axis], shape), axis


def gathering(r: Draw) -> Arguments:
    x, shape = data(r, 1, 1), r.integers(r.randint(0, 2), 0, 6)
    indices = [r.indices(n, r.narrowed(shape)) for n in x.shape[: r.randint(1, x.ndim)]]
    return x, indices, len(indices)


def gather(x: Tensor, indices: list[Tensor], _: int) -> Tensor:
    return x[tuple(index.long() for index in indices)]


REDUCTIONS = {
    "scatter_add": "sum",
    "scatter_mul": "prod",
    "scatter_max": "amax",
    "scatter_min": "amin",
}


def scattering(
    draw: Callable[[Draw], Arguments], read: Callable[..., Tensor]
) -> Callable[[Draw], Arguments]:
    def drawn(r: Draw) -> Arguments:
        x, indices, where = draw(r)
        modes = ["replace", "add", "mul", "max", "min"][
            : 5 if r.dtype in REAL else 3 if r.dtype in NUMERIC else 1
        ]
        mode = f"scatter_{r.choice(modes)}"
        shape = r.narrowed(read(torch.empty(x.shape), indices, where).shape)
        updates = (
            r.between(0.5, 1.5, shape)
            if mode == "scatter_mul" and r.dtype not in BITS
            else r.plain(shape)
        )
        return r.plain(x.shape), indices, where, updates, mode

    return drawn


def scatter_by(read: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """Writes where `read` would read."""

    def scatter(x: Tensor, indices: Any, where: int, updates: Tensor, mode: str) -> Tensor:
        positions = read(torch.arange(x.numel()).reshape(x.shape), indices, where)
        flat, values = x.flatten(), updates.expand(positions.shape).flatten()
        positions = positions.flatten()
        if mode == "scatter_replace":
            order = torch.arange(len(positions))
            last = torch.full(flat.shape, -1).scatter_reduce(0, positions, order, "amax")
            return torch.cat([flat, values])[
                torch.where(last < 0, torch.arange(len(flat)), len(flat) + last)
            ].reshape(x.shape)
        return flat.scatter_reduce(0, positions, values, REDUCTIONS[mode]).reshape(x.shape)

    return scatter


def scatter_row(
    name: str, draw: Callable[[Draw], Arguments], read: Callable[..., Tensor], call: Any
) -> Operation:
    reference = scatter_by(read)

    def on_integers(x: Any, indices: Any, where: int, updates: Any, mode: str) -> Any:
        indices = (
            [torch.from_numpy(i) for i in indices]
            if isinstance(indices, list)
            else torch.from_numpy(indices)
        )
        wide = [torch.from_numpy(array.astype(np.int64)) for array in (x, updates)]
        return reference(wide[0], indices, where, wide[1], mode).numpy().astype(x.dtype)

    return Operation(
        name, ANY, scattering(draw, read), reference, Error.TERMS, 1, call, on_integers
    )


def putting_along(r: Draw) -> Arguments:
    x, axis = and_axis(r, 1)
    shape = [r.choice([r.randint(0, n), n, n]) for n in x.shape]
    shape[axis] = r.length() % 9
    return x, r.indices(x.shape[axis], shape), axis


def counting(r: Draw) -> Arguments:
    step = r.choice([1, 1, 2, 5, -1, -3])
    return r.dtype, *r.integers(2, 0, 100), step


def iota(dtype: torch.dtype, shape: list[int], axis: int) -> Tensor:
    return broadcast_in_dim(torch.arange(shape[axis]), shape, [axis % len(shape)]).to(dtype)


def with_shape(
    draw: Callable[[Draw, list[int]], Arguments], least_rank: int = 0
) -> Callable[[Draw], Arguments]:
    """Arguments that are drawn for a tensor that comes first."""

    def drawn(r: Draw) -> Arguments:
        x = data(r, least_rank)
        return x, *draw(r, list(x.shape))

    return drawn


OPERATIONS = [
    Operation("zeros", ANY, lambda r: (r.dtype, r.shape()), lambda d, s: torch.zeros(s, dtype=d)),
    Operation("ones", ANY, lambda r: (r.dtype, r.shape()), lambda d, s: torch.ones(s, dtype=d)),
    Operation(
        "full",
        ANY,
        lambda r: (r.dtype, r.shape(), r.scalar()),
        lambda d, s, v: torch.full(s, v, dtype=d),
    ),
    Operation("arange", NUMERIC, counting, lambda d, *bounds: torch.tensor(range(*bounds)).to(d)),
    Operation("iota", NUMERIC, lambda r: (r.dtype, s := r.shape((1, 4)), r.axis(len(s))), iota),
    Operation("import_strided", ANY, drawn_layout, read_layout, call=import_strided),
    Operation(
        "column_major",
        ANY,
        lambda r: (data(r).clone,),
        lambda source: [reversed_axes(source())] * 2,
        call=by_columns,
    ),
    Operation("queries", DTYPES[:1], querying, answer, call=ask),
    moving("reshape", reshaping, torch.reshape),
    moving("flatten", lambda r: (data(r),), torch.flatten),
    moving("squeeze", lambda r: (data(r),), torch.squeeze),
    moving("squeeze_axis", squeezing, torch.squeeze),
    moving("unsqueeze", with_shape(lambda r, s: (r.axis(len(s) + 1),)), torch.unsqueeze),
    moving("expect_shape", with_shape(lambda _, s: (s,)), torch.reshape),
    moving("permute", with_shape(lambda r, s: (r.sample(range(len(s)), len(s)),)), torch.permute),
    moving(
        "swap_axes", with_shape(lambda r, s: (r.axis(len(s)), r.axis(len(s))), 1), torch.transpose
    ),
    moving("transpose", lambda r: (r.wild(r.shape((2, 2))),), torch.t),
    moving("broadcast_to", stretching, torch.broadcast_to),
    moving("broadcast", stretching_both, lambda x, s: x.expand(torch.broadcast_shapes(x.shape, s))),
    moving("broadcast_in_dim", landing, broadcast_in_dim),
    moving(
        "broadcast_tensors",
        several,
        lambda xs: torch.broadcast_tensors(*xs),
        lambda g, xs: filled(len(xs), lambda ys: g.broadcast_tensors(xs, len(xs), ys)),
    ),
    moving("slice", slicing, take_slice),
    moving("narrow", narrowing, torch.narrow),
    moving("slice_update", updating, slice_update),
    moving("dynamic_update_slice", overwriting, update_slice),
    moving(
        "split",
        splitting,
        split,
        lambda g, *given: filled(given[-1], lambda ys: g.split(*given, ys)),
    ),
    moving("flip", with_shape(lambda r, s: (r.axes(len(s)),)), torch.flip),
    moving("concat", joining, lambda parts, _, axis: torch.cat(parts, axis)),
    moving("stack", stacking, lambda parts, _, axis: torch.stack(parts, axis)),
    moving(
        "tile", lambda r: (r.wild(r.shape((0, 3))), r.integers(r.randint(0, 3), 0, 3)), torch.tile
    ),
    moving("pad", padding, pad),
    moving(
        "pad2d",
        padding_2d,
        lambda x, left, right, top, bottom, o: pad(x, [top, left], [bottom, right], o),
    ),
    moving("pad_with", lambda r: (*padding(r)[:3], r.wild([])), pad_with),
    moving("take", taking, take),
    moving(
        "take_along_axis",
        taking_along,
        lambda x, i, axis: x.take_along_dim(wrapped(i, x.shape[axis]), axis),
    ),
    moving("gather", gathering, gather),
    scatter_row(
        "put", taking, take, lambda g, x, i, axis, updates, mode: g.put(x, i, updates, axis, mode)
    ),
    scatter_row(
        "put_along_axis",
        putting_along,
        lambda x, i, axis: x.gather(axis, wrapped(i, x.shape[axis])),
        lambda g, x, i, axis, updates, mode: g.put_along_axis(x, i, updates, axis, mode),
    ),
    scatter_row("scatter", gathering, gather, None),
]
