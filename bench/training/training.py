#!/usr/bin/env python3
"""Times a whole step of training (forward, backward, AdamW) in tgraph and in PyTorch.

Each contender runs in a process of its own, in float32, from the same weights and batch, and
must give the same first losses as eager PyTorch. tgraph runs as lazy steps and as a compiled
program. PyTorch has its fused AdamW, and runs eagerly and under torch.compile, with images in
both memory formats; its best time counts. Memory is the peak resident size of the process.
"""

import argparse
import json
import math
import resource
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

MODELS = ["mlp", "cnn", "resnet18", "transformer"]
HAVE_IMAGES = {"cnn", "resnet18"}
PEERS = ["eager", "eager-last", "compile", "compile-last"]
INTERFACES = ["lazy", "program"]
CHECKED_STEPS, FEWEST_TIMED_STEPS, RATE, TOLERANCE = 3, 3, 1e-4, 1e-3
Result = dict[str, Any]


def build(name: str) -> Any:
    import torch
    import torch_models

    torch.manual_seed(0)
    return torch_models.MODELS[name]()


def export(name: str, path: Path) -> None:
    import torch
    from safetensors.torch import save_file

    net, inputs, labels = build(name)
    tensors = {key: value for key, value in net.state_dict().items() if value.is_floating_point()}
    for key, module in net.named_modules():
        if isinstance(module, torch.nn.Linear):
            tensors[f"{key}.weight"] = module.weight.detach().T.contiguous()
    save_file(tensors | {"inputs": inputs, "labels": labels}, path)


def time_peer(args: argparse.Namespace, peer: str, name: str) -> Result:
    import torch

    torch.set_num_threads(args.threads)
    net, inputs, labels = build(name)
    if peer.endswith("-last"):
        net = net.to(memory_format=torch.channels_last)
        inputs = inputs.to(memory_format=torch.channels_last)
    optimizer = torch.optim.AdamW(net.parameters(), lr=RATE, weight_decay=0.01, fused=True)

    def objective() -> Any:
        return torch.nn.functional.cross_entropy(net(inputs).flatten(0, -2), labels.flatten())

    loss_of = torch.compile(objective) if peer.startswith("compile") else objective

    def step() -> float:
        optimizer.zero_grad()
        loss = loss_of()
        loss.backward()
        optimizer.step()
        return float(loss.item())

    start = time.perf_counter()
    losses = [step()]
    first_step = time.perf_counter() - start
    losses += [step() for _ in range(CHECKED_STEPS - 1)]
    times: list[float] = []
    end = time.perf_counter() + args.seconds
    while len(times) < FEWEST_TIMED_STEPS or time.perf_counter() < end:
        start = time.perf_counter()
        step()
        times.append(time.perf_counter() - start)
    return {
        "losses": losses,
        "first_step_s": first_step,
        "median_ms": statistics.median(times) * 1e3,
        "peak_mb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
    }


def output_of(*command: object) -> str:
    words = [str(word) for word in command]
    return subprocess.run(words, check=True, stdout=subprocess.PIPE, text=True).stdout


def measure(args: argparse.Namespace, contender: str, name: str) -> Result:
    child = [sys.executable, __file__, name, "--cache", args.cache, "--child"]
    if contender in PEERS:
        line = output_of(*child, contender, "--threads", args.threads, "--seconds", args.seconds)
    else:
        if not weights_of(args, name).exists():
            output_of(*child, "export")
        line = output_of(
            args.tgraph, name, weights_of(args, name), contender, args.threads, args.seconds
        )
    result: Result = json.loads(line.splitlines()[-1])
    print(
        f"{name:12} {contender:13} {result['median_ms']:10.3f} {result['peak_mb']:8.0f}"
        f" {result['first_step_s']:13.2f}",
        flush=True,
    )
    return result


def weights_of(args: argparse.Namespace, name: str) -> Path:
    return Path(args.cache) / f"training-{name}.safetensors"


def check_losses(name: str, results: dict[str, Result]) -> None:
    expected = next(iter(results.values()))["losses"]
    for contender, result in results.items():
        pairs = zip(result["losses"], expected, strict=True)
        if not all(math.isclose(found, wanted, rel_tol=TOLERANCE) for found, wanted in pairs):
            sys.exit(f"{name}: {contender} gives the losses {result['losses']}, not {expected}")


def race(args: argparse.Namespace) -> int:
    args.cache.mkdir(parents=True, exist_ok=True)
    print(f"{'model':12} {'contender':13} {'step, ms':>10} {'peak, MB':>8} {'first step, s':>13}")
    ratios: dict[str, list[float]] = {interface: [] for interface in INTERFACES}
    for name in args.names or MODELS:
        peers = [peer for peer in args.peers if name in HAVE_IMAGES or not peer.endswith("-last")]
        results = {contender: measure(args, contender, name) for contender in peers + INTERFACES}
        check_losses(name, results)
        best = min(results[peer]["median_ms"] for peer in peers)
        for interface in INTERFACES:
            ratios[interface].append(best / results[interface]["median_ms"])
    for interface, found in ratios.items():
        each = ", ".join(f"{ratio:.2f}" for ratio in found)
        mean = statistics.geometric_mean(found)
        print(f"tgraph {interface} over the best peer: {each}; geometric mean {mean:.2f}")
    return int(min(map(statistics.geometric_mean, ratios.values())) < args.at_least)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", choices=MODELS, help="default: all")
    add("--tgraph", type=Path, default=Path("build/bench/training_steps"))
    add("--peers", nargs="+", choices=PEERS, default=PEERS)
    add("--threads", type=int, default=2)
    add("--seconds", type=float, default=2)
    add("--at-least", type=float, default=0, help="fail if a mean speed-up is lower")
    add("--cache", type=Path, default=Path.home() / ".cache/tgraph-race")
    add("--child", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.child == "export":
        export(args.names[0], weights_of(args, args.names[0]))
    elif args.child:
        print(json.dumps(time_peer(args, args.child, args.names[0])))
    else:
        return race(args)
    return 0


if __name__ == "__main__":
    sys.exit(main())
