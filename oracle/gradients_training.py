"""The losses, batch normalization in training, and the optimizers."""

import ctypes
import functools
from typing import Any

import torch
import torch.nn.functional as F
from cases import FLOAT, Arguments, Draw, Operation
from tgraph import Graph
from torch import Tensor

REDUCTIONS = {"loss_mean": "mean", "loss_sum": "sum", "loss_each": "none"}
STEPS = 20


def classifying(r: Draw) -> Arguments:
    logits = r.plain([*r.shape((1, 2), 1), r.length(1)])
    skips = r.flag()
    labels = r.between(-skips, logits.shape[-1] - 1, logits.shape[:-1], torch.int64)
    labels.view(-1)[0] = 0  # a mean needs something to count
    options = {
        "reduction": r.choice(list(REDUCTIONS)),
        "smoothing": r.choice([0, 0.1]),
        "skip_negative": skips,
    }
    return logits, r.between(0, 1, logits.shape) if r.random() < 0.3 else labels, options


def cross_entropy(logits: Tensor, targets: Tensor, o: dict[str, Any]) -> Tensor:
    is_soft = targets.is_floating_point()
    return F.cross_entropy(
        logits.movedim(-1, 1),
        targets.movedim(-1, 1) if is_soft else targets,
        ignore_index=-100 if is_soft else -1,
        reduction=REDUCTIONS[o["reduction"]],
        label_smoothing=o["smoothing"],
    )


def regressing(r: Draw) -> Arguments:
    shape = r.shape(least=1)
    return r.plain(shape), r.plain(shape), r.choice(list(REDUCTIONS))


def normalizing(r: Draw) -> Arguments:
    x = r.plain([r.length(4), r.length(1), *r.integers(r.randint(0, 2), 1, 7)])
    return x, None, None, r.plain(x.shape[1:2]), r.plain(x.shape[1:2]), 0.1, 1e-5


OPERATIONS = [
    Operation("cross_entropy", FLOAT, classifying, cross_entropy),
    Operation(
        "squared_error",
        FLOAT,
        regressing,
        lambda x, target, how: F.mse_loss(x, target, reduction=REDUCTIONS[how]),
    ),
    Operation(
        "batch_norm_training",
        FLOAT,
        normalizing,
        lambda *given: F.batch_norm(*given[:5], True, *given[5:]),
    ),
]

SGD = {"momentum": 0.9, "weight_decay": 0.1}
OPTIMIZERS: dict[str, tuple[str, dict[str, Any], Any]] = {
    "sgd": ("sgd", {}, torch.optim.SGD),
    "sgd_momentum": ("sgd", SGD, functools.partial(torch.optim.SGD, **SGD)),
    "sgd_nesterov": (
        "sgd",
        SGD | {"nesterov": True},
        functools.partial(torch.optim.SGD, **SGD, nesterov=True),
    ),
    "adam": ("adamw", {}, torch.optim.Adam),
    "adamw": (
        "adamw",
        {"beta1": 0.8, "beta2": 0.95, "epsilon": 1e-3, "weight_decay": 0.1},
        functools.partial(torch.optim.AdamW, betas=(0.8, 0.95), eps=1e-3, weight_decay=0.1),
    ),
}


def check(name: str) -> tuple[list[str], int]:
    """Trains a layer with batch normalization in both, at a rate that changes."""
    call, options, make_optimizer = OPTIMIZERS[name]
    r = Draw(name, torch.float64)
    x, labels = r.plain([9, 5]), r.between(0, 3, [9], torch.int64)
    weight, scale, mean, variance = r.plain([5, 4]), r.plain([4]), r.plain([4]), r.plain([4]).abs()
    with Graph() as g:
        model = getattr(g, call)(options)
        held = [g.parameter(model, f"p{i}", g.tensor(p)) for i, p in enumerate((weight, scale))]
        held += [g.model_state(model, f"s{i}", g.tensor(s)) for i, s in enumerate((mean, variance))]

        def loss_of(_: int) -> Any:
            y = g.matmul(g.tensor(x), held[0])
            y = g.batch_norm_training(y, held[2], held[3], held[1], None, 0.1, 1e-5)
            return g.cross_entropy(y, g.tensor(labels), None)

        callback = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p)(loss_of)
        objective = {"loss": ctypes.cast(callback, ctypes.c_void_p)}
        optimizer = make_optimizer([weight.requires_grad_(), scale.requires_grad_()])
        pairs = []
        for step in range(STEPS):
            optimizer.param_groups[0]["lr"] = rate = 0.1 / (1 + step)
            optimizer.zero_grad()
            y = F.batch_norm(x @ weight, mean, variance, scale, training=True)
            loss = F.cross_entropy(y, labels)
            loss.backward()
            optimizer.step()
            pairs.append((loss.new_tensor(g.train_step(model, objective, rate)), loss))
        pairs += zip(map(g.value, held), (weight, scale, mean, variance), strict=True)
    return [f"{a} should be {b}" for a, b in pairs if not torch.allclose(a, b, 1e-9, 1e-9)], STEPS
