"""Two ways to feed training: fresh images through the trunk, or its features, computed once and kept on disk."""

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.utils.data import DataLoader

from bimloc_training.posenet.examples import Examples, Shard, inputs_of, record_type, records
from bimloc_training.work import Track, cores, in_parallel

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
        return self._examples.read(self._shards[index], np.random.default_rng([self._epoch, index]), self._augment)

    def batches(self, epoch: int) -> Iterator[np.ndarray]:
        self._epoch, rng = epoch, np.random.default_rng(epoch)
        order = rng.permutation(len(self._shards)).tolist()
        workers = cores() - 1 if torch.cuda.is_available() else 0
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
    """Records are appended to one file, so an interrupted run goes on from the last whole shard."""

    def __init__(
        self,
        examples: Examples,
        shards: list[Shard],
        augment: bool,
        trunk: nn.Module,
        path: Path,
        track: Track,
    ) -> None:
        def extract(index: int) -> np.ndarray:
            images = examples.read(shards[index], np.random.default_rng([0, index]), augment)
            with torch.inference_mode():
                features = torch.cat([trunk(part) for part in inputs_of(images, torch.device("cpu")).split(4)])
            return records(features.numpy(), images["pose"], images["points"], images["in_site"])

        trunk.eval()
        kind = record_type(extract(0)["input"].shape[1:])
        ends = np.cumsum([0] + [view_count([shard]) for shard in shards]) * kind.itemsize
        threads = torch.get_num_threads()
        with path.open("ab") as file:
            done = int(np.searchsorted(ends, file.tell(), side="right")) - 1
            file.truncate(ends[done])
            torch.set_num_threads(1)  # One image for each core is faster than all cores on one image.
            try:
                with in_parallel(extract, range(done, len(shards))) as extracted:
                    for shard in track(extracted, f"Computing {path.stem} features", len(shards) - done):
                        file.write(shard.tobytes())
            finally:
                torch.set_num_threads(threads)
        self._records = np.memmap(path, kind, "r")
        self.steps = math.ceil(len(self._records) / BATCH)

    def batches(self, epoch: int) -> Iterator[np.ndarray]:
        for chosen in np.array_split(np.random.default_rng(epoch).permutation(len(self._records)), self.steps):
            yield self._records[chosen]


Feed = Images | Features


def features_of(network_trunk: nn.Module, feed: Feed, batch: np.ndarray, device: torch.device) -> torch.Tensor:
    inputs = inputs_of(batch, device)
    return inputs if isinstance(feed, Features) else network_trunk(inputs)
