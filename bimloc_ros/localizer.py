"""From an image to a pose with a covariance, or to a refusal."""

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np

from bimloc_ros import poses
from bimloc_ros.building import Building
from bimloc_ros.camera import Camera
from bimloc_ros.errors import BimlocError
from bimloc_ros.estimate import Estimate
from bimloc_ros.posenet import PoseNet
from bimloc_ros.site import Site
from bimloc_ros.structure.estimator import StructureEstimator

ESTIMATORS = ("auto", "posenet", "structure")
_DARKEST = 25  # The grey level that the brightest hundredth of an image must reach.
_LEAST_CONTRAST = 2.0  # Standard deviation, in grey levels.

log = logging.getLogger(__name__)


class Localizer:
    def __init__(
        self,
        site: Path | str,
        *,
        estimator: str = "auto",
        backend: str = "auto",
        storey: str | None = None,
        near: tuple[float, float, float] | None = None,
    ) -> None:
        """`storey`, and `near` as x, y and a radius in metres, tell where the camera is known to be."""
        if estimator not in ESTIMATORS:
            raise BimlocError(f"no estimator {estimator!r}; choose from {', '.join(ESTIMATORS)}")
        self.site = Site.open(site)
        self._allowed = _allowed_places(self.site.building, storey, near)
        has_posenet = self.site.posenet.exists()
        if estimator == "posenet" and not has_posenet:
            raise BimlocError(f"site {site} has no PoseNet; run `bimloc render` and `bimloc train` on it")
        self._posenet = PoseNet(self.site.posenet, backend) if has_posenet and estimator != "structure" else None
        self._structure = StructureEstimator(self.site, backend, self._allowed) if estimator != "posenet" else None
        log.info("backend: %s", ", ".join({part.backend.name for part in (self._posenet, self._structure) if part}))

    def update(
        self,
        image: np.ndarray,
        camera: Camera | None = None,
        *,
        odom_from_camera: np.ndarray | None = None,
        up: np.ndarray | None = None,
    ) -> Estimate:
        """Locate an 8-bit RGB or grey image.

        `odom_from_camera`, the optical frame's pose in any fixed frame with z up, joins the image to earlier ones.
        Without it the image stands alone, and `up`, a unit vector in the optical frame, gives its tilt if known.
        """
        camera = self._camera_for(image, camera)
        if reason := _unusable(image):
            return Estimate(reason=reason)
        estimates = []
        if self._posenet:
            estimates.append(self._within_hint(self._posenet.estimate(image, camera)))
        if self._structure:
            estimates.append(self._structure.estimate(image, camera, odom_from_camera, up))
        best, *others = sorted(estimates, key=lambda estimate: (not estimate.accepted, estimate.variance_m2))
        if any(other.accepted and not poses.is_near(other.pose, best.pose) for other in others):  # type: ignore[arg-type]
            return replace(best, reason="the PoseNet and the structure match disagree; turn towards another view")
        return best

    def warm_up(self) -> None:
        """Compile and load all that the first image would otherwise wait for."""
        self.update(
            np.random.default_rng(0).integers(256, size=(120, 160), dtype=np.uint8), Camera.centred(160, 120, 120)
        )

    def reset(self) -> None:
        """Forget earlier images, as when the odometry starts anew."""
        if self._structure:
            self._structure.reset()

    def _camera_for(self, image: np.ndarray, camera: Camera | None) -> Camera:
        if image.dtype != np.uint8 or not image.size or image.ndim < 2 or image.shape[2:] not in ((), (3,)):
            raise BimlocError(f"an image must be uint8, H x W or H x W x 3 (RGB), not {image.dtype} {image.shape}")
        if camera:
            return camera.matched_to(image)
        if self._posenet and image.shape[1::-1] == self._posenet.spec.source_camera.size:
            return self._posenet.spec.source_camera
        raise BimlocError(f"no calibration for this {image.shape[1]} x {image.shape[0]} image; give one with --camera")

    def _within_hint(self, estimate: Estimate) -> Estimate:
        if estimate.pose is None or self._allowed[self.site.building.places_under(estimate.pose[:3, 3])]:
            return estimate
        return replace(estimate, reason="the view seems to be from outside the given storey or area")


def _unusable(image: np.ndarray) -> str | None:
    sample = image[::8, ::8]
    if np.mean(sample > _DARKEST) < 0.01:
        return "the image is too dark; uncover the lens or turn on a light"
    if sample.std(axis=(0, 1)).max() < _LEAST_CONTRAST:
        return "the image is blank; step back from the wall"
    return None


def _allowed_places(building: Building, storey: str | None, near: tuple[float, float, float] | None) -> np.ndarray:
    allowed = np.ones(len(building.places), bool)
    if storey:
        names = [known.name for known in building.storeys]
        chosen = [index for index, name in enumerate(names) if name.casefold() == storey.strip().casefold()]
        if not chosen:
            raise BimlocError(f"no storey {storey!r}; choose from {', '.join(map(repr, names))}")
        allowed &= np.isin(building.place_storeys, chosen)
    if near:
        allowed &= np.linalg.norm(building.places[:, :2] - near[:2], axis=1) <= near[2]
    if not allowed.any():
        raise BimlocError("the site has no place for a camera in the given storey or area")
    return allowed
