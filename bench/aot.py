#!/usr/bin/env python3
"""Measures the race's workloads as objects, each linked by plain cc into a static program.

    aot.py speed [NAME]...    # beside the JIT, in interleaved rounds
    aot.py size NAME...       # the code for one CPU, and for the default set
    aot.py start NAME...      # from process start to first result, beside ONNX Runtime in C

Every result is checked as in race.py.
"""

import argparse
import os
import statistics
from pathlib import Path

from racing.commands import ROOT, SOURCES, call, link, link_onnxruntime, time_program, time_tgraph
from racing.folders import Folder, chosen_folders
from racing.measure import on_cores
from racing.results import Record


def object_folder(args: argparse.Namespace, workload: Folder, cpu: str | None) -> Path:
    return Path(args.build, "bench/objects", workload.name, cpu or "default")


def write_object(args: argparse.Namespace, workload: Folder, cpu: str | None) -> Path:
    folder = object_folder(args, workload, cpu)
    folder.mkdir(parents=True, exist_ok=True)
    options = ["--cpu", cpu] if cpu else []
    call(args.build / "tools/tgraph-aot", workload.model, "-o", folder / "net.o", *options)
    return folder


def object_program(args: argparse.Namespace, workload: Folder) -> Path:
    program = object_folder(args, workload, args.cpu) / "program"
    if args.reuse:
        return program
    folder = write_object(args, workload, args.cpu)
    headers = [f"-I{folder}", f"-I{ROOT}/include"]
    pool = args.build / "runtime/libtgraph-runtime.a"
    return link(program, "-static", *headers, SOURCES / "object.c", folder / "net.o", pool)


def speed(args: argparse.Namespace) -> None:
    ratios = []
    for workload in args.workloads:
        name, program = workload.name, object_program(args, workload)
        turn = (workload, args.threads, args.seconds)
        rounds = [
            (time_program(program, *turn), time_tgraph(args.build / "tools/tgraph-run", *turn))
            for _ in range(args.rounds)
        ]
        ours, jit = (min(pair[i]["median_ms"] for pair in rounds) for i in range(2))
        ratios.append(ours / jit)
        print(f"{name:22} object {ours:9.4g} ms  JIT {jit:9.4g} ms  {ours / jit:.3f}", flush=True)
    print(f"objects take {statistics.geometric_mean(ratios):.3f} of the JIT's time")


def size(args: argparse.Namespace) -> None:
    """`growth` is that of a stripped program, over one that calls nothing."""
    for workload in args.workloads:
        for cpu in (args.cpu or "native", None):
            name, folder = workload.name, write_object(args, workload, cpu)
            rows = [line.split() for line in call("size", "-A", folder / "net.o").splitlines()]
            sections = {row[0]: int(row[1]) for row in rows if row and row[0].startswith(".")}
            weights = sum(size for key, size in sections.items() if key.endswith("rodata.tgraph"))
            (folder / "empty.c").write_text("int main(void) { return 0; }\n")
            call("cc", "-s", "-o", folder / "empty", folder / "empty.c")
            call("cc", "-s", "-o", folder / "full", folder / "empty.c", folder / "net.o")
            growth = (folder / "full").stat().st_size - (folder / "empty").stat().st_size
            print(
                f"{name:22} {cpu or 'default':10} code {sections['.text']:8}  weights {weights:10}"
                f"  growth beyond them {growth - weights:8}"
            )


def written(_: Path) -> None:
    """Leaves a file in the page cache as the linker or the exporter left it."""


def cold(path: Path) -> None:
    with path.open("rb") as file:
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def read_back(path: Path) -> None:
    cold(path)
    with path.open("rb") as file:
        while file.read(1 << 17):
            pass


def start(args: argparse.Namespace) -> None:
    """How the file with the weights got into the page cache decides how much of it Linux maps."""
    for workload in args.workloads:
        ours = object_program(args, workload)
        contenders = {"object": (ours, ours)}
        for level in ("ORT_ENABLE_ALL", "ORT_DISABLE_ALL"):
            contenders[level] = (
                link_onnxruntime(args.build / "bench/native", level),
                workload.model,
            )
        for prepare in (written, cold, read_back):
            records: dict[str, list[Record]] = {who: [] for who in contenders}
            for _ in range(args.rounds):
                for who, (program, weights) in contenders.items():
                    prepare(weights)
                    records[who].append(time_program(program, workload, args.threads, 0))
            for who, rounds in records.items():
                first = statistics.median(record["first_result_ms"] for record in rounds)
                peaks = [record["peak_kib"] / 1024 for record in rounds]
                print(
                    f"{workload.name:16} {prepare.__name__:10} {who:16} first result"
                    f" {first:7.1f} ms  peak {min(peaks):6.1f} to {max(peaks):6.1f} MiB"
                )


def main() -> None:
    jobs = {job.__name__: job for job in (speed, size, start)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("job", choices=jobs)
    add("names", nargs="*", help="workloads or groups (default: all)")
    add("--cpu", help="as for tgraph-aot")
    add("--reuse", action="store_true", help="time the programs that an earlier call built")
    add("--threads", type=int, default=2)
    add("--seconds", type=float, default=1)
    add("--rounds", type=int, default=3)
    add("--build", type=Path, default=ROOT / "build")
    args = parser.parse_args()

    args.workloads = chosen_folders(args.names)
    for workload in args.workloads:
        workload.export()
    with on_cores(args.threads):
        jobs[args.job](args)


if __name__ == "__main__":
    main()
