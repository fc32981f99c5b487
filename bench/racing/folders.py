"""The folders in which workloads wait for the contenders: each holds a model, its inputs and the
result in float64. PyTorch is loaded only to bring them up to date."""

import hashlib
import json
import math
import os
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
EXPORTS = CACHE / "tgraph-race"
TOLERANCES = {
    "fusion": 1e-5,
    "layer": 1e-4,
    "model": 1e-4,
    "tiny": 1e-5,
    "untuned": 1e-4,
    "decode": 1e-4,
}


class ContenderError(Exception):
    """A contender did not run, or was wrong."""


@dataclass(frozen=True)
class Folder:
    name: str
    group: str
    recipe: str  # changes with the workload's source

    @property
    def path(self) -> Path:
        return EXPORTS / self.name

    @property
    def model(self) -> Path:
        return self.path / "model.onnx"

    def inductor_package(self, threads: int) -> Path:
        return self.path / f"inductor-{threads}.pt2"

    def flops(self) -> int:
        return int((self.path / "flops").read_text())

    def input_files(self) -> dict[str, Path]:
        paths = sorted(self.path.glob("in*.npy"), key=lambda path: int(path.stem[2:]))
        return {path.stem: path for path in paths}

    def inputs(self) -> dict[str, Any]:
        return {name: np.load(path) for name, path in self.input_files().items()}

    def expected(self) -> Any:
        return np.load(self.path / "expected.npy", mmap_mode="r")

    def checked_error(self, got: Any) -> float:
        """The largest difference from the result in float64, over that one's largest magnitude."""
        expected, error = self.expected(), math.inf
        if got.shape == expected.shape and np.isfinite(got).all():
            error = float(np.abs(got - expected).max() / np.abs(expected).max())
        if error > TOLERANCES[self.group]:
            raise ContenderError(f"wrong result, error {error:.1e}")
        return error

    def export(self) -> None:
        stamp = self.path / "recipe"
        if stamp.exists() and stamp.read_text() == self.recipe:
            return
        from .export import write_model

        print(f"exporting {self.name}", flush=True)
        shutil.rmtree(self.path, ignore_errors=True)
        self.path.mkdir(parents=True)
        write_model(self.name, self.path)
        stamp.write_text(self.recipe)

    def compile_by_inductor(self, threads: int) -> None:
        if self.inductor_package(threads).exists():
            return
        from .export import write_inductor_package

        print(f"compiling {self.name} by Inductor for a thread count of {threads}", flush=True)
        write_inductor_package(self.name, self.inductor_package(threads), threads)


def every_folder() -> list[Folder]:
    sources = sorted(Path(__file__).with_name("workloads").glob("*.py"))
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
    listing = EXPORTS / f"listing-{digest[:16]}.json"
    if not listing.exists():
        from .workloads.modules import WORKLOADS, recipe

        EXPORTS.mkdir(parents=True, exist_ok=True)
        listing.write_text(json.dumps([(n, w.group, recipe(n)) for n, w in WORKLOADS.items()]))
    return [Folder(*fields) for fields in json.loads(listing.read_text())]


def chosen_folders(names: list[str]) -> list[Folder]:
    """Those that `names` has the name or group of, or all if it is empty."""
    folders = every_folder()
    unknown = set(names) - {word for folder in folders for word in (folder.name, folder.group)}
    if unknown:
        raise SystemExit(f"there is no workload or group {', '.join(sorted(unknown))}")
    return [folder for folder in folders if not names or {folder.name, folder.group} & set(names)]
