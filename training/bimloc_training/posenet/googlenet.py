"""The paper's network: GoogLeNet with one main and two auxiliary pose regressors."""

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor, nn
from torch.nn import functional
from torchvision.models import GoogLeNet

from bimloc_training.posenet.network import Network, Targets

Maps = Tensor | list[Tensor]
CROP = 224
_AUXILIARY_WEIGHT = 0.3
_STAGES = (
    ("conv1", "maxpool1", "conv2", "conv3", "maxpool2", "inception3a", "inception3b", "maxpool3", "inception4a"),
    ("inception4b", "inception4c", "inception4d"),
    ("inception4e", "maxpool4", "inception5a", "inception5b"),
)


class Trunk(nn.Module):
    """Subtracts the site's mean image, crops, and returns the map after each stage."""

    mean_image: Tensor

    def __init__(self, googlenet: GoogLeNet, mean_image: Tensor) -> None:
        super().__init__()
        self.stages = nn.ModuleList(nn.Sequential(*(getattr(googlenet, name) for name in stage)) for stage in _STAGES)
        self.register_buffer("mean_image", mean_image)
        if len(mean_image) == 1:  # The same as showing it the one channel three times.
            first = googlenet.conv1.conv
            first.weight, first.in_channels = nn.Parameter(first.weight.detach().sum(dim=1, keepdim=True)), 1

    def forward(self, image: Tensor) -> list[Tensor]:
        slack = (size - CROP for size in image.shape[2:])
        top, left = (int(torch.randint(spare + 1, ())) if self.training else spare // 2 for spare in slack)
        maps = [2 * (image - self.mean_image)[..., top : top + CROP, left : left + CROP]]
        for stage in self.stages:
            maps.append(stage(maps[-1]))
        return maps[1:]


def beta_loss(predicted: Tensor, targets: Targets, scale_m: float, beta: float) -> Tensor:
    """‖x̂ − x‖ + β‖q̂ − q‖ of (B, 7) poses, against whichever of q and −q is nearer: both are the same rotation."""
    position, quaternion = predicted.float().split((3, 4), dim=1)
    turn = torch.minimum(*((quaternion - sign * targets.quaternions).norm(dim=1) for sign in (1, -1)))
    return (scale_m * (position - targets.poses[:, :3]).norm(dim=1) + beta * turn).mean()


def _axes_from_products() -> Tensor:
    """(16, 6): a rotation's x and z axes are linear in the products of its quaternion's parts, so alike for −q."""
    rotations = Rotation.from_quat(np.random.default_rng(0).normal(size=(32, 4)))
    products = np.einsum("ni,nj->nij", rotations.as_quat(), rotations.as_quat()).reshape(-1, 16)
    axes = rotations.as_matrix().transpose(0, 2, 1)[:, (0, 2)].reshape(-1, 6)
    return torch.tensor(np.linalg.lstsq(products, axes, rcond=1e-8)[0].round(6), dtype=torch.float32)


class BetaHead(Network):
    """The main regressor, on the last of a trunk's maps, which is 7 x 7."""

    dropout = 0.5
    axes_from_products: Tensor

    def __init__(self, channels: int, scale_m: float, beta: float) -> None:
        super().__init__()
        self.scale_m, self.beta, self.mask_shapes = scale_m, beta, ((channels, 49), (2048,))
        self.hidden, self.pose = nn.Linear(channels, 2048), nn.Linear(2048, 7)
        self.register_buffer("axes_from_products", _axes_from_products())

    def _regress(self, last_map: Tensor, first_mask: Tensor, second_mask: Tensor) -> Tensor:
        pooled = (last_map.flatten(2) * first_mask).mean(dim=2)
        return self.pose(functional.relu(self.hidden(pooled)) * second_mask)

    def sample(self, features: Maps, first_mask: Tensor, second_mask: Tensor) -> tuple[Tensor, Tensor]:
        regressed = self._regress(features[-1], first_mask, second_mask)
        position, quaternion = regressed[:, :3], regressed[:, 3:]
        axes = (quaternion[:, :, None] * quaternion[:, None]).flatten(1) @ self.axes_from_products
        return torch.cat([position, axes], dim=1), features[-1].flatten(2).mean(dim=2)

    def loss(self, features: Maps, targets: Targets) -> Tensor:
        predicted = self._regress(features[-1], *self.draw_masks(len(targets.poses)))
        return beta_loss(predicted, targets, self.scale_m, self.beta)


class PaperNetwork(BetaHead):
    def __init__(self, googlenet: GoogLeNet, mean_image: Tensor, scale_m: float, beta: float) -> None:
        super().__init__(1024, scale_m, beta)
        self.trunk = Trunk(googlenet, mean_image)
        self.auxiliaries = nn.ModuleList(
            nn.Sequential(
                *(nn.AvgPool2d(5, 3), nn.Conv2d(channels, 128, 1), nn.ReLU(), nn.Flatten()),
                *(nn.Linear(2048, 1024), nn.ReLU(), nn.Dropout(0.7), nn.Linear(1024, 7)),
            )
            for channels in (512, 528)
        )

    def loss(self, features: Maps, targets: Targets) -> Tensor:
        main = super().loss(features, targets)
        others = (head(side) for head, side in zip(self.auxiliaries, features, strict=False))
        return main + _AUXILIARY_WEIGHT * sum(beta_loss(each, targets, self.scale_m, self.beta) for each in others)
