import json
from pathlib import Path

import bpy
import numpy as np
import pytest
from seen import loaded, pixels, rendered, users_state

ops = bpy.ops.afterlens


def shown(scene):
    ops.show_relight()
    return pixels(scene.afterlens.relight.image)


def brightest(picture):
    return np.array(np.unravel_index(picture.min(-1).argmax(), picture.shape[:2]))


def test_from_a_scene_to_a_card_that_lamps_relight(scene, tmp_path):
    settings, sun, before = scene.afterlens.relight, bpy.data.objects["Sun"], users_state(scene)
    ops.add_rig()
    first, settings.pattern = pixels(settings.pattern_image), 2
    assert abs(pixels(settings.pattern_image) - first).max() > 0.3
    ops.render_photos()
    ops.apply()
    assert users_state(scene) == before

    # The live picture is what Cycles renders under the same lamp.
    scene.camera, scene.cycles.samples = settings.camera, 16
    sun.data.type, sun.data.energy, sun.location = "POINT", 40, (0.25, -1, 0.35)
    sun.location *= -settings.camera.matrix_world.translation.y
    (truth,) = rendered(scene, tmp_path)
    lit = shown(scene)
    assert abs(lit - truth)[15:65, 35:85].mean() < 0.15 * truth[15:65, 35:85].mean()
    sun.data.color, sun.data.energy = (1, 0.5, 0), 20
    assert shown(scene) == pytest.approx(lit * (0.5, 0.25, 0), abs=1e-4)
    sun.hide_render = True
    assert shown(scene).max() == 0
    ops.add_lamp()
    assert shown(scene).mean() > 0.05
    bpy.data.objects.remove(bpy.context.object)

    for at in ((0.47, 0.55), (0.54, 0.6)):
        ops.place_highlight(at=at)
        assert brightest(shown(scene)) == pytest.approx(((1 - at[1]) * 80, at[0] * 120), abs=2.5)
    lamp, lit = bpy.context.object, shown(scene)
    assert [thing.name for thing in scene.objects if thing.type == "LIGHT"] == ["Sun", "Highlight"]
    ops.save_relit(linear=True)
    assert loaded(bpy.path.abspath("//afterlens/relit-001.exr")) == pytest.approx(lit, abs=1e-4)

    ops.add_card()
    bpy.data.batch_remove([bpy.data.objects[name] for name in ("Plane", "Sphere")])
    scene.frame_start, scene.frame_end, scene.cycles.filter_width = 1, 3, 0.01
    for frame, energy in ((1, 1), (2, 2), (3, 0.5)):
        lamp.data.energy = np.pi * energy
        lamp.data.keyframe_insert("energy", frame=frame)
    bpy.ops.wm.save_mainfile()
    bpy.ops.wm.open_mainfile(filepath=bpy.data.filepath)
    for persistent in (False, True):
        bpy.context.scene.render.use_persistent_data = persistent
        frames = rendered(bpy.context.scene, tmp_path / str(persistent), animation=True)
        for frame, energy in zip(frames, (1, 2, 0.5), strict=True):
            assert abs(frame - energy * lit).mean() < 0.01 * lit.mean()


def white_card(folder):
    """A result whose one pixel is a white surface that faces the camera."""
    from imaging.display import Display
    from imaging.reflectance import EDGES, LIT, LOBES, MATTE, PLANES, Span
    from imaging.relit import Relit
    from imaging.relit_files import FIELD, write_relit_manifest

    planes = np.zeros((PLANES, 1, 1), np.float32)
    planes[LIT.start], planes[LIT.start + 3] = (1 - 0.16 / 2) / 8, -0.16 / 8
    planes[EDGES[0].start] = planes[EDGES[1].start] = 1e4
    planes[LOBES[0] + 2] = planes[LOBES[1] + 2] = planes[MATTE] = 1
    folder.mkdir()
    np.save(folder / FIELD, planes)
    write_relit_manifest(Relit(Display(), Span((0, 0, 1), 0.4), planes), folder)


@pytest.mark.parametrize("kind", ["SUN", "POINT", "SPOT", "AREA", "WORLD", "HDRI"])
def test_each_kind_of_light_is_as_bright_as_in_cycles(scene, tmp_path, kind):
    white_card(tmp_path / "white")
    scene.afterlens.relight.result = str(tmp_path / "white")
    bpy.data.objects.remove(bpy.data.objects["Sphere"])
    wall, lamp = bpy.data.objects["Plane"], bpy.data.objects["Sun"]
    wall.location.y = 0
    wall.data.materials.clear()  # Cycles' own is a matte 0.8
    lamp.location, lamp.hide_render = (1, -2, 1), kind in ("WORLD", "HDRI")
    if lamp.hide_render:
        scene.world = bpy.data.worlds.new("sky")
        scene.world.use_nodes = True
        nodes, links = scene.world.node_tree.nodes, scene.world.node_tree.links
        swatch = nodes.new("ShaderNodeRGB").outputs[0]
        swatch.default_value = (0.2, 0.5, 1, 1)
        links.new(swatch, nodes["Background"].inputs["Color"])
    else:
        lamp.data.type = kind
        lamp.data.energy, lamp.data.color = 60, (1, 0.6, 0.3)
    if kind == "SPOT":
        lamp.data.spot_size, lamp.data.spot_blend = 0.6, 1
    if kind == "HDRI":
        image, sky = bpy.data.images.new("sky", 64, 32, float_buffer=True), np.zeros((32, 64, 4))
        sky[18:24, 40:46], sky[8:12, 20:24] = (20, 5, 1, 1), (0, 10, 30, 1)
        image.pixels = sky.ravel()
        place, turn, texture = (
            nodes.new(f"ShaderNode{n}") for n in ("TexCoord", "Mapping", "TexEnvironment")
        )
        texture.image, turn.inputs["Rotation"].default_value = image, (0.3, 0, 0.6)
        links.new(place.outputs["Generated"], turn.inputs["Vector"])
        links.new(turn.outputs[0], texture.inputs[0])
        links.new(texture.outputs[0], nodes["Background"].inputs["Color"])
    scene.camera.data.lens, scene.render.resolution_percentage, scene.cycles.samples = 2000, 10, 64
    truth = rendered(scene, tmp_path)[0].mean((0, 1)) / 0.8
    assert truth.max() > 0.05
    assert shown(scene)[0, 0] == pytest.approx(truth, rel=0.06, abs=0.01)


def test_a_moved_rig_needs_its_own_model_which_learns_from_light_sets(scene, extension):
    settings = scene.afterlens.relight
    scene.render.resolution_percentage, settings.samples, settings.points = 40, 1, 4
    ops.add_rig()
    settings.display.location.y, settings.display.rotation_euler.x = -0.15, 0.2
    bpy.context.view_layer.update()
    with pytest.raises(RuntimeError, match="Train a model for the rig"):
        ops.render_photos()
    ops.render_light_set()
    manifest = Path(bpy.path.abspath(settings.sets), "set-001", "lights.json")
    display = json.loads(manifest.read_text())["rig"]
    assert (display["centre_m"], display["turn_deg"]) == ([0, -0.15, 0], [11.46, 0, 0])
    settings.minutes, settings.photographs = 0.02, 3
    ops.train()
    assert extension.rig.model_patterns(settings)[1].shape == (3, 32)
    ops.render_photos()
    ops.apply()
    assert shown(scene).mean() > 0.01
