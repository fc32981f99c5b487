"""A process for each peer. It lasts for many workloads, since loading a peer takes seconds, and is
stopped between its turns, so that its idle threads take nothing from the others."""

import dataclasses
import json
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from .folders import ContenderError, Folder
from .results import Record


def peer_environment(threads: int) -> dict[str, str]:
    # Large freed blocks stay in the process, so that no peer is charged for page faults.
    keep = str(1 << 30)
    return os.environ | {
        "MALLOC_MMAP_THRESHOLD_": keep,
        "MALLOC_TRIM_THRESHOLD_": keep,
        "OMP_NUM_THREADS": str(threads),
        "ORT_DISABLE_TELEMETRY": "1",
    }


class Worker:
    def __init__(self, peer: str, threads: int) -> None:
        self.peer, self.threads = peer, threads
        self.process: subprocess.Popen[str] | None = None
        self.messages = tempfile.TemporaryFile("w+")  # noqa: SIM115

    def time(self, folder: Folder, seconds: float) -> Record:
        """With no seconds, it gives only the time to the first result."""
        self.process = self.process or subprocess.Popen(
            [sys.executable, "-m", "racing.peers", self.peer, str(self.threads)],
            cwd=Path(__file__).parent.parent,
            env=peer_environment(self.threads),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.messages,
            text=True,
        )
        assert self.process.stdin and self.process.stdout
        self.process.send_signal(signal.SIGCONT)
        request = json.dumps([dataclasses.astuple(folder), seconds])
        print(request, file=self.process.stdin, flush=True)
        answer = self.process.stdout.readline()
        if not answer:
            self.close()
            self.messages.seek(0)
            raise ContenderError(self.messages.read().strip()[-300:])
        self.process.send_signal(signal.SIGSTOP)
        record: Record = json.loads(answer)
        return record

    def close(self) -> None:
        if self.process:
            self.process.send_signal(signal.SIGCONT)
            self.process.communicate()
        self.process = None
