#!/usr/bin/env python3
"""Times every operation beside PyTorch, small and large, and lists the worst first.

A ratio is PyTorch's median time over tgraph's. docs/operations.md says what each includes.
"""

import argparse
import ctypes
import functools
import itertools
import re
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

sys.path.append(str(Path(__file__).resolve().parent.parent / "oracle"))

from cases import Arguments, Draw, listed, mapped, tensors_in, widened
from operations import OPERATIONS
from sweep_cases import TIMED, Timed
from tgraph import DTYPES, LIBRARY, Graph, Program

LEAST_RATIO, LEAST_MEAN = 0.8, 1.5
SAMPLE_SECONDS, LEAST_SAMPLES = 1e-4, 5
CASES_A_TURN = 30
MORE_ROUNDS = 2
SPIN_SECONDS = 0.25  # idle OpenMP threads hold their cores for up to 0.2 s


@dataclass
class Race:
    timed: Timed
    dtype: torch.dtype
    large: bool

    def __str__(self) -> str:
        dtype = LIBRARY.tg_dtype_name(DTYPES.index(self.dtype)).decode()
        return f"{self.timed.name}/{dtype}/{'large' if self.large else 'small'}"

    def arguments(self) -> Arguments:
        return self.timed.draw(Draw(str(self), self.dtype, tame=True), self.large)


def keep_freed_memory() -> None:
    """Or glibc would map fresh pages for each large result of PyTorch, which tgraph reuses."""
    trim_threshold, mmap_max = -1, -4
    libc = ctypes.CDLL(None)
    libc.mallopt(trim_threshold, 2**30)
    libc.mallopt(mmap_max, 0)


def median_seconds(run: Callable[[], Any], budget: float) -> float:
    def sample(calls: int) -> float:
        start = time.perf_counter()
        for _ in range(calls):
            run()
        return (time.perf_counter() - start) / calls

    run()
    calls = max(1, round(SAMPLE_SECONDS / sample(1)))
    end, samples = time.perf_counter() + budget, list[float]()
    while len(samples) < LEAST_SAMPLES or time.perf_counter() < end:
        samples.append(sample(calls))
    return statistics.median(samples)


def peer_of(race: Race, arguments: Arguments) -> Callable[[], Any]:
    peer = race.timed.peer or OPERATIONS[race.timed.operation].reference
    return functools.partial(peer, *arguments)


def save(g: Graph, arguments: Arguments, stem: Path) -> None:
    stem.parent.mkdir(parents=True, exist_ok=True)
    stem.with_suffix(".tg").write_bytes(g.dump("dump_ir", "input", None))
    for i, x in enumerate(tensors_in(arguments)):
        g.save_npy(g.tensor(x), f"{stem}-x{i}.npy")


def compiled(race: Race, arguments: Arguments, threads: int, folder: Path | None) -> Program:
    """Every tensor is an input, so tgraph too packs its weights in each run."""
    numbers = itertools.count()
    with Graph() as g:
        inputs = mapped(arguments, lambda x: g.input(f"x{next(numbers)}", x.dtype, x.shape))
        for i, result in enumerate(OPERATIONS[race.timed.operation].record(g, inputs)):
            g.output(f"y{i}", result)
        if folder:
            save(g, arguments, folder / str(race).replace("/", "-"))
        return Program(g, tensors_in(arguments), threads)


def check_agreement(race: Race, found: list[torch.Tensor], expected: list[torch.Tensor]) -> None:
    """Only that both sides do the same job: the oracle judges the digits."""
    for y, want in zip(found, expected, strict=True):
        same = y.shape == want.shape and y.dtype == want.dtype
        if same and race.timed.is_deterministic:
            y, want = (widened(x) if x.is_complex() else x.double() for x in (y, want))
            same = bool((y - want).nan_to_num().norm() <= 1e-2 * want.nan_to_num().norm())
        if not same:
            sys.exit(f"{race}: tgraph and PyTorch disagree")


def run_turn(races: list[Race], options: argparse.Namespace) -> list[tuple[float, float]]:
    """The sides take turns of many cases, so that neither's idle threads slow the other."""
    arguments = [race.arguments() for race in races]
    peers = [peer_of(*pair) for pair in zip(races, arguments, strict=True)]
    theirs = [median_seconds(peer, options.seconds) for peer in peers]
    rested = time.perf_counter() + SPIN_SECONDS
    programs = [
        compiled(*pair, options.threads, options.save)
        for pair in zip(races, arguments, strict=True)
    ]
    time.sleep(max(0, rested - time.perf_counter()))
    runs = [functools.partial(LIBRARY.tg_program_run, *program.arguments) for program in programs]
    ours = [median_seconds(run, options.seconds) for run in runs]
    for race, program, peer in zip(races, programs, peers, strict=True):
        with program:
            check_agreement(race, program.run(), listed(peer()))
    return list(zip(ours, theirs, strict=True))


def time_losses_again(
    races: list[Race], times: list[tuple[float, float]], options: argparse.Namespace
) -> None:
    """Memory-bound cases vary with the machine's load, so each side keeps its best median."""
    losses = [i for i, (ours, theirs) in enumerate(times) if ours > theirs]
    for first in range(0, len(losses), CASES_A_TURN):
        turn = losses[first : first + CASES_A_TURN]
        for i, (ours, theirs) in zip(
            turn, run_turn([races[i] for i in turn], options), strict=True
        ):
            times[i] = min(times[i][0], ours), min(times[i][1], theirs)


def report(races: list[Race], times: list[tuple[float, float]]) -> bool:
    ratios = [theirs / ours for ours, theirs in times]
    print(f"{'case':40} {'tgraph us':>10} {'PyTorch us':>11} {'ratio':>7}")
    for ratio, name, (ours, theirs) in sorted(zip(ratios, map(str, races), times, strict=True)):
        print(f"{name:40} {ours * 1e6:10.1f} {theirs * 1e6:11.1f} {ratio:7.2f}")
    for label, sizes in (("small", {False}), ("large", {True}), ("all", {False, True})):
        if chosen := [r for r, race in zip(ratios, races, strict=True) if race.large in sizes]:
            slow = sum(ratio < LEAST_RATIO for ratio in chosen)
            mean = statistics.geometric_mean(chosen)
            print(f"{label}: {len(chosen)} cases, {slow} below {LEAST_RATIO}, mean {mean:.2f}")
    return min(ratios) >= LEAST_RATIO and statistics.geometric_mean(ratios) >= LEAST_MEAN


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "pattern", nargs="?", default="", help="part of a case, as in exp/f32/large"
    )
    parser.add_argument("--threads", type=int, default=LIBRARY.tg_core_count())
    parser.add_argument("--seconds", type=float, default=0.03, help="for each side of a case")
    parser.add_argument("--save", type=Path, help="a folder for each case's IR text and inputs")
    options = parser.parse_args()
    every = (Race(t, dtype, large) for t in TIMED for dtype in t.dtypes for large in (False, True))
    races = [race for race in every if re.search(options.pattern, str(race))]
    if not races:
        parser.error("no case matches")

    keep_freed_memory()
    torch.set_num_threads(options.threads)
    with torch.inference_mode():
        turns = [races[i : i + CASES_A_TURN] for i in range(0, len(races), CASES_A_TURN)]
        times = [pair for turn in turns for pair in run_turn(turn, options)]
        for _ in range(MORE_ROUNDS):
            time_losses_again(races, times, options)
    return 0 if report(races, times) else 1


if __name__ == "__main__":
    sys.exit(main())
