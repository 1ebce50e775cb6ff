"""A bank of procedural, tiling textures, with blurred copies for surfaces that are far away."""

from collections.abc import Callable
from functools import cache

import cv2
import numpy as np
from numpy.random import Generator
from scipy import fft

SIZE = 256
LEVELS = 7
VARIANTS = 16
_Y, _X = np.mgrid[:SIZE, :SIZE] / SIZE


def _noise(rng: Generator, slope: float, stretch: float = 1.0) -> np.ndarray:
    """Noise of unit variance, whose spectrum falls with the given slope."""
    frequency = np.hypot(np.fft.fftfreq(SIZE)[:, None], np.fft.rfftfreq(SIZE) * stretch) + 1 / SIZE
    noise = np.fft.irfft2(np.fft.rfft2(rng.normal(size=(SIZE, SIZE))) / frequency**slope)
    return (noise - noise.mean()) / noise.std()


def mottle(rng: Generator) -> np.ndarray:
    return 0.5 + 0.2 * _noise(rng, rng.uniform(0.2, 1.6))


def grain(rng: Generator) -> np.ndarray:
    return 0.5 + 0.2 * _noise(rng, rng.uniform(0.6, 1.4), stretch=rng.uniform(5, 20))


def _blocks(rng: Generator, columns: int, rows: int, staggered: bool) -> np.ndarray:
    row, down = np.divmod(_Y * rows, 1)
    column, across = np.divmod((_X + rng.random(rows)[row.astype(int)] * staggered) % 1 * columns, 1)
    shades = rng.normal(0.6, rng.uniform(0.02, 0.2), (rows, columns))[row.astype(int), column.astype(int)]
    joint = rng.uniform(0.8, 2.0) / SIZE
    return np.where((down < joint * rows) | (across < joint * columns), rng.uniform(0, 0.4), shades)


def tiles(rng: Generator) -> np.ndarray:
    count = int(rng.integers(2, 9))
    return _blocks(rng, count, count, staggered=False) + rng.uniform(0, 0.4) * (mottle(rng) - 0.5)


def planks(rng: Generator) -> np.ndarray:
    """Also bricks."""
    pattern = _blocks(rng, int(rng.integers(1, 5)), int(rng.integers(6, 20)), staggered=True)
    return pattern + rng.uniform(0.2, 1) * (grain(rng) - 0.5)


def stripes(rng: Generator) -> np.ndarray:
    return ((_X * rng.integers(4, 40)) % 1 > rng.uniform(0.1, 0.5)).astype(float)


def picture(rng: Generator) -> np.ndarray:
    """Overlapping shapes of all sizes, and some print."""
    canvas = np.full((SIZE, SIZE), 128, np.uint8)
    for radius in np.sort(rng.pareto(1.3, 150) * 5 + 3)[::-1].clip(max=70).astype(int).tolist():
        (x, y), shade = rng.integers(SIZE, size=2).tolist(), int(rng.integers(256))
        form = rng.random()
        if form < 0.4:
            cv2.ellipse(canvas, (x, y), (radius, radius // 2 + 1), rng.uniform(0, 180), 0, 360, shade, -1)
        elif form < 0.85:
            cv2.rectangle(canvas, (x - radius, y), (x + radius, y + int(rng.integers(2 * radius))), shade, -1)
        else:
            cv2.putText(canvas, f"{rng.integers(1 << 40):x}", (x - 40, y), cv2.FONT_HERSHEY_SIMPLEX, 0.5, shade)
    return canvas / 255 + 0.06 * _noise(rng, 1.0)


Family = Callable[[Generator], np.ndarray]
FAMILIES: tuple[Family, ...] = (mottle, grain, tiles, planks, stripes, picture)


@cache
def _atlas() -> np.ndarray:
    """A row for each texture and a column for each level of blur, each with one wrapped pixel of margin."""
    rng = np.random.default_rng(0)
    squared_frequency = np.fft.fftfreq(SIZE)[:, None] ** 2 + np.fft.rfftfreq(SIZE) ** 2
    blurs = np.exp(-2 * (np.pi * 0.4 * 2 ** np.arange(LEVELS)[:, None, None]) ** 2 * squared_frequency, dtype="f4")
    blurs[blurs <= 1e-9] = 0  # Denormal numbers are slow.
    rows = []
    for family in np.repeat(np.array(FAMILIES), VARIANTS):
        levels = fft.irfft2(fft.rfft2(family(rng).clip(0, 1).astype(np.float32)) * blurs)
        rows.append([np.pad((level.clip(0, 1) * 255).astype(np.uint8), (0, 1), "wrap") for level in levels])
    return np.block(rows)


def sample(textures: np.ndarray, u: np.ndarray, v: np.ndarray, repeats_per_pixel: np.ndarray) -> np.ndarray:
    """Values from 0 to 1. All four are (H, W) float32; u and v count repeats of the texture."""
    level = np.rint(np.log2(np.clip(repeats_per_pixel * SIZE, 1, 2 ** (LEVELS - 1))))
    x = (u - np.floor(u)) * SIZE + level * (SIZE + 1)
    y = (v - np.floor(v)) * SIZE + textures * (SIZE + 1)
    return cv2.remap(_atlas(), x, y, cv2.INTER_LINEAR) / np.float32(255)
