"""Two ways to feed training: fresh images through the trunk, or its features, computed once and kept on disk."""

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.utils.data import DataLoader

from bimloc_ros.console import Track
from bimloc_ros.threads import cores
from bimloc_training import team
from bimloc_training.posenet.examples import Examples, Shard
from bimloc_training.records import Fields, cached_records, inputs_of, records, shuffled, through_trunk

BATCH = 64
_MIXED_SHARDS = 32


def view_count(shards: list[Shard]) -> int:
    return sum(dataset.views_in(number) for dataset, number in shards)


class Images:
    """Every epoch shades each view anew."""

    def __init__(self, examples: Examples, shards: list[Shard], augment: bool) -> None:
        self._examples, self._shards, self._augment = examples, shards, augment
        self._epoch = 0
        self.steps = math.ceil(view_count(shards) / BATCH)

    def __getitem__(self, index: int) -> np.ndarray:
        rng = np.random.default_rng([self._epoch, index])
        return records(self._examples.read(self._shards[index], rng, self._augment))

    def batches(self, epoch: int, share: slice = slice(None)) -> Iterator[np.ndarray]:
        self._epoch, rng = epoch, np.random.default_rng(epoch)
        order = rng.permutation(len(self._shards)).tolist()[share]
        workers = max(cores() // team.size() - 1, 1) if torch.cuda.is_available() else 0
        waiting = []
        loader: DataLoader = DataLoader(self, None, sampler=order, num_workers=workers, collate_fn=np.asarray)  # type: ignore[arg-type]
        for done, shard in enumerate(loader, start=1):
            waiting.append(shard)
            if done % _MIXED_SHARDS == 0 or done == len(order):
                mixed = rng.permutation(np.concatenate(waiting))
                usable = len(mixed) if done == len(order) else len(mixed) // BATCH * BATCH
                yield from (mixed[start : start + BATCH] for start in range(0, usable, BATCH))
                waiting = [mixed[usable:]]


class Features:
    def __init__(
        self, examples: Examples, shards: list[Shard], augment: bool, trunk: nn.Module, path: Path, track: Track
    ) -> None:
        def extract(index: int) -> Fields:
            return through_trunk(trunk, examples.read(shards[index], np.random.default_rng([0, index]), augment))

        trunk.eval()
        self._records = cached_records(path, extract, [view_count([shard]) for shard in shards], track)
        self.steps = math.ceil(len(self._records) / BATCH)

    def batches(self, epoch: int, share: slice = slice(None)) -> Iterator[np.ndarray]:
        return shuffled(self._records, BATCH, epoch, share)


Feed = Images | Features


def features_of(network_trunk: nn.Module, feed: Feed, batch: np.ndarray, device: torch.device) -> torch.Tensor:
    inputs = inputs_of(batch, device)
    return inputs if isinstance(feed, Features) else network_trunk(inputs)
