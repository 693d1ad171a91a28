"""Damaged files, limits, a full disk, a read-only folder and Ctrl-C."""

import contextlib
import json
import os
import shutil
import signal
import struct
import subprocess
import sys
import zlib

import numpy as np
import OpenEXR
import pytest
import tifffile
from damage import STORED, USES, VALUES, damaged, manifest, places
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from linear_files import write_layers, write_linear
from PIL import Image

from imaging import values
from imaging.errors import InputError
from imaging.folders import new_folder, read_manifest
from imaging.light_files import read_lamps
from imaging.pictures import read_header, read_photo
from synthgen.recipe import load_recipe

LIGHT = np.random.default_rng(0).random((64, 96, 3), np.float32)
SUFFIXES = (".jpg", ".png", ".tif", ".webp", ".bmp", ".exr", ".hdr", ".dng")
MODEL = STORED / "relight-model-1.safetensors"
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limits")
fuzz = settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=150)


def picture(path):
    if path.suffix in (".exr", ".hdr", ".dng"):
        write_linear(path, LIGHT)
    else:
        Image.fromarray(np.uint8(LIGHT * 255)).save(path)
    return path.read_bytes()


def in_one_process(commands, before="", launcher=()):
    """Each command's status, and the lines of standard error, from a fresh Python."""
    script = f"""
import json, sys
from afterlens.cli import main
{before}
for command in json.loads(sys.argv[1]):
    try:
        main(command)
    except SystemExit as stop:
        print(stop.code)
"""
    words = [*launcher, sys.executable, "-c", script, json.dumps(commands, default=str)]
    done = subprocess.run(words, capture_output=True, text=True, timeout=120, check=True)
    return list(map(int, done.stdout.split())), done.stderr.splitlines()


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("kept", [0, 0.01, 0.6])
def test_a_truncated_frame_is_one_line(afterlens, tmp_path, suffix, kept):
    content = picture(tmp_path / f"a{suffix}")
    (tmp_path / f"b{suffix}").write_bytes(content[: int(len(content) * kept)])
    status, output, error = afterlens("taf", "fit", tmp_path, "--out", tmp_path / "r")
    assert (status, output, error.count("\n")) == (1, "", 1)
    assert f"b{suffix} is " in error
    assert "damaged" in error
    assert not (tmp_path / "r").exists()


def test_a_jpeg_with_a_hole_is_refused_and_one_with_padding_is_read(tmp_path, capfd):
    content = picture(path := tmp_path / "a.jpg")
    whole = read_photo(path).codes
    path.write_bytes(content[:-2] + bytes(40) + content[-2:])
    assert (read_photo(path).codes == whole).all()
    path.write_bytes(content[:1500] + content[2500:])
    with pytest.raises(InputError, match="damaged"):
        read_photo(path)
    assert capfd.readouterr() == ("", "")


@fuzz
@given(
    st.sampled_from(SUFFIXES),
    st.lists(st.tuples(st.integers(0, 400), st.binary(min_size=1, max_size=2)), max_size=3),
)
def test_any_picture_is_read_at_its_headers_size_or_refused(tmp_path, suffix, changes):
    content = bytearray(picture(path := tmp_path / f"a{suffix}"))
    for place, replacement in changes:
        content[place : place + len(replacement)] = replacement
    path.write_bytes(content)
    with contextlib.suppress(InputError):
        size = read_header(path).size
        assert max(size) > 1000 or read_photo(path).codes.shape == (*size[::-1], 3)


@pytest.mark.parametrize("name", USES)
@pytest.mark.filterwarnings("error::RuntimeWarning")
@settings(fuzz, max_examples=40)
@given(st.data())
def test_any_damage_to_a_manifest_is_harmless_or_one_line(tmp_path, name, data):
    place = data.draw(st.sampled_from(list(places(manifest(name)))))
    folder = damaged(name, place, data.draw(st.sampled_from(VALUES)), tmp_path)
    try:
        sound = np.isfinite(USES[name](folder)).all()
    except InputError as error:
        sound = "\n" not in str(error)
    assert sound


@pytest.mark.parametrize("name", USES)
def test_a_newer_version_of_each_format(tmp_path, name):
    newer = 3 if name.startswith("result-") else 2
    with pytest.raises(InputError, match=rf"version {newer} .* upgrade Afterlens"):
        USES[name](damaged(name, ("version",), newer, tmp_path))


def test_a_version_typed_as_text(tmp_path):
    (path := tmp_path / "a.json").write_text('{"version": "1", "a": 2}')
    assert read_manifest(path, "kind", 1) == {"a": 2}
    path.write_text('{"version": "one"}')
    with pytest.raises(InputError, match="whole number such as 1"):
        read_manifest(path, "kind", 1)


WORDS = ["1", "0", "-1", "0,5", ".7", "1e999", "1e-999", "nan", "a b.png", '"', ",", ";", "\t", " "]
SETTINGS = ["count", "size", "focus", "kind", "preset", "blend", "builder", "f_number", "splits"]
TOML = ["1", "-1", "0", "1e999", "nan", '"1/0"', '"taf"', '"\\u0000"', "[]", "[1, 2]", "{}", "true"]


@fuzz
@given(st.lists(st.lists(st.sampled_from(WORDS), max_size=7).map("".join), max_size=2))
def test_any_light_file_gives_unit_vectors_or_is_refused(tmp_path, lines):
    (path := tmp_path / "a.lp").write_text("\n".join([*lines, "0 0 1\n1 0 1\n0 1 1\n1 1 2"]))
    with contextlib.suppress(InputError):
        assert np.linalg.norm(read_lamps(path).directions, axis=1) == pytest.approx(1)


@fuzz
@given(st.dictionaries(st.sampled_from(SETTINGS), st.sampled_from(TOML), max_size=2))
def test_any_recipe_loads_or_is_refused(tmp_path, changes):
    lines = (f"{key} = {value}" for key, value in ({"kind": '"taf"'} | changes).items())
    (path := tmp_path / "a.toml").write_text("\n".join(lines))
    with contextlib.suppress(InputError):
        assert load_recipe(path).count >= 1


@fuzz
@given(st.lists(st.sampled_from([*WORDS, "/", "f", "cm", "ms", "iso", "e", "9"]), max_size=5))
def test_any_typed_setting_is_a_usable_number_or_is_refused(words):
    for parse in (values.distance_m, values.f_number, values.shutter_s, values.iso):
        with contextlib.suppress(InputError):
            assert 1e-13 < parse("".join(words)) < 1e10


def _claiming(path, side):
    """A small file whose header says that it is `side` pixels each way."""
    content = bytearray(picture(path))
    if path.suffix == ".jpg":
        start = content.index(b"\xff\xc0") + 5
        content[start : start + 4] = struct.pack(">HH", side, side)
    elif path.suffix == ".png":
        content[16:24] = struct.pack(">II", side, side)
        content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    elif path.suffix == ".bmp":
        content[18:26] = struct.pack("<II", side, side)
    elif path.suffix == ".hdr":
        content = content.replace(b"-Y 64 +X 96", b"-Y %d +X %d" % (side, side))
    elif path.suffix == ".exr":
        content = content.replace(*(struct.pack("<4i", 0, 0, *n) for n in ((95, 63), [side] * 2)))
    path.write_bytes(content)
    if path.suffix in (".tif", ".dng"):
        with tifffile.TiffFile(path, mode="r+") as tiff:
            for name in ("ImageWidth", "ImageLength"):
                tiff.pages.first.tags[name].overwrite(side)


@linux_only
def test_what_is_beyond_the_limits_is_refused_from_its_header(tmp_path):
    out, cases = ("--out", tmp_path / "out.png"), []
    for suffix in set(SUFFIXES) - {".webp"}:  # whose own limit is near ours
        (folder := tmp_path / suffix[1:]).mkdir()
        for index in range(6):
            _claiming(path := folder / f"{index}{suffix}", 20000)
        shown = ("relight", "render", STORED / "relight-result-1")
        for command in (
            ("taf", "fit", folder),
            (*shown, "--pattern", path),
            (*shown, "--hdri", path),
        ):
            cases.append(([*command, *out], "more than 200 megapixels"))
    (many := tmp_path / "many").mkdir()
    for index in range(1001):
        (many / f"{index}.png").touch()
    (many / "a.lp").write_text("1000000000\n0.png 0 0 1\n")
    (layers := tmp_path / "layers").mkdir()
    write_layers(
        layers / "a.exr",
        dict.fromkeys("RGBAZUV", LIGHT[..., 0]),
        compression=OpenEXR.ZIP_COMPRESSION,
    )
    sizes = (struct.pack("<4i", 0, 0, *n) for n in ((95, 63), (14000, 14000)))
    (layers / "a.exr").write_bytes((layers / "a.exr").read_bytes().replace(*sizes))
    cases += [
        (["taf", "fit", many, *out], "more than 1000 frames"),
        (["relight", "evaluate", many], "the limit is 2000"),
        (["taf", "fit", layers, *out], "million values in its layers"),
    ]
    cap = "import resource; resource.setrlimit(resource.RLIMIT_DATA, (2**29, 2**29))"
    threads = ("env", "OPENBLAS_NUM_THREADS=1", "OMP_NUM_THREADS=1")  # each one's stack counts
    statuses, lines = in_one_process([command for command, _ in cases], cap, threads)
    assert statuses == [1] * len(cases)
    for (_, cause), line in zip(cases, lines, strict=True):
        assert cause in line


def test_a_decoders_complaints_stay_off_the_terminal_and_ours_do_not(tmp_path):
    commands = []
    for suffix in (".exr", ".dng"):
        content = picture(path := tmp_path / f"a{suffix}")
        path.write_bytes(content[: len(content) // 2])
        shown = ["relight", "render", STORED / "relight-result-1", "--pattern", path]
        commands.append([*shown, "--out", tmp_path / "out.png"])
    before = "from imaging.muting import muted\nwith muted(): print('ours', file=sys.stderr)"
    statuses, lines = in_one_process(commands, before)
    assert (statuses, [line[:6] for line in lines]) == ([1, 1], ["ours", "error:", "error:"])


def _outputs(folder, earlier):
    relit = ("relight", "render", STORED / "relight-result-1", "--light", "0", "0")
    return [
        ["taf", "fit", STORED / "stack-1", "--out", folder / "new" / "fit"],
        ["relight", "apply", STORED / "dataset-1/00000", "--model", MODEL, "--out", folder / "a"],
        ["taf", "render", STORED / "result-1", "--out", folder / earlier, "--overwrite"],
        [*relit, "--frames", "2", "--out", folder / "frames"],
    ]


@linux_only
def test_a_read_only_folder_is_refused_before_the_work(tmp_path):
    # Root writes anywhere unless it gives up that right.
    launcher = ("setpriv", "--bounding-set=-dac_override") if os.geteuid() == 0 else ()
    if launcher and (not shutil.which("setpriv") or subprocess.call([*launcher, "true"])):
        pytest.skip("root cannot give up its rights here")
    (tmp_path / "earlier.png").write_text("earlier")
    tmp_path.chmod(0o555)
    commands = [[*c, "--progress", "json"] for c in _outputs(tmp_path, "earlier.png")]
    statuses, lines = in_one_process(commands, launcher=launcher)
    tmp_path.chmod(0o755)
    assert statuses == [1] * 4
    assert [line.rpartition(": ")[2] for line in lines] == ["Permission denied"] * 4
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


@linux_only
def test_a_disk_that_fills_leaves_what_was_there(tmp_path):
    mount = 'mount -t tmpfs -o size=24k none "$0" && exec "$@"'
    launcher = ("unshare", "--map-root-user", "--mount", "sh", "-c", mount, str(tmp_path))
    if not shutil.which("unshare") or subprocess.call([*launcher, "true"]):
        pytest.skip("a small disk cannot be mounted here")
    before = f"""
import atexit, pathlib
disk = pathlib.Path({str(tmp_path)!r})
(disk / "earlier.exr").write_text("7")
atexit.register(lambda: print(*(p.read_text() for p in disk.rglob("*") if p.is_file())))
"""
    commands = _outputs(tmp_path, "earlier.exr")
    commands[-1][-3] = "9"
    printed, lines = in_one_process(commands, before, launcher)
    assert printed == [1, 1, 1, 1, 7]
    assert [line.endswith(("No space left on device", "MB free")) for line in lines] == [True] * 4


@linux_only
def test_ctrl_c_is_one_line_and_leaves_nothing(tmp_path):
    command = ["relight", "render", STORED / "relight-result-1", "--frames", "10000"]
    command += ["--out", tmp_path / "frames", "--progress", "json"]
    with subprocess.Popen(
        [sys.executable, "-m", "afterlens", *command],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as run:
        assert "frame 2" in [run.stderr.readline() for _ in range(3)][-1]
        run.send_signal(signal.SIGINT)
        lines = [line for line in run.stderr if not line.startswith("{")]
    assert (run.returncode, lines, list(tmp_path.iterdir())) == (130, ["interrupted\n"], [])


def test_the_current_folder_can_be_the_output(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with new_folder(tmp_path) as folder:
        (folder / "a.json").write_text("{}")
    assert os.listdir() == ["a.json"]
