"""The processes that torchrun starts. Without it, the team is this one process."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from datetime import timedelta
from pathlib import Path

import torch
from torch import Tensor, distributed

from bimloc_training.locking import locked

_PATIENCE = timedelta(hours=24)  # The others wait while the leader renders or computes features.


def size() -> int:
    return distributed.get_world_size() if distributed.is_initialized() else 1


def leads() -> bool:
    return share().start == 0


def share() -> slice:
    """This process's part of any list."""
    return slice(distributed.get_rank() if distributed.is_initialized() else 0, None, size())


@contextmanager
def working_on(folder: Path) -> Iterator[None]:
    """Joins the team, whose leader locks the folder."""
    with _joined(), locked(folder) if leads() else nullcontext():
        yield


@contextmanager
def _joined() -> Iterator[None]:
    if not distributed.is_torchelastic_launched():
        yield
        return
    if torch.cuda.is_available():
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    distributed.init_process_group("nccl" if torch.cuda.is_available() else "gloo", timeout=_PATIENCE)
    yield
    distributed.destroy_process_group()


@contextmanager
def leader_first() -> Iterator[None]:
    """The others run the block after the leader, and find its files finished."""
    if not leads():
        distributed.barrier()
    yield
    if leads() and size() > 1:
        distributed.barrier()


def average(tensors: Iterable[Tensor]) -> None:
    if size() > 1:
        parts = list(tensors)
        flat = torch.cat([part.detach().flatten() for part in parts]) / size()
        distributed.all_reduce(flat)
        for part, mean in zip(parts, flat.split([part.numel() for part in parts]), strict=True):
            part.detach().copy_(mean.view(part.shape))
