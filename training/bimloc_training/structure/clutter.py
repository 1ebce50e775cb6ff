"""More kinds of clutter than a site's renders have, since the structure network must serve every building."""

import numpy as np
from numpy.random import Generator
from scipy.spatial.transform import Rotation

from bimloc_training.render import props
from bimloc_training.render.props import Finish, Prop, Stock
from bimloc_training.render.shapes import box, lathe


def _cushion(size: np.ndarray | tuple, foot: tuple, roundness: float) -> np.ndarray:
    """From a box, at a roundness near 0, to a ball at 1."""
    angles = np.linspace(0.01, np.pi - 0.01, 7)
    ball = lathe(np.sin(angles), -np.cos(angles), 12)
    return (np.sign(ball) * np.abs(ball) ** roundness + (0, 0, 1)) / 2 * size + foot


def _any_finish(rng: Generator) -> Finish:
    return Finish(rng.choice([Finish.PLAIN, Finish.PICTURE, Finish.METAL, Finish.RIBBED], p=(0.55, 0.25, 0.12, 0.08)))


def sofa(rng: Generator) -> Prop:
    """Also a bed."""
    depth, width, top, soft = rng.uniform((0.7, 0.7, 0.7, 0.2), (rng.choice([1, 1, 2]), 2.2, 1.1, 0.6))
    body = [_cushion((depth, width, 0.42), (0, 0, 0.06), soft), _cushion((0.25, width, top), (-depth / 2, 0, 0), soft)]
    body += [_cushion((depth, 0.2, 0.62), (0, y * width / 2, 0), soft) for y in (-1, 1) if depth < 1]
    pillows = [_cushion((0.2, 0.45, 0.4), (0.2 - depth / 2, y * width, 0.42), 0.7) for y in rng.uniform(-0.4, 0.4, 2)]
    return [(Finish.PLAIN, np.vstack(body)), (_any_finish(rng), np.vstack(pillows))]


def cabinet(rng: Generator) -> Prop:
    """From a chest of drawers to a wardrobe."""
    depth, width, height = rng.uniform((0.3, 0.4, 0.6), (0.6, 1.6, rng.choice([1.0, 2.1])))
    columns, rows = rng.integers(1, (4, 4))
    feet = [
        (0, width * ((column + 0.5) / columns - 0.5), 0.06 + (height - 0.06) * row / rows)
        for column, row in np.ndindex(columns, rows)
    ]
    fronts = [box((depth + 0.04, width / columns - 0.03, (height - 0.06) / rows - 0.03), foot) for foot in feet]
    handles = [box((depth + 0.1, 0.1, 0.02), np.add(foot, (0, 0, height / rows / 2))) for foot in feet]
    body = [(Finish.PLAIN, box((depth, width, height))), (Finish.PLAIN, np.vstack(fronts))]
    return [*body, (Finish.METAL, np.vstack(handles)), *_raised(props.small_things(rng), height)]


def desk(rng: Generator) -> Prop:
    parts = props.table(rng)
    height = parts[0][1][..., 2].max()
    if rng.random() < 0.3:
        parts[0] = Finish.PLAIN, lathe([rng.uniform(0.4, 0.8)] * 2, (height - 0.04, height), 16)
    screen = np.vstack([box((0.03, 0.55, 0.33), (-0.15, 0, 0.12)), box((0.04, 0.06, 0.12), (-0.15, 0, 0))])
    return parts + _raised([(Finish.PLAIN, screen)] if rng.random() < 0.4 else props.small_things(rng), height)


def rug(rng: Generator) -> Prop:
    return [(_any_finish(rng), box(rng.uniform((0.6, 0.8, 0.005), (2, 2.5, 0.02))))]


def person(rng: Generator) -> Prop:
    legs = np.vstack([_cushion((0.17, 0.17, 0.95), (rng.normal(0, 0.08), y, 0), 0.6) for y in (-0.1, 0.1)])
    body, head = _cushion((0.27, 0.5, 0.75), (0, 0, 0.78), 0.6), _cushion((0.2, 0.17, 0.24), (0, 0, 1.5), 1)
    return [(Finish.PLAIN, legs), (_any_finish(rng), body), (Finish.PLAIN, head)]


def railing(rng: Generator) -> Prop:
    width, height, gap = rng.uniform((1, 0.8, 0.1), (2.5, 1.1, 0.6))
    bars = [box((0.025, 0.025, height), (0, y, 0)) for y in np.arange(-width / 2, width / 2, gap)]
    return [(Finish.METAL, np.vstack([*bars, box((0.05, width, 0.05), (0, 0, height))]))]


def heap(rng: Generator) -> Prop:
    """Stands in for everything else."""
    reach = rng.uniform((0.1, 0.1, 0.2), (0.3, 0.4, 1.3))
    parts: Prop = []
    for _ in range(rng.integers(2, 8)):
        shape = _cushion(rng.uniform(0.15, 0.8, 3) ** 2, (0, 0, 0), rng.uniform(0.1, 1.3))
        turn = Rotation.from_rotvec(rng.normal(0, rng.choice([0.02, 1]), 3)).as_matrix()
        parts.append((_any_finish(rng), shape @ turn + rng.uniform((-1, -1, 0), 1) * reach))
    return parts


def wall_shelf(rng: Generator) -> Prop:
    board = box((0.25, rng.uniform(0.5, 1.6), 0.03), (0.125, 0, -0.03))
    return [(Finish.PLAIN, board), *((finish, 0.6 * shape + (0.13, 0, 0)) for finish, shape in props.small_things(rng))]


def large_board(rng: Generator) -> Prop:
    stretch = 1, rng.uniform(1.5, 2.5), rng.uniform(1, 1.6)
    (_, face), (_, rim) = props.poster(rng)
    return [(_any_finish(rng), face * stretch), (Finish.PLAIN, rim * stretch)]


def pendant(rng: Generator) -> Prop:
    drop = rng.uniform(0.2, 0.8)
    shade = lathe(rng.uniform(0.03, 0.3, 3), np.linspace(-drop - 0.25, -drop, 3))
    return [
        (Finish.METAL, box((0.015, 0.015, drop), (0, 0, -drop))),
        (Finish.LAMP if rng.random() < 0.6 else Finish.PLAIN, shade),
    ]


def duct(rng: Generator) -> Prop:
    size = np.r_[rng.permutation(rng.uniform((0.04, 1.0), (0.4, 3.5))), rng.uniform(0.03, 0.25)]
    return [(_any_finish(rng), box(size, (0, 0, -size[2] - rng.uniform(0, 0.2))))]


def _raised(parts: Prop, height_m: float) -> Prop:
    return [(finish, triangles + (0, 0, height_m)) for finish, triangles in parts]


def random_stock(rng: Generator) -> Stock:
    """Some kinds of thing in plenty and others not at all, as in a real room."""
    floors = (*props.USUAL.on_floors, sofa, sofa, cabinet, cabinet, cabinet, desk, desk, desk, rug, person, railing)
    return Stock(
        tuple(rng.permutation(np.array((*floors, heap, heap, heap)))[:10]),
        (*props.USUAL.on_walls, wall_shelf, large_board),
        (props.ceiling_lamp, props.ceiling_lamp, pendant, duct),
        props.USUAL.on_fronts,
    )
