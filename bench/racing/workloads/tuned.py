"""The workloads that the compiler was tuned on.

Groups: fusion (elementwise and reduction programs), layer (one heavy operation),
model (whole networks), tiny (networks whose cost is mostly overhead) and decode (one token of a
language model, whose cost is mostly reading its weights).
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn, rand, randn

from .registry import Case, HiddenState, vision, workload


@workload("fusion")
def bias_gelu_residual() -> Case:
    return lambda x, b, r: F.gelu(x + b) + r, [randn(512, 3072), randn(3072), randn(512, 3072)]


@workload("fusion")
def residual_layer_norm() -> Case:
    inputs = [randn(2048, 768), randn(2048, 768), randn(768), randn(768)]
    return lambda x, r, g, b: F.layer_norm(x + r, (768,), g, b), inputs


@workload("fusion")
def masked_softmax() -> Case:
    inputs = [randn(12, 384, 384), rand(384, 384) < 0.2]
    return lambda x, m: (x * 0.125).masked_fill(m, -1e9).softmax(-1), inputs


@workload("fusion")
def black_scholes() -> Case:
    def price(s: Tensor, k: Tensor, t: Tensor) -> Tensor:
        def cdf(d: Tensor) -> Tensor:
            return 0.5 * (1 + torch.erf(d * 0.7071067811865476))

        spread = 0.3 * t.sqrt()
        d1 = ((s / k).log() + 0.065 * t) / spread
        return s * cdf(d1) - k * (-0.02 * t).exp() * cdf(d1 - spread)

    n = 1_000_000
    return price, [rand(n) * 25 + 5, rand(n) * 99 + 1, rand(n) * 9 + 0.25]


@workload("fusion")
def n_body() -> Case:
    def pull(p: Tensor, m: Tensor) -> Tensor:
        d = p[None, :, :] - p[:, None, :]
        r2 = (d * d).sum(-1) + 0.01
        return (d * (m / (r2 * r2.sqrt()))[:, :, None]).sum(1)

    return pull, [randn(1024, 3), rand(1024)]


@workload("fusion")
def column_standardize() -> Case:
    def standardize(x: Tensor) -> Tensor:
        centred = x - x.mean(0)
        return centred / ((centred * centred).mean(0) + 1e-5).sqrt()

    return standardize, [randn(20000, 100)]


@workload("layer")
def matmul_1024() -> Case:
    return lambda a, b: a @ b, [randn(1024, 1024), randn(1024, 1024)]


@workload("layer")
def linear_8_rows() -> Case:
    return nn.Linear(4096, 4096), [randn(8, 4096)]


@workload("layer")
def conv3x3() -> Case:
    return nn.Sequential(nn.Conv2d(128, 128, 3, padding=1), nn.ReLU()), [randn(1, 128, 56, 56)]


@workload("layer")
def conv3d() -> Case:
    return nn.Conv3d(32, 32, 3, padding=1), [randn(1, 32, 16, 32, 32)]


@workload("layer")
def conv_transpose2d() -> Case:
    return nn.ConvTranspose2d(128, 64, 4, stride=2, padding=1), [randn(1, 128, 32, 32)]


@workload("layer")
def causal_attention() -> Case:
    inputs = [randn(1, 12, 1024, 64) for _ in range(3)]
    return lambda q, k, v: F.scaled_dot_product_attention(q, k, v, is_causal=True), inputs


@workload("layer")
def bilinear_resize() -> Case:
    return lambda x: F.interpolate(x, (200, 200), mode="bilinear"), [randn(1, 32, 96, 96)]


@workload("layer")
def max_pool() -> Case:
    return nn.MaxPool2d(3, 2, 1), [randn(1, 64, 112, 112)]


@workload("model")
def resnet18() -> Case:
    return vision("resnet18")


@workload("model")
def resnet50() -> Case:
    return vision("resnet50")


@workload("model")
def mobilenet_v2() -> Case:
    return vision("mobilenet_v2")


@workload("model")
def efficientnet_b0() -> Case:
    return vision("efficientnet_b0")


@workload("model")
def minilm_128() -> Case:
    from transformers import BertConfig, BertModel

    config = BertConfig(
        hidden_size=384, num_hidden_layers=6, num_attention_heads=12, intermediate_size=1536
    )
    return HiddenState(BertModel(config)), [torch.randint(30000, (1, 128))]


@workload("model")
def distilgpt2_32() -> Case:
    from transformers import GPT2Config, GPT2Model

    net = GPT2Model(GPT2Config(n_layer=6, use_cache=False))
    return HiddenState(net), [torch.randint(50000, (1, 32))]


@workload("model")
def whisper_tiny_encoder() -> Case:
    from transformers import WhisperConfig, WhisperModel

    return HiddenState(WhisperModel(WhisperConfig()).encoder), [randn(1, 80, 3000)]


@workload("tiny")
def control_policy() -> Case:
    layers = [nn.Linear(48, 128), nn.ELU(), nn.Linear(128, 64), nn.ELU(), nn.Linear(64, 12)]
    return nn.Sequential(*layers, nn.Tanh()), [randn(1, 48)]


@workload("tiny")
def audio_block() -> Case:
    class DilatedStack(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.lift, self.project = nn.Conv1d(1, 16, 1), nn.Conv1d(16, 1, 1)
            self.gates = nn.ModuleList(nn.Conv1d(16, 32, 3, dilation=2**i) for i in range(6))

        def forward(self, x: Tensor) -> Tensor:
            x = self.lift(x)
            for gate in self.gates:
                signal, opening = gate(x).chunk(2, 1)
                x = x[..., -signal.shape[-1] :] + signal.tanh() * opening.sigmoid()
            return self.project(x)

    return DilatedStack(), [randn(1, 1, 190)]


@workload("tiny")
def digit_cnn() -> Case:
    layers = [nn.Conv2d(1, 8, 5, padding=2), nn.ReLU(), nn.MaxPool2d(2)]
    layers += [nn.Conv2d(8, 16, 5, padding=2), nn.ReLU(), nn.MaxPool2d(3), nn.Flatten()]
    return nn.Sequential(*layers, nn.Linear(256, 10)), [randn(1, 1, 28, 28)]


@workload("decode")
def distilgpt2_token() -> Case:
    from transformers import DynamicCache, GPT2Config, GPT2LMHeadModel

    class Step(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.net = GPT2LMHeadModel(GPT2Config(n_layer=6))

        def forward(self, token: Tensor, *past: Tensor) -> Tensor:
            cache = DynamicCache(zip(past[::2], past[1::2], strict=True))
            return self.net(token, past_key_values=cache).logits

    return Step(), [torch.randint(50000, (1, 1)), *(randn(1, 12, 63, 64) for _ in range(12))]
