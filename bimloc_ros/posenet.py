"""The Bayesian PoseNet at run time: the trunk once, the head once for each dropout mask."""

from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from bimloc_ros import poses
from bimloc_ros.backends import Network, open_backend
from bimloc_ros.calibration import Calibration
from bimloc_ros.camera import Camera
from bimloc_ros.estimate import Estimate
from bimloc_ros.preprocessing import InputKind, network_input, warp_between
from bimloc_ros.site import read_arrays, read_record

SPEC, NETWORK, ARRAYS = "posenet.json", "network.onnx", "arrays.npz"
SAMPLES = 40
MASKS = ("first_mask", "second_mask")
OUTPUTS = ("samples", "descriptor")
_DIRECTIONS = 64
_NEIGHBOURS = 12
_LEAST_COVERAGE = 0.4


class Spec(BaseModel, frozen=True):
    preset: str
    input: InputKind
    camera: Camera  # The network's.
    source_camera: Camera  # The one given to `bimloc render`.
    centre_m: tuple[float, float, float]  # A position is the network's output times the scale, plus the centre.
    scale_m: float
    dropout: float
    calibration: Calibration


@dataclass(frozen=True)
class Memory:
    """What the head saw in its training views, along the main directions in which that varies."""

    mean: np.ndarray  # (D,)
    directions: np.ndarray  # (D, 64)
    site_views: np.ndarray  # (N, 64)
    site_poses: np.ndarray  # (N, 4, 4)
    other_views: np.ndarray  # (M, 64), of made-up buildings.

    @classmethod
    def of(cls, descriptors: np.ndarray, truths: np.ndarray, in_site: np.ndarray) -> "Memory":
        mean = descriptors.mean(axis=0)
        unit = _unit(descriptors - mean)
        directions = np.ascontiguousarray(np.linalg.eigh(unit.T @ unit)[1][:, -_DIRECTIONS:])
        return cls(mean, directions, unit[in_site] @ directions, truths[in_site], unit[~in_site] @ directions)

    def similarities(self, descriptor: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Cosines to the site's views and to the others. What lies off the main directions lowers them all."""
        # einsum, unlike a matrix product, wakes no BLAS threads to compete with the network's.
        view = np.einsum("d,dk->k", _unit(descriptor - self.mean), self.directions)
        return np.einsum("nk,k->n", self.site_views, view), np.einsum("nk,k->n", self.other_views, view)


def _unit(rows: np.ndarray) -> np.ndarray:
    return rows / (np.linalg.norm(rows, axis=-1, keepdims=True) + np.float32(1e-9))


@dataclass(frozen=True)
class Reading:
    """The network's answer before calibration."""

    pose: np.ndarray
    scatter: np.ndarray  # 6 x 6 covariance of the dropout samples.
    # Similarity to the nearest views of the site; the same for other buildings; the share of the former
    # that were taken near this pose; and the logarithm of the samples' spread.
    signs: np.ndarray

    @classmethod
    def of(cls, samples: np.ndarray, descriptor: np.ndarray, memory: Memory) -> "Reading":
        pose, scatter = poses.mean_and_covariance(samples)
        here, elsewhere = memory.similarities(descriptor)
        nearest = np.argpartition(-here, min(_NEIGHBOURS, len(here) - 1))[:_NEIGHBOURS]
        elsewhere = np.sort(elsewhere)[-_NEIGHBOURS:]
        support = poses.is_near(memory.site_poses[nearest], pose, 1.5 * poses.WRONG_M, 1.5 * poses.WRONG_DEG)
        spread = scatter.diagonal() @ np.repeat([poses.WRONG_M**-2, np.radians(poses.WRONG_DEG) ** -2], 3)
        return cls(
            pose,
            scatter,
            np.array([here[nearest].mean(), elsewhere.mean(), support.mean(), np.log(spread + 1e-3)]),
        )

    def judged(self, calibration: Calibration, reason: str | None = None) -> Estimate:
        reason = reason or calibration.refusal(self.signs)
        return Estimate(self.pose, (calibration.refused if reason else calibration.accepted)(self.scatter), reason)


def sample_poses(samples: np.ndarray, centre_m: tuple[float, float, float], scale_m: float) -> np.ndarray:
    """(N, 4, 4) in the site frame, from the network's (N, 9) output."""
    sampled = poses.from_axes(samples)
    sampled[:, :3, 3] = sampled[:, :3, 3] * scale_m + centre_m
    return sampled


def read_network(folder: Path, dropout: float) -> tuple[Network, Memory]:
    arrays = read_arrays(folder / ARRAYS)
    # The masks are drawn once, at export, so that an image gets the same answer on every run and backend.
    masks = {name: arrays[name] / np.float32(1 - dropout) for name in MASKS}
    network = Network(folder / NETWORK, masks, arrays["image"], {name: arrays[name] for name in OUTPUTS})
    return network, Memory(*(arrays[field.name] for field in fields(Memory)))


class PoseNet:
    def __init__(self, folder: Path, backend: str = "auto") -> None:
        self.spec = read_record(folder / SPEC, Spec)
        network, self._memory = read_network(folder, self.spec.dropout)
        self.backend = open_backend(network, backend)

    def estimate(self, image: np.ndarray, camera: Camera) -> Estimate:
        spec = self.spec
        warp = warp_between(camera, spec.camera)
        outputs = self.backend.run(network_input(image, warp, spec.input)[None])
        samples = sample_poses(outputs["samples"], spec.centre_m, spec.scale_m)
        reading = Reading.of(samples, outputs["descriptor"][0], self._memory)
        if warp.coverage < _LEAST_COVERAGE:
            reason = f"this camera sees {warp.coverage:.0%} of the network's view; render and train for this camera"
            return reading.judged(spec.calibration, reason)
        return reading.judged(spec.calibration)
