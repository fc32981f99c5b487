#!/usr/bin/env python3
"""Times tgraph beside its peers on the same workloads, and checks every result.

    race.py --tgraph build/tools/tgraph-run            # everything
    race.py --tgraph ... --peers onnxruntime model     # one group, one peer
    race.py --peers onnxruntime,inductor resnet18      # peers alone

Needs torch, torchvision, transformers, onnx, onnxscript and onnxruntime; the peer xla
needs jax, and openvino its package (install that with --no-deps, which leaves out its
telemetry). Each contender runs in a process of its own, in float32, with the same number
of cores. Error is the largest difference from a float64 run, divided by that run's largest
magnitude. If any contender fails or is wrong, so does the race. Peers are called from Python,
which costs them some microseconds: quote ratios for the tiny group from their C interfaces.
"""

import argparse
import copy
import importlib
import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

TOLERANCES = {"fusion": 1e-5, "layer": 1e-4, "model": 1e-4, "tiny": 1e-5}
Runner = Callable[[], Any]
Result = dict[str, float]


def load_workloads(path: Path) -> dict[str, Any]:
    sys.path.append(str(path.parent))
    return dict(importlib.import_module(path.stem).WORKLOADS)


def build(args: argparse.Namespace, name: str) -> tuple[Any, list[Any]]:
    import torch

    class Function(torch.nn.Module):
        def __init__(self, body: Any) -> None:
            super().__init__()
            self.body = body

        def forward(self, *inputs: Any) -> Any:
            return self.body(*inputs)

    torch.manual_seed(0)
    torch.set_grad_enabled(False)
    torch.set_num_threads(args.threads)
    body, inputs = load_workloads(args.workloads)[name].build()
    return Function(body).eval(), inputs


def export(args: argparse.Namespace, name: str) -> None:
    """Writes model.onnx, its inputs and the float64 result into the workload's folder."""
    import torch
    from torch.utils.flop_counter import FlopCounterMode

    folder = args.cache / name
    folder.mkdir(parents=True, exist_ok=True)
    net, inputs = build(args, name)
    names = [f"in{i}" for i in range(len(inputs))]
    torch.onnx.export(
        net,
        tuple(inputs),
        folder / "model.onnx",
        input_names=names,
        output_names=["out"],
        opset_version=20,
        external_data=False,
        verbose=False,
    )
    for input_name, value in zip(names, inputs, strict=True):
        np.save(folder / input_name, value.numpy())
    wide = [x.double() if x.is_floating_point() else x for x in inputs]
    plain_attention = torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH)
    with plain_attention, FlopCounterMode(display=False) as counter:
        expected = copy.deepcopy(net).double()(*wide)
    (folder / "flops").write_text(str(counter.get_total_flops()))
    np.save(folder / "expected", expected.numpy())


def input_files(folder: Path) -> dict[str, Path]:
    return {path.stem: path for path in sorted(folder.glob("in*.npy"))}


def onnxruntime(args: argparse.Namespace, name: str) -> Callable[[], Runner]:
    import onnxruntime as ort

    folder = args.cache / name
    feeds = {key: np.load(path) for key, path in input_files(folder).items()}
    out = np.empty(np.load(folder / "expected.npy").shape, np.float32)

    def prepare() -> Runner:
        options = ort.SessionOptions()
        options.intra_op_num_threads = args.threads
        session = ort.InferenceSession(folder / "model.onnx", options)
        binding = session.io_binding()
        for key, value in feeds.items():
            binding.bind_cpu_input(key, value)
        binding.bind_output("out", "cpu", 0, out.dtype, out.shape, out.ctypes.data)
        return lambda: (session.run_with_iobinding(binding), out)[1]

    return prepare


def openvino(args: argparse.Namespace, name: str) -> Callable[[], Runner]:
    import openvino as ov

    folder = args.cache / name
    feeds = {key: np.load(path) for key, path in input_files(folder).items()}

    def prepare() -> Runner:
        config = {"INFERENCE_NUM_THREADS": args.threads, "INFERENCE_PRECISION_HINT": "f32"}
        model = ov.Core().compile_model(str(folder / "model.onnx"), "CPU", config)
        request = model.create_infer_request()
        return lambda: request.infer(feeds, share_inputs=True, share_outputs=True)[0]

    return prepare


def eager(args: argparse.Namespace, name: str) -> Callable[[], Runner]:
    net, inputs = build(args, name)
    return lambda: lambda: net(*inputs)


def inductor(args: argparse.Namespace, name: str) -> Callable[[], Runner]:
    import torch
    from torch._inductor.cpu_vec_isa import valid_vec_isa_list

    if not valid_vec_isa_list():
        sys.exit("it would run scalar code here (conda's build needs LD_PRELOAD=libsleef.so)")
    net, inputs = build(args, name)

    def prepare() -> Runner:
        compiled = torch.compile(net, options={"freezing": True, "cpp_wrapper": True})
        return lambda: compiled(*inputs)

    return prepare


def xla(args: argparse.Namespace, name: str) -> Callable[[], Runner]:
    import jax
    import xla_programs

    inputs = [jax.device_put(np.load(path)) for path in input_files(args.cache / name).values()]

    def prepare() -> Runner:
        compiled = jax.jit(getattr(xla_programs, name))
        return lambda: compiled(*inputs).block_until_ready()

    return prepare


PEERS = {peer.__name__: peer for peer in (onnxruntime, openvino, eager, inductor, xla)}


def error(folder: Path, got: Any) -> float:
    expected, got = np.load(folder / "expected.npy"), np.asarray(got)
    if got.shape != expected.shape or not np.isfinite(got).all():
        return math.inf
    return float(np.abs(got - expected).max() / np.abs(expected).max())


def time_peer(args: argparse.Namespace, peer: str, name: str) -> Result:
    prepare = PEERS[peer](args, name)
    start = time.perf_counter()
    run = prepare()
    first = np.array(np.asarray(run()))
    first_result = time.perf_counter() - start
    times: list[float] = []
    deadline = time.perf_counter() + args.seconds
    while len(times) < 7 or time.perf_counter() < deadline:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return {
        "median_ms": statistics.median(times[2:]) * 1e3,
        "first_result_ms": first_result * 1e3,
        "error": error(args.cache / name, first),
    }


def last_line(command: list[Any], **env: str) -> str:
    words = [str(word) for word in command]
    done = subprocess.run(words, capture_output=True, text=True, env=os.environ | env)
    if done.returncode:
        raise RuntimeError(f"exit {done.returncode}: {done.stderr.strip()[-300:]}")
    return done.stdout.strip().rpartition("\n")[2]


def in_child(args: argparse.Namespace, job: str, name: str) -> str:
    # Large freed blocks stay in the process, so that no peer is charged for page faults.
    keep = str(1 << 30)
    return last_line(
        [
            sys.executable,
            __file__,
            name,
            "--child",
            job,
            "--cache",
            args.cache,
            "--workloads",
            args.workloads,
            "--threads",
            args.threads,
            "--seconds",
            args.seconds,
        ],
        MALLOC_MMAP_THRESHOLD_=keep,
        MALLOC_TRIM_THRESHOLD_=keep,
    )


def time_tgraph(args: argparse.Namespace, name: str) -> Result:
    folder = args.cache / name
    with tempfile.TemporaryDirectory() as scratch:
        command = [args.tgraph, folder / "model.onnx", "--output-dir", scratch]
        command += ["--threads", args.threads, "--bench", args.seconds, "--json"]
        for key, path in input_files(folder).items():
            command += ["--input", f"{key}={path}"]
        start = time.perf_counter()
        result: Result = json.loads(last_line(command, TGRAPH_CACHE_DIR=f"{scratch}/cache"))
        elapsed_ms = (time.perf_counter() - start) * 1e3
        if not args.seconds * 500 < result["runs"] * result["median_ms"] < elapsed_ms * 1.5:
            raise RuntimeError("runs and median_ms do not add up to the time that passed")
        return result | {"error": error(folder, np.load(f"{scratch}/out.npy"))}


def contest(args: argparse.Namespace, name: str, group: str) -> tuple[dict[str, Result], bool]:
    """The best round of each contender that was always right, and whether all of them were."""
    expected = args.cache / name / "expected.npy"
    if not expected.exists() or expected.stat().st_mtime < args.workloads.stat().st_mtime:
        in_child(args, "export", name)
    best: dict[str, Result] = {}
    failed: set[str] = set()
    peers = [peer for peer in args.peers if peer != "xla" or group == "fusion"]
    for who in (peers + ["tgraph"] * bool(args.tgraph)) * args.rounds:
        try:
            if who == "tgraph":
                result = time_tgraph(args, name)
            else:
                result = json.loads(in_child(args, who, name))
            if result["error"] > TOLERANCES[group]:
                raise RuntimeError(f"wrong result, error {result['error']:.1e}")
        except (RuntimeError, OSError, ValueError, KeyError) as failure:
            print(f"{name}: {who}: {failure}", file=sys.stderr)
            failed.add(who)
            continue
        if who not in best or result["median_ms"] < best[who]["median_ms"]:
            best[who] = result
    return {who: result for who, result in best.items() if who not in failed}, not failed


def race(args: argparse.Namespace) -> int:
    """Prints a row a workload; a failed tgraph run counts as a speed-up of 0."""
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: args.threads])
    speedups: dict[str, list[float]] = {}
    incomplete: list[str] = []
    for name, workload in load_workloads(args.workloads).items():
        if args.names and not {name, workload.group} & set(args.names):
            continue
        results, complete = contest(args, name, workload.group)
        if not complete:
            incomplete.append(name)
        gflop = int((args.cache / name / "flops").read_text()) / 1e9
        row = f"{workload.group:6} {name:22} {gflop:7.3f} GFLOP"
        for who, r in results.items():
            row += f" | {who} {r['median_ms']:.4g} ms"
            row += f" (first {r['first_result_ms']:.0f} ms, error {r['error']:.0e})"
        ours = results.pop("tgraph", {"median_ms": math.inf})
        if args.tgraph:
            fastest = min((r["median_ms"] for r in results.values()), default=0)
            speedups.setdefault(workload.group, []).append(fastest / ours["median_ms"])
            row += f" | {fastest / ours['median_ms']:.2f}x the fastest peer"
        print(row, flush=True)
    means = {g: statistics.geometric_mean(s) if all(s) else 0 for g, s in speedups.items()}
    summary = [f"{g} {means[g]:.2f}x (worst {min(speedups[g]):.2f}x)" for g in means]
    print("; ".join(summary + [f"a contender failed {name}" for name in incomplete]))
    short = any(means[g] < args.at_least or min(speedups[g]) < args.worst_at_least for g in means)
    return int(short or bool(incomplete))


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("names", nargs="*", help="workloads or groups (default: all)")
    add("--tgraph", type=Path, help="the tgraph-run to time")
    add("--peers", type=lambda text: text.split(","), default=list(PEERS))
    add("--threads", type=int, default=2)
    add("--seconds", type=float, default=2)
    add("--rounds", type=int, default=1)
    add("--at-least", type=float, default=0, help="fail if a group's mean speed-up is lower")
    add("--worst-at-least", type=float, default=0, help="fail if any one speed-up is lower")
    add("--cache", type=Path, default=Path.home() / ".cache/tgraph-race")
    add("--workloads", type=Path, default=Path(__file__).with_name("workloads.py"))
    add("--child", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.child == "export":
        export(args, args.names[0])
    elif args.child:
        print(json.dumps(time_peer(args, args.child, args.names[0])))
    else:
        return race(args)
    return 0


if __name__ == "__main__":
    sys.exit(main())
