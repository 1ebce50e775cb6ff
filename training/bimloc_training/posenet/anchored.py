"""The default head: it picks among anchor poses, and regresses the offset from them.

A plain regressor answers with a point between two places that look alike. This one answers with either,
so that its dropout samples jump between them and show the doubt.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from bimloc_training.posenet.network import POINT_GRID, Network, Targets

_WIDTH, _HIDDEN, _OFFSET_RANK = 96, 512, 32
_POOLED = (3, 4)
_SHARPNESS = 3.0
_ANCHOR_REACH_M = 0.75
LEVER_M = 2.5  # Poses are compared by their positions and by the ends of axes that are this long.


class AnchoredNetwork(Network):
    dropout = 0.2
    anchors: Tensor
    pooling: Tensor

    def __init__(self, trunk: nn.Module, feature_shape: torch.Size, anchors: Tensor, scale_m: float) -> None:
        super().__init__()
        channels, *grid = feature_shape
        code = _WIDTH * _POOLED[0] * _POOLED[1]
        self.trunk, self.scale_m = trunk, scale_m
        self.mask_shapes = (code,), (_HIDDEN,)
        self.register_buffer("anchors", anchors)
        cells = torch.eye(grid[0] * grid[1]).view(-1, *grid)
        self.register_buffer("pooling", functional.adaptive_avg_pool2d(cells, _POOLED).flatten(1))
        self.entry = nn.Sequential(nn.Conv2d(channels, _WIDTH, 1), nn.BatchNorm2d(_WIDTH))
        self.place = nn.Parameter(0.1 * torch.randn(1, _WIDTH, *grid))
        self.blocks = nn.ModuleList(
            nn.Sequential(
                nn.Conv2d(_WIDTH, _WIDTH, 5, padding=2, groups=_WIDTH),
                nn.BatchNorm2d(_WIDTH),
                nn.Conv2d(_WIDTH, 2 * _WIDTH, 1),
                nn.ReLU(),
                nn.Conv2d(2 * _WIDTH, _WIDTH, 1),
            )
            for _ in range(2)
        )
        self.exit = nn.Sequential(nn.Conv2d(_WIDTH, _WIDTH, 1), nn.BatchNorm2d(_WIDTH), nn.ReLU())
        self.points = nn.Conv2d(_WIDTH, 3, 1)
        self.hidden = nn.Linear(code, _HIDDEN)
        self.choice = nn.Linear(_HIDDEN, len(anchors) + 1)  # The last stands for every other building.
        offsets = nn.Linear(_OFFSET_RANK, anchors.numel(), bias=False)
        nn.init.zeros_(offsets.weight)
        self.offsets = nn.Sequential(nn.Linear(_HIDDEN, _OFFSET_RANK), offsets)

    def _encode(self, features: Tensor) -> tuple[Tensor, Tensor]:
        cells = self.entry(functional.dropout2d(features, 0.1, self.training)) + self.place
        for block in self.blocks:
            cells = cells + block(cells)
        # Less about the mean of a rectified normal, so that dropout disturbs the signal and not a constant.
        return cells, 3 * ((self.exit(cells).flatten(2) @ self.pooling).flatten(1) - 0.4)

    def _decide(self, code: Tensor, first_mask: Tensor, second_mask: Tensor) -> tuple[Tensor, Tensor]:
        hidden = functional.relu(self.hidden(code * first_mask)) * second_mask
        units = self.anchors.new_tensor([1 / self.scale_m] * 3 + [1 / LEVER_M] * 6)
        return self.choice(hidden), self.anchors + 0.1 * units * self.offsets(hidden).view(len(hidden), -1, 9)

    def sample(self, features: Tensor, first_mask: Tensor, second_mask: Tensor) -> tuple[Tensor, Tensor]:
        _, code = self._encode(features)
        logits, candidates = self._decide(code, first_mask, second_mask)
        weights = (_SHARPNESS * logits[:, None, :-1]).softmax(dim=-1)
        return (weights @ candidates).flatten(1), functional.relu(self.hidden(code))

    def loss(self, features: Tensor, targets: Targets) -> Tensor:
        cells, code = self._encode(features)
        logits, candidates = self._decide(code, *self.draw_masks(len(code)))
        metres = self.anchors.new_tensor([self.scale_m] * 3 + [LEVER_M] * 6)
        truth, in_site = targets.poses[:, None], targets.in_site[:, None]
        closeness = -((self.anchors - truth) * metres).square().sum(dim=-1) / (2 * _ANCHOR_REACH_M**2)
        shares = closeness.softmax(dim=1) * in_site
        choosing = functional.cross_entropy(logits.float(), torch.cat([shares, ~in_site], dim=1))
        refining = (shares * ((candidates.float() - truth) * metres).norm(dim=-1)).sum(dim=1).mean()
        # Naming the point that each cell shows gives far more to learn from an image than its pose alone.
        points = functional.interpolate(self.points(cells).float(), POINT_GRID, mode="bilinear")
        misses = (points - targets.points.nan_to_num()).norm(dim=1).clamp(max=3) * targets.points[:, 0].isfinite()
        return choosing + refining + 2 * misses.mean()
