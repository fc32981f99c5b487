"""Gives each contender its turns, and keeps what they measure."""

import importlib.metadata
import os
import re
import statistics
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from . import figures
from .commands import NATIVE_PEERS, ROOT, report_of, time_program, time_tgraph
from .folders import ContenderError, Folder, chosen_folders
from .results import CONTRACTIONS, FIRST_RESULT, LAZY, LIMITS, Record, Results, race_section
from .workers import Worker, peer_environment

Turn = Callable[[], Record]
FRESH_PROCESSES = 3
PEER_PACKAGES = ("onnxruntime", "openvino", "torch", "jax", "numpy")


def this_machine() -> dict[str, str]:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    versions = {name: importlib.metadata.version(name) for name in PEER_PACKAGES}
    return {"processor": model[1] if model else os.uname().machine} | versions


@contextmanager
def on_cores(count: int) -> Iterator[None]:
    """The processes started meanwhile have no more cores than threads."""
    allowed = os.sched_getaffinity(0)
    if not 0 < count <= len(allowed):
        raise SystemExit(f"cannot race on {count} threads with {len(allowed)} cores")
    os.sched_setaffinity(0, sorted(allowed)[:count])
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


def median_start(turn: Turn) -> Record:
    times = [turn()["first_result_ms"] for _ in range(FRESH_PROCESSES)]
    return {"median_ms": statistics.median(times)}


@dataclass
class Race:
    results: Results
    build: Path
    peers: list[str]
    thread_counts: list[int]
    seconds: float
    rounds: int
    resumes: bool
    failures: list[str] = field(default_factory=list)
    native_peers: dict[str, Path] = field(default_factory=dict)

    @property
    def tool(self) -> Path:
        return self.build / "tools/tgraph-run"

    def peers_of(self, folder: Folder) -> list[str]:
        absent = {"fusion": [], "decode": ["xla", "inductor"]}.get(folder.group, ["xla"])
        return [peer for peer in self.peers if peer not in absent]

    def prepare(self, folders: list[Folder]) -> None:
        for folder in folders:
            folder.export()
            for threads in self.thread_counts if "inductor" in self.peers_of(folder) else ():
                folder.compile_by_inductor(threads)
        if any(folder.group == "tiny" for folder in folders):
            for peer in set(self.peers) & set(NATIVE_PEERS):
                self.native_peers[peer] = NATIVE_PEERS[peer](self.build / "bench/native")

    def run(self, folders: list[Folder], extras: list[str]) -> None:
        machine = this_machine()
        if self.results.machine not in ({}, machine):
            raise SystemExit(f"{self.results.path} is of another machine or peers: move it away")
        self.results.machine = machine
        for threads in self.thread_counts:
            with on_cores(threads):
                self.workloads(folders, threads)
                if any(figures.needs_limits(folder.name, folder.group) for folder in folders):
                    self.limits(threads)
        with on_cores(self.thread_counts[0]):
            for extra in extras:
                EXTRAS[extra](self)

    def contest(self, section: str, name: str, turns: dict[str, Turn], rounds: int = 1) -> None:
        """Keeps each contender's best round, or its failure if it had any."""
        if self.resumes:
            saved = self.results.contest(section, name)
            turns = {w: t for w, t in turns.items() if w not in saved or "failure" in saved[w]}
        records: dict[str, list[Record]] = {who: [] for who in turns}
        for who in list(turns) * rounds:
            try:
                records[who].append(turns[who]())
            except ContenderError as failure:
                self.failures.append(f"{name}, {section}: {who}: {failure}")
                records[who].append({"failure": str(failure)})
        for who, found in records.items():
            self.results.add(section, name, who, min(found, key=lambda r: r.get("median_ms", 0)))
        self.show(section, name)

    def show(self, section: str, name: str) -> None:
        contest = self.results.contest(section, name)
        print(figures.contest_as_text(section, name, contest), flush=True)

    def workloads(self, folders: list[Folder], threads: int) -> None:
        with ExitStack() as stack:
            workers = {p: stack.enter_context(closing(Worker(p, threads))) for p in self.peers}
            # The bandwidth varies over minutes, so decoding goes last, next to its measurement.
            for folder in sorted(folders, key=lambda folder: folder.group == "decode"):
                self.results.workloads[folder.name] = {
                    "group": folder.group,
                    "flops": folder.flops(),
                }
                turns = {p: self.peer_turn(workers[p], folder) for p in self.peers_of(folder)}
                turns["tgraph"] = partial(time_tgraph, self.tool, folder, threads, self.seconds)
                self.contest(race_section(threads), folder.name, turns, self.rounds)

    def peer_turn(self, worker: Worker, folder: Folder) -> Turn:
        """A call from Python costs some microseconds, which matter in the tiny group."""
        if folder.group == "tiny" and worker.peer in self.native_peers:
            program = self.native_peers[worker.peer]
            return partial(time_program, program, folder, worker.threads, self.seconds)
        return partial(worker.time, folder, self.seconds)

    def limits(self, threads: int) -> None:
        turn = partial(report_of, self.build / "bench/limits", threads)
        self.contest(LIMITS, race_section(threads), {"machine": turn})

    def first_results(self) -> None:
        threads = self.thread_counts[0]

        def open_in_onnxruntime(folder: Folder) -> Record:
            with closing(Worker("onnxruntime", threads)) as worker:
                return worker.time(folder, 0)

        def open_with_warm_cache(folder: Folder) -> Record:
            with tempfile.TemporaryDirectory() as cache:
                turn = partial(time_tgraph, self.tool, folder, threads, 0, Path(cache))
                turn()
                return median_start(turn)

        for folder in chosen_folders(["model"]):
            folder.export()
            turns: dict[str, Turn] = {
                "empty": partial(median_start, partial(time_tgraph, self.tool, folder, threads, 0)),
                "warm": partial(open_with_warm_cache, folder),
            }
            if "onnxruntime" in self.peers:
                turns["onnxruntime"] = partial(median_start, partial(open_in_onnxruntime, folder))
            self.contest(FIRST_RESULT, folder.name, turns)

    def lazy(self) -> None:
        self.contest(LAZY, "ten_ops", {"tgraph": partial(report_of, self.build / "bench/lazy")})

    def contractions(self) -> None:
        """The script races its own peers, on many short cases."""
        if self.resumes and CONTRACTIONS in self.results.sections:
            return
        threads, script = self.thread_counts[0], ROOT / "bench/contractions.py"
        options = [f"--threads={threads}", f"--seconds={self.seconds / 2}", "--json"]
        try:
            cases = report_of(
                sys.executable, script, *options, environment=peer_environment(threads)
            )
        except ContenderError as failure:
            self.failures.append(f"{CONTRACTIONS}: {failure}")
            return
        self.results.sections.pop(CONTRACTIONS, None)
        for name, seconds in cases.items():
            for who, taken in seconds.items():
                self.results.add(CONTRACTIONS, name, who, {"median_ms": taken * 1e3})
            self.show(CONTRACTIONS, name)


EXTRAS: dict[str, Callable[[Race], None]] = {
    "first_result": Race.first_results,
    "lazy": Race.lazy,
    "einsum": Race.contractions,
}
