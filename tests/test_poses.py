from types import SimpleNamespace as Fields

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from bimloc_ros.errors import BimlocError
from bimloc_ros.geometry import poses
from bimloc_ros.robot.mounts import Mounts

seeds = st.integers(0, 2**32 - 1)


def random_pose(rng):
    return poses.compose(rng.normal(0, 3, 3), Rotation.from_quat(rng.normal(size=4)))


def test_a_camera_heading_along_y_and_pitched_down():
    pose = poses.camera_pose(np.array([1.0, 2, 3]), np.array([90.0, -30, 0]))
    np.testing.assert_allclose(pose[:3, 2], (0, np.sqrt(0.75), -0.5), atol=1e-12)
    np.testing.assert_allclose(pose[:3, 0], (1, 0, 0), atol=1e-12)


@given(seeds)
def test_mean_and_covariance_recover_a_known_spread_about_the_site_axes(seed):
    rng = np.random.default_rng(seed)
    centre, half = random_pose(rng), rng.normal(0, (0.5, 0.1, 0.2, 0.01, 0.02, 0.2), (20, 6))
    offsets = np.vstack([half, -half])
    mean, covariance = poses.mean_and_covariance(np.array([poses.moved(centre, offset) for offset in offsets]))
    np.testing.assert_allclose(mean, centre, atol=1e-9)
    np.testing.assert_allclose(covariance, np.cov(offsets.T), atol=1e-9)


@given(seeds)
def test_carried_covariance_matches_carried_samples(seed):
    rng = np.random.default_rng(seed)
    camera, mount, offsets = random_pose(rng), random_pose(rng), rng.normal(0, 1e-4, (30, 6))
    base, covariance = poses.carry(camera, offsets.T @ offsets, mount)
    moved = poses.difference(np.array([poses.moved(camera, offset) for offset in offsets]) @ mount, base)
    np.testing.assert_allclose(covariance, moved.T @ moved, atol=0.01 * np.abs(covariance).max())


@given(seeds, st.sampled_from([0, 1e-7, 0.5, 3.1, np.pi]))
def test_errors_measure_any_turn(seed, angle):
    rng = np.random.default_rng(seed)
    pose, offset = random_pose(rng), np.r_[3, 4, 0, Rotation.from_quat(rng.normal(size=4)).apply((angle, 0, 0))]
    np.testing.assert_allclose(poses.errors(poses.moved(pose, offset), pose), (5, np.degrees(angle)), atol=1e-9)


def transform(parent, child, pose):
    shift = Fields(**dict(zip("xyz", pose[:3, 3], strict=True)))
    turn = Fields(**dict(zip("xyzw", poses.rotation_of(pose).as_quat(), strict=True)))
    return Fields(
        header=Fields(frame_id=parent),
        child_frame_id=child,
        transform=Fields(translation=shift, rotation=turn),
    )


@given(seeds)
def test_mounts_chain_through_a_common_parent(seed):
    rng = np.random.default_rng(seed)
    base, mast, lens = (random_pose(rng) for _ in range(3))
    mounts = Mounts("base_link")
    mounts.add([transform("mast", "lens", lens), transform("/foot", "base", base), transform("foot", "mast", mast)])
    np.testing.assert_allclose(mast @ lens @ mounts.camera_from("lens", "base"), base, atol=1e-9)


def test_frames_that_are_not_joined_have_no_mount_even_in_a_loop():
    mounts = Mounts("base_link")
    mounts.add([transform("a", "lens", np.eye(4)), transform("lens", "a", np.eye(4))])
    with pytest.raises(BimlocError, match="no mount"):
        mounts.camera_from("lens", "base")
