import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from bimloc_ros.geometry.rays import Rays
from bimloc_training.render.shapes import box


@given(st.integers(0, 2**32 - 1), st.integers(1, 150))
def test_the_first_hit_is_that_of_trying_every_triangle(seed, count):
    rng = np.random.default_rng(seed)
    triangles = rng.normal(0, 2, (count, 1, 3)) + rng.normal(size=(count, 3, 3))
    origins, directions = rng.normal(size=(2, 30, 3))
    for origin, direction, distance in zip(
        origins, directions, Rays(triangles).cast(origins, directions)[0], strict=True
    ):
        sides = np.dstack(
            [*(triangles[:, corner] - triangles[:, 0] for corner in (1, 2)), np.tile(-direction, (count, 1))]
        )
        u, v, along = np.linalg.solve(sides, (origin - triangles[:, 0])[..., None])[..., 0].T
        np.testing.assert_allclose(distance, along[(u > 0) & (v > 0) & (u + v < 1) & (along > 0)].min(initial=np.inf))


@given(st.integers(0, 2**32 - 1), st.floats(0, 4))
def test_a_short_ray_hits_only_what_is_within_its_reach(seed, within):
    rng = np.random.default_rng(seed)
    rays, aims = Rays(rng.normal(0, 2, (80, 1, 3)) + rng.normal(size=(80, 3, 3))), rng.normal(size=(2, 30, 3))
    (distances, faces), (short_distances, short_faces) = rays.cast(*aims), rays.cast(*aims, within=within)
    np.testing.assert_array_equal(short_distances, np.where(distances < within, distances, np.inf))
    np.testing.assert_array_equal(short_faces, np.where(distances < within, faces, -1))


def test_no_ray_slips_through_the_seams_of_a_closed_room():
    directions = np.array([step for step in np.ndindex(3, 3, 3) if step != (1, 1, 1)]) - 1.0
    hits = Rays(box((2, 2, 2), (900, 900, -1))).hits(np.array([900.0, 900, 0]), directions)
    np.testing.assert_allclose(hits.distances, 1)
    assert (np.einsum("ij,ij->i", hits.normals, directions) < 0).all()


def test_no_triangles_and_many_copies_of_one():
    up = np.array([[0, 0, 1.0]])
    assert Rays(np.empty((0, 3, 3))).cast(0 * up, up)[1] == -1
    assert Rays(np.tile([[-1, -1, 2], [1, -1, 2], [0, 1, 2]], (100, 1, 1))).cast(0 * up, up)[0] == 2
