"""Real photographs, reduced, with default settings: no change may pass on cards alone."""

import csv
import runpy

import cv2
import numpy as np
import pytest

from imaging.errors import InputError
from imaging.open_stack import open_stack
from imaging.pictures import find_pictures
from learning.taf.fit import fit


def reduced(source, folder, width, frames=np.s_[:]):
    folder.mkdir()
    for index, path in enumerate(find_pictures(source)[frames]):
        picture = cv2.imread(str(path))
        scale = min(1, width / picture.shape[1])
        small = cv2.resize(picture, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        cv2.imwrite(str(folder / f"{index:02d}.png"), small)
    return folder


@pytest.mark.parametrize(
    ("name", "width", "frames"),
    [
        ("photos/canon_macro", 1000, np.s_[:]),
        ("photos/connector_topdown", 512, np.s_[::-3]),
        ("photos/handheld_balls", 512, np.s_[:5]),
        ("pairs/lytro_15", 520, np.s_[::-1]),
    ],
)
def test_a_sweep_keeps_its_detail_and_has_near_in_front(shared, tmp_path, name, width, frames):
    folder = reduced(shared / "data" / name, tmp_path / "in", width, frames)
    result = fit(open_stack(folder))
    picture = result.camera.tone.encode_bytes(result.framed(result.radiance))
    cv2.imwrite(str(tmp_path / "merged.png"), picture[..., ::-1])
    score = runpy.run_path(str(shared / "bench/score_merge.py"))["score"]
    assert score(folder, tmp_path / "merged.png")["lost_percent"] <= 5
    assert result.depth_kind == "relative"
    depth = result.framed(result.depth)
    for row in csv.DictReader((shared / "data/near_far.csv").read_text().splitlines()):
        if row["folder"] == name:
            near, far = (
                depth[
                    tuple(
                        int(float(row[f"{end}_{a}"]) * n)
                        for a, n in zip("yx", depth.shape, strict=True)
                    )
                ]
                for end in ("near", "far")
            )
            assert near < far


@pytest.mark.parametrize("name", ["garden_bracket", "hall_bracket"])
def test_a_bracket_with_people_has_no_depth_and_one_frames_people(shared, tmp_path, name):
    result = fit(open_stack(reduced(shared / "data/photos" / name, tmp_path / "in", 512)))
    assert result.depth_kind == "none"
    assert any("where things moved" in note for note in result.notes)


def test_bristles_stay_solid_and_keep_their_colour(shared):
    result = fit(open_stack(shared / "data/cases/bristles"))
    truth = cv2.imread(str(shared / "data/cases/truth/bristles.png"))[..., ::-1].astype(float)
    found = result.camera.tone.encode(result.framed(result.radiance)) * 255
    bristles = cv2.erode(np.uint8(truth[..., 0] > 2 * truth[..., 2]), None) > 0
    assert np.median(abs(found - truth)[bristles]) < 6
    assert np.ptp([frame.ev for frame in result.camera.frames]) < 0.05


def test_two_sweeps_are_refused(shared):
    with pytest.raises(InputError, match=r"second sweep starts at .*IMG_4\.jpg"):
        fit(open_stack(shared / "data/cases/two_sweeps"))
