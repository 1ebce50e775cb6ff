"""Runs inside Blender, with only bpy and numpy: renders the job folders named on standard input.

A job is `job.npz`: triangles with a colour, a glow and a pattern each, lamps, views and a mode. The modes are
`ids` (one ray a pixel, so that colours come back exactly), `flat` (the same, smoothed) and `traced`.
"""

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import bpy
import numpy as np

DONE = "bimloc-job-done"
_SAMPLES = {"ids": 1, "flat": 4, "traced": 4}
Job = Mapping[str, Any]


def configure(scene: Any, job: Job) -> None:
    mode = str(job["mode"])
    traced = mode == "traced"
    render, cycles = scene.render, scene.cycles
    render.engine = "CYCLES"
    render.resolution_x, render.resolution_y = job["size"].tolist()
    render.resolution_percentage = 100
    render.threads_mode, render.threads = "FIXED", 1
    render.use_persistent_data = True
    render.use_compositing = render.use_sequencer = False
    render.dither_intensity = 0
    render.image_settings.file_format, render.image_settings.color_mode = "BMP", "RGB"
    scene.view_settings.view_transform = "Standard" if traced else "Raw"
    cycles.samples = _SAMPLES[mode]
    cycles.filter_width = 0.01 if mode == "ids" else 1.2
    cycles.use_adaptive_sampling = False
    cycles.max_bounces = 1 if traced else 0
    cycles.use_light_tree = False
    cycles.caustics_reflective = cycles.caustics_refractive = False
    cycles.sample_clamp_indirect = 3
    cycles.use_denoising = traced
    cycles.denoising_prefilter = "NONE"
    cycles.denoising_quality = "FAST"
    scene.world = bpy.data.worlds.new("outside")
    scene.world.color = (0, 0, 0) if mode == "ids" else (1, 1, 1)


def make_material(traced: bool) -> Any:
    material = bpy.data.materials.new("surfaces")
    material.use_nodes = True
    material.cycles.emission_sampling = "NONE"
    tree = material.node_tree

    def node(kind: str, inputs: dict[int | str, Any], **settings: Any) -> Any:
        made = tree.nodes.new(f"ShaderNode{kind}")
        for name, value in settings.items():
            setattr(made, name, value)
        for socket, value in inputs.items():
            if isinstance(value, bpy.types.NodeSocket):
                tree.links.new(value, made.inputs[socket])
            else:
                made.inputs[socket].default_value = value
        return made.outputs

    colour = node("Attribute", {}, attribute_name="colour")
    if traced:
        where = node("NewGeometry", {})["Position"]
        size, cells, grain = node("SeparateXYZ", {0: node("Attribute", {}, attribute_name="pattern")["Vector"]})
        # The odd shift keeps the borders of cells off the planes on which floors and walls lie.
        scaled = node("VectorMath", {0: where, 1: size, 2: (0.37, 0.37, 0.37)}, operation="MULTIPLY_ADD")[0]
        blocks = node("TexWhiteNoise", {0: node("VectorMath", {0: scaled}, operation="FLOOR")[0]})[0]
        noise = node("TexNoise", {"Vector": where, "Scale": 18.0, "Detail": 0.0})[0]
        base = node("MixRGB", {0: cells, 1: colour["Color"], 2: blocks}, blend_type="MULTIPLY")[0]
        base = node("MixRGB", {0: grain, 1: base, 2: noise}, blend_type="MULTIPLY")[0]
        glow = node("Emission", {0: base, 1: colour["Alpha"]})[0]
        shader = node("AddShader", {0: node("BsdfDiffuse", {0: base})[0], 1: glow})
    else:
        shader = node("Emission", {0: colour["Color"]})
    output = next(made for made in tree.nodes if made.type == "OUTPUT_MATERIAL")
    tree.links.new(shader[0], output.inputs[0])
    return material


def make_mesh(job: Job) -> Any:
    corners = job["triangles"].astype(np.float32).ravel()
    count = len(corners) // 3
    mesh = bpy.data.meshes.new("scene")
    mesh.vertices.add(count)
    mesh.vertices.foreach_set("co", corners)
    mesh.loops.add(count)
    mesh.loops.foreach_set("vertex_index", np.arange(count, dtype=np.int32))
    mesh.polygons.add(count // 3)
    mesh.polygons.foreach_set("loop_start", np.arange(0, count, 3, dtype=np.int32))
    mesh.update()
    mesh.shade_flat()
    colours = np.column_stack([job["colours"], job["glows"]]).astype(np.float32)
    mesh.attributes.new("colour", "FLOAT_COLOR", "FACE").data.foreach_set("color", colours.ravel())
    patterns = job["patterns"].astype(np.float32)
    mesh.attributes.new("pattern", "FLOAT_VECTOR", "FACE").data.foreach_set("vector", patterns.ravel())
    mesh.materials.append(make_material(traced=str(job["mode"]) == "traced"))
    return mesh


def render_job(folder: Path) -> None:
    job = dict(np.load(folder / "job.npz"))
    scene, data = bpy.context.scene, bpy.data
    data.batch_remove([*data.objects, *data.meshes, *data.materials, *data.lights, *data.cameras, *data.worlds])
    configure(scene, job)

    def add(content: Any) -> Any:
        added = data.objects.new(content.name, content)
        scene.collection.objects.link(added)
        return added

    add(make_mesh(job))
    for *position, watts in job["lamps"].tolist():
        lamp = add(data.lights.new("lamp", "POINT"))
        lamp.location, lamp.data.energy, lamp.data.shadow_soft_size = position, watts, 0.15
    scene.camera = add(data.cameras.new("camera"))
    lens = scene.camera.data
    lens.sensor_fit, lens.clip_start, lens.clip_end = "HORIZONTAL", 0.02, 1000
    lens.lens = lens.sensor_width * float(job["focal_px"]) / scene.render.resolution_x
    for number, view in enumerate(job["views"]):
        # Blender's camera looks along -z with y up, and its matrices are assigned by column.
        scene.camera.matrix_world = (view @ np.diag([1, -1, -1, 1])).T.tolist()
        scene.render.filepath = str(folder / f"{number}.bmp")
        bpy.ops.render.render(write_still=True)


if __name__ == "__main__":
    if bpy.app.version < (4, 2):
        raise RuntimeError(f"Blender {bpy.app.version_string} is too old; rendering needs 4.2 or newer")
    for line in sys.stdin:
        render_job(Path(line.rstrip("\n")))
        print(f"\n{DONE}", flush=True)
