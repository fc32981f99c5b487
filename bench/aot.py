#!/usr/bin/env python3
"""Measures the race's workloads as objects, each linked by plain cc into a static program.

    aot.py speed [NAME]...    # beside the JIT, in interleaved rounds
    aot.py size NAME...       # the code for one CPU, and for the default set
    aot.py start NAME...      # from process start to first result, beside ONNX Runtime in C

Every result is checked as in race.py, which must have exported the workloads.
"""

import argparse
import importlib.util
import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import race

ROOT = Path(__file__).resolve().parent.parent
SOURCES = ROOT / "bench/aot"


def call(*command: Any) -> str:
    return subprocess.check_output([str(word) for word in command], text=True)


def write_object(args: argparse.Namespace, name: str, cpu: str | None) -> Path:
    folder: Path = args.build / "bench/objects" / name / (cpu or "default")
    folder.mkdir(parents=True, exist_ok=True)
    options = ["--cpu", cpu] if cpu else []
    model = args.cache / name / "model.onnx"
    call(args.build / "tools/tgraph-aot", model, "-o", folder / "net.o", *options)
    return folder


def link(program: Path, *more: Any) -> Path:
    call("cc", "-O2", "-o", program, SOURCES / "main.c", *more)
    return program


def object_program(args: argparse.Namespace, name: str) -> Path:
    program: Path = args.build / "bench/objects" / name / (args.cpu or "default") / "program"
    if args.reuse:
        return program
    folder = write_object(args, name, args.cpu)
    headers = [f"-I{folder}", f"-I{ROOT}/include"]
    pool = args.build / "runtime/libtgraph-runtime.a"
    return link(program, "-static", *headers, SOURCES / "object.c", folder / "net.o", pool)


def onnxruntime_program(args: argparse.Namespace, name: str, level: str) -> Path:
    package = importlib.util.find_spec("onnxruntime")
    assert package and package.origin
    library = next(Path(package.origin).parent.glob("capi/libonnxruntime.so.*"))
    folder: Path = args.build / "bench/objects" / name
    (folder / "libonnxruntime.so.1").unlink(missing_ok=True)
    (folder / "libonnxruntime.so.1").symlink_to(library)
    header = next(args.onnxruntime.glob("include/**/onnxruntime_c_api.h"))
    flags = [f"-I{header.parent}", f"-DLEVEL={level}", f"-Wl,-rpath,{folder.resolve()}"]
    model = f"-DMODEL={json.dumps(str(args.cache / name / 'model.onnx'))}"
    return link(folder / level, *flags, model, SOURCES / "onnxruntime.c", library)


def run(args: argparse.Namespace, name: str, program: Path, seconds: float) -> race.Result:
    folder = args.cache / name
    inputs = []
    for key, path in race.input_files(folder).items():
        inputs.append(program.with_name(key))
        if not inputs[-1].exists() or inputs[-1].stat().st_mtime < path.stat().st_mtime:
            np.load(path).tofile(inputs[-1])
    expected, output = np.load(folder / "expected.npy", mmap_mode="r"), program.with_name("out")

    started_ms = time.monotonic() * 1e3
    line = call(program, args.threads, seconds, expected.size * 4, output, *inputs)
    result: race.Result = json.loads(line)
    result["first_result_ms"] = result["first_result_at_ms"] - started_ms
    error = race.error(folder, np.fromfile(output, np.float32).reshape(expected.shape))
    if error > race.TOLERANCES[args.groups[name]]:
        sys.exit(f"{program}: wrong result, error {error:.1e}")
    return result


def speed(args: argparse.Namespace) -> None:
    ratios = []
    for name in args.names:
        program = object_program(args, name)
        rounds = [
            (run(args, name, program, args.seconds), race.time_tgraph(args, name))
            for _ in range(args.rounds)
        ]
        ours, jit = (min(pair[i]["median_ms"] for pair in rounds) for i in range(2))
        ratios.append(ours / jit)
        print(f"{name:22} object {ours:9.4g} ms  JIT {jit:9.4g} ms  {ours / jit:.3f}", flush=True)
    print(f"objects take {statistics.geometric_mean(ratios):.3f} of the JIT's time")


def size(args: argparse.Namespace) -> None:
    """`growth` is that of a stripped program, over one that calls nothing."""
    for name in args.names:
        for cpu in (args.cpu or "native", None):
            folder = write_object(args, name, cpu)
            rows = [line.split() for line in call("size", "-A", folder / "net.o").splitlines()]
            sections = {row[0]: int(row[1]) for row in rows if row and row[0].startswith(".")}
            weights = sections.get(".rodata.tgraph", 0)
            (folder / "empty.c").write_text("int main(void) { return 0; }\n")
            call("cc", "-s", "-o", folder / "empty", folder / "empty.c")
            call("cc", "-s", "-o", folder / "full", folder / "empty.c", folder / "net.o")
            growth = (folder / "full").stat().st_size - (folder / "empty").stat().st_size
            print(
                f"{name:22} {cpu or 'default':10} code {sections['.text']:8}  weights {weights:10}"
                f"  growth beyond them {growth - weights:8}"
            )


def start(args: argparse.Namespace) -> None:
    for name in args.names:
        programs = {"object": object_program(args, name)}
        for level in ("ORT_ENABLE_ALL", "ORT_DISABLE_ALL"):
            programs[level] = onnxruntime_program(args, name, level)
        rounds = [
            {who: run(args, name, program, 0) for who, program in programs.items()}
            for _ in range(5 * args.rounds)
        ]
        for who in programs:
            first = statistics.median(results[who]["first_result_ms"] for results in rounds)
            peak = statistics.median(results[who]["peak_kib"] for results in rounds) / 1024
            print(f"{name:22} {who:16} first result {first:7.1f} ms  peak {peak:6.1f} MiB")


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
    add("--cache", type=Path, default=Path.home() / ".cache/tgraph-race")
    add("--onnxruntime", type=Path, default=Path.home() / ".cache/tgraph-onnxruntime")
    args = parser.parse_args()

    workloads = race.load_workloads(ROOT / "bench/workloads.py")
    args.groups = {name: workload.group for name, workload in workloads.items()}
    wanted = set(args.names or workloads)
    args.names = [name for name, group in args.groups.items() if wanted & {name, group}]
    if not args.names:
        parser.error("there is no such workload")
    args.tgraph = args.build / "tools/tgraph-run"
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: args.threads])
    jobs[args.job](args)


if __name__ == "__main__":
    main()
