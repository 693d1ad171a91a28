"""Light sets and photographs as people bring them."""

import json
import subprocess
import sys

import cv2
import numpy as np
import pytest
from PIL import Image

from imaging.errors import InputError
from imaging.light_files import read_lamps
from imaging.open_lights import open_lights, radiances
from imaging.pattern_photos import read_photographs
from imaging.picture_files import read_linear
from imaging.tone import srgb_decode, srgb_encode
from learning.relight import protocol
from learning.relight.evaluate import baselines
from learning.relight.set_examples import load_example

VECTORS = np.array(
    [(0.5, 0.1, 0.8), (-0.5, 0.2, 0.8), (0.1, 0.6, 0.7), (0.25, -0.5, 0.9), (0, 0, 1)]
)
ROWS = [f"shot {i + 8}.png " + " ".join(map(str, v)) for i, v in enumerate(VECTORS)]
CLEAN = "\n".join(["5", *ROWS]) + "\n"


@pytest.fixture
def dome(tmp_path):
    for index in range(5):
        cv2.imwrite(str(tmp_path / f"shot {index + 8}.png"), np.full((8, 10), 50 * index, np.uint8))
    return tmp_path


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "  \r\n\r\n"),
        CLEAN[2:],
        CLEAN.replace("png ", "png\t").replace("0.", "0,").replace("0,png", "0.png"),
        CLEAN.replace("shot", "C:\\Users\\me\\My RTI\\jpeg-exports\\SHOT").replace("png", "JPG"),
        CLEAN.replace("shot", '"/home/me/shot').replace("png", 'png"'),
        "\n".join(["# dome", *(" ".join(map(str, 3 * v)) for v in VECTORS)]),
        "\n".join(", ".join(map(str, v)) for v in VECTORS),
        "\n".join(["5,,,", *(",".join(row.rsplit(" ", 3)) for row in ROWS), ",,,"]),
        "\n".join(
            ";".join(row.rsplit(" ", 3)).replace("0.", "0,").replace(",png", ".png") for row in ROWS
        ),
        CLEAN + "gone.png 0 1 1\n",
        "4" + CLEAN[1:],
    ],
)
def test_lp_spellings(dome, text):
    (dome / "Dome.LP").write_text(text, encoding="utf-8", newline="")
    light_set = open_lights(dome)
    unit = VECTORS / np.linalg.norm(VECTORS, axis=1, keepdims=True)
    assert np.array(light_set.rig.directions) == pytest.approx(unit)
    found = [picture.mean() for picture in radiances(light_set, light_set.pictures)]
    assert found == pytest.approx(srgb_decode(np.arange(5) * 50 / 255), abs=1e-5)
    assert bool(light_set.notes) == ("gone" in text or text[0] == "4")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("9" + CLEAN[1:], "declares 9 lights and lists only 5"),
        (CLEAN.replace("shot 9", "other"), "other.png"),
        (CLEAN.replace("shot 9", "shot 8"), "one picture under two lights"),
        (CLEAN.replace("0.6 0.7", "0.6 nan"), "line 4"),
        ("0 0 1\n1 0 1\n0 1 1\n1 1 1", "4 lights, but .* holds 5 pictures"),
        ("0 0 1\n" * 5, "spread both across and up"),
        ("0 0 1\n" * 3000, "more than 2000"),
        ("", "lists no lights"),
        ("9999999999\n" + CLEAN[2:], "the limit is 2000"),
    ],
)
def test_bad_lp_files_name_the_cause(dome, text, cause):
    (dome / "a.lp").write_text(text)
    with pytest.raises(InputError, match=cause):
        open_lights(dome)


def test_mixed_sizes_and_the_wrong_number_name_the_cause(dome):
    with pytest.raises(InputError, match="holds 5 photographs, and the model has 6 patterns"):
        read_photographs(dome, 6)
    cv2.imwrite(str(dome / "shot 10.png"), np.zeros((9, 10), np.uint8))
    (dome / "a.lp").write_text(CLEAN)
    for read in (open_lights, lambda folder: read_photographs(folder, 5)):
        with pytest.raises(
            InputError, match=r"shot 10.png is 10 × 9 pixels, but shot 8.png is 10 × 8"
        ):
            read(dome)


def test_photographs_are_matched_by_exif_and_lose_their_black_frame(tmp_path):
    for name, light, shutter in (
        ("2", 0.3, 0.01),
        ("10", 0.1, 0.04),
        ("3", 9, 0.01),
        ("BLACK", 0.02, 0.02),
    ):
        exif = Image.Exif()
        exif.get_ifd(0x8769)[0x829A] = shutter
        code = round(255 * float(srgb_encode(np.array(light * shutter / 0.01))))
        Image.new("RGB", (8, 8), (code,) * 3).save(tmp_path / f"{name}.jpg", exif=exif)
    photos = read_photographs(tmp_path, 3)
    assert photos.light.mean((1, 2, 3)) == pytest.approx([0.28, 0.98, 0.08], abs=0.003)
    assert photos.clipped.all((1, 2)).tolist() == [False, True, False]


def test_the_curve_goes_by_the_kind_of_file(tmp_path):
    cv2.imwrite(str(tmp_path / "a.png"), np.full((4, 4), 2**15, np.uint16))
    cv2.imwrite(str(tmp_path / "a.hdr"), np.full((4, 8, 3), (1, 2, 4), np.float32))
    assert read_linear(tmp_path / "a.png") == pytest.approx(0.5, abs=1e-4)
    assert read_linear(tmp_path / "a.png", "srgb") == pytest.approx(0.214, abs=1e-3)
    assert read_linear(tmp_path / "a.hdr")[0, 0] == pytest.approx((4, 2, 1))


def test_the_shared_sets_and_light_files_open(shared):
    counts = {"diligent_cat": 96, "realrti_11": 54, "realrti_12": 47, "synthrti_multi_2_3/Test": 20}
    for name, count in counts.items():
        assert len(open_lights(shared / "data/lights" / name).pictures) == count
    for path in (shared / "data/files/lp").iterdir():
        assert np.linalg.norm(read_lamps(path).directions, axis=1) == pytest.approx(1)


def test_the_protocol_is_the_scorers(shared):
    folders = [shared / "data/lights" / name for name in ("diligent_bear", "diligent_cat")]
    scorer = [sys.executable, shared / "bench/score_lights.py", *folders]
    bear, cat = map(open_lights, folders)
    example = load_example(bear)
    found = baselines(bear, example, [cat])
    ours = {name: protocol.scores(bear.rig, example, f)["psnr"] for name, f in found.items()}
    assert ours == pytest.approx(json.loads(subprocess.check_output(scorer)), abs=0.011)
