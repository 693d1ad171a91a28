"""Photographing objects under a display's lights, into a light set."""

import dataclasses
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from hardware import photometry
from hardware.calibrate import measure_rig
from hardware.camera import Camera, png
from hardware.config import PHOTOS, CalibrationConfig, ExposureConfig, LightsConfig, Placement
from hardware.darkroom import Darkroom, Picture, Shutter
from hardware.drift import drift
from hardware.lights import Light, Patterns, pattern_lights, share, training_lights
from hardware.screen import Screen
from hardware.session import recorded
from hardware.studio import studio
from imaging.errors import InputError
from imaging.exr import write_exr
from imaging.folders import new_file
from imaging.light_set import MANIFEST, LightSet, Lit, write_light_set_manifest
from imaging.pattern_photos import USUAL_VIEW_DEG
from imaging.progress import Progress, part, silent
from imaging.rig_file import FILE, RigFile, write_rig_file

_MOST_CLIPPED, _RETAKES, _RETAKE_SHARE, _DIM = 0.002, 2, 0.35, 0.05


@dataclass
class _Capture:
    room: Darkroom
    rig: RigFile
    config: LightsConfig
    notes: list[str]
    checks: dict[str, dict[str, float]] = field(default_factory=dict)
    clipped: float = 0.0  # the largest share of any picture

    @property
    def out(self) -> Path:
        return self.room.studio.session.album.folder

    def meter(self, name: str, light: Light, start_s: Shutter, **goal: float) -> Shutter:
        taken = self.room.studio.meter(name, light.codes(), start_s, **goal)
        found = self.room.studio.identity(taken)
        if self.rig.tone and self.rig.camera not in ("", found):
            raise InputError(
                f"the rig was calibrated with {self.rig.camera}, and this is {found}: use the "
                "same camera and --files, or calibrate again"
            )
        return taken.exposure.shutter_s

    def check(self, name: str, light: Light, first: Picture) -> None:
        """Repeat a frame and its black, and stop if they have changed."""
        room, shutter_s = self.room, first.shutter_s
        black = room.picture(f"repeat-{name}-black", room.studio.grey(0), shutter_s).light
        again = room.picture(f"repeat-{name}", light.codes(), shutter_s).light
        found = drift(first.light, again, room.black(shutter_s), black)
        self.checks[name] = {k: round(v, 5) for k, v in dataclasses.asdict(found).items()}
        if faults := " and ".join(found.faults()):
            if not self.config.accept:
                raise InputError(
                    f"during the capture, {faults}. Capture again into a new folder, or add "
                    f"--accept to use the photographs in {self.out} as they are"
                )
            self.notes.append(f"Since {light.name} was taken, {faults}.")

    def judge(self, name: str, picture: Picture) -> None:
        level = np.percentile(picture.light - self.room.black(picture.shutter_s), 99.9)
        if level < _DIM:
            self.notes.append(
                f"The {name} fill only {max(level, 0):.1%} of the camera's range, so they are "
                "noisy: darken the room, turn the display up, or raise --average."
            )

    def write(self, name: Path | str, light: np.ndarray) -> Path:
        with new_file(self.out / name, overwrite=True) as path:
            if path.suffix == ".exr":
                write_exr(path, "RGB", light)
            else:
                path.write_bytes(png(np.rint(light[..., ::-1].clip(0, 1) * 65535).astype("u2")))
        return self.out / name

    def patterns(self, lights: Sequence[Light], progress: Progress) -> list[Lit]:
        """All at one exposure, as 16-bit linear PNG, in which clipped pixels are known as such."""
        progress("choosing the exposure", 0)
        shutter_s = self.meter(lights[0].name, lights[0], None)
        for light in lights[1:] if shutter_s and self.room.studio.session.camera.adjustable else ():
            shutter_s = self.meter(light.name, light, shutter_s, longest_s=shutter_s or 0)
        black, pictures = self.room.black(shutter_s), []
        for light in lights:
            progress(f"pattern {light.index + 1}", 0.3 + 0.6 * light.index / len(lights))
            pictures.append(self.room.picture(light.name, light.codes(), shutter_s))
        self.check("patterns", lights[0], pictures[0])
        self.judge("patterns", pictures[0])
        for light, picture in zip(lights, pictures, strict=True):
            full = picture.clipped[..., None] & (picture.light >= picture.light.max(-1)[..., None])
            self.write(f"{PHOTOS}/{light.index:03d}.png", np.where(full, 1, picture.light))
            self.clipped = max(self.clipped, float(picture.clipped.mean()))
        self.write(f"{PHOTOS}/black.png", black)
        exposure = 1 / share(self.rig.display, lights[0].codes())
        return [Lit(self.write("black.exr", black), "black", exposure)]

    def unclipped(self, light: Light, shutter_s: Shutter) -> Picture:
        """A light that flashes off the objects is taken again, more briefly."""
        room, codes = self.room, light.codes()
        picture = room.picture(light.name, codes, shutter_s)
        for retake in range(_RETAKES if room.studio.session.camera.adjustable else 0):
            if picture.clipped.mean() <= _MOST_CLIPPED or not picture.shutter_s:
                break
            shorter_s = picture.shutter_s * _RETAKE_SHARE
            shorter = room.picture(f"{light.name}-retake-{retake}", codes, shorter_s)
            room.measure_gain(shorter.shutter_s, codes, picture)
            picture = shorter
        self.clipped = max(self.clipped, float(picture.clipped.mean()))
        return picture

    def training(self, groups: dict[str, list[Light]], progress: Progress) -> list[Lit]:
        room, display, total = self.room, self.rig.display, sum(map(len, groups.values()))
        listed: list[Lit] = []
        firsts: list[tuple[Light, Picture]] = []
        shutter_s = None
        for name, lights in groups.items():
            brightest = max(lights[:12], key=lambda light: share(display, light.codes()))
            shutter_s = self.meter(name, brightest, shutter_s)
            if firsts:
                room.measure_gain(shutter_s, firsts[-1][0].codes(), firsts[-1][1])
            else:  # as in rendered sets, a picture's exposure is about 1 / its light's share
                room.gains[shutter_s] = 1 / share(display, brightest.codes())
                black = Lit(
                    self.write("black.exr", room.black(shutter_s)), "black", room.gains[shutter_s]
                )
                glow = room.black(shutter_s) / room.gains[shutter_s]
            for light in [brightest, *(light for light in lights if light is not brightest)]:
                progress(light.name, len(listed) / total)
                picture = self.unclipped(light, shutter_s)
                if light is brightest:
                    firsts.append((light, picture))
                # A set has one black frame, so it takes the place of this exposure's own.
                gain = room.gains[picture.shutter_s]
                values = picture.light - room.black(picture.shutter_s) + gain * glow
                assert light.role
                path = self.write(f"{light.role}/{light.index:03d}.exr", values)
                given = share(display, light.codes())
                listed.append(Lit(path, light.role, gain, given, light.centre_px, light.sigma_px))
            self.check(name, *firsts[-1])
            self.judge(f"{name} lights" if lights[0].sigma_px else name, firsts[-1][1])
        self.check("all", *firsts[0])
        return [*sorted(listed, key=lambda lit: lit.path), black]

    def view_deg(self) -> float:
        tags = recorded(next(iter(self.room.studio.session.album.shots.values())))
        if not self.rig.view_deg and {"focal_length_mm", "sensor_width_mm"} <= set(tags):
            return math.degrees(
                2 * math.atan(tags["sensor_width_mm"] / 2 / tags["focal_length_mm"])
            )
        return self.rig.view_deg or USUAL_VIEW_DEG


def capture_display(
    out: Path,
    camera: Camera,
    screen: Screen,
    rig: RigFile | Placement,
    patterns: Patterns | None,
    config: LightsConfig | None = None,
    exposure: ExposureConfig | None = None,
    progress: Progress = silent,
) -> list[str]:
    """Capture a light set into the folder `out`, or continue there. Returns notes.

    `patterns` is not used for a training capture. Given a placement for a rig, this first measures
    the display's response and the camera's curve on the objects themselves.
    """
    config, exposure = config or LightsConfig(), exposure or ExposureConfig()
    notes = rig.notes() if isinstance(rig, Placement) else []
    display = rig.display(screen.size) if isinstance(rig, Placement) else rig.display
    if display.pixels != screen.size:
        raise InputError(
            "the rig's display has {} × {} pixels, not this area's".format(*display.pixels)
        )
    average = config.average or (4 if camera.video else 1)
    settings: dict[str, Any] = {
        "kind of capture": config.lights,
        "rig": dataclasses.asdict(display),
    }
    if config.lights == "training":
        settings |= {"points": config.points, "seed": config.seed}
    elif patterns:
        settings["model"] = patterns((8, 4)).round(3).tolist()
    else:
        raise InputError("there are no patterns to show")
    settle_s = photometry.SURE_S if isinstance(rig, Placement) else rig.settle_s
    with studio(out, MANIFEST, camera, screen, exposure, settle_s, settings, notes) as place:
        if isinstance(rig, Placement):
            quick = CalibrationConfig(mirror=False, cover=False)
            rig = measure_rig(place, rig, quick, part(progress, 0, 0.45))
            if not (out / FILE).exists():
                write_rig_file(out / FILE, rig)
            progress = part(progress, 0.45, 1)
        place.session.tone = rig.tone
        capture = _Capture(Darkroom(place, average, config.side_px), rig, config, notes)
        if patterns and config.lights == "patterns":
            listed = capture.patterns(pattern_lights(rig.display, patterns), progress)
        else:
            listed = capture.training(training_lights(rig.display, config), progress)
        if capture.clipped > 2 * _MOST_CLIPPED:
            notes.append(f"Up to {capture.clipped:.1%} of a picture is clipped.")
        made_with = {"camera": camera.name, "average": average, "repeats": capture.checks}
        light_set = LightSet(out, rig.display, tuple(listed), capture.view_deg())
        write_light_set_manifest(light_set, made_with)
    progress("done", 1)
    return notes
