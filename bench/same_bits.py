#!/usr/bin/env python3
"""Checks that each workload of the race gives the same, right bits on 1, 2 and 5 threads."""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
from racing.commands import ROOT, call, run_options
from racing.folders import Folder, chosen_folders

THREAD_COUNTS = (1, 2, 5)


def result_of(tool: Path, folder: Folder, threads: int) -> bytes:
    with tempfile.TemporaryDirectory() as scratch:
        call(tool, folder.model, *run_options(folder, threads, scratch))
        result = np.load(f"{scratch}/out.npy")
    folder.checked_error(result)
    return bytes(result.tobytes())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="workloads or groups; by default all")
    parser.add_argument("--build", type=Path, default=ROOT / "build", help="the build to check")
    args = parser.parse_args()

    folders, tool, same = chosen_folders(args.names), args.build / "tools/tgraph-run", 0
    for folder in folders:
        folder.export()
        is_same = len({result_of(tool, folder, threads) for threads in THREAD_COUNTS}) == 1
        print(f"{folder.name}: {'same' if is_same else 'DIFFERENT'}", flush=True)
        same += is_same
    print(f"{same} of {len(folders)} give the same bits")
    return int(same != len(folders))


if __name__ == "__main__":
    sys.exit(main())
