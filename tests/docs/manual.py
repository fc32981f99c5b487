#!/usr/bin/env python3
"""Checks the manual against the product. Its C examples are of two kinds.

A whole program starts with its file's name in a comment, and is followed by the commands that run
it and by what they print. Any other is a fragment, which a test in this folder must include as
"PAGE.HEADING.inc", or "PAGE.HEADING.2.inc" for the second under that heading. Functions at its
start are in a file of their own, whose name ends in ".functions.inc".

usage: manual.py extract STAMP DEPFILE   writes the fragments beside STAMP
       manual.py check BUILD             runs the programs against a build, and follows the links
"""

import os
import re
import subprocess
import sys
import tempfile
import textwrap
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[2]
README = ROOT / "README.md"
PAGES = sorted((ROOT / "docs").glob("*.md"))
FENCE = r"^```(\w*)\n((?s:.*?))^```$"


class Block(NamedTuple):
    language: str
    text: str
    heading: str


def anchor(heading: str) -> str:
    return re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")


def blocks(page: Path) -> Iterator[Block]:
    heading = ""
    for title, language, text in re.findall(rf"^#+ (.*)|{FENCE}", page.read_text(), re.MULTILINE):
        if title:
            heading = anchor(title)
        else:
            yield Block(language, text, heading)


def program_name(block: Block) -> str | None:
    found = re.match(r"/\* (\w+\.c) \*/", block.text)
    return found[1] if found else None


def fragments() -> Iterator[tuple[str, str]]:
    for page in {README, *PAGES} - {ROOT / "docs/reference.md"}:
        counts: Counter[str] = Counter()
        for block in blocks(page):
            if block.language != "c" or program_name(block):
                continue
            counts[block.heading] += 1
            name = f"{page.stem}.{block.heading}.{counts[block.heading]}".removesuffix(".1")
            functions = re.match(r"(?s).*\n\{\n.*?\n\}\n", block.text)
            if functions:
                yield f"{name}.functions.inc", functions[0]
            statements = block.text[functions.end() if functions else 0 :]
            yield f"{name}.inc", textwrap.indent(statements, "    ")


def extract(stamp: Path, depfile: Path) -> None:
    for old in stamp.parent.glob("*.inc"):
        old.unlink()
    for name, text in fragments():
        (stamp.parent / name).write_text(text)
    stamp.touch()
    sources = (str(path).replace(" ", "\\ ") for path in (README, ROOT / "docs", *PAGES))
    depfile.write_text(f"{stamp}: {' '.join(sources)}\n")


def untested_fragments() -> Iterator[str]:
    tests = "".join(path.read_text() for path in Path(__file__).parent.glob("*.c"))
    return (f"no test includes {name}" for name, _ in fragments() if f'"{name}"' not in tests)


def failed_programs(page: Path, build: Path, folder: Path) -> Iterator[str]:
    """Runs them as from the top of a checkout, with the variables that the tutorial sets."""
    (folder / "include").symlink_to(ROOT / "include")
    (folder / "build").symlink_to(build)
    settings = next(blocks(ROOT / "docs/tutorial.md")).text if page != README else ""
    listed = list(blocks(page))
    for index, block in enumerate(listed):
        if name := program_name(block):
            commands, expected = (later.text for later in listed[index + 1 : index + 3])
            (folder / name).write_text(block.text)
            printed = subprocess.check_output(
                ["sh", "-ec", settings + commands],
                cwd=folder,
                env=os.environ | {"TGRAPH_CACHE_DIR": ""},
                text=True,
            )
            if printed != expected:
                yield f"{name} of {page.name} prints:\n{printed}"


def without_code(page: Path) -> str:
    return re.sub(FENCE, "", page.read_text(), flags=re.MULTILINE)


def broken_links(page: Path) -> Iterator[str]:
    for path, place in re.findall(r"\]\((?!https:)([^#)]*)#?([^)]*)\)", without_code(page)):
        target = page.parent / path if path else page
        if not target.exists():
            yield f"{page.name} links to {path}, which does not exist"
        elif place and place not in map(anchor, re.findall(r"(?m)^#+ (.*)", without_code(target))):
            yield f"{page.name} links to {path}#{place}, which is no heading"


def faults(build: Path) -> Iterator[str]:
    yield from untested_fragments()
    index = README.read_text()
    yield from (f"the README lacks {p.name}" for p in PAGES if f"(docs/{p.name})" not in index)
    for page in README, ROOT / "CHANGELOG.md", *PAGES:
        yield from broken_links(page)
        with tempfile.TemporaryDirectory() as folder:
            yield from failed_programs(page, build, Path(folder))


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["extract", stamp, depfile]:
            extract(Path(stamp), Path(depfile))
        case ["check", build]:
            sys.exit("\n".join(faults(Path(build).resolve())) or None)
        case _:
            sys.exit(__doc__)
