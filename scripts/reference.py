#!/usr/bin/env python3
"""Writes docs/reference.md from the public headers. With --check, fails if that file is stale.

Either way it fails if a function has no /** comment */, which may cover a paragraph of several.
"""

import re
import sys
import textwrap
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
HEADERS = ROOT / "include/tgraph"
REFERENCE = ROOT / "docs/reference.md"
INTRODUCTION = """\
<!-- scripts/reference.py writes this page from the headers. Edit those, and run it. -->
# Reference

`<tgraph/tgraph.h>` includes all of these headers. [graph.h](#graphh) states the rules that every
call follows, and [The C API](api.md) explains them.
"""
COLUMNS = 100
LONGEST_TITLE = 40  # a comment that stands alone starts a section if its first sentence is short
PLUMBING = [
    r"^#ifdef __cplusplus\n(?s:.*?)^#(else|endif)\n",
    r"^(/\*.*\*/\n)?#(ifndef|endif|include).*\n?",
    r"^#define (\w+|TG_API .*|TG_NODISCARD .*)\n",
]


def prose(comment: str) -> str:
    """The text of a comment, with what Markdown would take for markup escaped."""
    text = re.sub(r"^/\*+ | \*/$|^ \* {0,2}", "", comment, flags=re.MULTILINE)
    return re.sub(r"`[^`]*`|([*<]|\b_)", lambda found: "\\" * bool(found[1]) + found[0], text)


def split_comment(text: str) -> tuple[str, str]:
    """The comment that `text` starts with, if any, and the rest."""
    end = text.index("*/") + 2 if text.startswith("/*") else 0
    return text[:end], text[end:].strip()


def paragraphs(text: str) -> list[str]:
    for pattern in PLUMBING:
        text = re.sub(pattern, "", text, flags=re.MULTILINE)
    return [part.strip() for part in re.split(r"\n\n+(?=\S)", text) if part.strip()]


def without_attributes(code: str) -> str:
    def rewrapped(function: re.Match[str]) -> str:
        line = " ".join(function[1].split()).replace("* tg_", "*tg_")
        unbreakable = re.sub(r"(?<!,) ", "\0", line)
        indent = " " * (line.index("(") + 1)
        return textwrap.fill(unbreakable, COLUMNS, subsequent_indent=indent).replace("\0", " ")

    return re.sub(r"TG_API (?:TG_NODISCARD )?([^;]*;)", rewrapped, code)


def entries(header: Path, body: str) -> Iterator[str]:
    for paragraph in paragraphs(body):
        comment, code = split_comment(paragraph)
        if not code:
            title, rest = re.split(r"(?<=\w)\.(?:\s|$)|$", prose(comment), maxsplit=1)
            yield from (f"### {title}", rest) if len(title) <= LONGEST_TITLE else [prose(comment)]
            continue
        if "TG_API" in code and not comment.startswith("/**"):
            sys.exit(f"{header}: this has no comment:\n{code}")
        yield f"```c\n{without_attributes(code)}\n```"
        yield prose(comment)


def reference() -> str:
    rows, parts = ["| Header | Holds |", "| --- | --- |"], []
    for header in sorted(set(HEADERS.glob("*.h")) - {HEADERS / "tgraph.h"}):
        comment, body = split_comment(header.read_text())
        summary = re.split(r"(?<=\.)\s", " ".join(prose(comment).split()))[0]
        rows.append(f"| [{header.name}](#{header.stem}h) | {summary} |")
        parts += [f"## {header.name}", prose(comment), *entries(header, body)]
    return "\n\n".join(filter(None, [INTRODUCTION.strip(), "\n".join(rows), *parts])) + "\n"


if __name__ == "__main__":
    if sys.argv[1:] == ["--check"]:
        if REFERENCE.read_text() != reference():
            sys.exit(f"{REFERENCE} is stale; run scripts/reference.py")
    else:
        REFERENCE.write_text(reference())
