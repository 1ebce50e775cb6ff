"""Training examples as numpy records, and a file of them that an interrupted run can extend."""

import math
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import nn

from bimloc_ros.console import Track
from bimloc_ros.threads import cores, in_parallel

Fields = Mapping[str, np.ndarray]


def records(fields: Fields) -> np.ndarray:
    """One record for each row of the fields. The field `input`, which is most of it, is 8-bit or half precision."""
    halved = {"input": "f2"} if fields["input"].dtype != np.uint8 else {}
    kinds = [(name, halved.get(name, rows.dtype), rows.shape[1:]) for name, rows in fields.items()]
    made = np.zeros(len(fields["input"]), np.dtype(kinds, align=True))
    for name, rows in fields.items():
        made[name] = rows
    return made


def inputs_of(batch: np.ndarray | Fields, device: torch.device) -> torch.Tensor:
    inputs = torch.from_numpy(np.ascontiguousarray(batch["input"])).to(device)
    floats = inputs.contiguous(memory_format=torch.channels_last).float()
    return floats / 255 if inputs.dtype == torch.uint8 else floats


def through_trunk(trunk: nn.Module, fields: Fields) -> Fields:
    """The same, with the trunk's features as `input`."""
    with torch.inference_mode():
        features = [trunk(part) for part in inputs_of(fields, next(trunk.parameters()).device).split(4)]
    return {**fields, "input": torch.cat(features).cpu().numpy()}


def cached_records(
    path: Path, make: Callable[[int], Fields], counts: list[int], track: Track, in_processes: bool = False
) -> np.ndarray:
    """The records of `make(0)`, `make(1)` and so on, of which there are `counts`, read from disk as they are needed."""
    kind = records(make(0)).dtype
    ends = np.cumsum([0, *counts]) * kind.itemsize
    threads = torch.get_num_threads()
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab") as file:
        done = int(np.searchsorted(ends, file.tell(), side="right")) - 1
        file.truncate(ends[done])
        pool = ProcessPoolExecutor(cores(), get_context("spawn"), cv2.setNumThreads, (1,)) if in_processes else None
        torch.set_num_threads(1)  # One image for each core is faster than all cores on one image.
        try:
            with in_parallel(make, range(done, len(counts)), pool) as made:
                for part in track(made, f"Making {path.stem} {path.suffix[1:]}", len(counts) - done):
                    file.write(records(part).data)
        finally:
            torch.set_num_threads(threads)
    return np.memmap(path, kind, "r")


def shuffled(all_records: np.ndarray, size: int, seed: int, share: slice = slice(None)) -> Iterator[np.ndarray]:
    order = np.random.default_rng(seed).permutation(len(all_records))
    return (all_records.take(chosen) for chosen in np.array_split(order, math.ceil(len(order) / size))[share])
