import json
import shutil
import time
from pathlib import Path

import bpy
import pytest
from seen import pixels, users_state

ops = bpy.ops.afterlens
FRAMES = sorted((Path(__file__).parents[1] / "stored" / "stack-1" / "frames").iterdir())


def test_every_setting_has_a_tooltip_and_bad_ones_are_named(scene):
    settings = scene.afterlens.capture
    for p in settings.bl_rna.properties:
        assert p.description or p.name in (p.identifier, "Name"), p.identifier
    settings.near, settings.far = "close", "2 m"
    with pytest.raises(RuntimeError, match="Near: 'close' is not a number"):
        ops.capture_stack()
    with pytest.raises(RuntimeError, match="Capture a light set or a stack first"):
        ops.validate()


def test_a_capture_is_relit_by_the_scenes_lamps(scene):
    settings, before = scene.afterlens.capture, users_state(scene)
    settings.camera, settings.mirror, settings.average = "simulated", False, 1
    # As the shipped model's display stands, so that none has to be trained.
    settings.width, settings.distance, settings.centre = "49.3 cm", "0,4", "0 16cm 0"
    settings.curvature = 1 / 1.8
    ops.calibrate_display()
    rig = json.loads(Path(bpy.path.abspath(settings.rig), "rig.json").read_text())
    assert rig["display"]["centre_m"] == pytest.approx([0, 0.16, 0])
    ops.capture_patterns()
    assert scene.afterlens.relight.result == "//afterlens/capture-001/result"
    ops.show_relight()
    assert pixels(scene.afterlens.relight.image).std() > 0.01
    assert (users_state(scene), settings.unfinished) == (before, "")


@pytest.mark.skipif(bool(bpy.app.binary_path), reason="the wheel runs it, and it waits for files")
def test_a_cancelled_stack_continues_and_reaches_the_refocus_panel(scene, extension, tmp_path):
    settings, jobs = scene.afterlens.capture, extension.jobs
    (tether := tmp_path / "tether").mkdir()
    settings.camera, settings.watched, settings.f_number = "folder", str(tether), "f/2"
    settings.near, settings.far, settings.planes = "50cm", "inf", 2
    settings.focal_length, settings.sensor_width = "50", "36"

    def photograph(cue, frame):
        while not jobs.status.step.startswith(cue):
            assert jobs.poll(), jobs.status.message
            time.sleep(0.05)
        time.sleep(0.3)
        if frame:
            shutil.copy(frame, tether)

    ops.capture_stack(wait=False)
    for cue, frame in (("take a", FRAMES[1]), ("take frame 1", FRAMES[0]), ("take frame 2", None)):
        photograph(cue, frame)
    ops.cancel()
    assert settings.unfinished == "afterlens.capture_stack"
    ops.capture_stack(wait=False, resume=True)
    photograph("take frame 2", FRAMES[2])
    while jobs.poll():
        time.sleep(0.05)
    assert [row.focus_m for row in scene.afterlens.refocus.frames] == ["0.5", "inf"]
    assert scene.afterlens.refocus.stack == "//afterlens/stack-001"
    assert (ops.fit.poll(), ops.validate.poll()) == (True, True)
