"""Contenders that are commands: tgraph-run, and the programs made of bench/native/."""

import importlib.util
import json
import os
import subprocess
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from .folders import CACHE, ContenderError, Folder
from .results import Record

ROOT = Path(__file__).resolve().parent.parent.parent
SOURCES = ROOT / "bench/native"


def call(*command: Any, environment: Mapping[str, str] | None = None) -> str:
    words = [str(word) for word in command]
    done = subprocess.run(words, capture_output=True, text=True, env=environment)
    if done.returncode:
        raise ContenderError(f"{words[0]}: exit {done.returncode}: {done.stderr.strip()[-300:]}")
    return done.stdout


def report_of(*command: Any, environment: Mapping[str, str] | None = None) -> Any:
    """The JSON on the last line that a command prints."""
    return json.loads(call(*command, environment=environment).splitlines()[-1])


def run_options(folder: Folder, threads: int, output_folder: str) -> list[str]:
    inputs = [f"--input={name}={path}" for name, path in folder.input_files().items()]
    return [f"--output-dir={output_folder}", f"--threads={threads}", *inputs]


def time_tgraph(
    tool: Path, folder: Folder, threads: int, seconds: float, cache: Path | None = None
) -> Record:
    """With no seconds, it gives only the time to the first result; with no cache, it compiles."""
    with tempfile.TemporaryDirectory() as scratch:
        options = [*run_options(folder, threads, scratch), "--json"]
        options += [f"--bench={seconds}"] if seconds else []
        environment = os.environ | {"TGRAPH_CACHE_DIR": str(cache or f"{scratch}/cache")}
        start = time.perf_counter()
        record: Record = report_of(tool, folder.model, *options, environment=environment)
        elapsed_ms = (time.perf_counter() - start) * 1e3
        if seconds and not seconds * 500 < record["runs"] * record["median_ms"] < elapsed_ms * 1.5:
            raise ContenderError("runs and median_ms do not add up to the time that passed")
        return record | {"error": folder.checked_error(np.load(f"{scratch}/out.npy"))}


def link(program: Path, *arguments: Any) -> Path:
    program.parent.mkdir(parents=True, exist_ok=True)
    call("cc", "-O2", "-o", program, SOURCES / "main.c", *arguments)
    return program


def package_folder(name: str) -> Path:
    package = importlib.util.find_spec(name)
    assert package and package.origin
    return Path(package.origin).parent


def link_onnxruntime(folder: Path, level: str = "ORT_ENABLE_ALL") -> Path:
    """The Python package has no header, and the library under another name than it asks for."""
    library = next(package_folder("onnxruntime").glob("capi/libonnxruntime.so.*"))
    header = next(CACHE.glob("tgraph-onnxruntime/include/**/onnxruntime_c_api.h"))
    flags = [f"-I{header.parent}", f"-DLEVEL={level}", f"-Wl,-rpath,{folder.resolve()}"]
    program = link(folder / level, *flags, SOURCES / "onnxruntime.c", library)
    (folder / "libonnxruntime.so.1").unlink(missing_ok=True)
    (folder / "libonnxruntime.so.1").symlink_to(library)
    return program


def link_openvino(folder: Path) -> Path:
    package = package_folder("openvino")
    library = next(package.glob("libs/libopenvino_c.so.*"))
    flags = [f"-I{package}/include", f"-Wl,-rpath,{library.parent}"]
    return link(folder / "openvino", *flags, SOURCES / "openvino.c", library)


NATIVE_PEERS = {"onnxruntime": link_onnxruntime, "openvino": link_openvino}


def time_program(program: Path, folder: Folder, threads: int, seconds: float) -> Record:
    """Its first result counts from the start of the process."""
    expected = folder.expected()
    with tempfile.TemporaryDirectory() as scratch:
        output, inputs = Path(scratch, "out"), folder.inputs()
        for name, value in inputs.items():
            value.tofile(Path(scratch, name))
        files = [output, *(Path(scratch, name) for name in inputs)]
        started_ms = time.monotonic() * 1e3
        record: Record = report_of(
            program, folder.model, threads, seconds, expected.size * 4, *files
        )
        record["first_result_ms"] = record.pop("first_result_at_ms") - started_ms
        got = np.fromfile(output, np.float32).reshape(expected.shape)
    return record | {"error": folder.checked_error(got)}
