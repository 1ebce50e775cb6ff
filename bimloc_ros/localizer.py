"""From an image to a pose with a covariance, or to a refusal."""

from pathlib import Path

import numpy as np

from bimloc_ros.camera import Camera
from bimloc_ros.errors import BimlocError
from bimloc_ros.estimate import Estimate
from bimloc_ros.images import read_image
from bimloc_ros.posenet import PoseNet
from bimloc_ros.site import Site

ESTIMATORS = ("auto", "posenet")


class Localizer:
    def __init__(self, site: Path | str, *, estimator: str = "auto", backend: str = "auto") -> None:
        if estimator not in ESTIMATORS:
            raise BimlocError(f"no estimator {estimator!r}; choose from {', '.join(ESTIMATORS)}")
        self.site = Site.open(site)
        if not self.site.posenet.exists():
            raise BimlocError(f"site {site} has no network yet; run `bimloc render` and `bimloc train` on it")
        self._posenet = PoseNet(self.site.posenet, backend)

    @property
    def backend(self) -> str:
        return self._posenet.backend.name

    def update(self, image: np.ndarray, camera: Camera | None = None) -> Estimate:
        """Locate an 8-bit RGB or grey image. `camera` defaults to the one that the site was rendered for."""
        if image.dtype != np.uint8 or not image.size or image.ndim < 2 or image.shape[2:] not in ((), (3,)):
            raise BimlocError(f"an image must be uint8, H x W or H x W x 3 (RGB), not {image.dtype} {image.shape}")
        if camera is None:
            camera = self._posenet.spec.source_camera
            if image.shape[1::-1] != camera.size:
                raise BimlocError(
                    f"the image is {image.shape[1]} x {image.shape[0]}, not from the {camera.width} x {camera.height} "
                    "camera that the site was rendered for; give its camera's calibration (--camera)"
                )
        return self._posenet.estimate(image, camera.matched_to(image))

    def update_from_file(self, path: Path | str, camera: Camera | None = None) -> Estimate:
        image = read_image(path)
        try:
            return self.update(image, camera)
        except BimlocError as error:
            raise BimlocError(f"{path}: {error}") from error
