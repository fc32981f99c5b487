"""The layers of neural networks."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import torch
import torch.nn.functional as F
from cases import FLOAT, Arguments, Draw, Error, Operation
from tgraph import Graph
from torch import Tensor
from torchvision.ops import deform_conv2d

Options = dict[str, Any]
NONE, TERMS, PEAK = Error.NONE, Error.TERMS, Error.PEAK
EPSILON = 1e-5


def channels(r: Draw) -> int:
    return r.choice([1, 1, 2, 3, 4, 7, 8, 17])


def batch(r: Draw) -> int:
    return r.choice([1, 1, 2, 3])


def softmaxing(r: Draw) -> Arguments:
    x = r.plain(r.shape((1, 4), 1))
    if not r.tame:
        x = x * r.choice([1, 1, 8]) + r.choice([0, 0, -200])
        x = x.masked_fill(r.between(0, 1, x.shape) < r.choice([0, 0.2]), -math.inf)
    return x, r.axis(x.ndim)


def scaling_to_unit(r: Draw) -> Arguments:
    x = r.plain(r.shape((1, 4), 1))
    return x, r.axis(x.ndim)


def normalizing(r: Draw) -> Arguments:
    x = r.plain([*r.shape((0, 2)), r.length(4)])
    first = r.randrange(x.ndim)
    scale, bias = (r.maybe(r.plain(r.narrowed(x.shape[first:]))) for _ in range(2))
    return x, first - x.ndim * r.flag(), scale, bias, r.choice([EPSILON, 0.1])


def rescaled(x: Tensor, scale: Tensor | None, bias: Tensor | None = None) -> Tensor:
    x = x if scale is None else x * scale
    return x if bias is None else x + bias


def layer_norm(x: Tensor, first: int, scale: Any, bias: Any, epsilon: float) -> Tensor:
    return rescaled(F.layer_norm(x, x.shape[first:], eps=epsilon), scale, bias)


def rms_norm(x: Tensor, first: int, scale: Any, epsilon: float) -> Tensor:
    return rescaled(F.rms_norm(x, x.shape[first:], eps=epsilon), scale)


def batch_normalizing(r: Draw) -> Arguments:
    each = [channels(r)]
    x = r.plain([batch(r), *each, *r.shape((0, 2), 1)])
    statistics = r.plain(each), r.between(0.5, 3, each)
    return x, *statistics, r.maybe(r.plain(each)), r.maybe(r.plain(each)), EPSILON


def group_normalizing(r: Draw) -> Arguments:
    groups = r.randint(1, 4)
    each = [groups * channels(r)]
    x = r.plain([batch(r), *each, r.length(4), *r.integers(r.randint(0, 1), 1, 7)])
    return x, groups, r.maybe(r.plain(each)), r.maybe(r.plain(each)), EPSILON


def projecting(r: Draw) -> Arguments:
    inputs, outputs = r.length(), r.length()
    x = r.plain([*r.shape((0, 2)), inputs])
    return x, r.plain([inputs, outputs]), r.maybe(r.plain([outputs]))


def looking_up(r: Draw) -> Arguments:
    rows = r.length(1)
    dtype = r.choice([torch.int64, torch.int32, torch.uint8])
    return r.wild([rows, r.length()]), r.between(0, rows - 1, r.shape((0, 2)), dtype)


def attending(r: Draw) -> Arguments:
    samples, groups, queries, keys = batch(r), r.randint(1, 3), r.length(1), r.length(1)
    heads, depth = groups * r.choice([1, 1, 2]), r.length(1)
    scores = [samples, heads, queries, keys]
    options = {
        "scale": r.choice([0, 0, 0.125]),
        "softcap": r.choice([0, 0, 2.5]),
        "masked_out": r.maybe(r.plain(r.narrowed(scores), torch.bool)),
        "causal": r.choice(["causal_none", "causal_top_left", "causal_bottom_right"]),
        "bias": r.maybe(r.plain(r.narrowed(scores))),
    }
    q, k = r.between(-1, 1, [*scores[:3], depth]), r.plain([samples, groups, keys, depth])
    return q, k, r.plain([samples, groups, keys, r.length(1)]), options


def attention(q: Tensor, k: Tensor, v: Tensor, options: Options) -> Tensor:
    """A soft cap enters as the bias that turns the scores into the capped ones."""
    k, v = (x.repeat_interleave(q.shape[1] // k.shape[1], 1) for x in (k, v))
    scale, cap = options["scale"] or q.shape[-1] ** -0.5, options["softcap"]
    scores = q @ k.mT * scale
    added = cap * torch.tanh(scores / cap) - scores if cap else torch.zeros_like(scores)
    added = added if options["bias"] is None else added + options["bias"]
    if options["masked_out"] is not None:
        added = added.masked_fill(options["masked_out"], -math.inf)
    if options["causal"] != "causal_none":
        lead = k.shape[2] - q.shape[2] if options["causal"] == "causal_bottom_right" else 0
        added = added.masked_fill(torch.ones_like(scores).triu(lead + 1) > 0, -math.inf)
    return F.scaled_dot_product_attention(q, k, v, added, scale=scale)


def windows(r: Draw, axes: int, dilates: bool = True) -> tuple[list[int], list[int], Options]:
    """Spatial lengths, a kernel, and options under which at least one window fits."""
    plain = r.random() < 0.3
    kernel = [r.choice([1, 3, 3])] * axes if plain else r.integers(axes, 1, 5 if axes < 3 else 3)
    options = {
        "stride": r.integers(axes, 1, 1 if plain else 3),
        "dilation": r.integers(axes, 1, 2 if dilates and not plain else 1),
        "padding": r.integers(axes, 0, 2),
    }
    options["padding_end"] = r.integers(axes, 0, 2) if r.flag() else options["padding"]
    extents = [d * (k - 1) + 1 for k, d in zip(kernel, options["dilation"], strict=True)]
    room = zip(extents, options["padding"], options["padding_end"], strict=True)
    return (
        [max(1, e - p - q) + r.randint(0, [40, 14, 5][axes - 1]) for e, p, q in room],
        kernel,
        options,
    )


def padded(x: Tensor, options: Options, value: float = 0, sign: int = 1) -> Tensor:
    pairs = zip(options["padding"][::-1], options["padding_end"][::-1], strict=True)
    return F.pad(x, [sign * amount for pair in pairs for amount in pair], value=value)


def convolving(axes: int) -> Callable[[Draw], Arguments]:
    def draw(r: Draw) -> Arguments:
        lengths, kernel, options = windows(r, axes)
        groups = options["groups"] = r.choice([1, 1, 1, 2, 3, 9])
        inputs, outputs = (channels(r) if groups < 9 else r.randint(1, 2) for _ in range(2))
        x = r.plain([batch(r), groups * inputs, *lengths])
        weight = r.plain([groups * outputs, inputs, *kernel])
        return x, weight, r.maybe(r.plain([groups * outputs])), options

    return draw


def conv(x: Tensor, weight: Tensor, bias: Any, o: Options) -> Tensor:
    function = getattr(F, f"conv{x.ndim - 2}d")
    return function(padded(x, o), weight, bias, o["stride"], 0, o["dilation"], o["groups"])


def transposing(axes: int) -> Callable[[Draw], Arguments]:
    def draw(r: Draw) -> Arguments:
        x, weight, bias, options = convolving(axes)(r)
        outputs = weight.shape[0] // options["groups"]
        x = r.plain([*x.shape[:2], *r.integers(axes, 5, [30, 10, 6][axes - 1])])
        options["output_padding"] = r.integers(axes, 0, r.choice([0, 3]))
        return x, r.plain([x.shape[1], outputs, *weight.shape[2:]]), bias, options

    return draw


def conv_transpose(x: Tensor, weight: Tensor, bias: Any, o: Options) -> Tensor:
    """Lengthens and crops the whole result, since PyTorch limits its paddings."""
    function = getattr(F, f"conv_transpose{x.ndim - 2}d")
    y = function(x, weight, None, o["stride"], 0, 0, o["groups"], o["dilation"])
    y = padded(F.pad(y, [n for extra in o["output_padding"][::-1] for n in (0, extra)]), o, sign=-1)
    return y if bias is None else y + bias.reshape(-1, *[1] * (x.ndim - 2))


def deforming(r: Draw) -> Arguments:
    x, weight, bias, options = convolving(2)(r)
    counts = conv(x.float(), weight.float(), None, options).shape[2:]
    groups = r.choice([n for n in (1, 2, 3) if x.shape[1] % n == 0])
    taps = groups * math.prod(weight.shape[2:])
    offset = r.plain([len(x), 2 * taps, *counts])
    mask = r.maybe(r.between(0, 1, [len(x), taps, *counts]))
    return x, offset, groups, mask, weight, bias, options


def deform_conv(
    x: Tensor, offset: Tensor, _: int, mask: Any, weight: Tensor, bias: Any, o: Options
) -> Tensor:
    return deform_conv2d(padded(x, o), offset, weight, bias, o["stride"], 0, o["dilation"], mask)


def unfolding(r: Draw) -> Arguments:
    lengths, kernel, options = windows(r, 2)
    return r.wild([batch(r), channels(r), *lengths]), kernel, options


def pooling(axes: int, averages: bool) -> Callable[[Draw], Arguments]:
    def draw(r: Draw) -> Arguments:
        lengths, kernel, options = windows(r, axes, not averages)
        options |= {"ceil_mode": r.flag(), "exclude_padding": averages and r.flag()}
        if r.flag():  # as PyTorch takes them
            options["padding"] = options["padding_end"] = [r.randint(0, k // 2) for k in kernel]
            lengths = [n + 8 for n in lengths]
        shape = [batch(r), channels(r), *lengths]
        return r.plain(shape) if averages else r.wild(shape), kernel, options

    return draw


def suits_pytorch(kernel: list[int], o: Options) -> bool:
    fits = all(p <= k // 2 for p, k in zip(o["padding"], kernel, strict=True))
    return bool(
        fits
        and o["padding"] == o["padding_end"]
        and 0 in {max(o["dilation"]) - 1, max(o["padding"])}
    )


PADDING, BEYOND = -1, -2


def taps_of(x: Tensor, kernel: list[int], o: Options) -> tuple[Tensor, Tensor]:
    """For each window, the position of each tap in its plane, and the element there."""
    taps = padded(torch.arange(x[0, 0].numel()).reshape(x.shape[2:]), o, PADDING)
    for axis, (k, s, d) in enumerate(zip(kernel, o["stride"], o["dilation"], strict=True)):
        extent = d * (k - 1) + 1
        count = (taps.shape[axis] - extent + (s - 1) * o["ceil_mode"]) // s + 1
        count -= o["ceil_mode"] and (count - 1) * s >= x.shape[2 + axis] + o["padding"][axis]
        taps = F.pad(taps, [0, 0] * (taps.ndim - 1 - axis) + [0, s], value=BEYOND)
        taps = taps.unfold(axis, extent, s).narrow(axis, 0, count)[..., ::d]
    taps = taps.flatten(len(kernel))
    return taps, x.flatten(2)[:, :, taps.clamp(min=0)]


def max_pool(x: Tensor, kernel: list[int], o: Options) -> list[Tensor]:
    if suits_pytorch(kernel, o):
        function = getattr(F, f"max_pool{len(kernel)}d_with_indices")
        return list(function(x, kernel, o["stride"], o["padding"], o["dilation"], o["ceil_mode"]))
    taps, elements = taps_of(x, kernel, o)
    elements = elements.masked_fill(taps < 0, -math.inf)
    peak = elements.amax(-1, keepdim=True)
    first = torch.where((elements == peak) & (taps >= 0), taps, x.numel()).amin(-1)
    last_nan = torch.where(elements.isnan(), taps, -1).amax(-1)
    return [peak[..., 0], torch.where(first == x.numel(), last_nan, first)]


def avg_pool(x: Tensor, kernel: list[int], o: Options) -> Tensor:
    if suits_pytorch(kernel, o):
        function = getattr(F, f"avg_pool{len(kernel)}d")
        return function(
            x, kernel, o["stride"], o["padding"], o["ceil_mode"], not o["exclude_padding"]
        )
    taps, elements = taps_of(x, kernel, o)
    count = (taps >= (0 if o["exclude_padding"] else PADDING)).sum(-1)
    return elements.masked_fill(taps < 0, 0).sum(-1) / count.clamp(min=1)


def with_indices(g: Graph, *arguments: Any) -> Any:
    indices = [None]
    return [g.max_pool_with_indices(*arguments, indices), *indices]


def resizing(axes: int) -> Callable[[Draw], Arguments]:
    def draw(r: Draw) -> Arguments:
        lengths = r.integers(axes, 1, 26)
        size = [r.choice([r.randint(1, 41), 1, 2 * n, max(1, n // 2)]) for n in lengths]
        return r.plain([batch(r), r.choice([1, 3, 9]), *lengths]), size

    return draw


def source_weights(n: int, m: int, o: Options) -> Tensor:
    """The [m, n] matrix that resamples an axis, from exact coordinates."""
    steps, mode = torch.arange(m), o["mode"]
    if mode in ("nearest", "nearest_exact"):
        return F.one_hot((2 * steps + (mode == "nearest_exact")) * n // (2 * m), n).double()
    top, bottom = {
        "half_pixel": ((2 * steps + 1) * n - m, 2 * m),
        "align_corners": (steps * (n - 1), max(m - 1, 1)),
        "asymmetric": (steps * n, m),
    }[o["coordinates"]]
    if mode in ("linear", "cubic", "lanczos3"):
        taps = torch.arange(-3, n + 3)
        t = ((top[:, None] - taps * bottom).double() / bottom).abs()
        if mode == "lanczos3":
            weights = (t.sinc() * (t / 3).sinc() * (t < 3))[:, 3:-3]
            return weights / weights.sum(1, keepdim=True)
        cubic = torch.where(t < 1, (1.25 * t - 2.25) * t * t + 1, -0.75 * (t - 1) * (t - 2) ** 2)
        weights = (1 - t) * (t < 1) if mode == "linear" else cubic * (t < 2)
        return weights @ F.one_hot(taps.clamp(0, n - 1), n).double()
    lift = {"floor": 0, "ceil": 2 * bottom - 1, "half_down": bottom - 1, "half_up": bottom}
    nearest = (2 * top + lift[mode.removeprefix("nearest_")]) // (2 * bottom)
    return F.one_hot(nearest.clamp(0, n - 1), n).double()


def by_formula(x: Tensor, size: list[int], o: Options) -> Tensor:
    rows, columns = (
        source_weights(n, m, o).to(x.dtype) for n, m in zip(x.shape[2:], size, strict=True)
    )
    return rows @ x @ columns.T


def by_pytorch(x: Tensor, size: list[int], o: Options) -> Tensor:
    corners = o["coordinates"] == "align_corners"
    return F.interpolate(x, size, mode=f"bi{o['mode']}", align_corners=corners)


def interpolation(
    name: str, modes: list[str], error: Error, reference: Any = by_formula
) -> Operation:
    """PyTorch rounds its coordinates, which leaves it too few digits to judge f64."""
    choices = ["half_pixel", "align_corners", *["asymmetric"] * (reference is by_formula)]

    def draw(r: Draw) -> Arguments:
        return *resizing(2)(r), {"mode": r.choice(modes), "coordinates": r.choice(choices)}

    row = layer(f"interpolate_{name}", draw, reference, error, "interpolate")
    return row if reference is by_formula else replace(row, dtypes=[torch.float32, *FLOAT[2:]])


def aligning(r: Draw) -> Arguments:
    frames, samples, classes, labels = (
        r.randint(1, 20),
        r.length(1) % 9 + 1,
        r.randint(2, 9),
        r.randint(1, 7),
    )
    blank = r.randrange(classes)
    targets = (blank + r.between(1, classes - 1, [samples, labels], torch.int64)) % classes
    lengths = (r.between(0, most, [samples], torch.int64) for most in (frames, labels))
    logits = r.plain([frames, samples, classes])
    return (
        logits.double().log_softmax(2).to(r.dtype),
        targets,
        *lengths,
        {"blank": blank, "zero_infinity": r.flag()},
    )


def ctc_loss(*arguments: Any) -> Tensor:
    return F.ctc_loss(*arguments[:-1], reduction="none", **arguments[-1])


def layer(
    name: str, draw: Any, reference: Any, error: Error, function: str | None = None
) -> Operation:
    def call(g: Graph, *arguments: Any) -> Any:
        return getattr(g, function or name)(*arguments)

    return Operation(name, FLOAT, draw, reference, error, 8 if error is PEAK else 1, call)


OPERATIONS = [
    # The error of an exponential grows with its argument, which here reaches -48.
    Operation("softmax", FLOAT, softmaxing, torch.softmax, Error.RESULT, 48),
    layer("log_softmax", softmaxing, torch.log_softmax, PEAK),
    layer("layer_norm", normalizing, layer_norm, PEAK),
    layer("rms_norm", lambda r: (*normalizing(r)[:3], EPSILON), rms_norm, PEAK),
    layer(
        "batch_norm",
        batch_normalizing,
        lambda *given: F.batch_norm(*given[:-1], eps=given[-1]),
        PEAK,
    ),
    layer("normalize", scaling_to_unit, lambda x, axis: F.normalize(x, dim=axis), PEAK),
    layer("group_norm", group_normalizing, F.group_norm, PEAK),
    layer("linear", projecting, lambda x, weight, bias: F.linear(x, weight.T, bias), TERMS),
    layer("embedding", looking_up, lambda table, rows: F.embedding(rows.long(), table), NONE),
    layer("attention", attending, attention, PEAK),
    layer("attention_fallback", attending, attention, PEAK),
    *(layer(f"conv{n}d", convolving(n), conv, TERMS, "conv") for n in (1, 2, 3)),
    *(
        layer(f"conv_transpose{n}d", transposing(n), conv_transpose, TERMS, "conv_transpose")
        for n in (1, 2, 3)
    ),
    layer("deform_conv2d", deforming, deform_conv, PEAK),
    layer(
        "unfold",
        unfolding,
        lambda x, k, o: F.unfold(padded(x, o), k, o["dilation"], 0, o["stride"]),
        NONE,
    ),
    *(
        row
        for n in (1, 2)
        for row in (
            layer(
                f"max_pool{n}d",
                pooling(n, False),
                lambda *given: max_pool(*given)[0],
                NONE,
                "max_pool",
            ),
            Operation(
                f"max_pool{n}d_with_indices", FLOAT, pooling(n, False), max_pool, call=with_indices
            ),
            layer(f"avg_pool{n}d", pooling(n, True), avg_pool, TERMS, "avg_pool"),
            layer(
                f"adaptive_avg_pool{n}d",
                resizing(n),
                getattr(F, f"adaptive_avg_pool{n}d"),
                TERMS,
                "adaptive_avg_pool",
            ),
        )
    ),
    layer("ctc_loss", aligning, ctc_loss, PEAK),
    interpolation("nearest", ["nearest", "nearest_exact"], NONE),
    interpolation(
        "rounded", ["nearest_floor", "nearest_ceil", "nearest_half_down", "nearest_half_up"], NONE
    ),
    interpolation("linear", ["linear"], PEAK, by_pytorch),
    interpolation("cubic", ["cubic"], PEAK, by_pytorch),
    interpolation("blended", ["linear", "cubic"], PEAK),
    interpolation("lanczos3", ["lanczos3"], PEAK),
]
