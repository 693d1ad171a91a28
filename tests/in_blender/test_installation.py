import os
import signal
import sys
import time
from pathlib import Path

import bpy
import pytest
from seen import pixels, users_state

ops = bpy.ops.afterlens


def descendants(pid=None):
    files = Path(f"/proc/{pid or os.getpid()}/task").glob("*/children")
    children = [int(child) for file in files for child in file.read_text().split()]
    return children + [further for child in children for further in descendants(child)]


def test_it_runs_its_own_wheel_without_torch_or_a_policy_warning(extension):
    import addon_utils  # it comes with bpy

    assert "extensions" in Path(sys.modules["imaging"].__file__).parts
    assert not {"torch", "cv2", "OpenEXR", "PIL"} & set(sys.modules)
    assert not addon_utils._extensions_warnings_get()


def test_disabling_leaves_nothing_behind(extension):
    bpy.ops.preferences.addon_disable(module=extension.__name__)
    lists = [getattr(bpy.app.handlers, name) for name in dir(bpy.app.handlers)]
    handlers = [f for found in lists if isinstance(found, list) for f in found]
    assert not [f for f in handlers if "afterlens" in f.__module__]
    assert not [
        name for name in (*dir(bpy.types), *dir(bpy.types.Scene)) if "afterlens" in name.lower()
    ]
    bpy.ops.preferences.addon_enable(module=extension.__name__)
    assert bpy.context.scene.afterlens.folder == "//afterlens"


def test_every_button_and_setting_has_a_tooltip(extension):
    for name in dir(ops):
        assert len(getattr(ops, name).get_rna_type().description) > 20
    settings = bpy.context.scene.afterlens
    for group in (settings.refocus, settings.relight):
        for p in group.bl_rna.properties:
            assert p.description or p.name in (p.identifier, "Name", "Picture"), p.identifier


def test_disabled_buttons_say_why(scene, preferences):
    preferences.python = ""
    bpy.context.preferences.system.use_online_access = False
    for operator, reason in (
        (ops.set_up, "Online Access"),
        (ops.train, "Set Up"),
        (ops.fit, "Render a stack"),
        (ops.render_photos, "rig"),
        (ops.add_card, "relightable"),
    ):
        with pytest.raises(RuntimeError, match=reason):
            operator()
    scene.afterlens.refocus.count, scene.afterlens.refocus.samples = 2, 1
    assert ops.render_stack() == {"FINISHED"}  # which needs no worker


def test_a_python_is_checked(scene, preferences, extension, tmp_path):
    ops.check_worker()
    assert "The worker runs" in extension.jobs.status.message
    preferences.python = __file__
    with pytest.raises(RuntimeError, match="Check failed"):
        ops.check_worker()


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("killed", [False, True])
def test_a_cancelled_or_killed_job_leaves_nothing_and_can_be_retried(scene, extension, killed):
    jobs, before = extension.jobs, users_state(scene)
    scene.afterlens.refocus.count, scene.afterlens.refocus.samples = 2, 4000
    ops.render_stack(wait=False)
    while "rendering" not in jobs.status.step and jobs.poll():
        time.sleep(0.05)
    with pytest.raises(RuntimeError, match="Wait for Rendering"):
        ops.render_stack()
    if killed:
        os.kill(descendants()[-1], signal.SIGKILL)
        while jobs.poll():
            time.sleep(0.05)
    else:
        ops.cancel()
    assert ("Try again" if killed else "cancelled") in jobs.status.message
    assert not descendants()
    assert not list(Path(bpy.path.abspath("//afterlens")).iterdir())
    assert users_state(scene) == before
    scene.afterlens.refocus.samples = 1
    ops.render_stack()
    assert len(scene.afterlens.refocus.frames) == 2


def test_a_file_saved_with_version_0_2_opens_whole(preferences):
    bpy.ops.wm.open_mainfile(filepath=str(Path(__file__).parents[1] / "stored/settings-1.blend"))
    scene = bpy.context.scene
    refocus, relight = scene.afterlens.refocus, scene.afterlens.relight
    scene.frame_set(9)
    assert (refocus.focus, refocus.f_number, refocus.count) == (2, 1.5, 7)
    assert (refocus.pattern, refocus.breathing, refocus.format) == ("ALL", "none", "exr")
    assert [(row.name, row.focus_m, row.use) for row in refocus.frames] == [
        ("000.png", "50cm", False)
    ]
    assert (relight.ev, relight.use_world, relight.camera.type) == (1, False, "CAMERA")
    ops.show_refocus()
    ops.show_relight()
    assert (pixels(refocus.image).shape[:2], pixels(relight.image).shape[:2]) == (
        (48, 72),
        (12, 18),
    )
    assert pixels(relight.image).mean() > 0.01
