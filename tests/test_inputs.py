import contextlib
import json
import struct
import zlib

import cv2
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import ExifTags, Image, ImageCms, ImageOps

from imaging.errors import InputError
from imaging.exif import read_settings
from imaging.open_stack import open_stack
from imaging.pictures import read_header, read_photo
from imaging.stack import StackOptions

PIXELS = np.random.default_rng(0).integers(0, 256, (40, 60, 3), np.uint8)


def photo(path, **tags):
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.Exif).update(
        {ExifTags.Base[name]: value for name, value in tags.items()}
    )
    Image.fromarray(PIXELS).save(path, exif=exif)


@pytest.fixture
def folder(tmp_path):
    for name in ("a.png", "b.png"):
        Image.fromarray(PIXELS).save(tmp_path / name)
    return tmp_path


def test_a_plain_folder_in_natural_order_with_exif(tmp_path):
    common = {"FocalLength": 25.0, "FocalLengthIn35mmFilm": 50, "FNumber": 4.0}
    photo(
        tmp_path / "фото 10.JPG",
        ExposureTime=0.01,
        ISOSpeedRatings=400,
        SubjectDistance=3.0,
        **common,
    )
    photo(
        tmp_path / "фото 2.jpg",
        ExposureTime=0.01,
        ISOSpeedRatings=100,
        SubjectDistance=0.5,
        **common,
    )
    for name in ("._фото 2.jpg", "фото 2.xmp", "фото 2.CR3"):
        (tmp_path / name).write_text("not a picture")
    stack = open_stack(tmp_path)
    assert [frame.path.name for frame in stack.frames] == ["фото 2.jpg", "фото 10.JPG"]
    assert (stack.known("focus_m"), stack.known("f_number")) == ([0.5, 3], [4, 4])
    assert stack.known("ev") == pytest.approx([-1, 1])
    assert (stack.focal_length_mm, stack.sensor_width_mm) == pytest.approx((25, 18))

    stack = open_stack(tmp_path, StackOptions(focus_m=(1, 2), f_number=(2, 8), sensor_width_mm=23))
    assert (stack.known("focus_m"), stack.sensor_width_mm) == ([1, 2], 23)
    assert stack.known("ev") == pytest.approx([1, -1])


def test_a_manual_lens_records_nothing(tmp_path):
    for name, time in (("a.jpg", 0.01), ("b.jpg", 0.04)):
        photo(tmp_path / name, FNumber=0.0, FocalLength=0.0, ExposureTime=time)
    stack = open_stack(tmp_path)
    assert (stack.known("f_number"), stack.focal_length_mm) == (None, None)
    assert stack.known("ev") == pytest.approx([-1, 1])


def test_a_zoom_that_moved(tmp_path):
    for name, length in (("a.jpg", 24.0), ("b.jpg", 24.0), ("c.jpg", 70.0)):
        photo(tmp_path / name, FocalLength=length)
    with pytest.raises(InputError, match=r"c\.jpg has a focal length of 70 mm"):
        open_stack(tmp_path)


def test_canons_distance_interval(shared):
    files = shared / "data/files/canon_metadata"
    assert 2.65 < read_settings(files / "Canon-R6-pruned.CR3", (3408, 2272))["focus_m"] < 2.94
    shifted = read_settings(files / "Canon EOS REBEL T3i.jpg", (518, 345))
    assert (shifted["f_number"], shifted["sensor_width_mm"]) == pytest.approx((14, 23), abs=0.1)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (
            "stack.csv",
            "file,focus_m,f_number,shutter_s\nb.png,0.4,2.8,0.004\na.png,1.5,2.8,0.008\n",
        ),
        (
            "stack.csv",
            "\ufeffMy desk\r\n\r\nFile;Focus;Aperture;Shutter;Notes\r\n"
            "b.png;40cm;2,8;1/250;x\r\n;;;\r\na.png;1,5;f/2,8;1/125",
        ),
        (
            "stack.csv",
            '"file"\t"focus (m)"\t"f-number"\t"time"\t\n'
            " b.png \t0.4\t2.8\t4ms\t\na.png\t1.5\t2.8\t8ms\t\n",
        ),
        (
            "stack.json",
            '{"frames": [{"file": "b.png", "focus_m": "400mm", "f_number": 2.8, '
            '"shutter_s": "1/250"},'
            '{"file": "a.png", "focus_m": 1.5, "f_number": "f/2.8", "shutter_s": 0.008}]}',
        ),
    ],
)
def test_manifests_as_people_type_them(folder, name, text):
    (folder / name).write_bytes(text.encode())
    stack = open_stack(folder)
    assert [frame.path.name for frame in stack.frames] == ["b.png", "a.png"]
    assert stack.known("focus_m") + stack.known("f_number") == pytest.approx([0.4, 1.5, 2.8, 2.8])
    assert stack.known("ev") == pytest.approx([-0.5, 0.5])


def test_debevecs_list(folder):
    header = "# Filename   exposure  1/shutter_speed f/stop gain(db) ND_filters\n"
    (folder / "image_list.txt").write_text(
        header + "a.png  32  0.03125 8 0 0\nb.png  2  0.5 8 0 0\n"
    )
    assert open_stack(folder).known("ev") == [2, -2]


def test_the_authors_layout(tmp_path):
    for name in ("rgb", "para"):
        (tmp_path / name).mkdir()
    for name in ("0.png", "1.png"):
        Image.fromarray(PIXELS).save(tmp_path / "rgb" / name)
    parameters = {
        "focal_length": 0.085,
        "aperture": [2, 4],
        "focal_distance": [1, 3],
        "exposure": [0, -2],
    }
    (tmp_path / "para/parameters.json").write_text(json.dumps(parameters))
    stack = open_stack(tmp_path)
    assert (stack.focal_length_mm, stack.sensor_width_mm) == pytest.approx((85, 0.0058 * 60))
    assert (stack.known("focus_m"), stack.known("ev")) == ([1, 3], [0, -2])
    for change, message in (
        ({"aperture": [2]}, "'aperture' must list"),
        ({"focal_length": 85}, "in metres"),
    ):
        (tmp_path / "para/parameters.json").write_text(json.dumps(parameters | change))
        with pytest.raises(InputError, match=message):
            open_stack(tmp_path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("file,focus\na.png,1", r"at least two frames, and this has a\.png"),
        ("file,focus\n", "lists no frames"),
        ("file,focus\na.png,1\nc.png,2", r"c\.png does not exist"),
        ("file,focus\na.png,1\na.png,2", r"a\.png is listed twice"),
        ("file,focus\na.png,1\nb.png,", r"b\.png has no focus_m"),
        ("file,focus\na.png,1\nb.png,near", r"line 3: b\.png: focus_m: 'near' is not a number"),
        ("file,focus\na.png,1,5\nb.png,2,5", "line 2 has 3 values for 2 columns"),
        ("file,focsu_m\na.png,1\nb.png,2", "did you mean 'focus_m'"),
        ("file,focus,focal_length\na.png,4cm,50\nb.png,1,50", r"a\.png: a 50 mm lens cannot focus"),
        ("file,focal_length\na.png,35\nb.png,50", r"b\.png has another focal_length_mm"),
        ("file,shutter,ev\na.png,1,0\nb.png,2,3", r"b\.png: its ev contradicts"),
        ("file;shutter\na.png;1\nb.png;1,250", "'1,250' is ambiguous"),
        ("file,focus (cm)\na.png,40\nb.png,90", "unknown setting 'focus_cm'"),
        ("a.png,1\nb.png,2", "needs a header row"),
    ],
)
def test_a_bad_manifest_names_the_file_and_the_cause(folder, text, message):
    (folder / "stack.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        open_stack(folder)


def test_a_newer_manifest(folder):
    (folder / "stack.json").write_text('{"format": "afterlens.stack", "version": 99}')
    with pytest.raises(InputError, match="upgrade Afterlens"):
        open_stack(folder)


JSON = st.recursive(
    st.none() | st.booleans() | st.floats() | st.sampled_from(["a.png", "b.png", "1/0", "", "\0"]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(
            st.sampled_from(["frames", "novel", "file", "ev", "shutter_s", "version"]), inner
        )
    ),
)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=300)
@given(
    st.tuples(st.just("m.json"), JSON.map(json.dumps))
    | st.tuples(st.just("m.csv"), st.text('ab.png,;" \n01\0').map("file,ev\n".__add__))
)
def test_any_manifest_opens_or_is_an_input_error(folder, manifest):
    path = folder / manifest[0]
    path.write_text(manifest[1])
    with contextlib.suppress(InputError):
        assert len(open_stack(folder, StackOptions(manifest=path)).frames) >= 2


def test_bad_pictures(folder):
    Image.fromarray(PIXELS[:, :40]).save(folder / "c.png")
    with pytest.raises(InputError, match=r"c\.png is 40 × 40 pixels and other frames are 60 × 40"):
        open_stack(folder)
    (folder / "c.png").write_text("text")
    with pytest.raises(InputError, match=r"c\.png is not a readable picture"):
        open_stack(folder)
    for name in ("cut.jpg", "cut.png"):
        Image.fromarray(PIXELS).save(folder / name)
        (folder / name).write_bytes((folder / name).read_bytes()[:-400])
        with pytest.raises(InputError, match="cut short"):
            read_photo(folder / name)


def test_a_huge_picture_is_refused_from_its_header(folder):
    data = bytearray((folder / "a.png").read_bytes())
    data[16:24] = struct.pack(">II", 60000, 60000)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    (folder / "a.png").write_bytes(data)
    with pytest.raises(InputError, match="more than 200 megapixels"):
        open_stack(folder)


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation(tmp_path, orientation, suffix):
    path, exif = tmp_path / f"a{suffix}", Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    Image.fromarray(PIXELS).save(path, exif=exif)
    with Image.open(path) as image:
        upright = ImageOps.exif_transpose(image)
    assert abs(read_photo(path).codes - np.array(upright, int)).mean() < 1
    assert read_header(path).size == upright.size


def test_sixteen_bits_grey_and_blank_borders(tmp_path):
    cv2.imwrite(str(tmp_path / "deep.tif"), PIXELS[..., ::-1] * np.uint16(257))
    assert (read_photo(tmp_path / "deep.tif").codes == PIXELS * np.uint16(257)).all()
    Image.fromarray(PIXELS[..., 0]).save(tmp_path / "grey.png")
    assert (read_photo(tmp_path / "grey.png").codes == PIXELS[..., :1]).all()
    padded = np.dstack([PIXELS, np.full((40, 60), 255, np.uint8)])
    padded[:5] = 0, 0, 255, 0
    for picture in (padded, padded[..., :3]):
        Image.fromarray(picture).save(tmp_path / "padded.png")
        blank = read_photo(tmp_path / "padded.png").blank
        assert blank[:5].all()
        assert not blank[8:].any()


def test_a_colour_profile_is_honoured(tmp_path):
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"____").replace(b"bXYZ", b"rXYZ").replace(b"____", b"bXYZ")
    for profile, expected in ((srgb, PIXELS), (swapped, PIXELS[..., ::-1])):
        Image.fromarray(PIXELS).save(tmp_path / "a.png", icc_profile=profile)
        assert abs(read_photo(tmp_path / "a.png").codes - expected.astype(int)).max() <= 1
