"""A Canon body in place of `gphoto2.Camera`, with the controls of a libgphoto2 dump.

It fails as the library's source and its users' reports say that bodies do.
"""

import io
import locale
import math
import re
from dataclasses import dataclass
from types import SimpleNamespace

import gphoto2 as gp
import numpy as np
import tifffile
from PIL import ExifTags, Image

from imaging import values
from imaging.sensor import Sensor
from imaging.tone import ToneCurve

APERTURES = "1.8 2 2.2 2.5 2.8 3.2 3.5 4 4.5 5 5.6 6.3 7.1 8 9 10 11 13 14 16 18 20 22".split()  # noqa: SIM905
NEAREST_MM, STEP_MM = 58.5, {"1": 0.03, "2": 0.17, "3": 2.1}  # the lens's distance from the sensor
_RELEASES_2_5_34 = ["None", "Press Full AF", "Press Full MF", "Release Full", "Release"]
_TRANSLATED = {"Manual": "Manuell", "Memory card": "Speicherkarte", "Near 3": "Nah 3"}
_XYZ_TO_SRGB = (3.2406, -1.5372, -0.4986, -0.9689, 1.8758, 0.0415, 0.0557, -0.2040, 1.0570)


@dataclass
class Widget:
    kind: str
    value: object
    choices: list

    def get_value(self):
        return self.value

    def set_value(self, value):
        self.value = value

    def set_changed(self, changed):
        pass

    def get_type(self):
        return getattr(gp, f"GP_WIDGET_{self.kind}")

    def get_choices(self):
        return iter(self.choices)


def read_dump(path):
    widgets, text = {}, path.read_text(errors="replace")
    for name, body in re.findall(r"^/main/\S+/(\S+)\n(.*?)(?=^/main|\Z)", text, re.M | re.S):
        kind, value = (re.search(rf"{key}: ?(.*)", body)[1] for key in ("Type", "Current"))
        choices = re.findall(r"Choice: \d+ (.*)", body)
        name = name.replace("eosviewfinder", "viewfinder")  # as it has been called since
        widgets[name] = Widget(kind, 0 if kind == "TOGGLE" else value, choices)
    return widgets


def jpeg(codes, **tags):
    exif, file = Image.Exif(), io.BytesIO()
    exif.get_ifd(ExifTags.IFD.Exif).update({ExifTags.Base[k]: v for k, v in tags.items()})
    Image.fromarray(codes).save(file, "JPEG", quality=98, subsampling=0, exif=exif)
    return file.getvalue()


def dng(light):
    """A Bayer mosaic of linear light. LibRaw goes by a file's content, not by its name."""
    mosaic, file = light[..., 1].copy(), io.BytesIO()
    mosaic[::2, ::2], mosaic[1::2, 1::2] = light[::2, ::2, 0], light[1::2, 1::2, 2]
    matrix = [n for value in _XYZ_TO_SRGB for n in (round(value * 10000), 10000)]
    tags = [
        (33421, "H", 2, (2, 2)),
        (33422, "B", 4, (0, 1, 1, 2)),
        (50706, "B", 4, (1, 4, 0, 0)),
        (50708, "s", 0, "Fake"),
        (50714, "H", 1, 2048),
        (50717, "H", 1, 16383),
        (50721, "2i", 9, matrix),
        (50728, "2I", 3, (1,) * 6),
        (50778, "H", 1, 21),
    ]
    data = np.rint(2048 + 14335 * mosaic.clip(0, 1)).astype(np.uint16)
    tifffile.imwrite(file, data, photometric="cfa", extratags=tags, metadata=None)
    return file.getvalue()


def _file(content):
    return SimpleNamespace(get_data_and_size=lambda: memoryview(content))


class Canon:
    """`scene(focus_m, f_number)` is the light on the sensor. `faults` maps the number of a call
    to what happens at it: an error's code, which lasts while the cable is out, or an exception."""

    def __init__(self, shared, scene, body="canon-eos6d-mark2", library="2.5.34", dial="Manual"):
        folder = shared / "data" / "canon"
        self.widgets, self.scene = read_dump(folder / f"{body}.txt"), scene
        times = read_dump(folder / "canon-eos-r8.txt")["shutterspeed"].choices
        # The dumps were made in automatic modes, in which a body offers no choice of these.
        self.widgets["shutterspeed"] = Widget("RADIO", "1/80", ["bulb", *times])
        self.widgets["aperture"] = Widget("RADIO", "5", ["Unknown value 0f00", *APERTURES])
        if dial:
            self.widgets["autoexposuremode"].value = dial
        if library == "2.5.34":
            self.widgets["eosremoterelease"].choices = _RELEASES_2_5_34
            formats = self.widgets["imageformat"]
            formats.value, *formats.choices = (
                name.replace("Large Fine JPEG", "L") for name in [formats.value, *formats.choices]
            )
        self.image_mm, self.live, self.pressed = 53.0, False, False
        self.calls, self.faults, self.unplugged, self.claimed = 0, {}, False, False
        self.ignores = {}  # how many more times each control drops a value without a word
        self.card, self.sent, self.events, self.card_full = {}, [], [], False
        self.rng, self.sensor = np.random.default_rng(0), Sensor(ToneCurve.named("srgb"))

    def settings(self):
        actions = ("eosremoterelease", "manualfocusdrive")
        kept = {name: w.value for name, w in self.widgets.items() if name not in actions}
        return kept | {"live": self.live}

    @property
    def focus_m(self):
        return 50 * self.image_mm / (self.image_mm - 50) / 1000 if self.image_mm > 50 else math.inf

    def _call(self):
        self.calls += 1
        fault = self.faults.get(self.calls)
        self.unplugged |= fault == gp.GP_ERROR_IO
        if self.unplugged or isinstance(fault, int):
            raise gp.GPhoto2Error(gp.GP_ERROR_IO if self.unplugged else fault)
        if fault:
            raise fault

    def init(self):
        self._call()
        if self.claimed:
            raise gp.GPhoto2Error(gp.GP_ERROR_IO_USB_CLAIM)
        self.pressed = False

    def exit(self):
        pass

    def get_abilities(self):
        return SimpleNamespace(model="USB PTP Class Camera")

    def get_single_config(self, name):
        self._call()
        if name not in self.widgets:
            raise gp.GPhoto2Error(gp.GP_ERROR_BAD_PARAMETERS)
        widget = self.widgets[name]
        words = {} if locale.setlocale(locale.LC_MESSAGES) == "C" else _TRANSLATED
        value, *choices = (words.get(text, text) for text in [widget.value, *widget.choices])
        return Widget(widget.kind, value, choices)

    def set_single_config(self, name, widget):
        self._call()
        value, own = widget.value, self.widgets[name]
        if own.choices and value not in own.choices:
            raise gp.GPhoto2Error(gp.GP_ERROR_BAD_PARAMETERS)
        if self.events and not (name == "eosremoterelease" and value.startswith("Release")):
            raise gp.GPhoto2Error(gp.GP_ERROR_CAMERA_BUSY)
        if name == "eosremoterelease":
            self._button(value)
        elif name == "manualfocusdrive":
            way, size = value.split()
            step = STEP_MM[size] * (1 if way == "Near" else -1) * self.live
            self.image_mm = min(max(self.image_mm + step, 50), NEAREST_MM)
        elif name == "viewfinder":  # which the library goes on reporting as 0
            self.live, self.widgets["output"].value = bool(value), "PC" if value else "Off"
        elif self.ignores.get(name):
            self.ignores[name] -= 1
        else:
            own.value = value
        self.events.append((gp.GP_EVENT_UNKNOWN, f"PTP Property {name} changed"))

    def _light(self):
        shutter_s, f_number, iso = (
            values.number(self.widgets[name].value) for name in ("shutterspeed", "aperture", "iso")
        )
        tags = {"ExposureTime": shutter_s, "FNumber": f_number, "ISOSpeedRatings": int(iso)}
        light = self.scene(self.focus_m, f_number) * np.float32(shutter_s * iso / f_number**2 * 2)
        return light, tags | {"FocalLength": 50.0, "FocalLengthIn35mmFilm": 50}

    def _button(self, value):
        if value.startswith("Release"):
            self.pressed = False
            return
        if self.pressed:
            raise gp.GPhoto2Error(gp.GP_ERROR_CAMERA_BUSY)
        if value not in ("Press Full MF", "Immediate"):
            self.image_mm = 53.0  # it focuses first
        self.pressed, (light, tags) = True, self._light()
        kinds, number = self.widgets["imageformat"].value.split(" + "), len(self.card)
        for kind in [] if self.card_full else kinds:
            name = f"IMG_{number:04d}.{'CR3' if 'RAW' in kind else 'JPG'}"
            raw = name.endswith("CR3")
            self.card[name] = (
                dng(light) if raw else jpeg(self.sensor.capture(light, 0, self.rng), **tags)
            )
            added = SimpleNamespace(folder="/store_00020001/DCIM/100CANON", name=name)
            self.events += [(gp.GP_EVENT_TIMEOUT, None)] * 5 + [(gp.GP_EVENT_FILE_ADDED, added)]

    def wait_for_event(self, milliseconds):
        self._call()
        return self.events.pop(0) if self.events else (gp.GP_EVENT_TIMEOUT, None)

    def file_get(self, folder, name, kind):
        self._call()
        self.sent.append(self.card[name])
        return _file(self.card[name])

    def capture_preview(self):
        self._call()
        return _file(jpeg(self.sensor.capture(self._light()[0], 0, self.rng)))
