"""Which of a folder's files are frames, in what order, and what their records mean."""

import cv2
import numpy as np
import pytest
from PIL import ExifTags, Image

from imaging.errors import InputError
from imaging.exif import settings_from
from imaging.open_stack import open_stack
from imaging.photographs import write_photograph
from imaging.pictures import read_photo, write_picture
from imaging.stack import StackOptions

PIXELS = np.random.default_rng(0).integers(20, 200, (100, 150, 3), np.uint8)


def photo(path, second=None, size=(150, 100)):
    exif = Image.Exif()
    if second is not None:
        exif[ExifTags.Base.Model] = "Camera"
        exif[ExifTags.IFD.Exif] = {ExifTags.Base.DateTimeOriginal: f"2026:05:01 10:00:{second:02}"}
    Image.fromarray(PIXELS).resize(size).save(path, exif=exif)


def stems(folder, **options):
    return " ".join(f.path.stem for f in open_stack(folder, StackOptions(**options)).frames)


@pytest.mark.parametrize(
    ("taken", "timed", "noted"),
    [
        ("IMG_9997 IMG_9998 IMG_9999 IMG_0001 IMG_0002", False, True),
        ("P1019998 P1010002", False, True),
        ("DSC_4520 DSC_4521 DSC_0001 DSC_0002", True, True),  # a reset
        ("DSC_0001 DSC_0002 DSC_9998 DSC_9999", True, False),  # the times deny a wrap
        ("DSC_0001 DSC_0002 DSC_4520", False, False),
        ("foc_0300 foc_0500 foc_9999", False, False),
        ("near mid far", True, True),
        ("F3A9 07BC A1D2", True, True),
    ],
)
def test_frames_run_in_the_order_taken(tmp_path, taken, timed, noted):
    for second, stem in enumerate(taken.split()):
        photo(tmp_path / f"{stem}.jpg", second if timed else None)
    assert (stems(tmp_path), len(open_stack(tmp_path).notes)) == (taken, noted)


@pytest.mark.parametrize(
    ("named", "options"),
    [("1 2 3", {}), ("img_0001 img_0002 img_0003", {}), ("a b c", {"focus_m": (1, 2, 3)})],
)
def test_an_order_that_a_person_chose_stands(tmp_path, named, options):
    for second, stem in zip((5, 1, 2), named.split(), strict=True):
        photo(tmp_path / f"{stem}.jpg", second)
    assert stems(tmp_path, **options) == named


def older_render(path):
    write_picture(path, PIXELS)


@pytest.mark.parametrize(
    ("frames", "timed", "name", "write", "is_frame"),
    [
        ("IMG_0001 IMG_0002 IMG_0003", False, "portrait.png", photo, False),
        ("1 2 3", False, "portrait.png", older_render, False),
        ("1 2 3", False, "merged_2.png", photo, False),
        ("1 2 3", False, "small.png", lambda p: photo(p, size=(75, 50)), False),
        ("far mid near", True, "portrait.png", older_render, False),
        ("IMG_0001 IMG_0002", True, "Helicon.jpg", lambda p: photo(p, 0), False),
        ("0.4 0.9 2.0", False, "inf.png", photo, True),
        ("far mid near", False, "portrait.png", older_render, True),
        ("IMG_0001 IMG_0002 IMG_0004", False, "best.png", photo, True),
        ("IMG_0001 IMG_0002 IMG_0003", True, "final.png", lambda p: photo(p, 9), True),
        ("IMG_0001 IMG_0002 IMG_0003", True, "IMG_0004-Edit.tif", older_render, True),
        ("IMG_0001 IMG_0002 IMG_0003", True, "IMG_0004.png", older_render, True),
        ("render1 render2 render3", False, "render.png", photo, True),
    ],
)
def test_strays_are_passed_over_and_odd_frames_kept(tmp_path, frames, timed, name, write, is_frame):
    for second, stem in enumerate(frames.split()):
        photo(tmp_path / f"{stem}.png", second if timed else None)
    write(tmp_path / name)
    stack, count = open_stack(tmp_path), len(frames.split())
    assert len(stack.frames) == count + is_frame
    assert any(f"origin: {name}." in note for note in stack.notes) != is_frame


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".tif", ".webp", ".exr"])
def test_our_own_pictures_are_frames_only_among_themselves(tmp_path, result, suffix):
    for index in (3, 4, 5):
        write_photograph(tmp_path / f"{index}{suffix}", PIXELS / np.float32(255), result)
    assert stems(tmp_path) == "3 4 5"
    for index in (1, 2):
        photo(tmp_path / f"{index}.png")
    assert stems(tmp_path) == "1 2"
    assert f"made by Afterlens: 3{suffix}, 4" in open_stack(tmp_path).notes[0]
    assert stems(tmp_path, focus_m=(1, 2, 3, 4, 5)) == "1 2 3 4 5"


@pytest.mark.parametrize(
    ("header", "row", "unused"),
    [
        ("file,shutter,ISO speed,F", "{},1/60,800,4", ""),
        (
            "Frame,File name,Camera,Filter,Tv,ISO,Av",
            "1,{},R6,ND,1/60,800,4",
            "Frame, Camera, Filter",
        ),
        ("Frame,Time,Shutter speed (s),ASA,ƒ-stop", "{},10:02,1/60,800,4", "Time"),
        ("SourceFile,FocusMode,ExposureTime,ISO,FNumber", "./{},Manual,1/60,800,4", "FocusMode"),
        ("Picture list\nfile,Exposure,Tv,Sensitivity,f/", "{},M,1/60,800,4", "Exposure"),
    ],
)
def test_usual_headings_are_read_and_others_named(tmp_path, header, row, unused):
    for name in ("a.png", "b.png"):
        photo(tmp_path / name)
    lines = [header, row.format("a.png"), row.format("b.png")]
    (tmp_path / "stack.csv").write_text("\n".join(lines), encoding="utf-8")
    stack = open_stack(tmp_path)
    frame = stack.frames[1]
    assert (frame.path.name, frame.shutter_s, frame.iso, frame.f_number) == (
        "b.png",
        1 / 60,
        800,
        4,
    )
    assert stack.notes == (f"Columns of stack.csv that were not used: {unused}.",) * bool(unused)


@pytest.mark.parametrize(
    ("header", "message"),
    [
        ("file,Exposure,x", "call 'Exposure' 'shutter'"),
        ("file,Tv,shutter", "shutter_s is there twice"),
    ],
)
def test_headings_that_could_be_misread(tmp_path, header, message):
    (tmp_path / "stack.csv").write_text(f"{header}\na.png,1,1\n")
    with pytest.raises(InputError, match=message):
        open_stack(tmp_path)


@pytest.mark.parametrize(
    ("tags", "name", "expected"),
    [  # The values are ExifTool's for these tags.
        ({"NikonLd3.FocusDistance": "84"}, "focus_m", 1.259),
        ({"NikonLd2.FocusDistance": "109"}, "focus_m", 5.309),
        ({"NikonLd4.FocusDistance": "0", "NikonLd4.FocusDistance2": "24832"}, "focus_m", 2.661),
        ({"NikonLd3.FocusDistance": "19", "Photo.FocalLength": "50/1"}, "focus_m", None),
        ({"OlympusFi.FocusDistance": "705/10"}, "focus_m", 0.705),
        ({"OlympusFi.FocusDistance": "4294967295/1"}, "focus_m", np.inf),
        ({"Sony2Fp.FocusPosition2": "140", "Photo.FocalLengthIn35mmFilm": "85"}, "focus_m", 1.229),
        ({"Sony2Fp.FocusPosition2": "255", "Photo.FocalLengthIn35mmFilm": "24"}, "focus_m", np.inf),
        ({"Sony2Fp.FocusPosition2": "1", "Photo.FocalLengthIn35mmFilm": "75"}, "focus_m", None),
        ({"OlympusEq.FocalPlaneDiagonal": "2160/100"}, "sensor_width_mm", 17.28),
        (
            {"Image.Model": "Canon EOS 5D Mark IV", "Photo.FocalPlaneXResolution": "6720000/1175"},
            "sensor_width_mm",
            36,
        ),
    ],
)
def test_makers_notes(tags, name, expected):
    assert settings_from(tags, (400, 300)).get(name) == (
        expected and pytest.approx(expected, rel=1e-3)
    )


def test_a_typed_focal_length_and_a_recorded_equivalent_give_the_sensor(tmp_path):
    exif = Image.Exif()
    exif[ExifTags.IFD.Exif] = {ExifTags.Base.FocalLengthIn35mmFilm: 50}
    for name in ("a.jpg", "b.jpg"):
        Image.fromarray(PIXELS).save(tmp_path / name, exif=exif)
    stack = open_stack(tmp_path, StackOptions(focal_length_mm=25))
    assert stack.sensor_width_mm == pytest.approx(18)


def moved(picture):
    matrix = cv2.getRotationMatrix2D((70, 45), 4, 0.95)
    return cv2.warpAffine(picture, matrix, (150, 100), borderValue=(0, 255, 0))


def painted(*regions, blur_px=0):
    picture = PIXELS.copy()
    for region in regions:
        picture[region] = 0, 255, 0
    return cv2.GaussianBlur(picture, (0, 0), blur_px) if blur_px else picture


@pytest.mark.parametrize(
    "picture",
    [
        painted(np.s_[:40]),
        painted(np.s_[:15, :60], np.s_[:15, 80:], np.s_[:3]),  # a skyline
        painted(np.s_[:18], blur_px=2.5),  # a straight edge, out of focus
        painted(np.s_[:30], np.s_[70:], np.s_[:, :50], np.s_[:, 100:]),
    ],
)
def test_a_saturated_backdrop_is_data(tmp_path, picture):
    write_picture(tmp_path / "a.png", picture)
    assert read_photo(tmp_path / "a.png").blank is None


def test_a_border_is_missing_and_its_colour_inside_the_picture_is_not(tmp_path):
    write_picture(tmp_path / "a.png", moved(painted(np.s_[40:60, 60:90])))
    blank, outside = read_photo(tmp_path / "a.png").blank, moved(0 * PIXELS)[..., 1] == 255
    assert (blank[outside].all(), blank[15:85, 15:135].any()) == (True, False)


def test_the_real_cases(shared):
    cases = shared / "data/cases"
    assert stems(cases / "counter_wraps") == "IMG_9997 IMG_9998 IMG_9999 IMG_0001 IMG_0002"
    assert "portrait" not in stems(cases / "stray_render")
    assert open_stack(cases / "other_headings").known("ev") == pytest.approx([-2, 0, 2])
    assert [read_photo(path).blank for path in (cases / "green_backdrop").iterdir()] == [None] * 5
    for path in (shared / "data/photos/memorial_bracket").glob("*.png"):
        photo = read_photo(path)
        blue = (photo.codes == (0, 0, 255)).all(-1)
        assert not blue.any() or photo.blank[blue].all()
