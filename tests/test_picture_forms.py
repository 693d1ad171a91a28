"""One picture in every form that cameras and editors save it in."""

import struct

import cv2
import imagecodecs
import numpy as np
import OpenEXR
import pytest
import tifffile
from linear_files import write_dng, write_layers, write_linear
from PIL import ExifTags, Image, ImageCms, PngImagePlugin
from PIL.TiffImagePlugin import IFDRational

from imaging.errors import InputError
from imaging.exif import read_settings
from imaging.open_stack import open_stack
from imaging.pattern_photos import read_photographs
from imaging.picture_files import read_linear, read_shown
from imaging.pictures import common_development, read_header, read_photo
from imaging.stack import StackOptions
from imaging.tone import srgb_decode, srgb_encode

RNG = np.random.default_rng(0)
LIGHT = cv2.resize(RNG.uniform(0.1, 0.7, (2, 3, 3)).astype(np.float32), (60, 40))
CODES = srgb_encode(LIGHT)
BYTES, WORDS = (np.rint(CODES * np.iinfo(t).max).astype(t) for t in (np.uint8, np.uint16))
OPAQUE = np.full((40, 60), 65535, np.uint16)
# From each colour space's own specification.
TO_P3 = np.array([[0.822462, 0.177538, 0], [0.033194, 0.966806, 0], [0.017083, 0.072397, 0.91052]])
TO_ADOBE = np.array([[0.715126, 0.284874, 0], [0, 1, 0], [0, 0.041162, 0.958838]])
TO_AP1 = np.array([[0.6131, 0.3395, 0.0474], [0.0702, 0.9164, 0.0134], [0.0206, 0.1096, 0.8698]])
AP1 = (0.713, 0.293, 0.165, 0.83, 0.128, 0.044, 0.32168, 0.33767)
P3 = (0.68, 0.32, 0.265, 0.69, 0.15, 0.06)
ADOBE = (LIGHT @ TO_ADOBE.T) ** (256 / 563)
PLANES = dict(zip("RGB", np.moveaxis(LIGHT, -1, 0), strict=True))


def words(codes):
    return np.rint(codes * 65535).astype(np.uint16)


def tiff(pixels, **options):
    return lambda path: tifffile.imwrite(path, pixels, **{"photometric": "rgb"} | options)


def exr(channels, **header):
    return lambda path: write_layers(path, channels, **header)


def layer(name, gain=1):
    return {f"{name}.{channel}": plane * gain for channel, plane in PLANES.items()}


def window(*corners):
    return tuple(np.array(corners, np.int32).reshape(2, 2))


def camera_adobe_jpeg(path):
    exif = Image.Exif()
    tags = {ExifTags.Base.ColorSpace: 65535, ExifTags.IFD.Interop: {1: "R03"}}
    exif[ExifTags.IFD.Exif] = tags
    Image.fromarray(np.uint8(ADOBE * 255 + 0.5)).save(path, exif=exif, quality=100, subsampling=0)


def png_with_primaries(path):
    info = PngImagePlugin.PngInfo()
    info.add(b"gAMA", struct.pack(">I", 55556))
    info.add(b"cHRM", struct.pack(">8I", *(round(v * 1e5) for v in (0.3127, 0.329, *P3))))
    Image.fromarray(np.uint8((LIGHT @ TO_P3.T) ** (1 / 1.8) * 255 + 0.5)).save(path, pnginfo=info)


def exr_in_parts(path):
    header = {"type": OpenEXR.scanlineimage}
    layers = {"depth": {"Z": LIGHT[..., 0].copy()}, "glow": {"RGB": LIGHT / 2}}
    parts = [
        OpenEXR.Part(dict(header), c, n) for n, c in (layers | {"rgba": {"RGB": LIGHT}}).items()
    ]
    OpenEXR.File(parts).write(str(path))


def hdr_bottom_up(path):
    write_linear(path, LIGHT[::-1])
    path.write_bytes(path.read_bytes().replace(b"-Y 40", b"+Y 40").replace(b"RADIANCE", b"RGBE"))


def linear_p3():
    primaries = [v for x, y in zip(P3[::2], P3[1::2], strict=True) for v in (x, y, 1)]
    return imagecodecs.cms_profile(
        "rgb", whitepoint=(0.3127, 0.329, 1), primaries=primaries, gamma=1
    )


EIGHT, SIXTEEN = 1 / 255, 0.03 / 255  # the mean error that the bits allow
FORMS = {
    "png-named.jpg": (lambda p: Image.fromarray(BYTES).save(p, "PNG"), EIGHT),
    "a.webp": (lambda p: Image.fromarray(BYTES).save(p, lossless=True), EIGHT),
    "a.bmp": (lambda p: Image.fromarray(BYTES).save(p), EIGHT),
    "progressive.JPEG": (
        lambda p: Image.fromarray(BYTES).save(p, progressive=True, quality=100, subsampling=0),
        EIGHT,
    ),
    "adobe.jpg": (camera_adobe_jpeg, EIGHT),
    "primaries.png": (png_with_primaries, EIGHT),
    "alpha16.png": (lambda p: cv2.imwrite(str(p), np.dstack([WORDS[..., ::-1], OPAQUE])), SIXTEEN),
    "lzw.tif": (tiff(WORDS, compression="lzw", predictor=True, byteorder=">"), SIXTEEN),
    "planar.tif": (
        tiff(np.moveaxis(WORDS, -1, 0), planarconfig="separate", tile=(16, 16)),
        SIXTEEN,
    ),
    "selection.tif": (tiff(np.dstack([WORDS, 0 * OPAQUE]), extrasamples=[0]), SIXTEEN),
    "adobe16.tif": (tiff(words(ADOBE), iccprofile=imagecodecs.cms_profile("adobergb")), SIXTEEN),
    "linear16.tif": (tiff(words(LIGHT @ TO_P3.T), iccprofile=linear_p3()), SIXTEEN),
    "float.tif": (tiff(np.float32(LIGHT @ TO_P3.T), iccprofile=linear_p3()), SIXTEEN),
    "soft-alpha.exr": (exr(PLANES | {"A": LIGHT[..., 0]}), SIXTEEN),
    "aces.exr": (exr({"RGB": LIGHT @ TO_AP1.T}, chromaticities=AP1), SIXTEEN),
    "interop.exr": (exr({"RGB": LIGHT @ TO_AP1.T}, colorInteropID="lin_ap1_scene"), SIXTEEN),
    "blender.exr": (exr(layer("View.Albedo", 2) | layer("View.Combined")), SIXTEEN),
    "composite.exr": (exr(layer("A.Combined", 2) | layer("Composite.Combined")), SIXTEEN),
    "parts.exr": (exr_in_parts, SIXTEEN),
    "overscan.exr": (
        exr(
            {"RGB": np.pad(LIGHT, ((3, 1), (2, 4), (0, 0)))},
            dataWindow=window(-2, -3, 63, 40),
            displayWindow=window(0, 0, 59, 39),
        ),
        SIXTEEN,
    ),
    "bottom-up.hdr": (hdr_bottom_up, EIGHT),
    "twelve-bits.dng": (lambda p: write_dng(p, LIGHT, black=256, white=4095), EIGHT),
    "portrait.DNG": (lambda p: write_dng(p, np.rot90(LIGHT), orientation=6), EIGHT),
}


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_picture(tmp_path, name):
    write, tolerance = FORMS[name]
    write(path := tmp_path / name)
    photo, inner = read_photo(path), np.s_[2:-2, 2:-2]  # demosaicing guesses at the rim
    assert (read_header(path).size, photo.blank) == ((60, 40), None)
    assert abs(photo.codes / photo.white - CODES)[inner].mean() < tolerance
    untagged = name in ("alpha16.png", "lzw.tif", "planar.tif", "selection.tif")
    light = read_linear(path, "srgb" if untagged else "auto")
    assert abs(srgb_encode(light) - CODES)[inner].mean() < tolerance


def test_grey_palette_and_transparent_pictures(tmp_path):
    grey, alpha = WORDS[..., 1], OPAQUE * (np.arange(60) > 9)
    alpha = alpha.astype(np.uint16)
    gamma = imagecodecs.cms_profile("gray", gamma=1.8)
    (tmp_path / "a.png").write_bytes(imagecodecs.png_encode(np.dstack([grey, alpha])))
    options = {"photometric": "minisblack", "extrasamples": [2], "iccprofile": gamma}
    tiff(np.dstack([words(LIGHT[..., 1] ** (1 / 1.8)), alpha]), **options)(tmp_path / "a.tif")
    write_layers(tmp_path / "a.exr", {"Y": LIGHT[..., 1], "A": alpha > 0})
    palette = Image.fromarray(np.uint8(BYTES[..., 1] * (alpha > 0))).convert("P")
    palette.save(tmp_path / "b.png", transparency=0)
    for path in tmp_path.iterdir():
        photo = read_photo(path)
        assert abs(photo.codes / photo.white - CODES[..., 1:2])[:, 10:].max() < 1 / 255
        assert (photo.blank == (alpha == 0)).all()
        assert read_shown(path)[:, :10].max() == read_linear(path)[:, :10].max() == 0


def test_profiles_that_do_not_fit(tmp_path):
    Image.fromarray(BYTES).save(
        tmp_path / "a.png", icc_profile=imagecodecs.cms_profile("gray", gamma=1)
    )
    assert (read_photo(tmp_path / "a.png").codes == BYTES).all()
    cut = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()[:200]
    Image.fromarray(BYTES).save(tmp_path / "a.jpg", icc_profile=cut)
    with pytest.raises(InputError, match="colour profile that is damaged"):
        read_photo(tmp_path / "a.jpg")
    for name in ("b.jpg", "b.tif"):
        Image.fromarray(BYTES).convert("CMYK").save(tmp_path / name)
        with pytest.raises(InputError, match=r"CMYK.*save it as RGB"):
            read_header(tmp_path / name)


def test_an_exr_with_holes(tmp_path):
    light = LIGHT.copy()
    light[5, 25], light[9, 29, 1], light[20, 30, 0] = np.nan, -np.inf, np.inf
    light[30:35, 30:35] = np.inf
    frame = {"dataWindow": window(20, 0, 59, 39), "displayWindow": window(0, 0, 59, 39)}
    write_layers(tmp_path / "a.exr", {"RGB": light[:, 20:]}, **frame)
    found = read_linear(tmp_path / "a.exr")
    assert found[:29, 20:] == pytest.approx(LIGHT[:29, 20:], abs=0.04)
    assert found[32, 32].min() >= 1
    assert (read_photo(tmp_path / "a.exr").blank == (np.arange(60) < 20)).all()
    write_layers(tmp_path / "b.exr", layer("Left.Combined") | layer("Right.Combined"))
    with pytest.raises(InputError, match="no main one"):
        read_header(tmp_path / "b.exr")


def test_the_openexr_samples(shared):
    files = shared / "data/files/exr"
    rgb, xyz, whole, framed = (
        read_linear(files / f"{n}.exr") for n in ("Rec709", "XYZ", "t01", "t07")
    )
    assert abs(xyz - rgb).mean() < 0.002 * rgb.mean()
    assert framed.shape == (371, 481, 3)
    assert (framed[40:340, 40:440] == whole).all()
    assert read_photo(files / "t09.exr").blank.all()
    assert np.isfinite(read_linear(files / "BrightRingsNanInf.exr")).all()


@pytest.mark.parametrize("gain", [1e-4, 1, 300])
def test_light_above_1_survives_as_codes(tmp_path, gain):
    light = LIGHT * gain
    light[:3, :3] *= 5000
    write_linear(path := tmp_path / "a.exr", light)
    development = common_development([path])
    found = read_photo(path, development).through(development.tone.linear[:, 0])
    assert found == pytest.approx(light * 2.0**development.stops, rel=1e-3)


def test_raw_frames_share_one_balance_and_the_sensors_true_white(tmp_path):
    light, paths = LIGHT.copy(), [tmp_path / f"{index}.dng" for index in range(3)]
    light[10:30, 20:40] = 9
    balances = [(0.4, 1, 0.8), (0.5, 1, 0.7), (0.6, 1, 0.6)]
    for path, neutral, gain in zip(paths, balances, (1, 1, 0.05), strict=True):
        write_dng(path, light * gain, neutral, clips_at=13600)
    development = common_development(paths)
    first, second, dark = (srgb_decode(read_photo(p, development).codes / 65535) for p in paths)
    assert (first == second).all()
    assert first[14:26, 24:36].min() > 0.99
    true_white = (13600 - 2048) / (16383 - 2048)
    assert first[:6].mean((0, 1)) * true_white == pytest.approx(LIGHT[:6].mean((0, 1)), rel=0.01)
    assert dark[:6].mean((0, 1)) * 20 == pytest.approx(first[:6].mean((0, 1)), rel=0.01)


def test_pairs_count_once_and_strays_are_named(tmp_path):
    for stem in ("IMG_2", "IMG_10"):
        Image.fromarray(BYTES).save(tmp_path / f"{stem}.JPG")
        write_dng(tmp_path / f"{stem}.DNG", LIGHT)
    write_linear(tmp_path / "depth.exr", LIGHT)
    (tmp_path / "album.jpg").mkdir()

    def names(**options):
        return [frame.path.name for frame in open_stack(tmp_path, StackOptions(**options)).frames]

    assert (names(), names(raw=True)) == (["IMG_2.JPG", "IMG_10.JPG"], ["IMG_2.DNG", "IMG_10.DNG"])
    twins, strays = open_stack(tmp_path).notes
    assert ("--raw" in twins, "depth.exr" in strays) == (True, True)
    write_dng(tmp_path / "IMG_11.DNG", LIGHT)
    assert names() == ["IMG_2.DNG", "IMG_10.DNG", "IMG_11.DNG"]
    with pytest.raises(InputError, match="use one type"):
        common_development([tmp_path / "IMG_2.JPG", tmp_path / "IMG_11.DNG"])


def test_names_and_settings_as_typed_on_another_system(tmp_path):
    for name in ("cafe\N{COMBINING ACUTE ACCENT} 1.PNG", "b.png"):
        Image.fromarray(BYTES).save(tmp_path / name)
    text = "file;iso;aperture\nCafé 1.png;1.600;ƒ/2,8\nb;3 200;1:４\n"
    (tmp_path / "Stack.CSV").write_text(text, encoding="utf-8")
    stack = open_stack(tmp_path)
    assert (stack.known("iso"), stack.known("f_number")) == ([1600, 3200], [2.8, 4])


@pytest.mark.parametrize(
    ("make", "tags", "expected"),
    [
        ("Canon", {"FocalPlaneXResolution": (5184000, 907)}, {"sensor_width_mm": 23.04}),
        (
            "Other",
            {"FocalPlaneXResolution": (4233, 1), "ExifImageWidth": 6000},
            {"sensor_width_mm": 36},
        ),
        ("Other", {"FocalPlaneXResolution": (4233, 1), "ExifImageWidth": 1500}, {}),
        ("Other", {"SubjectDistance": (2**32 - 1, 1)}, {"focus_m": np.inf}),
        ("Other", {"ISOSpeedRatings": 65535, "RecommendedExposureIndex": 102400}, {"iso": 102400}),
    ],
)
def test_exif_after_resizing_and_at_its_ends(tmp_path, make, tags, expected):
    exif = Image.Exif()
    exif[ExifTags.Base.Make] = make
    exif[ExifTags.IFD.Exif] = {
        ExifTags.Base[k]: IFDRational(*v) if isinstance(v, tuple) else v for k, v in tags.items()
    }
    Image.fromarray(BYTES).save(tmp_path / "a.jpg", exif=exif)
    assert read_settings(tmp_path / "a.jpg", (60, 40)) == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("suffix", [".dng", ".hdr", ".tif"])
def test_photographs_of_patterns_in_linear_forms(tmp_path, suffix):
    for name, gain in (("1", 1), ("2", 0.5), ("black", 0)):
        write_linear(tmp_path / f"{name}{suffix}", LIGHT * gain + 0.05)
    photos = read_photographs(tmp_path, 2)
    assert abs(photos.light - [LIGHT, LIGHT / 2]).mean() < 0.003


def test_a_photograph_of_another_scene_is_refused(tmp_path, stack_folder):
    scene = cv2.imread(str(stack_folder / "img10.png"))
    for index, ramp in enumerate(np.linspace((0.2, 1, 0.6), (1, 0.2, 0.6), 192).T):
        cv2.imwrite(str(tmp_path / f"{index}.png"), np.uint8(scene * ramp[:, None]))
    assert len(read_photographs(tmp_path, 3).light) == 3
    cv2.imwrite(str(tmp_path / "1.png"), scene[::-1, ::-1])
    with pytest.raises(InputError, match=r"1\.png does not line up"):
        read_photographs(tmp_path, 3)
