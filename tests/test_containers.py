"""HEIC and AVIF, video clips, and TIFFs of many pages."""

import io
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import av
import cv2
import imagecodecs
import numpy as np
import pillow_heif
import pytest
import tifffile
from PIL import ExifTags, Image, ImageOps

from imaging.errors import InputError
from imaging.open_lights import is_light_set
from imaging.open_stack import open_stack
from imaging.picture_files import read_linear
from imaging.pictures import read_header, read_photo
from imaging.readers import clip
from imaging.stack import StackOptions

CODES = cv2.resize(np.random.default_rng(0).uniform(0.2, 0.8, (2, 3, 3)), (96, 64))
BYTES = np.uint8(CODES * 255 + 0.5)


def paths_of(source, **options):
    return [frame.path for frame in open_stack(source, StackOptions(**options)).frames]


def write_clip(path, pictures, codec="libx264", form="yuv420p", prepare=None, matrix=None):
    with av.open(path, "w") as file:
        stream = file.add_stream(codec, 25, options={"g": "12", "crf": "10", "bf": "2"})
        stream.cctx.height, stream.cctx.width = pictures[0].shape[:2]
        stream.cctx.pix_fmt = form
        if prepare:
            prepare(stream)
        for picture in pictures:
            frame = av.VideoFrame.from_ndarray(picture, "rgb24")
            file.mux(stream.encode(frame.reformat(format=form, dst_colorspace=matrix)))
        file.mux(stream.encode())
    return path


def counting(count):
    """Each frame shows its index in binary, as eight stripes."""
    bits = np.unpackbits(np.arange(count, dtype=np.uint8)[:, None], axis=1)
    return [np.tile(np.uint8(40 + 160 * row).repeat(8)[:, None], (32, 1, 3)) for row in bits]


def index_in(path):
    return int(np.packbits(read_photo(path).codes[16, 4::8, 1] > 120)[0])


@pytest.mark.parametrize("name", ["a.mp4", "ф %d.MOV", "a.mkv", "a.avi", "a.mts"])
def test_a_clips_frames_come_in_any_order_from_two_threads(tmp_path, monkeypatch, name):
    monkeypatch.setattr(clip, "_KEPT_BYTES", 0)
    write_clip(tmp_path / name, counting(30))
    paths = paths_of(tmp_path)
    assert (paths, paths[6].name) == (paths_of(tmp_path / name), f"{name}#07")
    order = [*range(30), *range(29, -1, -1), *np.random.default_rng(0).permutation(30)]
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(index_in, [paths[index] for index in order])) == order


def test_a_pass_through_a_clip_decodes_each_frame_once(tmp_path, monkeypatch):
    paths, decoded = paths_of(write_clip(tmp_path / "a.mp4", counting(60))), []

    class Counting(clip.OrderedDict):
        def __setitem__(self, index, frame):
            decoded.append(index)
            super().__setitem__(index, frame)

    clip.close_clips()
    monkeypatch.setattr(clip, "OrderedDict", Counting)
    for index in range(60):
        read_photo(paths[index ^ 1])  # as two threads overtake one another
    assert decoded == list(range(60))


def test_a_long_clip_is_thinned_or_cut(tmp_path):
    write_clip(file := tmp_path / "a.mp4", counting(239))
    stack = open_stack(file)
    assert [index_in(frame.path) for frame in stack.frames] == list(range(0, 239, 2))
    assert "120 of 239 frames" in stack.notes[0]
    assert list(map(index_in, paths_of(file, clip_s=(1, 2), clip_frames=2))) == [25, 50]
    with pytest.raises(InputError, match=r"ends at 9\.52 s"):
        paths_of(file, clip_s=(20, 30))
    (tmp_path / "stack.csv").write_text("file,focus\na.mp4#200,1\na.mp4#3,2\n")
    assert list(map(index_in, paths_of(tmp_path))) == [199, 2]
    (tmp_path / "stack.csv").write_text("file,focus\na.mp4#240,1\na.mp4#3,2\n")
    with pytest.raises(InputError, match="last frame is number 239"):
        paths_of(tmp_path)


@pytest.mark.parametrize(("degrees", "mirrored"), [(90, 0), (180, 0), (-90, 0), (0, 1), (90, 1)])
def test_a_clip_is_turned_as_a_player_turns_it(tmp_path, degrees, mirrored):
    def turn(stream):  # anticlockwise, and then mirrored
        stream.set_display_rotation(degrees, hflip=bool(mirrored))

    path = paths_of(write_clip(tmp_path / "a.mov", [BYTES] * 2, prepare=turn))[0]
    expected = np.rot90(CODES, degrees // 90)[:, :: -1 if mirrored else 1]
    assert read_header(path).size == expected.shape[1::-1]
    assert abs(read_photo(path).codes / 255 - expected).mean() < 0.01


def test_a_clips_matrix_bits_and_pixel_shape(tmp_path):
    def rec709(stream):
        stream.codec_context.colorspace = 1
        stream.codec_context.sample_aspect_ratio = Fraction(4, 3)

    red = np.full((48, 96, 3), (200, 40, 60), np.uint8)
    write_clip(tmp_path / "a.mp4", [red] * 2, form="yuv420p10le", prepare=rec709, matrix="ITU709")
    codes = read_photo(paths_of(tmp_path / "a.mp4")[0]).codes
    assert (codes.dtype, codes.shape) == (np.uint16, (48, 128, 3))
    assert codes[9, 9] / 257 == pytest.approx(red[0, 0], abs=2)
    write_clip(tmp_path / "b.mp4", [np.tile(red, (15, 1, 1))] * 2, matrix="ITU709")  # untagged HD
    assert read_photo(paths_of(tmp_path / "b.mp4")[0]).codes[9, 9] == pytest.approx(
        red[0, 0], abs=2
    )


@pytest.mark.parametrize(("transfer", "white", "grey"), [(18, 0.75, 0.38), (16, 0.58, 0.38)])
def test_hdr_video_is_linear_light(tmp_path, transfer, white, grey):
    """The levels of ITU-R BT.2408: grey is 18% in the scene for HLG, and 26 of 203 nits for PQ."""

    def hdr(stream):
        stream.codec_context.color_trc, stream.codec_context.color_primaries = transfer, 9

    pictures = [np.full((32, 32, 3), round(255 * code), np.uint8) for code in (white, grey)]
    paths = paths_of(write_clip(tmp_path / "a.mov", pictures, form="yuv420p10le", prepare=hdr))
    expected = [1, 0.18 if transfer == 18 else 26 / 203]
    assert [read_linear(path).mean() for path in paths] == pytest.approx(expected, rel=0.05)


def test_clips_that_cannot_be_used(tmp_path):
    whole = write_clip(tmp_path / "a.mp4", counting(9)).read_bytes()
    (tmp_path / "b.mp4").write_bytes(whole[: len(whole) // 2])
    (tmp_path / "c.mp4").write_text("ffconcat version 1.0\nfile a.mp4\n")
    for name in ("b.mp4", "c.mp4"):
        with pytest.raises(InputError, match=f"{name} is not a readable clip"):
            open_stack(tmp_path / name)
    with pytest.raises(InputError, match=r"a\.mp4 and b\.mp4: name one"):
        open_stack(tmp_path)
    for name in ("a.png", "b.png"):  # as a phone keeps a clip with each photograph
        Image.fromarray(BYTES).save(tmp_path / name)
    assert [path.name for path in paths_of(tmp_path)] == ["a.png", "b.png"]
    with pytest.raises(InputError, match="are for a video clip"):
        paths_of(tmp_path, clip_frames=5)
    with pytest.raises(InputError, match="not a folder, a video clip or a TIFF"):
        open_stack(tmp_path / "a.png")


def test_a_tiffs_pages_are_frames_and_its_thumbnails_are_not(tmp_path):
    with tifffile.TiffWriter(file := tmp_path / "z.tif") as tiff:
        for picture in counting(12):
            tiff.write(picture, compression="zlib", metadata=None)
            tiff.write(picture[::4, ::4], subfiletype=1, metadata=None)
    assert paths_of(file) == paths_of(tmp_path)
    assert list(map(index_in, paths_of(file)[::-1])) == list(range(11, -1, -1))
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    with pytest.raises(InputError, match="damaged or cut short"):
        open_stack(file)


def test_a_thousand_pages_open_without_following_the_links_each_time(tmp_path, monkeypatch):
    for name, count in (("a.tif", 1000), ("b.tif", 1001)):
        tifffile.imwrite(tmp_path / name, np.zeros((count, 32, 32), np.uint8))
    parsed, parse = [], tifffile.TiffPage.__init__
    monkeypatch.setattr(
        tifffile.TiffPage, "__init__", lambda *a, **k: parsed.append(1) or parse(*a, **k)
    )
    assert len(paths_of(tmp_path / "a.tif", ev=tuple(np.linspace(0, 1, 1000)))) == 1000
    assert len(parsed) < 4000
    with pytest.raises(InputError, match="more than 1000 frames"):
        open_stack(tmp_path / "b.tif")


def test_validate_takes_a_clip_for_a_stack(tmp_path):
    assert not is_light_set(write_clip(tmp_path / "a.mp4", counting(3)))
    (tmp_path / "a.lp").touch()
    assert is_light_set(tmp_path / "a.lp")


def heic(path, pixels, **options):
    mode = "RGB;16" if pixels.dtype == np.uint16 else "RGB"
    options = {"quality": -1, "chroma": 444} | options
    pillow_heif.encode(mode, pixels.shape[1::-1], pixels.tobytes(), path, **options)


@pytest.mark.parametrize("orientation", [1, 2, 6, 7])
@pytest.mark.parametrize("suffix", [".HEIC", ".avif"])
def test_heic_and_avif_are_turned_once_and_keep_their_exif(tmp_path, suffix, orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    exif[ExifTags.IFD.Exif] = {ExifTags.Base.FNumber: 1.8}
    Image.fromarray(BYTES).save(plain := io.BytesIO(), "PNG", exif=exif)
    for path in (tmp_path / f"a{suffix}", tmp_path / f"b{suffix}"):
        if suffix == ".avif":
            Image.fromarray(BYTES).save(path, exif=exif.tobytes(), quality=100, speed=10)
        else:
            heic(path, BYTES, exif=exif.tobytes())
    upright = ImageOps.exif_transpose(Image.open(plain))
    assert (read_header(path).size, open_stack(tmp_path).known("f_number")) == (
        upright.size,
        [1.8] * 2,
    )
    assert abs(read_photo(path).codes - np.array(upright, int)).mean() < 1.5


def test_ten_bits_stated_primaries_and_damage(tmp_path):
    tens = np.uint16(CODES * 1023 + 0.5)
    heic(tmp_path / "a.heic", tens << 6, matrix_coefficients=0)
    (tmp_path / "a.avif").write_bytes(
        imagecodecs.avif_encode(tens, 100, bitspersample=10, speed=10)
    )
    for path in list(tmp_path.iterdir()):
        assert abs(read_photo(path).codes / 65535 - CODES).max() < 1 / 1023
        path.write_bytes(path.read_bytes()[:-900])
        with pytest.raises(InputError, match="damaged or cut short"):
            read_photo(path)
    orange = np.full((32, 32, 3), (200, 120, 80), np.uint8)
    heic(tmp_path / "p3.heic", orange, color_primaries=12, transfer_characteristics=13)
    assert read_photo(tmp_path / "p3.heic").codes[9, 9].tolist() == pytest.approx(
        (213, 115, 70), abs=2
    )


def test_a_phones_heic_files_and_a_real_clip(shared):
    arrow = read_header(shared / "data/files/heic/arrow.heic")
    assert (arrow.size, b"Display P3" in arrow.profile) == ((3024, 4032), True)
    for name, count in (("heic", 4), ("video", 8)):
        paths = paths_of(shared / "data/cases" / name)
        assert [read_photo(path).codes.shape for path in paths] == [(400, 600, 3)] * count
