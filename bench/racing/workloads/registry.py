"""The list of workloads, and what their definitions share."""

from collections.abc import Callable
from dataclasses import dataclass

from torch import Tensor, nn, randn

Case = tuple[Callable[..., Tensor], list[Tensor]]


@dataclass(frozen=True)
class Workload:
    group: str
    build: Callable[[], Case]


WORKLOADS: dict[str, Workload] = {}


def workload(group: str) -> Callable[[Callable[[], Case]], Callable[[], Case]]:
    def register(build: Callable[[], Case]) -> Callable[[], Case]:
        WORKLOADS[build.__name__] = Workload(group, build)
        return build

    return register


def calibrated(net: nn.Module, *shape: int) -> Case:
    """A network whose batch norms have seen data, so that activations stay near 1."""
    for layer in net.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.momentum = None
            layer.weight.uniform_(0.5, 1)
            layer.bias.uniform_(-0.2, 0.2)
        elif isinstance(layer, nn.Conv2d) and layer.bias is None:
            # onnxscript 0.5 mixes up the biases it has to create when it folds batch norms.
            layer.bias = nn.Parameter(0.1 * randn(layer.out_channels))
    net.train()(randn(4, *shape[1:]))
    return net, [randn(shape)]


def vision(name: str) -> Case:
    import torchvision

    return calibrated(torchvision.models.get_model(name), 1, 3, 224, 224)


class HiddenState(nn.Module):
    def __init__(self, net: nn.Module) -> None:
        super().__init__()
        self.net = net

    def forward(self, x: Tensor) -> Tensor:
        return self.net(x).last_hidden_state
