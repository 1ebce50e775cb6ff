"""The node's start, and what it adds to the Localizer's time."""

import time
from pathlib import Path

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray

from bimloc_ros.camera import Camera
from bimloc_ros.errors import BimlocError
from bimloc_training.bench.timing import median_ms
from bimloc_training.simulation.live import Feeder, running_node

_FRAMES = 9  # Each waits for the diagnostics, which come once a second.


def time_node(site: Path, images: list[np.ndarray], camera: Camera, backend: str) -> dict[str, float]:
    """What is added runs from the sender's call to publish until it hears the answer, less the node's `locating_ms`."""
    start, added, sending = time.perf_counter(), [], []
    with running_node(site, backend=backend) as feeder:
        feeder.set_camera(camera)
        feeder.round_trip_s(images[0])
        start_s = round(time.perf_counter() - start, 2)
        reports = feeder.listen(DiagnosticArray, "/diagnostics")
        for answered, image in enumerate(images[:_FRAMES], start=2):
            added.append(feeder.round_trip_s(image) - _locating_s(feeder, reports, answered))
            sending.append(feeder.publishing_s)
    size = f"{camera.height}p"
    return {
        f"node_first_answer_{size}_s": start_s,
        f"node_adds_{size}_ms": median_ms(added),
        f"of_that_sending_{size}_ms": median_ms(sending),
    }


def _locating_s(feeder: Feeder, reports: list[DiagnosticArray], answered: int) -> float:
    def facts() -> dict[str, str]:
        return {fact.key: fact.value for fact in reports[-1].status[0].values}

    if not feeder.wait(lambda: reports and int(facts()["accepted"]) + int(facts()["refused"]) >= answered, 10):
        raise BimlocError("the node lost a frame; run the benchmark again")
    return float(facts()["locating_ms"]) / 1000
