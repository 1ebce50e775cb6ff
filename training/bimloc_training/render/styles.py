"""The render styles: the paper's five, and two that show a building in use."""

from dataclasses import asdict, dataclass
from typing import Literal

import numpy as np
from numpy.random import Generator

from bimloc_ros.camera import Camera
from bimloc_ros.errors import BimlocError
from bimloc_ros.geometry import poses
from bimloc_training.render import looks
from bimloc_training.render.blender import Blenders
from bimloc_training.render.passes import Passes
from bimloc_training.render.scene import bare_scene, furnished_scene
from bimloc_training.render.sight import Sight


@dataclass(frozen=True)
class Style:
    name: str
    look: Literal["passes", "cartoon", "plain", "textured", "lived_in"]
    default_views: int
    views_per_shard: int  # A shard is one scene, and the most work that an interruption loses.
    furnished: bool = False
    lines: bool = False  # Its images stand for gradmag images, not for photos.

    def render(self, blenders: Blenders, sight: Sight, camera: Camera, views: np.ndarray, rng: Generator) -> dict:
        """The arrays of one shard: `poses`, with `images` or the fields of Passes."""
        scene = furnished_scene(sight, views, rng) if self.furnished else bare_scene(sight, views)
        match self.look:
            case "passes":
                look = looks.face_numbers(scene)
            case "cartoon":
                look = looks.cartoon(scene)
            case "plain":
                look = looks.plain(scene, looks.lamps_around(sight, views, rng))
            case "textured":
                look = looks.textured(scene, looks.lamps_around(sight, views, rng))
            case "lived_in":
                look = looks.lived_in(scene, looks.lamps_around(sight, views, rng), rng)
        images = blenders.render(scene.triangles, look, camera, views)
        if self.look != "passes":
            return {"poses": views, "images": images}
        floors_m = sight.floor_heights(poses.position_of(views))
        return {"poses": views, **asdict(Passes.of(scene, looks.read_face_numbers(images), floors_m))}


RANDOMISED = Style("randomised", "passes", 6000, 20, furnished=True)
FURNISHED = Style("furnished", "lived_in", 3000, 4, furnished=True)
STYLES = {
    style.name: style
    for style in (
        RANDOMISED,
        FURNISHED,
        Style("cartoonish", "cartoon", 3000, 20),
        Style("photorealistic", "plain", 3000, 10),
        Style("textured", "textured", 3000, 10),
        Style("gradmag", "cartoon", 3000, 20, lines=True),
        Style("edges", "passes", 3000, 20, lines=True),
    )
}


def style_named(name: str) -> Style:
    try:
        return STYLES[name.lower().replace("-", "").replace("randomized", "randomised")]
    except KeyError:
        raise BimlocError(f"no style {name!r}; choose from {', '.join(STYLES)}") from None
