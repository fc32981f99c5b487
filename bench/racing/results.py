"""The raw results of races, in one JSON file that each race adds to."""

import json
from pathlib import Path
from typing import Any

Record = dict[str, Any]  # a contender's figures, or its "failure"
Contest = dict[str, Record]  # by contender
Section = dict[str, Contest]  # by workload

# The sections beside those of race_section.
LIMITS, FIRST_RESULT, LAZY, CONTRACTIONS = "limits", "first result", "lazy", "contractions"


def race_section(threads: int) -> str:
    return f"{threads} thread" + "s" * (threads > 1)


class Results:
    def __init__(self, path: Path) -> None:
        self.path = path
        saved = json.loads(path.read_text()) if path.exists() else {}
        self.machine: dict[str, str] = saved.get("machine", {})
        self.workloads: dict[str, Record] = saved.get("workloads", {})  # "group" and "flops"
        self.sections: dict[str, Section] = saved.get("sections", {})

    def contest(self, section: str, name: str) -> Contest:
        return self.sections.get(section, {}).get(name, {})

    def add(self, section: str, name: str, contender: str, record: Record) -> None:
        rounded = {k: float(f"{v:.4g}") if isinstance(v, float) else v for k, v in record.items()}
        self.sections.setdefault(section, {}).setdefault(name, {})[contender] = rounded
        self.save(self.path)

    def save(self, path: Path) -> None:
        everything = {"machine": self.machine, "workloads": self.workloads}
        partial = path.with_suffix(".partial")
        partial.write_text(json.dumps(everything | {"sections": self.sections}, indent=1) + "\n")
        partial.replace(path)
