"""Each workload as a PyTorch module, the same in every process."""

import hashlib
import inspect
from typing import Any

import torch
from torch import Tensor, nn

from . import tuned, untuned
from .registry import WORKLOADS

__all__ = ["WORKLOADS", "build", "recipe", "tuned", "untuned"]


class Function(nn.Module):
    def __init__(self, body: Any) -> None:
        super().__init__()
        self.body = body

    def forward(self, *inputs: Tensor) -> Tensor:
        return self.body(*inputs)


def build(name: str) -> tuple[nn.Module, tuple[Tensor, ...]]:
    torch.manual_seed(0)
    torch.set_grad_enabled(False)
    body, inputs = WORKLOADS[name].build()
    return Function(body).eval(), tuple(inputs)


def recipe(name: str) -> str:
    """A digest of the workload's source, and that of the helpers which it names."""
    parts: list[Any] = [WORKLOADS[name].build]
    for part in parts:
        for word, value in vars(inspect.getmodule(part)).items():
            is_ours = getattr(value, "__module__", "").startswith(__package__)
            is_code = inspect.isfunction(value) or inspect.isclass(value)
            if is_ours and is_code and value not in parts and f"{word}(" in inspect.getsource(part):
                parts.append(value)
    return hashlib.sha256("".join(map(inspect.getsource, parts)).encode()).hexdigest()
