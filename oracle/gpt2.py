#!/usr/bin/env python3
"""Checks that examples/gpt2 generates the same greedy tokens as transformers, on distilgpt2."""

import subprocess
import sys
from pathlib import Path
from typing import Any

import torch
import transformers
from huggingface_hub import hf_hub_download

MODEL = "distilbert/distilgpt2"
EXAMPLE = Path(__file__).resolve().parent.parent / "build/examples/gpt2"
NEW_TOKENS = 40
PROMPTS = [
    "The",
    "A compiler turns a program into",
    "When the tide went out, the children ran down to the rocks to see what it had left. " * 4,
]


def reference_tokens(model: Any, prompt: list[int]) -> list[int]:
    """Goes on past the end of a text, as the example does."""
    tokens: list[int] = []
    cache = None
    while len(tokens) < NEW_TOKENS:
        result = model(torch.tensor([tokens[-1:] or prompt]), past_key_values=cache, use_cache=True)
        cache = result.past_key_values
        tokens.append(int(result.logits[0, -1].argmax()))
    return tokens


def example_tokens(weights: str, prompt: list[int]) -> list[int]:
    command = [str(EXAMPLE), weights, str(NEW_TOKENS), *map(str, prompt)]
    return [int(word) for word in subprocess.check_output(command, text=True).split()]


def main() -> int:
    torch.set_grad_enabled(False)
    weights = hf_hub_download(MODEL, "model.safetensors")
    tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL)
    model = transformers.AutoModelForCausalLM.from_pretrained(MODEL)
    failures = 0
    for text in PROMPTS:
        prompt = tokenizer.encode(text)
        expected, found = reference_tokens(model, prompt), example_tokens(weights, prompt)
        verdict = "ok" if found == expected else f"FAILED: {found} is not {expected}"
        print(f"gpt2, {len(prompt)} + {NEW_TOKENS} tokens: {verdict}")
        failures += found != expected
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
