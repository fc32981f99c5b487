"""Random numbers, from the bits of JAX's Threefry."""

import math
from typing import Any

import numpy as np
import torch
from cases import FLOAT, INTEGER, Arguments, Draw, Error, Operation
from tgraph import Graph
from torch import Tensor

MOST_ELEMENTS = 8192  # JAX compiles anew for each length, so all draws take this one
NEXT_STATE, NEXT_KEY, SECOND_DRAW = (2**64 - 1 - i for i in range(3))


def threefry(key: int, counters: Any) -> Any:
    """64 bits for each counter. The low half of each number is its first word."""
    from jax.extend.random import threefry_2x32

    def words(numbers: Any) -> Any:
        return np.array(numbers, np.uint64).view(np.uint32).reshape(-1, 2).T.flatten()

    low, high = np.array(threefry_2x32(words([key]), words(counters)), np.uint64).reshape(2, -1)
    return low | high << 32


def derived(key: Tensor, number: int) -> Tensor:
    return torch.tensor(threefry(key.item(), [number])[0].item(), dtype=torch.uint64)


def bits(key: Tensor, shape: list[int]) -> Any:
    return threefry(key.item(), np.arange(MOST_ELEMENTS))[: math.prod(shape)].reshape(shape)


def uniform(drawn: Any, dtype: torch.dtype) -> Tensor:
    digits = 1 - round(math.log2(torch.finfo(dtype).eps))
    low, high = drawn & 0xFFFFFFFF, drawn >> 32
    whole = low >> 32 - digits if digits < 32 else (low >> 6 << 27) | high >> 5
    return torch.tensor(np.ldexp(np.array(whole, np.float64), -digits)).to(dtype)


def normal(key: Tensor, like: Tensor) -> Tensor:
    """By Box and Muller. `like` is widened here, so it holds the bytes of its former dtype."""
    first, shape = bits(key, list(like.shape)), list(like.shape)
    is_double = bool((like == 8).all())
    second = bits(derived(key, SECOND_DRAW), shape) if is_double else first >> 32
    dtype = torch.float64 if is_double else torch.float32
    u, v = (uniform(drawn, dtype).double() for drawn in (first, second))
    return (-2 * (1 - u).log()).sqrt() * (math.pi * v).cos()


def integers(key: Tensor, dtype: torch.dtype, shape: list[int], low: int, high: int) -> Tensor:
    values = [low + (int(x) * (high - low) >> 64) for x in bits(key, shape).flat]
    return torch.tensor(values, dtype=dtype).reshape(shape)


def key_of(r: Draw) -> Tensor:
    return torch.tensor(r.getrandbits(64), dtype=torch.uint64)


def drawing(r: Draw) -> Arguments:
    return key_of(r), r.dtype, r.shape()


def bounded(r: Draw) -> Arguments:
    limits = torch.iinfo(r.dtype)
    low, last = sorted(r.integers(2, limits.min, min(limits.max, 2**63 - 2)))
    return *drawing(r), low, r.choice([last, min(last, low + 5)]) + 1


def tossing(r: Draw) -> Arguments:
    shape = r.shape()
    return key_of(r), r.between(0, 1, r.narrowed(shape)), shape


def bernoulli(key: Tensor, probability: Tensor, shape: list[int]) -> Tensor:
    dtype = torch.promote_types(probability.dtype, torch.float32)
    return uniform(bits(key, shape), dtype) < probability.to(dtype)


def keys(g: Graph, seed: int, number: int) -> Any:
    key = g.random_key(seed)
    return [g.random_stream(key, number), g.random_next(key), key]


def expected_keys(seed: int, number: Tensor) -> list[Tensor]:
    key = torch.tensor(seed, dtype=torch.uint64)
    return [derived(key, counter) for counter in (int(number.item()), NEXT_KEY, NEXT_STATE)]


OPERATIONS = [
    Operation(
        "random_key",
        INTEGER,
        lambda r: (r.getrandbits(64), r.between(0, 100, [])),
        expected_keys,
        call=keys,
    ),
    Operation(
        "random_bits",
        INTEGER,
        drawing,
        lambda key, dtype, shape: torch.from_numpy(np.array(bits(key, shape))).to(dtype),
    ),
    Operation(
        "random_uniform", FLOAT, drawing, lambda key, dtype, shape: uniform(bits(key, shape), dtype)
    ),
    Operation(
        "random_normal",
        FLOAT,
        lambda r: (key_of(r), torch.full(r.shape(), r.dtype.itemsize, dtype=r.dtype)),
        normal,
        Error.PEAK,
        8,
        lambda g, key, like: g.random_normal(key, g.dtype_of(like), g.shape_of(like)),
    ),
    Operation("random_integers", INTEGER, bounded, integers),
    Operation("random_bernoulli", FLOAT, tossing, bernoulli),
]
