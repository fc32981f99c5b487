"""How an operation is described: its arguments, its call in tgraph, and what it should give."""

import math
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

import torch
from tgraph import Graph

Dtypes = Sequence[torch.dtype]
Arguments = tuple[Any, ...]

BOOL: Dtypes = [torch.bool]
SIGNED: Dtypes = [torch.int8, torch.int16, torch.int32, torch.int64]
INTEGER: Dtypes = [*SIGNED, torch.uint8, torch.uint16, torch.uint32, torch.uint64]
WIDE_FLOAT: Dtypes = [torch.float32, torch.float64]
FLOAT: Dtypes = [*WIDE_FLOAT, torch.float16, torch.bfloat16]
COMPLEX: Dtypes = [torch.complex64, torch.complex128]
BITS: Dtypes = [*BOOL, *INTEGER]
REAL: Dtypes = [*FLOAT, *INTEGER]
ORDERED: Dtypes = [*REAL, *BOOL]
INEXACT: Dtypes = [*FLOAT, *COMPLEX]
NUMERIC: Dtypes = [*REAL, *COMPLEX]
ANY: Dtypes = [*NUMERIC, *BOOL]

SPECIAL = torch.tensor([math.nan, math.inf, -math.inf, 0.0, -0.0, 1, -1, 0.5, -2.5, 30, -30])


class Draw(random.Random):
    """The seeded choices of one case, whose data has `dtype`. Unless it is `tame`, floats may be
    NaN, infinite, or exactly where a function has a corner."""

    def __init__(self, seed: str, dtype: torch.dtype, tame: bool = False) -> None:
        super().__init__(seed)
        self.dtype, self.tame = dtype, tame
        self.generator = torch.Generator().manual_seed(self.getrandbits(63))

    def flag(self) -> bool:
        return self.random() < 0.5

    def maybe(self, value: Any) -> Any:
        return value if self.flag() else None

    def integers(self, count: int, low: int, high: int) -> list[int]:
        return [self.randint(low, high) for _ in range(count)]

    def length(self, least: int = 0) -> int:
        """Mostly one that leaves a remainder in vectors and tiles."""
        return max(least, self.choice([0, 1, 1, 2, 2, 3, 3, 4, 5, 5, 7, 7, 8, 16, 17, 17, 33, 70]))

    def shape(self, ranks: tuple[int, int] = (0, 4), least: int = 0) -> list[int]:
        while True:
            shape = [self.length(least) for _ in range(self.randint(*ranks))]
            if math.prod(max(length, 1) for length in shape) <= 5000:
                return shape

    def narrowed(self, shape: Sequence[int]) -> list[int]:
        """A shape that broadcasts to `shape`."""
        kept = shape[self.randint(0, len(shape)) :] if self.random() < 0.3 else shape
        return [1 if self.random() < 0.2 else length for length in kept]

    def axis(self, rank: int) -> int:
        return self.randrange(-rank, rank)

    def axes(self, rank: int) -> list[int]:
        chosen = self.sample(range(rank), self.randint(0, rank))
        return [axis - rank * self.flag() for axis in chosen]

    def between(
        self, low: float, high: float, shape: Sequence[int], dtype: torch.dtype | None = None
    ) -> torch.Tensor:
        dtype = dtype or self.dtype
        if dtype in BITS:
            low, high = (low if dtype in SIGNED else max(low, 0)), (1 if dtype in BOOL else high)
            return torch.randint(int(low), int(high) + 1, shape, generator=self.generator).to(dtype)
        wide = torch.empty(shape, dtype=torch.complex128 if dtype in COMPLEX else torch.float64)
        return wide.uniform_(low, high, generator=self.generator).to(dtype)

    def plain(self, shape: Sequence[int], dtype: torch.dtype | None = None) -> torch.Tensor:
        """Of moderate size."""
        return self.between(-3, 3, shape, dtype)

    def wild(self, shape: Sequence[int], dtype: torch.dtype | None = None) -> torch.Tensor:
        """Integers that may span their dtype, and floats that may be tiny or special."""
        x = self.plain(shape, dtype)
        if x.dtype in INTEGER and self.flag():
            return self.between(-(2**63), 2**63 - 2, shape, torch.int64).to(x.dtype)
        if x.dtype in INEXACT and not self.tame:
            x *= self.choice([1, 1, 4, 2**-10])
        if x.dtype in FLOAT and not self.tame and self.flag():
            special = SPECIAL[self.between(0, len(SPECIAL) - 1, shape, torch.int64)]
            x = torch.where(self.between(0, 1, shape, torch.float32) < 0.1, special.to(x.dtype), x)
        return x

    def scalar(self) -> float:
        """One that `dtype` holds exactly, and not 0."""
        if self.dtype in BITS:
            size = 1 if self.dtype in BOOL else self.randint(1, 9)
            return -size if self.dtype in SIGNED and self.flag() else size
        return self.choice([-1, 1]) * self.randint(1, 24) / 8

    def indices(self, length: int, shape: Sequence[int]) -> torch.Tensor:
        dtype = self.choice([torch.int64, torch.int64, torch.int32, torch.int8, torch.uint8])
        return self.between(-length, length - 1, shape, dtype)


class Error(Enum):
    """What the rounding errors of an element grow with."""

    NONE = auto()  # the reference runs in the dtype itself, and must give the same
    RESULT = auto()  # the element
    TERMS = auto()  # the sum of the sizes of its terms, and the logarithm of their number
    FACTORS = auto()  # the element, and the root of the number of its factors
    PEAK = auto()  # the largest finite element of the operands and the result


@dataclass(frozen=True)
class Operation:
    """`reference` and `call` take what `draw` gives, the one as tensors of PyTorch and the other,
    after a graph, as tgraph's. Each returns a tensor or a list of them."""

    name: str
    dtypes: Dtypes
    draw: Callable[[Draw], Arguments]
    reference: Callable[..., Any]
    error: Error = Error.NONE
    roundings: float = 1  # how many units in the last place of that size may be lost
    call: Callable[..., Any] | None = None  # by default the function of this name
    on_integers: Callable[..., Any] | None = None  # in NumPy, which has every integer dtype

    def record(self, graph: Graph, arguments: Arguments) -> list[int]:
        if self.call:
            return listed(self.call(graph, *arguments))
        return listed(getattr(graph, self.name)(*arguments))


def listed(results: Any) -> list[Any]:
    return list(results) if isinstance(results, list | tuple) else [results]


def mapped(value: Any, function: Callable[[torch.Tensor], Any]) -> Any:
    """`value` with `function` applied to each tensor in it."""
    if isinstance(value, list | tuple):
        return type(value)(mapped(item, function) for item in value)
    if isinstance(value, dict):
        return {name: mapped(item, function) for name, item in value.items()}
    return function(value) if isinstance(value, torch.Tensor) else value


def tensors_in(value: Any) -> list[torch.Tensor]:
    found: list[torch.Tensor] = []
    mapped(value, found.append)
    return found


def widened(x: torch.Tensor) -> torch.Tensor:
    return x.to(torch.complex128 if x.is_complex() else torch.float64) if x.dtype in INEXACT else x
