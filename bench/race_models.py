#!/usr/bin/env python3
"""Times the real models of oracle/catalogue.py beside ONNX Runtime, each at its first size.

tgraph runs twice: specialized to that size, and compiled for every size. ONNX Runtime reads the
same file, with all its optimizations. `./dev oracle models` checks the results.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import catalogue
import onnxruntime

Result = dict[str, float]


def time_peer(args: argparse.Namespace, path: Path, feeds: catalogue.Feeds) -> Result:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = args.threads
    start = time.perf_counter()
    session = onnxruntime.InferenceSession(path, options)
    session.run(None, feeds)
    first_result = time.perf_counter() - start

    times: list[float] = []
    deadline = time.perf_counter() + args.seconds
    while len(times) < 5 or time.perf_counter() < deadline:
        start = time.perf_counter()
        session.run(None, feeds)
        times.append(time.perf_counter() - start)
    return {"median_ms": statistics.median(times) * 1e3, "first_result_ms": first_result * 1e3}


def time_tgraph(args: argparse.Namespace, path: Path, options: list[str], cache: Path) -> Result:
    command = [args.tgraph, path, f"--threads={args.threads}", f"--bench={args.seconds}", "--json"]
    environment = os.environ | {"TGRAPH_CACHE_DIR": str(cache)}
    report = subprocess.check_output([*command, *options], env=environment, text=True)
    result: Result = json.loads(report)
    return result


def race(args: argparse.Namespace, model: catalogue.Model, folder: Path) -> str:
    path, feeds = model.fetch(), model.cases[0]
    inputs = catalogue.input_options(feeds, folder)
    turns = [
        partial(time_peer, args, path, feeds),
        partial(time_tgraph, args, path, inputs, folder / "cache"),
        partial(time_tgraph, args, path, [*inputs, "--symbolic"], folder / "cache"),
    ]
    rounds = [[turn() for turn in turns] for _ in range(args.rounds)]
    times = [min(r["median_ms"] for r in results) for results in zip(*rounds, strict=True)]
    return (
        f"{model.name:28} {catalogue.size_of(feeds):12}"
        + "".join(f"{ms:10.2f}" for ms in times)
        + f"{times[0] / times[1]:9.2f}x{times[2] / times[1] - 1:+10.0%}"
        + "".join(f"{result['first_result_ms']:10.0f}" for result in rounds[0])
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="the starts of names; by default all models")
    parser.add_argument("--tgraph", type=Path, required=True, help="the path of tgraph-run")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--seconds", type=float, default=0.5, help="for each turn")
    parser.add_argument("--rounds", type=int, default=4, help="each contender's best round counts")
    args = parser.parse_args()
    onnxruntime.set_default_logger_severity(3)

    contenders = ["ORT", "tgraph", "symbolic"]
    print(f"{'':41}{'median, ms':>30}{'':20}{'first result, ms':>30}")
    columns = [*contenders, "speed-up", "symbols", *contenders]
    print(f"{'model':28} {'input':12}" + "".join(f"{title:>10}" for title in columns))
    failures = 0
    for model in catalogue.models(args.names):
        with tempfile.TemporaryDirectory() as folder:
            try:
                print(race(args, model, Path(folder)), flush=True)
            except subprocess.CalledProcessError:
                print(f"{model.name:28} FAILED", flush=True)
                failures += 1
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
