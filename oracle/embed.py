#!/usr/bin/env python3
"""Checks that examples/embed gives the vectors of sentence-transformers, on all-MiniLM-L6-v2."""

import subprocess
import sys
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from sentence_transformers import SentenceTransformer

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
EXPORTED = "Xenova/all-MiniLM-L6-v2"
ROOT = Path(__file__).resolve().parent.parent
TOLERANCE = 1e-5  # of elements near 0.05; one wrong token in 256 moves some by far more
SENTENCES = [
    "",
    " \t ",
    "a",
    "The tide went out, and the children ran down to the rocks.",
    "DON'T SHOUT: it's 9:45 a.m., isn't it?!",
    "\u201cWell\u2026\u201d she said \u2014 \u2018perhaps\u2019; pages 3\u20135.",
    "A naïve café owner's résumé, from Zürich to São Paulo and İstanbul.",
    "The same nai\u0308ve cafe\u0301, with its accents apart.",
    "It costs $1,234.56 (or €1.100, £990), 12% more than ½ of 10² at 25 °C.",
    "Write to someone@example.org, or see https://example.org/a_b?c=d&e=f#g.",
    "if (x->y != NULL) { return a[i] ^ ~b | `c`; } // ##done",
    "Antidisestablishmentarianism and pneumonoultramicroscopicsilicovolcanoconiosis",
    "\ufeffA mark, a soft\u00adhyphen, no\u00a0break, zero\u200bwidth, a bell\a and\x00 \ufffd.",
    "The ﬁrst ofﬁce on Straße 5 serves smørrebrød and œufs.",
    "Great job 👍🏽 ❤️ see you™ soon😀",
    "In 東京 they say こんにちは, in Seoul 안녕, in Moscow Привет, and in Athens ΟΔΟΣ.",
    "The [MASK] sat on the mat[SEP]and [mask] is plain text, as is [CLS.",
    "Saved on Windows.\r",
    f"{'x' * 100} is known, and {'x' * 101} is not.",
    *(" ".join(["word"] * count) + " last" for count in (252, 253, 254)),
    "When the tide went out, the children ran down to see what it had left unwatched. " * 200,
    *(" ".join(part.split()) for part in (ROOT / "docs/tutorial.md").read_text().split("\n\n")),
]


def example_vectors() -> np.ndarray:
    files = hf_hub_download(EXPORTED, "onnx/model.onnx"), hf_hub_download(MODEL, "vocab.txt")
    text = "".join(f"{sentence}\n" for sentence in SENTENCES)
    output = subprocess.check_output([ROOT / "build/examples/embed", *files], input=text.encode())
    return np.loadtxt(output.splitlines())


def main() -> int:
    errors = np.abs(example_vectors() - SentenceTransformer(MODEL).encode(SENTENCES)).max(axis=1)
    for sentence, error in zip(SENTENCES, errors, strict=True):
        if not error <= TOLERANCE:
            print(f"FAILED by {error:.1e}: {sentence[:80]!r}")
    print(f"embed, {len(SENTENCES)} texts: the largest difference is {errors.max():.1e}")
    return int(not errors.max() <= TOLERANCE)


if __name__ == "__main__":
    sys.exit(main())
