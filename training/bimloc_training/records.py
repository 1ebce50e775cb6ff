"""Training examples as numpy records, and a file of them that an interrupted run can extend."""

import math
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

import numpy as np
import torch
from torch import nn

from bimloc_ros.console import Track
from bimloc_ros.threads import in_parallel


def records(fields: Mapping[str, np.ndarray]) -> np.ndarray:
    """One record for each row of the fields. The field `input`, which is most of it, is kept in half precision."""
    kinds = [(name, "f2" if name == "input" else rows.dtype, rows.shape[1:]) for name, rows in fields.items()]
    made = np.zeros(len(fields["input"]), np.dtype(kinds, align=True))
    for name, rows in fields.items():
        made[name] = rows
    return made


def inputs_of(batch: np.ndarray | Mapping[str, np.ndarray], device: torch.device) -> torch.Tensor:
    inputs = torch.from_numpy(np.ascontiguousarray(batch["input"])).to(device)
    return inputs.contiguous(memory_format=torch.channels_last).float()


def through_trunk(trunk: nn.Module, fields: Mapping[str, np.ndarray]) -> np.ndarray:
    """Records whose `input` is the trunk's features."""
    with torch.inference_mode():
        features = [trunk(part) for part in inputs_of(fields, next(trunk.parameters()).device).split(4)]
    return records({**fields, "input": torch.cat(features).cpu().numpy()})


def cached_records(path: Path, make: Callable[[int], np.ndarray], counts: list[int], track: Track) -> np.ndarray:
    """The records of `make(0)`, `make(1)` and so on, of which there are `counts`, read from disk as they are needed."""
    kind = make(0).dtype
    ends = np.cumsum([0, *counts]) * kind.itemsize
    threads = torch.get_num_threads()
    with path.open("ab") as file:
        done = int(np.searchsorted(ends, file.tell(), side="right")) - 1
        file.truncate(ends[done])
        torch.set_num_threads(1)  # One image for each core is faster than all cores on one image.
        try:
            with in_parallel(make, range(done, len(counts))) as made:
                for part in track(made, f"Computing {path.stem} features", len(counts) - done):
                    file.write(part.tobytes())
        finally:
            torch.set_num_threads(threads)
    return np.memmap(path, kind, "r")


def shuffled(all_records: np.ndarray, size: int, seed: int, share: slice = slice(None)) -> Iterator[np.ndarray]:
    order = np.random.default_rng(seed).permutation(len(all_records))
    return (all_records[chosen] for chosen in np.array_split(order, math.ceil(len(order) / size))[share])
