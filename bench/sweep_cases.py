"""What the sweep times: arguments in two sizes for rows of the oracle, and the call that a user
of PyTorch would write wherever the oracle's reference is a slower one."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from cases import Arguments, Draw, Dtypes
from operations import OPERATIONS
from tgraph import ALL_AXES
from torchvision.ops import deform_conv2d

Drawer = Callable[[Draw, bool], Arguments]
Peer = Callable[..., Any]

FLOATS: Dtypes = [torch.float32, torch.float64]
WITH_COMPLEX: Dtypes = [*FLOATS, torch.complex64]
EVERY_KIND: Dtypes = [*WITH_COMPLEX, torch.complex128, torch.float16, torch.bfloat16, torch.int32]
DROP = "drop_axes"
KEY = torch.tensor(7, dtype=torch.uint64)


@dataclass(frozen=True)
class Timed:
    name: str  # that of a row, and after a colon what sets this case apart
    draw: Drawer
    peer: Peer | None
    dtypes: Dtypes
    is_deterministic: bool = True

    @property
    def operation(self) -> str:
        return self.name.partition(":")[0]


def timed(name: str, draw: Drawer, peer: Peer | None = None, dtypes: Dtypes | None = None) -> Timed:
    """By default in those of f32, f64 and c64 that the operation takes, or else in i32."""
    taken = OPERATIONS[name.partition(":")[0]].dtypes
    return Timed(
        name, draw, peer, dtypes or [d for d in WITH_COMPLEX if d in taken] or [torch.int32]
    )


def side(large: bool) -> int:
    return 1000 if large else 30


def square(r: Draw, large: bool) -> torch.Tensor:
    return r.plain([side(large)] * 2)


def matrices(count: int, *rest: Any) -> Drawer:
    return lambda r, large: (*(square(r, large) for _ in range(count)), *rest)


def positive(count: int, *rest: Any) -> Drawer:
    return lambda r, large: (*(r.between(1, 4, [side(large)] * 2) for _ in range(count)), *rest)


def matrix_and(rest: Callable[[Draw, int], Arguments]) -> Drawer:
    return lambda r, large: (square(r, large), *rest(r, side(large)))


def row_vector(*rest: Callable[[int], Any]) -> Drawer:
    return lambda r, large: (r.plain([side(large)]), *(each(side(large)) for each in rest))


def near_one(*rest: Any) -> Drawer:
    return lambda r, large: (r.between(-0.01, 0.01, [side(large)] * 2).exp(), *rest)


def rows(r: Draw, n: int, shape: list[int]) -> torch.Tensor:
    return r.between(0, n - 1, shape, torch.int64)


def image(r: Draw, large: bool, axes: int = 2) -> torch.Tensor:
    lengths = ([4096], [56, 56], [12, 16, 16]) if large else ([32], [8, 8], [4, 4, 4])
    return r.plain([2, 64, *lengths[axes - 1]] if large else [1, 8, *lengths[axes - 1]])


def image_and(*rest: Any, axes: int = 2) -> Drawer:
    return lambda r, large: (image(r, large, axes), *rest)


def convolution(name: str, axes: int, taps: int, stride: int = 1, depthwise: bool = False) -> Timed:
    function = getattr(F, name.partition(":")[0])

    def draw(r: Draw, large: bool) -> Arguments:
        x = image(r, large, axes)
        count = x.shape[1]
        weight = r.plain([count, 1 if depthwise else count, *[taps] * axes])
        options = {
            "stride": [stride],
            "padding": [(taps - 1) // 2],
            "groups": count if depthwise else 1,
        }
        return x, weight, r.plain([count]), options

    return timed(
        name,
        draw,
        lambda x, w, b, o: function(x, w, b, stride, (taps - 1) // 2, groups=o["groups"]),
    )


def pooling(pattern: str, axes: int) -> Timed:
    name = pattern.format(axes)
    pool, options = getattr(F, name), {"stride": [2], "padding": [1]}
    return timed(name, image_and([3], options, axes=axes), lambda x, *_: pool(x, 3, 2, 1))


def taking(label: str, axis: int) -> Timed:
    draw = matrix_and(lambda r, n: (rows(r, n, [n]), axis))
    return timed(f"take:{label}", draw, lambda x, indices, _: x.index_select(axis, indices))


def deforming(r: Draw, large: bool) -> Arguments:
    count, n = (32, 28) if large else (8, 8)
    x, weight = r.plain([1, count, n, n]), r.plain([count, count, 3, 3])
    return x, r.plain([1, 18, n, n]), 1, r.plain([1, 9, n, n]), weight, None, {"padding": [1]}


def aligning(r: Draw, large: bool) -> Arguments:
    frames, samples, classes, labels = (200, 16, 32, 40) if large else (16, 2, 8, 4)
    targets = r.between(1, classes - 1, [samples, labels], torch.int64)
    lengths = (torch.full([samples], length) for length in (frames, labels))
    return r.plain([frames, samples, classes]).log_softmax(2), targets, *lengths, {}


def attending(causal: str, one_query: bool = False) -> Drawer:
    def draw(r: Draw, large: bool) -> Arguments:
        heads, keys, depth = (8, 256, 64) if large else (2, 16, 16)
        lengths = (1 if one_query else keys, keys, keys)
        return *(r.between(-1, 1, [1, heads, n, depth]) for n in lengths), {"causal": causal}

    return draw


def attention(q: Any, k: Any, v: Any, options: dict[str, str]) -> Any:
    return F.scaled_dot_product_attention(q, k, v, is_causal=options["causal"] != "causal_none")


def products(*shapes: str) -> Drawer:
    """Each letter of a shape is an axis: b of a batch, n of a matrix, and w of a wide one."""
    lengths = {"b": (4, 16), "n": (32, 384), "w": (64, 1536), "h": (16, 96)}
    return lambda r, large: tuple(
        r.plain([lengths[axis][large] for axis in shape]) for shape in shapes
    )


def per_channel(count: int, *first: Any) -> Drawer:
    def draw(r: Draw, large: bool) -> Arguments:
        x = image(r, large)
        return x, *first, *(r.between(1, 2, [x.shape[1]]) for _ in range(count)), 1e-5

    return draw


def resampling(row: str, mode: str, peer: Peer | None) -> Timed:
    def draw(r: Draw, large: bool) -> Arguments:
        x = image(r, large)[:, :16].contiguous()
        return x, [2 * x.shape[2]] * 2, {"mode": mode, "coordinates": "half_pixel"}

    return timed(f"interpolate_{row}", draw, peer, FLOATS)


def resize(mode: str) -> Peer:
    return lambda x, size, _: F.interpolate(x, size, mode=mode)


def reductions(
    name: str, function: Peer, values: Callable[..., Drawer] | None = None
) -> list[Timed]:
    def along(label: str, axes: list[int], peer: Peer) -> Timed:
        rest = (axes, 1, DROP) if name == "variance" else (axes, DROP)
        return timed(f"{name}:{label}", values(*rest) if values else matrices(1, *rest), peer)

    return [
        along("rows", [1], lambda x, *_: function(x, 1)),
        along("columns", [0], lambda x, *_: function(x, 0)),
        along("all", ALL_AXES, lambda x, *_: function(x)),
    ]


def by_axis(
    name: str, peer: Peer, *rest: Any, values: Callable[..., Drawer] | None = None
) -> list[Timed]:
    return [
        timed(f"{name}:{label}", values(axis, *rest) if values else matrices(1, axis, *rest), peer)
        for label, axis in (("rows", 1), ("columns", 0))
    ]


def random_numbers(name: str, dtypes: Dtypes, peer: Peer, *rest: Any) -> Timed:
    return Timed(
        name, lambda r, large: (KEY, r.dtype, [side(large)] * 2, *rest), peer, dtypes, False
    )


def named(names: str, draw: Drawer, suffix: str = "") -> list[Timed]:
    """Cases whose peer is PyTorch's function of the same name."""
    return [timed(name + suffix, draw, getattr(torch, name)) for name in names.split()]


COMPARISONS = "eq ne lt le gt ge"
ELEMENTWISE = [
    *(timed(name, matrices(2), getattr(torch, name), EVERY_KIND) for name in ("add", "mul")),
    timed("add:bias", matrix_and(lambda r, n: (r.plain([n]),)), torch.add),
    timed("add:column", matrix_and(lambda r, n: (r.plain([n, 1]),)), torch.add),
    *named(f"sub maximum minimum atan2 hypot complex {COMPARISONS}", matrices(2)),
    *named("logical_and logical_or logical_xor bitwise_and bitwise_or bitwise_xor", matrices(2)),
    *named("div pow remainder fmod", positive(2)),
    *named(f"add sub mul div {COMPARISONS}", matrices(1, 1.5), "_scalar"),
    *named("neg abs exp expm1 sin cos tanh erf floor ceil round square reciprocal", matrices(1)),
    *named("logical_not bitwise_not angle relu sigmoid", matrices(1)),
    *named("log log1p sqrt rsqrt", positive(1)),
    timed("sign", matrices(1), torch.sgn),
    timed("conj", matrices(1), torch.conj_physical, [torch.complex64]),
    timed("real", matrices(1), lambda z: z.real.contiguous(), [torch.complex64]),
    timed("imag", matrices(1), lambda z: z.imag.contiguous()),
    timed("pow_scalar", positive(1, 1.25), torch.pow),
    timed("pow_scalar:cube", matrices(1, 3), torch.pow),
    timed("maximum_scalar", matrices(1, 1.5), torch.clamp_min),
    timed("minimum_scalar", matrices(1, 1.5), torch.clamp_max),
    timed("scalar_sub", lambda r, large: (1.5, square(r, large)), lambda s, x: torch.rsub(x, s)),
    timed("scalar_div", lambda r, large: (1.5, square(r, large)), torch.div),
    timed("clamp", matrices(3), torch.clamp),
    timed("clamp_scalar", matrices(1, -1, 1), torch.clamp),
    timed("affine", matrices(1, 1.5, 2), lambda x, scale, shift: (x * scale).add_(shift)),
    timed("where", lambda r, large: (square(r, large).real > 0, *matrices(2)(r, large))),
    timed("shift_left", positive(2)),
    timed("shift_right", positive(2)),
    timed("cast:to_i32", matrices(1, torch.int32), torch.Tensor.to, FLOATS),
    timed("cast:to_f16", matrices(1, torch.float16), torch.Tensor.to, FLOATS),
    timed("cast:to_bf16", matrices(1, torch.bfloat16), torch.Tensor.to, FLOATS),
    timed("convert", matrices(1, torch.float64), torch.Tensor.to, [torch.float32, torch.uint8]),
    timed("bitcast", matrices(1, torch.int32), lambda x, to: x.view(to).clone(), [torch.float32]),
    timed("leaky_relu", matrices(1, 0.01)),
    timed("elu", matrices(1, 1.0)),
    *(timed(name, matrices(1), getattr(F, name)) for name in ("silu", "softplus", "gelu")),
    timed("gelu_tanh", matrices(1), lambda x: F.gelu(x, approximate="tanh")),
]

# A view costs nothing on either side, so these time the making of a dense copy.
MOVES = [
    timed("full", lambda r, large: (r.dtype, [side(large)] * 2, 1.5)),
    timed(
        "arange",
        lambda r, large: (r.dtype, 0, side(large) ** 2, 1),
        lambda d, *b: torch.arange(*b, dtype=d),
        FLOATS,
    ),
    timed("reshape", matrices(1, [-1, 10]), lambda x, shape: x.reshape(shape).clone()),
    timed("transpose", matrices(1), lambda x: x.T.contiguous()),
    timed("permute", image_and([0, 2, 3, 1]), lambda x, order: x.permute(order).contiguous()),
    timed(
        "broadcast_to", row_vector(lambda n: [n, n]), lambda x, shape: x.expand(shape).contiguous()
    ),
    timed("slice", matrices(1, 1, 1, -1, 2), lambda x, *_: x[:, 1:-1:2].contiguous()),
    timed(
        "narrow", matrix_and(lambda _, n: (1, 3, n - 7)), lambda x, *b: x.narrow(*b).contiguous()
    ),
    timed(
        "slice_update",
        matrix_and(lambda r, n: (1, 0, n, 2, r.plain([n, n // 2]))),
        lambda x, *b: x.slice_scatter(b[-1], *b[:-1]),
    ),
    timed("split", matrices(1, 1, None, 2), lambda x, *_: [y.contiguous() for y in x.chunk(2, 1)]),
    timed("flip", matrices(1, [1]), torch.flip),
    timed("concat", lambda r, large: (list(matrices(3)(r, large)), 3, 1)),
    timed("stack", lambda r, large: (list(matrices(2)(r, large)), 2, 0)),
    timed("stack:last", lambda r, large: (list(matrices(2)(r, large)), 2, -1)),
    timed("tile", matrices(1, [2, 2]), torch.tile),
    *(
        timed(
            f"pad:{ours}",
            image_and([2, 2], [2, 2], {"mode": f"pad_{ours}"}),
            lambda x, *_, mode=theirs: F.pad(x, [2] * 4, mode),
        )
        for ours, theirs in (
            ("constant", "constant"),
            ("reflect", "reflect"),
            ("edge", "replicate"),
        )
    ),
    taking("rows", 0),
    taking("columns", 1),
    timed(
        "take_along_axis",
        matrix_and(lambda r, n: (rows(r, n, [n, n]), 1)),
        lambda x, i, axis: x.gather(axis, i),
    ),
    timed(
        "gather",
        matrix_and(lambda r, n: ([rows(r, n, [n * n // 10]) for _ in range(2)], 2)),
        lambda x, i, _: x[i[0], i[1]],
    ),
    timed(
        "put",
        matrix_and(lambda r, n: (rows(r, n, [n]), 0, r.plain([n, n]), "scatter_add")),
        lambda x, i, axis, u, _: x.index_add(axis, i, u),
    ),
    timed(
        "put_along_axis",
        matrix_and(lambda r, n: (rows(r, n, [n, n]), 1, r.plain([n, n]), "scatter_add")),
        lambda x, i, axis, u, _: x.scatter_add(axis, i, u),
    ),
    timed(
        "scatter",
        matrix_and(
            lambda r, n: (
                [rows(r, n, [n * n // 10]) for _ in range(2)],
                2,
                r.plain([n * n // 10]),
                "scatter_add",
            )
        ),
        lambda x, i, _, u, __: x.index_put(i, u, True),
    ),
]

SUMS = [
    *reductions("sum", torch.sum),
    timed(
        "sum:wide",
        matrices(1, [1], DROP),
        lambda x, *_: x.sum(1),
        [torch.complex128, torch.bfloat16],
    ),
    *reductions("product", torch.prod, near_one),
    *reductions("mean", torch.mean),
    *reductions("variance", torch.var),
    *reductions("max", torch.amax),
    *reductions("min", torch.amin),
    *reductions("any", torch.any),
    *reductions("all", torch.all),
    *by_axis("argmax", lambda x, axis, _: x.argmax(axis), DROP),
    *by_axis("argmin", lambda x, axis, _: x.argmin(axis), DROP),
    *by_axis("cumsum", lambda x, axis, _: x.cumsum(axis), None),
    *by_axis("cumprod", lambda x, axis, _: x.cumprod(axis), None, values=near_one),
    timed("cummax", matrices(1, 1, None), lambda x, axis, _: x.cummax(axis).values),
    timed("cummin", matrices(1, 1, None), lambda x, axis, _: x.cummin(axis).values),
    timed("sort", matrices(1, 1, "ascending"), lambda x, axis, _: x.sort(dim=axis, stable=True)),
    timed(
        "argsort", matrices(1, 1, "ascending"), lambda x, axis, _: x.argsort(dim=axis, stable=True)
    ),
    timed("top_k", matrices(1, 5, 1, "descending"), lambda x, k, axis, _: x.topk(k, axis)),
    timed("matmul", products("nn", "nn"), None, [*WITH_COMPLEX, torch.complex128]),
    timed("matmul:batched", products("bhh", "bhh")),
    timed("matmul:by_vector", products("ww", "w")),
    timed("matmul:of_vector", products("w", "ww"), None, [*WITH_COMPLEX, torch.float16]),
    timed(
        "dot_general",
        lambda r, large: (
            *products("nn", "nn")(r, large),
            {"lhs_contract": [0], "rhs_contract": [1]},
        ),
        lambda a, b, _: a.T @ b.T,
    ),
    timed(
        "einsum", lambda r, large: ("ij,jk,kl->il", list(products("hn", "nn", "nh")(r, large)), 3)
    ),
]

LAYERS = [
    *by_axis("softmax", torch.softmax),
    *by_axis("log_softmax", torch.log_softmax),
    timed(
        "layer_norm",
        matrix_and(lambda r, n: (1, r.plain([n]), r.plain([n]), 1e-5)),
        lambda x, _, *b: F.layer_norm(x, b[0].shape, *b),
    ),
    timed(
        "rms_norm",
        matrix_and(lambda r, n: (1, r.plain([n]), 1e-5)),
        lambda x, _, *b: F.rms_norm(x, b[0].shape, *b),
    ),
    timed("batch_norm", per_channel(4)),
    timed("group_norm", per_channel(2, 8)),
    timed(
        "linear", products("hn", "nw", "w"), lambda x, weight, bias: torch.addmm(bias, x, weight)
    ),
    timed(
        "embedding",
        matrix_and(lambda r, n: (rows(r, n, [2, n // 2]),)),
        lambda table, i: F.embedding(i, table),
    ),
    timed("attention", attending("causal_none"), attention),
    timed("attention:causal", attending("causal_top_left"), attention),
    timed("attention:one_query", attending("causal_none", True), attention),
    timed(
        "attention_fallback",
        attending("causal_none"),
        lambda q, k, v, _: (q @ k.mT * q.shape[-1] ** -0.5).softmax(-1) @ v,
    ),
    *(convolution(f"conv{n}d", n, 3) for n in (1, 2, 3)),
    convolution("conv2d:pointwise", 2, 1),
    convolution("conv2d:strided", 2, 3, 2),
    convolution("conv2d:depthwise", 2, 3, depthwise=True),
    *(convolution(f"conv_transpose{n}d", n, 4 if n < 3 else 2, 2) for n in (1, 2, 3)),
    timed(
        "deform_conv2d",
        deforming,
        lambda x, offset, _, mask, w, *__: deform_conv2d(x, offset, w, padding=1, mask=mask),
    ),
    timed("unfold", image_and([3], {"padding": [1]}), lambda x, *_: F.unfold(x, 3, padding=1)),
    *(
        pooling(name, n)
        for n in (1, 2)
        for name in ("max_pool{}d", "max_pool{}d_with_indices", "avg_pool{}d")
    ),
    timed("adaptive_avg_pool1d", image_and([100], axes=1)),
    timed("adaptive_avg_pool2d", image_and([5, 5])),
    timed("adaptive_avg_pool2d:global", image_and([1, 1])),
    timed("ctc_loss", aligning),
    resampling("nearest", "nearest", resize("nearest")),
    resampling("nearest:exact", "nearest_exact", resize("nearest-exact")),
    resampling("linear", "linear", resize("bilinear")),
    resampling("cubic", "cubic", resize("bicubic")),
]

RANDOM = [
    random_numbers(
        "random_uniform", FLOATS, lambda _, dtype, shape: torch.rand(shape, dtype=dtype)
    ),
    random_numbers(
        "random_bits",
        [torch.int32],
        lambda _, dtype, shape: torch.empty(shape, dtype=dtype).random_(),
    ),
    random_numbers(
        "random_integers",
        [torch.int32],
        lambda _, d, shape, *ends: torch.randint(*ends, shape, dtype=d),
        0,
        1000,
    ),
    Timed(
        "random_normal",
        lambda r, large: (KEY, square(r, large)),
        lambda _, x: torch.randn_like(x),
        FLOATS,
        False,
    ),
    Timed(
        "random_bernoulli",
        lambda r, large: (KEY, square(r, large).sigmoid(), [side(large)] * 2),
        lambda _, p, __: p.bernoulli().bool(),
        FLOATS,
        False,
    ),
]

TIMED = [*ELEMENTWISE, *MOVES, *SUMS, *LAYERS, *RANDOM]
