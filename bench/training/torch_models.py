"""The twins of models.c in PyTorch, each with a batch of inputs and labels."""

from collections import OrderedDict
from collections.abc import Callable

import torch
import torchvision
from torch import Tensor, nn
from torch.nn import functional

Workload = tuple[nn.Module, Tensor, Tensor]


def mlp() -> Workload:
    net = nn.Sequential(
        nn.Linear(784, 512), nn.ReLU(), nn.Linear(512, 256), nn.ReLU(), nn.Linear(256, 10)
    )
    return net, torch.randn(64, 784), torch.randint(10, (64,))


def cnn() -> Workload:
    layers: dict[str, nn.Module] = {
        "conv1": nn.Conv2d(1, 32, 3, padding=1),
        "pool1": nn.Sequential(nn.ReLU(), nn.MaxPool2d(2)),
        "conv2": nn.Conv2d(32, 64, 3, padding=1),
        "pool2": nn.Sequential(nn.ReLU(), nn.MaxPool2d(2), nn.Flatten()),
        "hidden": nn.Linear(64 * 7 * 7, 128),
        "relu": nn.ReLU(),
        "output": nn.Linear(128, 10),
    }
    return nn.Sequential(OrderedDict(layers)), torch.randn(64, 1, 28, 28), torch.randint(10, (64,))


def resnet18() -> Workload:
    return torchvision.models.resnet18(), torch.randn(16, 3, 224, 224), torch.randint(1000, (16,))


class Block(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.norm1, self.norm2 = nn.LayerNorm(width), nn.LayerNorm(width)
        self.query, self.key, self.value, self.mix = (nn.Linear(width, width) for _ in range(4))
        self.up, self.down = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)

    def forward(self, x: Tensor) -> Tensor:
        y = self.norm1(x)
        q, k, v = (
            project(y).unflatten(-1, (self.heads, -1)).transpose(1, 2)
            for project in (self.query, self.key, self.value)
        )
        y = functional.scaled_dot_product_attention(q, k, v, is_causal=True)
        x = x + self.mix(y.transpose(1, 2).flatten(2))
        return x + self.down(functional.gelu(self.up(self.norm2(x))))


class Transformer(nn.Module):
    def __init__(self, vocabulary: int, length: int, width: int) -> None:
        super().__init__()
        self.tokens = nn.Embedding(vocabulary, width)
        self.places = nn.Parameter(torch.randn(length, width))
        self.blocks = nn.Sequential(*(Block(width, heads=4) for _ in range(4)))
        self.norm = nn.LayerNorm(width)
        self.head = nn.Linear(width, vocabulary)

    def forward(self, tokens: Tensor) -> Tensor:
        return self.head(self.norm(self.blocks(self.tokens(tokens) + self.places)))


def transformer() -> Workload:
    return Transformer(256, 128, 128), torch.randint(256, (8, 128)), torch.randint(256, (8, 128))


MODELS: dict[str, Callable[[], Workload]] = {
    build.__name__: build for build in (mlp, cnn, resnet18, transformer)
}
