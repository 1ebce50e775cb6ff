"""Runs a Localizer over image files, alone or as sequences with odometry."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from bimloc_ros.camera import Camera
from bimloc_ros.errors import BimlocError
from bimloc_ros.estimate import Estimate
from bimloc_ros.images import read_image
from bimloc_ros.localizer import Localizer
from bimloc_ros.pose_table import PoseTable


def locate_photos(
    localizer: Localizer, paths: Sequence[Path], camera: Camera | None, odometry: PoseTable | None = None
) -> Iterator[Estimate | BimlocError]:
    """An answer for each path, in the order given. An image that cannot be used costs no other its answer.

    With odometry, each answer draws on those of the given images that come earlier in the same sequence.
    """
    order = list(range(len(paths)))
    if odometry:
        rows = [odometry.row_of(path) for path in paths]
        order.sort(key=lambda number: (odometry.sequences.index(odometry.sequences[rows[number]]), rows[number]))
    answers: dict[int, Estimate | BimlocError] = {}
    sequence, due = None, 0
    for number in order:
        if odometry and odometry.sequences[rows[number]] != sequence:
            sequence = odometry.sequences[rows[number]]
            localizer.reset()
        try:
            image = read_image(paths[number])
            try:
                answers[number] = localizer.update(
                    image, camera, odom_from_camera=odometry.poses[rows[number]] if odometry else None
                )
            except BimlocError as error:
                raise BimlocError(f"{paths[number]}: {error}") from error
        except BimlocError as error:
            answers[number] = error
        while due in answers:
            yield answers.pop(due)
            due += 1
