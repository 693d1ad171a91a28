"""Photographing a time-aperture-focus stack."""

import dataclasses
import math
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from hardware.album import Taken
from hardware.camera import Camera, Exposure, png
from hardware.config import ExposureConfig, OpticsConfig, StackPlanConfig
from hardware.develop import read_codes
from hardware.focus import FocusDrive
from hardware.lens_file import LensFile, read_lens_file
from hardware.plan import Planned, plan_stack
from hardware.session import Session, length_mm, recorded, session
from imaging.errors import InputError
from imaging.folders import new_file
from imaging.progress import Progress, silent
from imaging.stack import MANIFEST, Frame, Stack, write_stack_manifest
from imaging.tone import srgb_encode


def describe(focus_m: float, exposure: Exposure) -> str:
    time_s = exposure.shutter_s or 1
    words = [
        "focus at infinity" if math.isinf(focus_m) else f"focus at {focus_m:.3g} m",
        exposure.f_number and f"f/{exposure.f_number:g}",
        exposure.shutter_s and (f"1/{1 / time_s:.0f} s" if time_s < 0.3 else f"{time_s:.2g} s"),
    ]
    return ", ".join(map(str, filter(None, words)))


def describe_plan(
    config: StackPlanConfig, optics: OpticsConfig, exposure: ExposureConfig
) -> list[str]:
    """A line for each frame, for a lens that has every aperture."""
    if not (optics.focal_length_mm and optics.sensor_width_mm):
        raise InputError("a plan without a camera needs --focal-length and --sensor-width")
    plan = plan_stack(config, optics.focal_length_mm, optics.sensor_width_mm, (), exposure.f_number)
    return [
        f"{number:>3}  {describe(f.focus_m, Exposure(None, f.f_number))}, {f.ev:+.1f} EV"
        + ", kept out of the fit" * f.novel
        for number, f in enumerate(plan, 1)
    ]


def _check_lens(lens: LensFile, camera: Camera, test_shot: Taken, near_m: float) -> None:
    focal_length_mm = recorded(test_shot).get("focal_length_mm", lens.focal_length_mm)
    renamed = lens.name and camera.lens and lens.name != camera.lens
    if renamed or not math.isclose(focal_length_mm, lens.focal_length_mm, rel_tol=0.05):
        raise InputError(
            f"the lens file is for {lens.name or 'a lens'} at {lens.focal_length_mm:g} mm, and "
            f"the camera has {camera.lens or 'one'} at {focal_length_mm:g} mm"
        )
    if near_m * 1000 <= focal_length_mm or lens.steps(near_m) < 0:
        raise InputError(f"the lens focuses no nearer than {lens.focus_m(0):.3g} m")


def _on_steps(plan: list[Planned], lens: LensFile) -> list[Planned]:
    """Each frame at the distance that the lens can really reach."""
    reached = [dataclasses.replace(f, focus_m=lens.focus_m(lens.steps(f.focus_m))) for f in plan]
    if len({f.focus_m for f in reached}) < len({f.focus_m for f in plan}):
        raise InputError(
            "the lens's steps are too coarse for these focus distances: calibrate it with a "
            "smaller --step-size, or pass fewer --planes"
        )
    return reached


def _frame_file(begun: Session, taken: Taken, name: str) -> Path:
    """The camera's own file, or a linear one as 16-bit sRGB, which is what a fit expects."""
    if not begun.is_linear(taken):
        return taken.path
    codes = srgb_encode(read_codes(taken.path))[..., ::-1]
    path = begun.album.folder / "frames" / f"{name}.png"
    with new_file(path, overwrite=True) as staging:
        staging.write_bytes(png(np.rint(codes * 65535).astype(np.uint16)))
    return path


def capture_stack(
    out: Path,
    camera: Camera,
    ask: Callable[[str], None],
    config: StackPlanConfig,
    optics: OpticsConfig | None = None,
    exposure: ExposureConfig | None = None,
    progress: Progress = silent,
) -> list[str]:
    """Capture a stack into the folder `out`, or continue there. Returns notes.

    Without a lens file, `ask` has the user turn the focus ring.
    """
    optics, exposure = optics or OpticsConfig(), exposure or ExposureConfig()
    lens = read_lens_file(config.lens) if config.lens else None
    drive = FocusDrive(camera, lens.step_size, lens.home_steps) if lens else None
    settings = {"kind of capture": "stack"} | dataclasses.asdict(config)
    settings |= dataclasses.asdict(exposure) | {"lens": lens and dataclasses.asdict(lens)}
    notes: list[str] = []
    set_by_hand: list[str] = []

    def prepare(planned: Planned) -> None:
        text = f"Turn the lens to {describe(planned.focus_m, Exposure())}."
        if lens and drive:
            drive.go(lens.steps(planned.focus_m))
        elif camera.adjustable and set_by_hand[-1:] != [text]:
            ask(text)
            set_by_hand.append(text)

    with session(out, MANIFEST, camera, settings, notes) as begun:
        progress("a test shot" if camera.adjustable else "take a well-exposed test shot", 0)
        hdr = config.sweep != "focus"
        goal = {"percentile": 50, "target": 0.16} if hdr else {"percentile": 99.5, "target": 0.8}
        start = Exposure(config.shutter_s, exposure.f_number, exposure.iso)
        if config.shutter_s:  # for its EXIF alone
            test_shot = begun.shoot("test", start, lambda: None)
        else:
            test_shot = begun.meter("test", start, lambda: None, **goal)
        if lens and config.near_m:
            _check_lens(lens, camera, test_shot, config.near_m)
        focal_length_mm = optics.focal_length_mm or (lens.focal_length_mm if lens else None)
        focal_length_mm = length_mm("focal_length", focal_length_mm, test_shot)
        sensor_width_mm = length_mm("sensor_width", optics.sensor_width_mm, test_shot)
        tested = test_shot.exposure
        tested_f_number = tested.f_number or exposure.f_number
        if not tested_f_number:
            raise InputError("the camera does not know its aperture: give --f-number")
        offered = camera.f_numbers() or ([tested_f_number] if camera.adjustable else [])
        plan = plan_stack(config, focal_length_mm, sensor_width_mm, offered, exposure.f_number)

        frames: dict[bool, list[Frame]] = {False: [], True: []}
        metered_s = (tested.shutter_s or 1 / 60) * (plan[0].middle_f_number / tested_f_number) ** 2
        for index, planned in enumerate(_on_steps(plan, lens) if lens else plan):
            wanted = Exposure(
                (config.shutter_s or metered_s) * 2**planned.longer, planned.f_number, exposure.iso
            )
            verb, name = "frame" if camera.adjustable else "take frame", f"frame-{index:03d}"
            progress(
                f"{verb} {index + 1}: {describe(planned.focus_m, wanted)}",
                (index + 1) / (len(plan) + 1),
            )
            taken = begun.shoot(name, wanted, partial(prepare, planned))
            got = taken.exposure
            frame = Frame(
                _frame_file(begun, taken, name),
                planned.focus_m,
                got.f_number or planned.f_number,
                got.shutter_s or wanted.shutter_s,
                got.iso,
            )
            frames[planned.novel].append(frame)
            if abs(math.log2((frame.shutter_s or 1) / (wanted.shutter_s or 1))) > 0.6:
                notes.append(
                    f"Frame {index + 1} has {describe(planned.focus_m, got)}, not as planned."
                )
        source = {"camera": camera.name, "lens": camera.lens, "focus": "steps" if lens else "ring"}
        stack = Stack(
            out,
            tuple(frames[False]),
            focal_length_mm,
            sensor_width_mm,
            None,
            tuple(frames[True]),
            source,
        )
        write_stack_manifest(stack)
    progress("done", 1)
    return notes
