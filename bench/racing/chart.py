"""The speed-up on each workload, as a picture."""

from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from .figures import GROUP_TARGETS, RACES, mean_of, speed_ups
from .results import Results

PANELS = (list(GROUP_TARGETS), ["untuned"])
COLOURS = ("#1f5fa8", "#f0a73a")
TICKS = (0.5, 1, 2, 4, 8, 16, 32)
BAR = 0.38


def draw_group(axes: Any, results: Results, group: str, top: int) -> list[str]:
    """Gives the labels of its rows, of which the first is the heading."""
    ratios = {race: speed_ups(results, race, [group]) for race in RACES}
    names = sorted(ratios[RACES[0]], key=lambda name: -ratios[RACES[0]][name])
    for side, (race, found) in enumerate(ratios.items()):
        rows = {top + 1 + i: found[name] for i, name in enumerate(names) if name in found}
        places = [row + (side - 0.5) * BAR for row in rows]
        lengths = [max(ratio, TICKS[0]) - 1 for ratio in rows.values()]
        bars = axes.barh(places, lengths, BAR, left=1, color=COLOURS[side], label=race)
        axes.bar_label(bars, [f"{ratio:.2f}" for ratio in rows.values()], padding=2, fontsize=7.5)
    means = [f"{mean_of(found.values()):.2f}x on {race}" for race, found in ratios.items() if found]
    axes.annotate(", ".join(means), (1, top), (4, -3), textcoords="offset points", weight="bold")
    return [group, *names]


def draw_panel(axes: Any, results: Results, groups: list[str]) -> None:
    labels: list[str] = []
    for group in groups:
        labels += draw_group(axes, results, group, len(labels))
    axes.set_xscale("log")
    axes.set_xticks(TICKS, [f"{tick:g}x" for tick in TICKS])
    axes.set_yticks(range(len(labels)), labels)
    axes.set(xlim=(TICKS[0], TICKS[-1]), ylim=(len(labels) - 0.3, -0.7), axisbelow=True)
    for label in axes.get_yticklabels():
        label.set_fontweight("bold" if label.get_text() in groups else "normal")
    axes.minorticks_off()
    axes.tick_params(length=0)
    axes.grid(axis="x", color="0.9")
    axes.axvline(1, color="0.2", linewidth=0.8)
    axes.spines[:].set_visible(False)


def draw(results: Results, path: Path) -> None:
    with matplotlib.rc_context({"font.size": 10, "svg.hashsalt": "the same file each time"}):
        figure = Figure((10.5, 8.6), layout="constrained")
        for axes, groups in zip(figure.subplots(1, len(PANELS)), PANELS, strict=True):
            draw_panel(axes, results, groups)
        figure.legend(
            axes.containers, RACES, loc="outside lower center", ncols=len(RACES), frameon=False
        )
        figure.suptitle("tgraph's speed over the fastest peer on each workload", fontsize=13)
        figure.savefig(path, metadata={"Date": None, "Creator": None})
