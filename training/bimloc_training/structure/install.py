"""Gives a site what the structure estimator needs: the trunk, our head and the search index."""

import hashlib
import shutil
from dataclasses import asdict
from pathlib import Path

import numpy as np
import onnxruntime

from bimloc_ros.backends import IMAGE
from bimloc_ros.building import Building
from bimloc_ros.files import cache_folder, staged
from bimloc_ros.site import write_arrays
from bimloc_ros.structure.index import INDEX, Index
from bimloc_ros.structure.observer import HEAD, TRUNK

SHIPPED_HEAD = Path(__file__).with_name("head.onnx")
_TRUNK_VERSION = "dinov2-s-8-12-280x210"


def install_structure(folder: Path, building: Building, weights: Path | None) -> None:
    with staged(folder) as draft:
        draft.mkdir()
        for name, source in ((TRUNK, _exported_trunk(weights)), (HEAD, SHIPPED_HEAD)):
            shutil.copyfile(source, draft / f"{name}.onnx")
            write_arrays(draft / f"{name}.npz", _reference(source))
        write_arrays(draft / INDEX, asdict(Index.of(building)))


def _exported_trunk(weights: Path | None) -> Path:
    """Exported once for all sites, which spares later builds the import of torch."""
    origin = hashlib.sha256(weights.read_bytes()).hexdigest()[:16] if weights else "hub"
    path = cache_folder() / f"{_TRUNK_VERSION}-{origin}.onnx"
    if not path.exists():
        import torch

        from bimloc_ros.structure.prediction import IMAGE_SIZE
        from bimloc_training.export import save_onnx
        from bimloc_training.structure.network import make_trunk

        with staged(path) as draft:
            save_onnx(make_trunk(weights), {IMAGE: torch.zeros(1, 3, *IMAGE_SIZE[::-1])}, ["features"], draft)
    return path


def _reference(path: Path) -> dict[str, np.ndarray]:
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    image = np.random.default_rng(0).integers(4, size=session.get_inputs()[0].shape).astype(np.float32) / 4
    names = [output.name for output in session.get_outputs()]
    return {IMAGE: image, **dict(zip(names, session.run(names, {IMAGE: image}), strict=True))}
