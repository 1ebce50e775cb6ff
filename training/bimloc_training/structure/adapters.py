"""Low-rank changes to the trunk's weights, which are all that we train of it and ship."""

import torch
from torch import Tensor, nn
from torch.nn.utils import parametrize

_RANK = 16


class Adapters(nn.ModuleList):
    """One for each linear layer of a trunk, which is frozen and acts through them from here on."""

    def __init__(self, trunk: nn.Module) -> None:
        layers = [layer for layer in trunk.requires_grad_(False).modules() if isinstance(layer, nn.Linear)]
        super().__init__(_Adapter(*layer.weight.shape) for layer in layers)
        for layer, adapter in zip(layers, self, strict=True):
            parametrize.register_parametrization(layer, "weight", adapter)


def merge_adapters(trunk: nn.Module) -> None:
    """Fold them into the weights, so that they cost no time."""
    for layer in list(filter(parametrize.is_parametrized, trunk.modules())):
        parametrize.remove_parametrizations(layer, "weight")


class _Adapter(nn.Module):
    def __init__(self, outputs: int, inputs: int) -> None:
        super().__init__()
        self.up = nn.Parameter(torch.zeros(outputs, _RANK))
        self.down = nn.Parameter(torch.randn(_RANK, inputs) / inputs**0.5)

    def forward(self, weight: Tensor) -> Tensor:
        return torch.addmm(weight, self.up, self.down)
