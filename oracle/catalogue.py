"""Real models with their published weights, as ONNX files with dynamic axes, and inputs for them.

The weights come from Hugging Face. What is exported here is kept in ~/.cache/tgraph-models.
"""

import contextlib
import io
import os
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "tgraph-models"
EXPORTERS = ("dynamo", "torchscript")

Feeds = dict[str, Any]


@dataclass(frozen=True)
class Model:
    name: str
    fetch: Callable[[], Path]
    cases: list[Feeds]  # the first is the one to time
    bounds: dict[str, str] = field(default_factory=dict)  # of the first input, for an object file


@dataclass(frozen=True)
class Network:
    """What an exporter needs. `axes` names the dynamic axes of each input."""

    load: Callable[[], Any]
    forward: Callable[..., Any]
    sample: Feeds
    axes: dict[str, dict[int, str]]
    outputs: list[str] = field(default_factory=lambda: ["logits"])


def export(network: Network, exporter: str, path: Path) -> None:
    import torch

    class Wrapper(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.net = network.load()

        def forward(self, *inputs: Any) -> Any:
            return network.forward(self.net, *inputs)

    options: dict[str, Any] = {"dynamo": False, "dynamic_axes": network.axes, "opset_version": 17}
    if exporter == "dynamo":
        shapes = tuple(network.axes[name] for name in network.sample)
        options = {"dynamic_shapes": (shapes,), "external_data": False, "verbose": False}
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(".draft")
    with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(io.StringIO()):
        torch.onnx.export(
            Wrapper().eval(),
            tuple(torch.from_numpy(value) for value in network.sample.values()),
            draft,
            input_names=list(network.sample),
            output_names=network.outputs,
            **options,
        )
    draft.replace(path)


def exported(name: str, network: Network, cases: list[Feeds], **bounds: str) -> list[Model]:
    def fetch(exporter: str) -> Path:
        path = CACHE / f"{name}-{exporter}.onnx"
        if not path.exists():
            export(network, exporter, path)
        return path

    return [Model(f"{name}-{way}", partial(fetch, way), cases, bounds) for way in EXPORTERS]


def published(repository: str, file: str) -> Path:
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download(repository, file))


def pretrained(kind: str, repository: str) -> Any:
    import transformers

    return getattr(transformers, kind).from_pretrained(repository)


def normal(*shape: int) -> Any:
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def tokens(batch: int, length: int) -> Any:
    return np.random.default_rng([batch, length]).integers(1000, 30000, (batch, length))


def sentences(batch: int, length: int) -> Feeds:
    """Every row but the first is padded after a random length."""
    used = np.random.default_rng(length).integers(1, length, (batch, 1), endpoint=True)
    used[0] = length
    mask = (np.arange(length) < used).astype(np.int64)
    return {"input_ids": tokens(batch, length) * mask, "attention_mask": mask}


SENTENCE_SIZES = [(1, 128), (3, 37), (1, 1), (8, 16), (2, 512)]
BY_TOKEN = {0: "batch", 1: "length"}


def minilm() -> list[Model]:
    cases = [sentences(*size) for size in SENTENCE_SIZES]
    for case in cases:
        case["token_type_ids"] = case["input_ids"] % 2
    fetch = partial(published, "Xenova/all-MiniLM-L6-v2")
    bounds = {"batch_size": "1..8", "sequence_length": "1..512"}
    return [
        Model("minilm-float", partial(fetch, "onnx/model.onnx"), cases, bounds),
        Model("minilm-quantized", partial(fetch, "onnx/model_quantized.onnx"), cases),
    ]


def distilbert() -> list[Model]:
    repository = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
    network = Network(
        partial(pretrained, "AutoModelForSequenceClassification", repository),
        lambda net, ids, mask: net(input_ids=ids, attention_mask=mask).logits,
        sentences(2, 9),
        {"input_ids": BY_TOKEN, "attention_mask": BY_TOKEN},
    )
    return exported("distilbert", network, [sentences(*size) for size in SENTENCE_SIZES[:3]])


def distilgpt2() -> list[Model]:
    caches = [f"{kind}_{layer}" for layer in range(6) for kind in ("keys", "values")]

    def step(batch: int, past: int, length: int) -> Feeds:
        feeds = {
            "input_ids": tokens(batch, length),
            "attention_mask": np.ones((batch, past + length), np.int64),
        }
        history = normal(len(caches), batch, 12, past, 64)
        return feeds | {f"past_{name}": history[i] for i, name in enumerate(caches)}

    def forward(net: Any, ids: Any, mask: Any, *past: Any) -> Any:
        from transformers import DynamicCache

        cache = DynamicCache(zip(past[::2], past[1::2], strict=True))
        logits = net(input_ids=ids, attention_mask=mask, past_key_values=cache).logits
        return logits, *(part for layer in cache.layers for part in (layer.keys, layer.values))

    network = Network(
        partial(pretrained, "AutoModelForCausalLM", "distilbert/distilgpt2"),
        forward,
        step(2, 5, 3),
        {"input_ids": BY_TOKEN, "attention_mask": {0: "batch", 1: "total"}}
        | {f"past_{name}": {0: "batch", 2: "past"} for name in caches},
        ["logits", *caches],
    )
    return exported("distilgpt2", network, [step(1, 63, 1), step(1, 0, 32), step(3, 7, 5)])


def images(*sizes: tuple[int, int, int]) -> list[Feeds]:
    return [{"image": normal(batch, 3, height, width)} for batch, height, width in sizes]


def photographs(*sizes: tuple[int, int, int]) -> list[Feeds]:
    """The two that scikit-learn ships, scaled about as ImageNet's models expect."""
    import torch
    from sklearn.datasets import load_sample_images

    pixels = torch.tensor(np.stack(load_sample_images().images)).permute(0, 3, 1, 2)
    scaled = (pixels / 255 - 0.45) / 0.225
    resize = partial(torch.nn.functional.interpolate, mode="bilinear", antialias=True)
    return [{"image": resize(scaled[:batch], size).contiguous().numpy()} for batch, *size in sizes]


BY_PIXEL = {"image": {0: "batch", 2: "height", 3: "width"}}


def resnet18() -> list[Model]:
    def load() -> Any:
        import timm

        return timm.create_model("resnet18.a1_in1k", pretrained=True)

    network = Network(load, lambda net, image: net(image), images((2, 224, 256))[0], BY_PIXEL)
    cases = images((1, 224, 224), (3, 97, 130), (2, 160, 256))
    return exported("resnet18", network, cases, batch="1..4", height="32..256", width="32..256")


def resnet50() -> list[Model]:
    network = Network(
        partial(pretrained, "AutoModelForImageClassification", "microsoft/resnet-50"),
        lambda net, image: net(image).logits,
        images((2, 224, 256))[0],
        BY_PIXEL,
    )
    cases = images((1, 224, 224), (3, 97, 130), (2, 160, 256))
    return exported("resnet50", network, cases, batch="1..4", height="32..256", width="32..256")


def vit() -> list[Model]:
    network = Network(
        partial(pretrained, "AutoModelForImageClassification", "google/vit-base-patch16-224"),
        lambda net, image: net(image).logits,
        images((2, 224, 224))[0],
        {"image": {0: "batch"}},
    )
    return exported("vit", network, images((1, 224, 224), (2, 224, 224), (3, 224, 224)))


def detr() -> list[Model]:
    network = Network(
        partial(pretrained, "AutoModelForObjectDetection", "facebook/detr-resnet-50"),
        lambda net, image: net(image).to_tuple()[:2],
        images((2, 224, 256))[0],
        BY_PIXEL,
        ["logits", "boxes"],
    )
    # On noise, one ulp in the pixels moves even ONNX Runtime's boxes by more than the tolerance.
    return exported("detr", network, photographs((1, 320, 416), (2, 197, 230), (1, 256, 160)))


def whisper() -> list[Model]:
    load = partial(pretrained, "WhisperForConditionalGeneration", "openai/whisper-tiny")

    def prompt(batch: int, length: int, frames: int) -> Feeds:
        return {"input_ids": tokens(batch, length), "audio": normal(batch, frames, 384)}

    def decode(net: Any, ids: Any, audio: Any) -> Any:
        states = net.model.decoder(ids, ids.new_ones(ids.shape), audio, use_cache=False)
        return net.proj_out(states.last_hidden_state)

    spectra = [{"spectrum": normal(batch, 80, 3000)} for batch in (1, 2, 3)]
    encoder = Network(
        lambda: load().model.encoder,
        lambda net, spectrum: net(spectrum).last_hidden_state,
        spectra[1],
        {"spectrum": {0: "batch"}},
        ["audio"],
    )
    axes = {"input_ids": BY_TOKEN, "audio": {0: "batch", 1: "frames"}}
    decoder = Network(load, decode, prompt(2, 5, 30), axes)
    prompts = [prompt(1, 16, 1500), prompt(1, 1, 1500), prompt(3, 7, 211)]
    return exported("whisper-encoder", encoder, spectra) + exported(
        "whisper-decoder", decoder, prompts
    )


def piper() -> list[Model]:
    def phonemes(length: int) -> Feeds:
        return {
            "input": tokens(1, length) % 100 + 14,
            "input_lengths": np.array([length]),
            "scales": np.array([0, 1, 0], np.float32),  # of noise, of durations, of their noise
        }

    file = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    fetch = partial(published, "rhasspy/piper-voices", file)
    return [Model("piper", fetch, [phonemes(length) for length in (50, 3, 121)])]


def models(names: list[str]) -> list[Model]:
    """Those whose names start with one of `names`, or all."""
    families = (minilm, distilbert, distilgpt2, resnet18, resnet50, vit, detr, whisper, piper)
    every = [model for family in families for model in family()]
    for name in names:
        if not any(model.name.startswith(name) for model in every):
            raise SystemExit(f"no model {name}; there are {', '.join(m.name for m in every)}")
    return [model for model in every if not names or model.name.startswith(tuple(names))]


def size_of(feeds: Feeds) -> str:
    return "x".join(map(str, next(iter(feeds.values())).shape))


def input_options(feeds: Feeds, folder: Path) -> list[str]:
    """Saves the inputs there, and gives the options by which tgraph-run reads them."""
    for name, value in feeds.items():
        np.save(folder / name, value)
    return [f"--input={name}={folder / name}.npy" for name in feeds]
