"""Writes the results into the docs: the raw file, the chart, and each table between its markers.

<!-- race: NAME -->
<!-- end -->
"""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from tabulate import tabulate

from . import chart, figures
from .results import FIRST_RESULT, LIMITS, Contest, Results

CONTENDERS = {
    "tgraph": "tgraph",
    "onnxruntime": "ONNX Runtime",
    "openvino": "OpenVINO",
    "eager": "PyTorch",
    "inductor": "Inductor",
    "xla": "XLA",
}
STARTS = {"empty": "Empty cache", "warm": "Warm cache", "onnxruntime": "ONNX Runtime"}


def table(headers: list[str], rows: list[list[Any]]) -> str:
    alignment = ["left", *["right"] * (len(headers) - 1)] if rows else None
    return str(tabulate(rows, headers, "pipe", colalign=alignment, disable_numparse=True))


def time_text(contest: Contest, who: str) -> str:
    if who not in contest:
        return ""
    time = contest[who].get("median_ms")
    return "failed" if time is None else f"{time:.0f}" if time >= 100 else f"{time:.3g}"


def machine(results: Results) -> str:
    versions = dict(results.machine)
    lines = [f"- Processor: {versions.pop('processor')}."]
    for threads, contest in results.sections.get(LIMITS, {}).items():
        limits = contest["machine"]
        lines.append(
            f"- Measured on {threads}: {limits['gflops']:.0f} GFLOP/s of multiply-adds, "
            f"and {limits['memory_gbs']:.0f} GB/s read from memory."
        )
    lines.append(f"- Peers: {', '.join(map(' '.join, versions.items()))}.")
    return "\n".join(lines)


def race(section: str, results: Results) -> str:
    rows = []
    for name, workload in results.workloads.items():
        contest = results.contest(section, name)
        if (ratio := figures.speed_up(contest)) is not None:
            times = (time_text(contest, who) for who in CONTENDERS)
            rows.append([f"`{name}`", workload["group"], *times, f"{ratio:.2f}"])
    return table(["Workload", "Group", *CONTENDERS.values(), "Speed-up"], rows)


def first_results(results: Results) -> str:
    contests = results.sections.get(FIRST_RESULT, {}).items()
    rows = [[f"`{name}`", *(time_text(c, who) for who in STARTS)] for name, c in contests]
    return table(["Model", *STARTS.values()], rows)


PARTS: dict[str, Callable[[Results], str]] = {
    "machine": machine,
    "targets": lambda results: figures.as_text(figures.of_results(results)),
    FIRST_RESULT: first_results,
    **{section: partial(race, section) for section in figures.RACES},
}


def publish(results: Results, docs: Path) -> None:
    if not results.sections:
        raise SystemExit(f"{results.path} holds no results: run the race first")
    page = docs / "performance.md"
    text = re.sub(
        r"(<!-- race: (.*?) -->\n).*?(<!-- end -->)",
        lambda found: f"{found[1]}{PARTS[found[2]](results)}\n{found[3]}",
        page.read_text(),
        flags=re.DOTALL,
    )
    chart.draw(results, docs / "performance.svg")
    results.save(docs / "performance.json")
    page.write_text(text)
