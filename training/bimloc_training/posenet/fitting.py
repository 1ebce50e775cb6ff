"""The training loop, with a checkpoint and a row of the curves after each epoch."""

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from matplotlib.figure import Figure
from safetensors import safe_open
from safetensors.torch import load_file, save_file

from bimloc_ros import poses
from bimloc_ros.errors import BimlocError
from bimloc_ros.files import staged
from bimloc_ros.posenet import sample_poses
from bimloc_training.posenet.examples import Examples
from bimloc_training.posenet.feeds import Features, Feed, features_of
from bimloc_training.posenet.network import Network
from bimloc_training.work import Track

CHECKPOINT, CURVES = "checkpoint.safetensors", "curves.png"
_HEAD_RATE, _TRUNK_RATE, _ADAGRAD_RATE = 2e-3, 5e-5, 1e-3
_WARM_UP = 0.08


@dataclass(frozen=True)
class Answers:
    """A network's raw answers to a set of views."""

    samples: np.ndarray  # (N, masks, 4, 4)
    seen: np.ndarray  # (N, D)
    truths: np.ndarray  # (N, 4, 4)
    in_site: np.ndarray  # (N,)


@dataclass(frozen=True)
class Fitting:
    network: Network
    examples: Examples
    device: torch.device
    folder: Path
    track: Track

    def run(self, training: Feed, validation: Feed, epochs: int, adagrad: bool) -> None:
        trunk = [] if isinstance(training, Features) else list(self.network.trunk.parameters())
        head = [weight for name, weight in self.network.named_parameters() if not name.startswith("trunk.")]
        optimiser: torch.optim.Optimizer
        if adagrad:
            optimiser = torch.optim.Adagrad(head + trunk, _ADAGRAD_RATE)
        else:
            optimiser = torch.optim.AdamW([{"params": head}, {"params": trunk}], weight_decay=0.05)
        on_gpu = self.device.type == "cuda"
        scaler = torch.amp.GradScaler(enabled=on_gpu)
        history = self._resume(optimiser)
        for epoch in range(len(history), epochs):
            torch.manual_seed(epoch)
            self.network.train()
            losses = []
            for step, batch in enumerate(
                self.track(training.batches(epoch), f"Epoch {epoch + 1} of {epochs}", training.steps)
            ):
                progress = (epoch + (step + 0.5) / training.steps) / epochs
                for group, rate in zip(
                    optimiser.param_groups, () if adagrad else (_HEAD_RATE, _TRUNK_RATE), strict=False
                ):
                    group["lr"] = rate * min(progress / _WARM_UP, (1 + math.cos(math.pi * progress)) / 2)
                with torch.autocast(self.device.type, torch.float16, enabled=on_gpu):
                    features = features_of(self.network.trunk, training, batch, self.device)
                    loss = self.network.loss(features, self.examples.targets(batch, self.device))
                optimiser.zero_grad()
                scaler.scale(loss).backward()
                scaler.step(optimiser)
                scaler.update()
                losses.append(loss.detach())
            history.append({"loss": float(torch.stack(losses).nanmean()), **self._validate(validation)})
            self._save(optimiser, history)

    def answers(self, feed: Feed, masks: list[torch.Tensor], limit: float = math.inf) -> Answers:
        self.network.eval()
        rows: list[tuple] = []
        with torch.inference_mode():
            for batch in feed.batches(0):
                if len(rows) >= limit:
                    break
                features = features_of(self.network.trunk, feed, batch, self.device)
                for record, one in zip(batch, _one_by_one(features), strict=True):
                    samples, seen = (output.cpu().numpy() for output in self.network.sample(one, *masks))
                    sampled = sample_poses(samples, self.examples.centre_m, self.examples.scale_m)
                    rows.append((sampled, seen[0], record["pose"].copy(), record["in_site"]))
        return Answers(*map(np.array, zip(*rows, strict=True)))

    def _validate(self, feed: Feed) -> dict[str, float]:
        answers = self.answers(feed, [torch.ones_like(mask) for mask in self.network.draw_masks(1)])
        if not np.isfinite(answers.samples).all():
            raise BimlocError("training diverged; check the weights and --beta")
        metres, degrees = poses.errors(answers.samples[answers.in_site, 0], answers.truths[answers.in_site])
        return {"median error (m)": float(np.median(metres)), "median error (°)": float(np.median(degrees))}

    def _save(self, optimiser: torch.optim.Optimizer, history: list[dict[str, float]]) -> None:
        tensors = {f"network/{name}": value for name, value in self.network.state_dict().items()}
        for index, state in optimiser.state_dict()["state"].items():
            tensors |= {f"{index}/{name}": value for name, value in state.items()}
        with staged(self.folder / CHECKPOINT) as draft:
            save_file(
                {name: value.contiguous() for name, value in tensors.items()},
                draft,
                {"history": json.dumps(history)},
            )
        figure = Figure(figsize=(12, 3.5), layout="constrained")
        for axes, name in zip(figure.subplots(1, 3), history[0], strict=True):
            axes.plot(range(1, len(history) + 1), [row[name] for row in history], marker=".")
            axes.set(
                xlabel="epoch",
                title=f"training {name}" if name == "loss" else f"validation {name}",
                ylim=(0, None),
            )
        with staged(self.folder / CURVES) as draft:
            figure.savefig(draft)

    def _resume(self, optimiser: torch.optim.Optimizer) -> list[dict[str, float]]:
        path = self.folder / CHECKPOINT
        if not path.exists():
            return []
        owners: dict[str, dict[str, torch.Tensor]] = {}
        for key, value in load_file(path).items():
            owner, name = key.split("/")
            owners.setdefault(owner, {})[name] = value
        self.network.load_state_dict(owners.pop("network"))
        optimiser.load_state_dict({**optimiser.state_dict(), "state": {int(index): owners[index] for index in owners}})
        with safe_open(path, "pt") as checkpoint:
            return json.loads(checkpoint.metadata()["history"])


def _one_by_one(features: torch.Tensor | list[torch.Tensor]) -> Iterator:
    if isinstance(features, torch.Tensor):
        return iter(features.split(1))
    return zip(*(stage.split(1) for stage in features), strict=True)
