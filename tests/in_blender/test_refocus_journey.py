import shutil
from pathlib import Path
from unittest import mock

import bpy
import numpy as np
import pytest
from seen import loaded, pixels, rendered, sharpness, users_state

ops = bpy.ops.afterlens
BALL, WALL = np.s_[32:48, 52:68], np.s_[5:75, 3:30]


def test_from_a_scene_to_objects_inside_the_photograph(scene, extension, tmp_path):
    settings, before = scene.afterlens.refocus, users_state(scene)
    out = Path(bpy.path.abspath("//afterlens"))
    settings.samples = 24
    ops.plan_stack()
    assert settings.near == pytest.approx(0.85, rel=0.03)
    assert 2 < settings.far < 2.4
    settings.measured, settings.far = False, 2.2
    ops.render_stack()
    assert [row.focus_m for row in settings.frames][-1] == "2.2"

    # The same pictures as bare photographs, with the table typed in.
    typed = [(f"{100 * float(row.focus_m):.1f}cm", f"f/{row.f_number}") for row in settings.frames]
    ops.import_stack(directory="//afterlens/stack-001/frames")
    assert [row.focus_m for row in settings.frames] == [""] * 5
    for row, (focus, aperture) in zip(settings.frames, typed, strict=True):
        row.focus_m, row.f_number = focus, aperture
    settings.focal_length_mm, settings.sensor_width_mm = "fifty", "36"
    with pytest.raises(RuntimeError, match="'fifty' is not a number"):
        ops.fit()
    settings.focal_length_mm = "50mm"
    ops.fit()
    assert settings.result == "//afterlens/refocus-001"

    settings.f_number, views = 0.35, {}
    for name, at, depth in (("wall", (0.1, 0.5), 2), ("ball", (0.5, 0.5), 0.85)):
        ops.pick_focus(at=at)
        assert settings.focus == pytest.approx(depth, rel=0.1)
        ops.show_refocus()
        views[name] = pixels(settings.image)
        scene.keyframe_insert("afterlens.refocus.focus", frame=3 if name == "wall" else 5)
    assert sharpness(views["ball"][BALL]) > 3 * sharpness(views["wall"][BALL])
    assert sharpness(views["wall"][WALL]) > 3 * sharpness(views["ball"][WALL])
    extension.live.refocus._process.kill()
    extension.live.refocus._process.wait()
    with pytest.raises(RuntimeError, match="The preview stopped"):
        ops.show_refocus()
    ops.show_refocus()
    ops.render_refocus()
    assert abs(loaded(out / "refocused-001.png") - views["ball"]).mean() < 0.02
    assert users_state(scene) == before

    scene.frame_start, scene.frame_end = 3, 5
    ops.render_refocus(animation=True)
    for name, frame in (("wall", "0003.png"), ("ball", "0005.png")):
        assert abs(loaded(out / "refocused-001" / frame) - views[name]).mean() < 0.02
    scene.animation_data_clear()

    # Saved, moved with its folder, reopened, and saved somewhere else.
    bpy.ops.wm.save_mainfile()
    shutil.move(out.parent, tmp_path / "moved")
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "moved" / "a.blend"))
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "b.blend"))
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "b.blend"))
    scene, settings = bpy.context.scene, bpy.context.scene.afterlens.refocus
    assert pixels(settings.image) == pytest.approx(views["ball"], abs=0.005)
    settings.format, settings.ev = "exr", -1
    ops.render_refocus()
    refocused = loaded(tmp_path / "afterlens" / "refocused-001.exr")

    bpy.data.batch_remove([bpy.data.objects[name] for name in ("Plane", "Sphere", "Sun")])
    ops.add_photograph()
    assert scene.camera.name == "Camera"
    scene.camera, scene.cycles.samples = bpy.context.object, 48
    (photograph,) = rendered(scene, tmp_path)
    assert abs(photograph - refocused).mean() < 0.08 * refocused.mean()
    bpy.ops.mesh.primitive_cube_add(size=1, location=(0, 0.5, 0), scale=(3, 0.01, 0.2))
    bpy.context.object.is_holdout = True
    (barred,) = rendered(scene, tmp_path)
    assert barred[38:42, 3:30].mean() < 0.005 * photograph.mean()  # the bar hides the wall
    assert barred[BALL] == pytest.approx(photograph[BALL], abs=0.01)  # and the ball hides the bar


def test_the_papers_method_fits_and_refocuses(scene, extension, monkeypatch):
    command = extension.worker.afterlens
    monkeypatch.setattr(extension.worker, "afterlens", lambda *a: command(*a, "--iterations", 2))
    settings = scene.afterlens.refocus
    settings.samples, settings.count, settings.method = 2, 3, "siren"
    ops.render_stack()
    ops.fit()
    out = Path(bpy.path.abspath("//afterlens"))
    assert sorted(path.name for path in out.iterdir()) == ["refocus-001", "stack-001"]
    assert (out / "refocus-001/fields.safetensors").is_file()
    ops.show_refocus()
    assert pixels(settings.image)[..., :3].mean() > 0.02


def test_near_and_far_are_swapped_without_a_new_fit(scene, extension, tmp_path):
    stored, settings = Path(__file__).parents[1] / "stored", scene.afterlens.refocus
    settings.result = str(stored / "result-1")
    with pytest.raises(RuntimeError, match="Only relative depth"):
        ops.invert_depth()
    first = shutil.copytree(stored / "result-2", tmp_path / "first")
    settings.result, settings.breathe = str(first), False  # a click then meets the same pixel
    assert "the bottom" in extension.result_summary.read(settings).notes[0]
    ops.pick_focus(at=(0.5, 0.2))
    before = settings.focus
    ops.invert_depth()
    assert (settings.result, (first / "depth.exr").is_file()) == ("//afterlens/refocus-001", True)
    assert "were exchanged" in extension.result_summary.read(settings).notes[0]
    panel = mock.MagicMock()
    panel.layout.panel.return_value = panel.header, panel.body
    context = mock.Mock(**{"region.width": 4000, "preferences.system.ui_scale": 1})
    extension.panels.AFTERLENS_PT_refocus.sliders(panel, context, settings)
    assert "afterlens.invert_depth" in str(panel.layout.operator.mock_calls)
    assert "were exchanged" in str(panel.body.mock_calls)
    followed = settings.focus
    ops.pick_focus(at=(0.5, 0.2))
    assert followed == pytest.approx(settings.focus, rel=1e-3)
    assert followed != pytest.approx(before, rel=0.1)
