"""From raw results to the ratios that the project aims at, each beside its target."""

import math
import statistics
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from tabulate import tabulate

from .results import CONTRACTIONS, FIRST_RESULT, LAZY, LIMITS, Contest, Results, race_section

GROUP_TARGETS = {"fusion": 2.5, "layer": 2, "model": 1.5, "tiny": 3}  # these make up "all"
MODEL_TARGETS = {"resnet18": 2, "efficientnet_b0": 2}
TRANSFORMERS = ("minilm_128", "distilgpt2_32", "whisper_tiny_encoder")
RACES = (race_section(2), race_section(1))
BYTES_PER_FLOP_IN_DECODING = 2  # each weight, key and value is read for one multiply-add


@dataclass(frozen=True)
class Figure:
    label: str
    section: str
    value: float
    target: float | None
    unit: str = "x"
    is_most: bool = False  # the target is an upper bound

    def text(self) -> str:
        misses = self.target is not None and (
            self.value > self.target if self.is_most else self.value < self.target
        )
        return f"{self.value:.{1 if self.unit == '%' else 2}f}{self.unit}" + " (short)" * misses

    def target_text(self) -> str:
        bound = "at most " * self.is_most
        return "" if self.target is None else f"{bound}{self.target:g}{self.unit}"


def times_of(contest: Contest) -> dict[str, float]:
    """A contender that failed never finishes."""
    return {who: record.get("median_ms", math.inf) for who, record in contest.items()}


def speed_up(contest: Contest) -> float | None:
    """The time of the fastest peer over tgraph's, if both are known."""
    times = times_of(contest)
    ours = times.pop("tgraph", None)
    fastest = min(times.values(), default=math.inf)
    return None if ours is None or fastest == math.inf else fastest / ours


def speed_ups(results: Results, section: str, groups: Iterable[str]) -> dict[str, float]:
    names = (name for name, workload in results.workloads.items() if workload["group"] in groups)
    found = {name: speed_up(results.contest(section, name)) for name in names}
    return {name: ratio for name, ratio in found.items() if ratio is not None}


def mean_of(ratios: Iterable[float]) -> float:
    listed = list(ratios)
    return statistics.geometric_mean(listed) if all(listed) else 0


def mean_and_worst(
    label: str, section: str, ratios: list[float], mean: float | None, worst: float | None
) -> Iterator[Figure]:
    if ratios:
        yield Figure(f"{label}: mean of {len(ratios)}", section, mean_of(ratios), mean)
    if ratios and worst:
        yield Figure(f"{label}: worst", section, min(ratios), worst)


def of_groups(results: Results, section: str) -> Iterator[Figure]:
    def ratios(*groups: str) -> list[float]:
        return list(speed_ups(results, section, groups).values())

    for group, target in GROUP_TARGETS.items():
        yield from mean_and_worst(group, section, ratios(group), target, None)
    yield from mean_and_worst("All four groups", section, ratios(*GROUP_TARGETS), 2, 1)
    yield from mean_and_worst("untuned", section, ratios("untuned"), None, 1)
    for name, target in MODEL_TARGETS.items():
        if (ratio := speed_up(results.contest(section, name))) is not None:
            yield Figure(name, section, ratio, target)


def needs_limits(name: str, group: str) -> bool:
    return name in TRANSFORMERS or group == "decode"


def of_limits(results: Results, section: str) -> Iterator[Figure]:
    limits = results.contest(LIMITS, section).get("machine", {})
    for name, workload in results.workloads.items():
        times = times_of(results.contest(section, name))
        gflops = workload["flops"] / times.get("tgraph", math.nan) / 1e6
        if math.isnan(gflops):
            continue
        if name in TRANSFORMERS and "gflops" in limits:
            yield Figure(f"{name}: FMA peak", section, 100 * gflops / limits["gflops"], 90, "%")
        if workload["group"] == "decode" and "memory_gbs" in limits:
            share = 100 * BYTES_PER_FLOP_IN_DECODING * gflops / limits["memory_gbs"]
            yield Figure(f"{name}: memory bandwidth", section, share, 85, "%")
        if workload["group"] == "decode" and "onnxruntime" in times:
            ratio = times["onnxruntime"] / times["tgraph"]
            yield Figure(f"{name}: over ONNX Runtime", section, ratio, 1)


def of_first_results(results: Results) -> Iterator[Figure]:
    models = [times_of(contest) for contest in results.sections.get(FIRST_RESULT, {}).values()]
    for cache, target in (("empty", 2), ("warm", 1)):
        ratios = [times[cache] / times["onnxruntime"] for times in models if "onnxruntime" in times]
        for kind, summary in (("mean", mean_of), ("worst", max)) if ratios else ():
            label = f"First result over ONNX Runtime's, {cache} cache: {kind}"
            yield Figure(label, RACES[0], summary(ratios), target, is_most=True)


def of_results(results: Results) -> list[Figure]:
    found = [f for part in (of_groups, of_limits) for race in RACES for f in part(results, race)]
    found += of_first_results(results)
    for taken in times_of(results.contest(LAZY, "ten_ops")).values():
        found.append(Figure("Lazy expression of 10 ops", RACES[0], taken * 1e3, 3, " µs", True))
    ratios = [speed_up(case) or 0 for case in results.sections.get(CONTRACTIONS, {}).values()]
    return [*found, *mean_and_worst("f64 and c128 contractions", RACES[0], ratios, 1.5, 0.9)]


def as_text(figures: list[Figure]) -> str:
    """A table in Markdown."""
    rows: dict[str, dict[str, str]] = {}
    for figure in figures:
        empty = {"Figure": figure.label, "Target": figure.target_text(), **dict.fromkeys(RACES, "")}
        rows.setdefault(figure.label, empty)[figure.section] = figure.text()
    return str(tabulate(rows.values(), "keys", "pipe"))


def contest_as_text(section: str, name: str, contest: Contest) -> str:
    def cell(who: str) -> str:
        record = contest[who]
        if "failure" in record:
            return f"{who} FAILED"
        return f"{who} {record['median_ms']:.4g} ms" if "median_ms" in record else f"{who} {record}"

    ratio = speed_up(contest)
    verdict = [] if ratio is None else [f"{ratio:.2f}x"]
    return " | ".join([f"{section:12} {name:22}", *map(cell, contest), *verdict])
