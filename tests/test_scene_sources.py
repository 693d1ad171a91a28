"""Users' own files in scenes, and the truth that comes with a sample."""

import json
import shutil
import subprocess
import sys
from types import SimpleNamespace

import bpy
import numpy as np
import pytest
import torch

from imaging.errors import InputError
from imaging.open_lights import open_many
from imaging.pictures import read_photo
from learning.datasets import LightSetDataset, RgbdDataset, StackDataset
from learning.relight.train import train_model
from synthgen import cycles, devices, materials, scenes, shapes
from synthgen.config import RunConfig
from synthgen.image_files import write_picture
from synthgen.quiet import quiet
from synthgen.recipe import make_recipe
from synthgen.runs import render_dataset
from synthgen.sheet import write_sheet
from synthgen.stock import Stock

RNG = np.random.default_rng(0)
# Apart, because the wheel cannot exit once its glTF exporter has run.
EXPORT = """import bpy, os, sys
bpy.ops.wm.open_mainfile(filepath=sys.argv[1] + ".blend", use_scripts=False)
bpy.ops.export_scene.gltf(filepath=sys.argv[1], export_animations=False)
os._exit(0)"""


def dataset(folder, kind="rgbd", **settings):
    recipe = make_recipe(kind, **{"count": 1, "size": (48, 32), "samples": 2} | settings)
    return render_dataset(folder, recipe, RunConfig(workers=0))[0].parent


def textured(path):
    """A ball far from the origin and 50 units wide, with a texture file beside it."""
    scene = scenes.empty_scene()
    write_picture(path.with_name("red.png"), np.full((4, 4, 3), (255, 0, 0), np.uint8))
    material, shader = materials.principled("red")
    lookup = material.node_tree.nodes.new("ShaderNodeTexImage")
    lookup.image = bpy.data.images.load(str(path.with_name("red.png")))
    material.node_tree.links.new(lookup.outputs[0], shader.inputs["Base Color"])
    ball = shapes.add(scene, shapes.shape("ball", RNG), (0, 200, 0), size=25, material=material)
    ball.data.uv_layers.new()
    shapes.add(scene, bpy.data.lights.new("sun", "SUN"), (0, 0, 0), (np.pi / 2, 0, 0))
    script = bpy.data.texts.new("auto.py")
    script.write(f"open({str(path.with_name('ran'))!r}, 'w')")
    script.use_module = True
    driver = ball.driver_add("rotation_euler", 2).driver
    driver.expression = f"bool(open({str(path.with_name('ran'))!r}, 'w'))"
    path.with_name("ran").unlink(missing_ok=True)
    with quiet():
        if path.suffix == ".blend":
            bpy.ops.wm.save_as_mainfile(filepath=str(path))
        elif path.suffix == ".obj":
            bpy.ops.wm.obj_export(filepath=str(path), path_mode="RELATIVE")
        else:
            bpy.ops.wm.save_as_mainfile(filepath=f"{path}.blend")
            subprocess.run([sys.executable, "-c", EXPORT, path], check=True)
    path.with_name("ran").unlink(missing_ok=True)
    return path


@pytest.mark.parametrize("name", ["a é.blend", "a é.obj", "a é.glb"])
def test_a_model_is_brought_to_size_with_its_texture_and_runs_no_script(tmp_path, name):
    model = textured(tmp_path / name)
    scene = scenes.empty_scene()
    mesh, bare = shapes.shape("box", RNG), materials.principled("bare")[0]
    Stock(models=(model,), share=1).put(scene, RNG, mesh, bare, (0, 5, 0), (0, 0, 0), 0.5)
    with cycles.studio(scene, (33, 33), 1, None) as studio:
        truth = studio.sharp(50)
    assert truth.depth_m[16, 16] == pytest.approx(4.5, abs=0.02)
    assert truth.radiance.max() < 1e-3  # its lamp stays out
    item = RgbdDataset(dataset(tmp_path / "d", models=model, asset_share=1))[0]
    names = json.loads((tmp_path / "d/00000/truth/camera.json").read_text())["objects"]
    balls = torch.tensor([i for i, name in enumerate(names, 1) if "plane" not in name])
    red, green, _ = item["radiance"][:, torch.isin(item["objects"], balls)].median(1)[0]
    assert red > 2.5 * green
    assert not (tmp_path / "ran").exists()


def test_a_missing_texture_is_named_or_made_grey(tmp_path):
    blend = textured(tmp_path / "a.blend")
    (tmp_path / "red.png").unlink()
    for source in ("blend", "models"):
        with pytest.raises(InputError, match=r"missing: .*red\.png"):
            dataset(tmp_path / source, **{source: blend})
    centre = RgbdDataset(dataset(tmp_path / "d", blend=blend, allow_missing=True))[0]["radiance"]
    red, green, _ = centre[:, 16, 24].tolist()
    assert 0.02 < red == pytest.approx(green, rel=0.05)
    assert not (tmp_path / "ran").exists()


def test_textures_and_hdris_mix_in(tmp_path):
    (tmp_path / "own").mkdir()
    write_picture(tmp_path / "own/green.PNG", np.full((4, 4, 3), (20, 200, 20), np.uint8))
    write_picture(tmp_path / "own/sky.exr", np.full((8, 16, 3), 500, np.float32))
    own = {"textures": tmp_path / "own", "hdris": tmp_path / "own", "asset_share": 1}
    items = list(RgbdDataset(dataset(tmp_path / "d", count=3, lighting="even", **own)))
    radiance = torch.cat([item["radiance"].flatten(1) for item in items], 1)
    sky = torch.cat([item["depth_m"].isinf().flatten() for item in items])
    assert radiance[:, sky].median() == pytest.approx(1, rel=0.05)
    assert (radiance[1, ~sky] / radiance[0, ~sky]).median() > 4
    (tmp_path / "own/green.PNG").write_text("no picture")
    with pytest.raises(InputError, match=r"green\.PNG is damaged"):
        dataset(tmp_path / "e", **own)


@pytest.mark.parametrize("fit", ["AUTO", "VERTICAL"])
def test_depth_normals_masks_and_intrinsics_describe_one_ball(tmp_path, fit):
    scene = scenes.empty_scene()
    scene.unit_settings.scale_length, scene.camera.location = 0.1, (1, 0, 0)
    lens = scene.camera.data
    lens.sensor_fit, lens.sensor_height, lens.shift_x, lens.shift_y = fit, 30, 0.1, -0.05
    render = scene.render
    render.resolution_x, render.resolution_y, render.pixel_aspect_y = 96, 32, 2
    shapes.add(scene, shapes.shape("ball", RNG), (2.5, 10, 0.5), size=1 / 0.9).name = "=ball"
    scene.camera = None  # the only camera is then meant
    with quiet():
        bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "a.blend"))
    folder = dataset(
        tmp_path / "d", "taf", blend=tmp_path / "a.blend", size=None, samples=16, frames=2
    )
    item = {key: value.numpy() for key, value in StackDataset(folder)[0].items()}
    camera = json.loads((folder / "00000/truth/camera.json").read_text())
    assert (camera["objects"], camera["size"]) == (["=ball"], [96, 64])
    assert (item["objects"] == np.isfinite(item["depth_m"])).all()
    v, u = np.nonzero(item["objects"] & (item["normals"][2] > 0.6))
    rays = np.linalg.solve(item["intrinsics"], np.stack([u + 0.5, v + 0.5, 1 + 0 * u]))
    points = rays * item["depth_m"][v, u] * [[1], [-1], [-1]]
    pose = np.array(camera["to_world"])
    centres = pose[:3, :3] @ (points - 0.1 * item["normals"][:, v, u]) + pose[:3, 3:]
    assert np.median(centres, 1) == pytest.approx([0.25, 1, 0.05], abs=0.002)
    assert camera["frames"]["frames/000.png"] == camera["intrinsics"]
    assert camera["frames"]["frames/001.png"][0][0] < camera["intrinsics"][0][0]


def test_varied_scenes_span_scales_finishes_and_shapes():
    depths, names = [], set()
    for seed in range(10):
        scene = scenes.still_life(np.random.default_rng(seed), "even", Stock(varied=True))
        depths += [thing.location.y for thing in scene.objects if thing.location.y > 0]
        names |= {block.name.split(".")[0] for block in (*bpy.data.materials, *scene.objects)}
    assert min(depths) < 0.25
    assert max(depths) > 8
    assert names >= {"metal", "glaze", "plastic", "glass", *shapes.INTRICATE}


def test_light_sets_as_a_torch_dataset_a_sheet_and_splits_to_train_on(tmp_path):
    settings = {"count": 2, "points": 2, "basis": False, "size": (8, 6), "splits": (0, 0, 1)}
    folder = dataset(tmp_path / "d", "display", varied=True, **settings)
    (batch,) = torch.utils.data.DataLoader(LightSetDataset(folder, "test"), batch_size=2)
    assert (batch["tile"].shape, batch["point_direction"].shape) == ((2, 32, 3, 6, 8), (2, 2, 3))
    assert not LightSetDataset(folder, "train")
    with pytest.raises(InputError, match="kind display, not taf"):
        StackDataset(folder)
    with pytest.raises(InputError, match="never trained on"):
        train_model(open_many([folder]), tmp_path / "model")
    write_sheet(folder, tmp_path / "sheet.png")
    top, bottom = np.split(read_photo(tmp_path / "sheet.png").codes.astype(int), 2)
    assert abs(top - bottom)[16:].mean() > 10
    with pytest.raises(InputError, match="already exists"):
        write_sheet(folder, tmp_path / "sheet.png")
    shutil.rmtree(folder / "00000/tile")
    with pytest.raises(InputError, match="is missing"):
        LightSetDataset(folder)


def test_the_quickest_gpu_is_chosen_and_given_back(monkeypatch):
    cards = {
        name: [SimpleNamespace(type=t, use=t == "CPU") for t in (name, "CPU")]
        for name in ("CUDA", "OPTIX")
    }
    fake = SimpleNamespace(
        compute_device_type="NONE",
        get_device_types=lambda _: [(name,) for name in ("NONE", "CUDA", "OPTIX", "HIP")],
        get_devices_for_type=lambda name: cards.get(name, []),
        has_active_device=lambda: fake.compute_device_type != "NONE",
    )
    monkeypatch.setattr(devices, "_preferences", lambda: fake)
    with devices.chosen("auto"), cycles.studio(scenes.empty_scene(), (8, 8), 1, None) as studio:
        assert (studio.scene.cycles.device, devices.renderer()[-8:]) == ("GPU", "on OPTIX")
        assert [card.use for card in cards["OPTIX"]] == [True, False]
    assert (fake.compute_device_type, cards["OPTIX"][1].use) == ("NONE", True)
    cards.clear()
    with pytest.raises(InputError, match="no GPU"), devices.chosen("gpu"):
        pass


def test_the_command_ends_after_a_scene_with_a_scripted_driver(tmp_path):
    words = ["taf", "--blend", textured(tmp_path / "a.blend"), "--out", tmp_path / "s"]
    small = ["--size", "8", "8", "--samples", "1", "--frames", "2"]
    subprocess.run([sys.executable, "-m", "synthgen", *words, *small], check=True, timeout=120)


def test_a_rig_file_makes_the_virtual_display(tmp_path):
    typed = {"pixels": [1920, 1080], "width_m": "30cm", "centre_m": [0, -0.1, 0], "distance_m": 0.5}
    (tmp_path / "r.json").write_text(json.dumps({"display": typed}))
    small = {
        "points": 1,
        "basis": False,
        "tiles": False,
        "size": (8, 6),
        "rig": tmp_path / "r.json",
    }
    (found,) = open_many([dataset(tmp_path / "d", "display", **small)])
    assert (found.rig.width_m, found.rig.centre_m, found.rig.distance_m) == (0.3, (0, -0.1, 0), 0.5)
    with pytest.raises(InputError, match="brings its own display"):
        dataset(tmp_path / "e", "display", distance=1, **small)
