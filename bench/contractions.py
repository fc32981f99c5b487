#!/usr/bin/env python3
"""Times the contractions of tensor networks, in f64 and c128, beside NumPy's and PyTorch's einsum.

A speed-up is the median time of the quicker peer over that of a compiled program. Every tensor is
an input. The peers have their order of products chosen beforehand.
"""

import argparse
import functools
import json
import re
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import opt_einsum
import torch

sys.path.append(str(Path(__file__).resolve().parent.parent / "oracle"))

from sweep import SPIN_SECONDS, keep_freed_memory, median_seconds
from tgraph import LIBRARY, Graph, Program

LEAST_SPEED_UP, LEAST_MEAN = 0.9, 1.5
TOLERANCE = 1e-12
DTYPES = {"f64": torch.float64, "c128": torch.complex128}

# An equation, then the lengths of its labels when small and when large.
NETWORKS = {
    "product": ("ab,bc->ac", "abc=24", "abc=768"),
    "overlap": ("ab,asc,bsd->cd", "abcd=16 s=2", "abcd=384 s=2"),
    "environment": ("awb,asc,wstx,btd->cxd", "abcd=16 st=2 wx=5", "abcd=200 st=2 wx=5"),
    "two_site_hamiltonian": (
        "awb,astc,wsux,xtvy,cyd->buvd",
        "abcd=16 stuv=2 wxy=5",
        "abcd=160 stuv=2 wxy=5",
    ),
    "two_site_gate": ("asb,btc,stuv->auvc", "abc=16 stuv=2", "abc=256 stuv=3"),
    "qubit_gate": ("asbtc,stuv->aubvc", "abc=4 stuv=2", "ac=64 b=32 stuv=2"),
    "corner": ("ab,bcu,adl,ulrw->dwcr", "abcd=8 ulrw=4", "abcd=60 ulrw=9"),
    "plaquette": ("iab,jbc,kcd,lda->ijkl", "ijklabcd=6", "ijklabcd=28"),
    "four_index_transform": ("pqrs,pi,qj,rk,sl->ijkl", "pqrsijkl=7", "pqrsijkl=36"),
    "ring_term": ("iakc,kbjc->ijab", "ijk=4 abc=10", "ijk=14 abc=54"),
    "triples_term": ("dega,gfbc->abcdef", "abcdefg=4", "adg=14 bcef=11"),
    "mode_product": ("bda,dc->abc", "abcd=12", "ab=150 cd=90"),
    "double_sum": ("cad,dcb->ab", "abcd=10", "ab=300 cd=50"),
    "batched": ("nab,nbc->nac", "n=10 abc=4", "n=500 abc=30"),
    "expectation": ("a,ab,b->", "ab=32", "ab=1500"),
}


@dataclass(frozen=True)
class Row:
    name: str
    seconds: dict[str, float]  # by contender

    @property
    def speed_up(self) -> float:
        peers = (seconds for who, seconds in self.seconds.items() if who != "tgraph")
        return min(peers) / self.seconds["tgraph"]


@dataclass(frozen=True)
class Contraction:
    name: str
    equation: str
    operands: list[torch.Tensor]


def shapes_of(equation: str, lengths: str) -> list[list[int]]:
    groups = re.findall(r"(\w+)=(\d+)", lengths)
    length_of = {label: int(length) for labels, length in groups for label in labels}
    return [[length_of[label] for label in term] for term in equation.split("->")[0].split(",")]


def contractions(pattern: str) -> list[Contraction]:
    torch.manual_seed(0)
    return [
        Contraction(name, equation, [torch.randn(s, dtype=dtype) for s in shapes_of(equation, at)])
        for network, (equation, small, large) in NETWORKS.items()
        for kind, dtype in DTYPES.items()
        for size, at in (("small", small), ("large", large))
        if re.search(pattern, name := f"{network}/{kind}/{size}")
    ]


def best_path(job: Contraction) -> list[tuple[int, ...]]:
    return list(opt_einsum.contract_path(job.equation, *job.operands, optimize="optimal")[0])


def with_numpy(job: Contraction) -> Callable[[], Any]:
    arrays = [x.numpy() for x in job.operands]
    path = ["einsum_path", *best_path(job)]
    return functools.partial(np.einsum, job.equation, *arrays, optimize=path)


def with_torch(job: Contraction) -> Callable[[], Any]:
    """The function behind torch.einsum, which would look for the path in each call."""
    path = [position for step in best_path(job) for position in step]
    return functools.partial(torch.ops.aten.einsum.default, job.equation, job.operands, path=path)


def compiled(job: Contraction, threads: int) -> Program:
    with Graph() as g:
        inputs = [g.input(f"x{i}", x.dtype, x.shape) for i, x in enumerate(job.operands)]
        g.output("y", g.einsum(job.equation, inputs, len(inputs)))
        return Program(g, job.operands, threads)


def time_tgraph(job: Contraction, seconds: float, threads: int, expected: torch.Tensor) -> float:
    with compiled(job, threads) as program:
        if not (program.run()[0] - expected).norm() <= TOLERANCE * expected.norm():
            sys.exit(f"{job.name}: tgraph and PyTorch disagree")
        run = functools.partial(LIBRARY.tg_program_run, *program.arguments)
        return median_seconds(run, seconds)


def measure(pattern: str = "", seconds: float = 0.2, threads: int = 2) -> list[Row]:
    """Each contender does all the cases in one turn, so that no other's idle threads slow it."""
    keep_freed_memory()
    torch.set_num_threads(threads)  # NumPy shares its BLAS
    jobs = contractions(pattern)
    rows = [Row(job.name, {}) for job in jobs]
    for who, prepare in (("NumPy", with_numpy), ("PyTorch", with_torch)):
        for job, row in zip(jobs, rows, strict=True):
            row.seconds[who] = median_seconds(prepare(job), seconds)
    results = [with_torch(job)() for job in jobs]
    time.sleep(SPIN_SECONDS)
    for job, row, expected in zip(jobs, rows, results, strict=True):
        row.seconds["tgraph"] = time_tgraph(job, seconds, threads, expected)
    return rows


def report(rows: list[Row]) -> bool:
    print(f"{'microseconds':36}", *(f"{who:>10}" for who in rows[0].seconds), "  speed-up")
    for row in rows:
        times = (f"{seconds * 1e6:10.1f}" for seconds in row.seconds.values())
        print(f"{row.name:36}", *times, f"{row.speed_up:10.2f}")
    for group in ("small", "large", ""):
        if found := [row.speed_up for row in rows if row.name.endswith(group)]:
            mean, worst = statistics.geometric_mean(found), min(found)
            print(f"{group or 'all'}: geometric mean {mean:.2f}, worst {worst:.2f}")
    return mean >= LEAST_MEAN and worst >= LEAST_SPEED_UP


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="such as 'gate/c128' or 'large'")
    parser.add_argument("--seconds", type=float, default=0.2, help="for each case and contender")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--json", action="store_true", help="print only the seconds, for race.py")
    options = parser.parse_args()
    rows = measure(options.pattern, options.seconds, options.threads)
    if not rows:
        parser.error(f"no case matches {options.pattern}")
    if options.json:
        print(json.dumps({row.name: row.seconds for row in rows}))
    else:
        sys.exit(not report(rows))


if __name__ == "__main__":
    main()
