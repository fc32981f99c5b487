#!/usr/bin/env python3
"""Times tgraph beside its peers, checks every result, and prints the ratios beside their targets.

    race.py                                    # everything, on 2 threads and on 1
    race.py model --peers onnxruntime --threads 2
    race.py --peers none                       # tgraph again, against the saved peers
    race.py --prepare                          # export and compile for the peers; time nothing
    race.py --resume                           # only what the results still lack
    race.py --publish                          # from the results, rewrite the figures in docs/

`./dev bench` installs the peers and runs this. docs/performance.md gives the method.
"""

import argparse
import sys
from pathlib import Path

from racing import figures, measure
from racing.commands import ROOT
from racing.folders import chosen_folders
from racing.peers import PEERS
from racing.results import Results


def peer_list(text: str) -> list[str]:
    peers = [] if text == "none" else text.split(",")
    if not set(peers) <= set(PEERS):
        raise argparse.ArgumentTypeError(f"the peers are {', '.join(PEERS)}")
    return peers


def thread_list(text: str) -> list[int]:
    return [int(word) for word in text.split(",")]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("names", nargs="*", help=f"workloads, groups, or {', '.join(measure.EXTRAS)}")
    add("--peers", type=peer_list, default=list(PEERS), help="with commas between, or none")
    add("--threads", type=thread_list, default=[2, 1], help="default: 2,1")
    add("--seconds", type=float, default=0.25, help="for each turn")
    add("--rounds", type=int, default=2, help="each contender's best round counts")
    add("--build", type=Path, default=ROOT / "build", help="the build of tgraph to time")
    add("--results", type=Path, default=ROOT / "build/race.json", help="the file to add to")
    mode = parser.add_mutually_exclusive_group().add_argument
    mode("--prepare", action="store_true")
    mode("--resume", action="store_true")
    mode("--publish", action="store_true")
    return parser.parse_args()


def main() -> int:
    args = parse_arguments()
    results = Results(args.results)
    if args.publish:
        from racing.publish import publish

        publish(results, ROOT / "docs")
        return 0

    race = measure.Race(
        results, args.build, args.peers, args.threads, args.seconds, args.rounds, args.resume
    )
    extras = [name for name in measure.EXTRAS if name in args.names or not args.names]
    names = [name for name in args.names if name not in extras]
    folders = chosen_folders(names) if names or not args.names else []
    race.prepare(folders)
    if args.prepare:
        return 0
    race.run(folders, extras)
    print("\n" + figures.as_text(figures.of_results(results)))
    for failure in race.failures:
        print(f"FAILED: {failure}", file=sys.stderr)
    return int(bool(race.failures))


if __name__ == "__main__":
    sys.exit(main())
