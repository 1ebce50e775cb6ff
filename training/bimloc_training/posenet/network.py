"""What every preset's network offers to training and export."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

POINT_GRID = (12, 16)


@dataclass(frozen=True)
class Targets:
    """The truth for a batch. Positions and points are less the site's centre, over its scale."""

    poses: Tensor  # (B, 9) position, x axis and z axis
    quaternions: Tensor  # (B, 4)
    points: Tensor  # (B, 3, *POINT_GRID) what each cell of the image shows; NaN where that is unknown.
    in_site: Tensor  # (B,) false for a view of another building, whose pose means nothing.


class Network(nn.Module):
    """A trunk, and a head with two dropout layers. Their masks are inputs, since an export drops nn.Dropout."""

    trunk: nn.Module
    dropout: float
    mask_shapes: tuple[tuple[int, ...], tuple[int, ...]]

    def loss(self, features: Tensor, targets: Targets) -> Tensor:
        raise NotImplementedError

    def sample(self, features: Tensor, first_mask: Tensor, second_mask: Tensor) -> tuple[Tensor, Tensor]:
        """From one image's features: a pose as in Targets for each row of the masks, and (1, D) what the head saw."""
        raise NotImplementedError

    def draw_masks(self, count: int) -> list[Tensor]:
        device = next(self.parameters()).device
        draws = (torch.rand(count, *shape, device=device) for shape in self.mask_shapes)
        return [(draw >= self.dropout) / (1 - self.dropout) for draw in draws]
