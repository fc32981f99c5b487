"""The group untuned: other architectures, odd sizes, batches, stencils and byte images.

They show whether the speed holds on programs that the cost models were not fitted to.
"""

from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn, randn

from .registry import Case, HiddenState, calibrated, vision, workload


def convolution(inputs: int, outputs: int, stride: int = 1) -> nn.Module:
    layers = [nn.Conv2d(inputs, outputs, 3, stride, padding=1), nn.BatchNorm2d(outputs)]
    return nn.Sequential(*layers, nn.ReLU())


def photo(height: int, width: int) -> Tensor:
    return torch.randint(256, (height, width, 3), dtype=torch.uint8)


@workload("untuned")
def convnext_blocks() -> Case:
    from torchvision.models.convnext import CNBlock

    return nn.Sequential(CNBlock(96, 0.5, 0), CNBlock(96, 0.5, 0)), [randn(1, 96, 56, 56)]


@workload("untuned")
def unet() -> Case:
    class Level(nn.Module):
        def __init__(self, inputs: int, width: int, lower: nn.Module) -> None:
            super().__init__()
            self.before = nn.Sequential(convolution(inputs, width), convolution(width, width))
            up = nn.ConvTranspose2d(2 * width, width, 2, 2)
            self.below = nn.Sequential(nn.MaxPool2d(2), lower, up)
            self.after = nn.Sequential(convolution(2 * width, width), convolution(width, width))

        def forward(self, x: Tensor) -> Tensor:
            x = self.before(x)
            return self.after(torch.cat([x, self.below(x)], 1))

    levels = Level(3, 16, Level(16, 32, convolution(32, 64)))
    return calibrated(nn.Sequential(levels, nn.Conv2d(16, 2, 1)), 1, 3, 120, 168)


@workload("untuned")
def dense_block() -> Case:
    from torchvision.models.densenet import _DenseBlock, _Transition

    net = nn.Sequential(_DenseBlock(6, 128, 4, 32, 0), _Transition(320, 160))
    return calibrated(net, 1, 128, 28, 28)


@workload("untuned")
def inception_blocks() -> Case:
    from torchvision.models.inception import InceptionA, InceptionB, InceptionC

    net = nn.Sequential(InceptionA(256, 64), InceptionB(288), InceptionC(768, 128))
    return calibrated(net, 1, 256, 35, 35)


@workload("untuned")
def shufflenet_v2() -> Case:
    return vision("shufflenet_v2_x1_0")


@workload("untuned")
def diffusion_block() -> Case:
    class Block(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.first, self.second = (
                nn.Sequential(nn.GroupNorm(32, 160), nn.SiLU(), nn.Conv2d(160, 160, 3, padding=1))
                for _ in range(2)
            )
            self.time = nn.Linear(640, 160)

        def forward(self, x: Tensor, step: Tensor) -> Tensor:
            return x + self.second(self.first(x) + self.time(F.silu(step))[..., None, None])

    return Block(), [randn(2, 160, 24, 24), randn(2, 640)]


@workload("untuned")
def vit_batch_3() -> Case:
    from transformers import ViTConfig, ViTModel

    config = ViTConfig(
        hidden_size=192, num_hidden_layers=2, num_attention_heads=3, intermediate_size=768
    )
    return HiddenState(ViTModel(config)), [randn(3, 3, 224, 224)]


@workload("untuned")
def llama_block_77() -> Case:
    from transformers import LlamaConfig, LlamaModel

    config = LlamaConfig(
        vocab_size=1000,
        hidden_size=896,
        intermediate_size=2432,
        num_hidden_layers=1,
        num_attention_heads=14,
        num_key_value_heads=2,
        use_cache=False,
    )
    return HiddenState(LlamaModel(config)), [torch.randint(1000, (1, 77))]


@workload("untuned")
def lstm_batch_3() -> Case:
    class Sequence(nn.LSTM):
        def forward(self, x: Tensor) -> Tensor:
            return super().forward(x)[0]

    return Sequence(80, 200, num_layers=2), [randn(25, 3, 80)]


@workload("untuned")
def speech_front_end() -> Case:
    layers = [nn.Conv1d(1, 192, 10, 5), nn.GELU()]
    for taps in (3, 3, 2):
        layers += [nn.Conv1d(192, 192, taps, 2), nn.GELU()]
    return nn.Sequential(*layers), [randn(1, 1, 16000)]


@workload("untuned")
def cnn_batch_32() -> Case:
    layers = [convolution(3, 24), convolution(24, 48, 2), convolution(48, 48)]
    layers += [convolution(48, 96, 2), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(96, 10)]
    return calibrated(nn.Sequential(*layers), 32, 3, 32, 32)


@workload("untuned")
def mlp_batch_32() -> Case:
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise([784, 1000, 500, 250]):
        layers += [nn.Linear(inputs, outputs), nn.ReLU()]
    return nn.Sequential(*layers, nn.Linear(250, 10), nn.LogSoftmax(1)), [randn(32, 784)]


@workload("untuned")
def matmul_odd() -> Case:
    return lambda a, b: a @ b.mT, [randn(3, 333, 517), randn(3, 271, 517)]


@workload("untuned")
def conv5x5_odd() -> Case:
    return nn.Conv2d(37, 53, 5, stride=2, padding=2), [randn(3, 37, 45, 67)]


@workload("untuned")
def heat_2d() -> Case:
    def diffuse(u: Tensor) -> Tensor:
        for _ in range(4):
            around = u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]
            u = F.pad(0.2 * (u[1:-1, 1:-1] + around), (1, 1, 1, 1))
        return u

    return diffuse, [randn(1001, 999)]


@workload("untuned")
def wave_3d() -> Case:
    def step(u: Tensor, previous: Tensor) -> Tensor:
        inner = slice(1, -1)
        around = u[:-2, inner, inner] + u[2:, inner, inner] + u[inner, :-2, inner]
        around = around + u[inner, 2:, inner] + u[inner, inner, :-2] + u[inner, inner, 2:]
        return 1.4 * u[inner, inner, inner] + 0.1 * around - previous

    return step, [randn(102, 131, 97), randn(100, 129, 95)]


@workload("untuned")
def sobel_bytes() -> Case:
    def edges(image: Tensor) -> Tensor:
        red, green, blue = image.to(torch.get_default_dtype()).unbind(2)
        grey = 0.299 * red + 0.587 * green + 0.114 * blue
        across, down = grey[:, 2:] - grey[:, :-2], grey[2:] - grey[:-2]
        x = across[:-2] + 2 * across[1:-1] + across[2:]
        y = down[:, :-2] + 2 * down[:, 1:-1] + down[:, 2:]
        return (x * x + y * y).sqrt()

    return edges, [photo(720, 1280)]


@workload("untuned")
def preprocess_bytes() -> Case:
    def preprocess(image: Tensor, mean: Tensor, spread: Tensor) -> Tensor:
        planes = image.permute(2, 0, 1)[None].to(torch.get_default_dtype()) / 255
        return (F.interpolate(planes, (384, 512), mode="bilinear") - mean) / spread

    return preprocess, [photo(480, 640), torch.rand(3, 1, 1), torch.rand(3, 1, 1) + 0.2]
