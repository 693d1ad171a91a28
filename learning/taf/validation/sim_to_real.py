"""The solver on a real stack and on its simulated twin, and how their cameras differ."""

import dataclasses
import math
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from imaging.errors import InputError
from imaging.pictures import read_header, read_photo, shown_development
from imaging.progress import Progress, silent
from imaging.refocus import Result
from imaging.sensor import Sensor
from imaging.stack import Frame, Stack
from imaging.tone import CODES, ToneCurve, srgb_encode
from learning.taf.calibrate.reduced import read_reduced
from learning.taf.calibrate.views import code_noise
from learning.taf.config import FitConfig
from learning.taf.fit import fit
from learning.taf.render import render
from learning.taf.validation import leave_out
from learning.validation import Comparison, ValidateConfig, Validation

# What `simulate` trains the networks on: electrons at white, two standard deviations of the tone
# curve's exponent, and the growth of the picture from the farthest focus to the nearest.
_FULL_WELLS_E, _EXPONENT_ERROR, _MOST_BREATHING = (10**4.7, 10**3.3), 0.08, 0.075
_SRGB = ToneCurve.named("srgb")


def _rewritten(stack: Stack, folder: Path, pixels: Callable[[Frame], np.ndarray]) -> Stack:
    """The same settings with other pictures, which are RGB or RGBA."""
    folder.mkdir()

    def written(frame: Frame) -> Frame:
        path, picture = folder / f"{len(list(folder.iterdir()))}" / frame.path.name, pixels(frame)
        path.parent.mkdir()
        path.write_bytes(
            cv2.imencode(".png", picture[..., [2, 1, 0, 3][: picture.shape[2]]])[1].tobytes()
        )
        return dataclasses.replace(frame, path=path)

    frames, novel = (tuple(map(written, group)) for group in (stack.frames, stack.novel))
    return dataclasses.replace(stack, folder=folder, frames=frames, novel=novel)


def _reduced(stack: Stack, folder: Path, side_px: int) -> Stack:
    factor = math.ceil(max(read_header(stack.frames[0].path).size) / side_px)

    def pixels(frame: Frame) -> np.ndarray:
        small = read_reduced([frame.path], factor)
        layers = [*small.codes] if small.valid[0].all() else [*small.codes, *small.valid]
        return np.rint(np.dstack(layers) * 65535).astype(np.uint16)

    return _rewritten(stack, folder, pixels) if factor > 1 else stack


def _completed(stack: Stack, whole: Result) -> tuple[Stack, list[str]]:
    """A frame can be predicted only from its settings, so those it lacks are taken from a fit."""
    frames, notes = list(stack.frames), []
    if whole.depth_kind == "relative":
        notes.append("Depth is relative, so each frame's focus is from a fit of them all.")
        pairs = zip(frames, whole.camera.frames, strict=True)
        frames = [frame.replacing({"focus_m": 1 / found.focus_dioptres}) for frame, found in pairs]
        stack = dataclasses.replace(stack, focal_length_mm=None, novel=())
    if not stack.known("ev") and np.ptp([f.ev for f in whole.camera.frames]) > 0.5:
        notes.append("The frames state no exposures: each one's is from a fit of them all.")
        pairs = zip(frames, whole.camera.frames, strict=True)
        frames = [frame.replacing({"ev": found.ev}) for frame, found in pairs]
    return dataclasses.replace(stack, frames=tuple(frames)), notes


def _compare(stack: Stack, whole: Result, lights: list[np.ndarray]) -> list[Comparison]:
    """`lights` are the fitted scene at the frames' settings, without noise."""
    rng, fitted = np.random.default_rng(0), whole.camera.frames
    development = shown_development([frame.path for frame in stack.frames])
    photos = (read_photo(frame.path, development) for frame in stack.frames)
    real_noise = code_noise(photo.codes / np.float32(photo.white) for photo in photos)
    low, high = (
        255
        * code_noise(
            Sensor(_SRGB, electrons).capture(light, 0, rng) / np.float32(255) for light in lights
        )
        for electrons in _FULL_WELLS_E
    )
    # Clipping sets a curve's white, so the curves are compared at their best common exposure.
    curve = whole.camera.tone.linear.mean(1)[8:248]
    gaps = [
        abs(srgb_encode(gain * curve) - CODES[8:248]).max() for gain in np.geomspace(0.1, 10, 400)
    ]
    bracketed = stack.known("ev") and np.ptp(stack.known("ev") or ()) > 1
    near, far = (pick(fitted, key=lambda frame: frame.focus_dioptres) for pick in (max, min))
    swept = near.focus_dioptres > far.focus_dioptres and whole.depth_kind != "none"
    return [
        Comparison(
            "noise",
            "codes",
            255 * real_noise,
            (low, high),
            "The finest detail in the smoothest quarter of the frames, beside the same figure for "
            "this scene through training's cleanest and noisiest sensors. Its floor is 0.6, and "
            "reducing the frames lowers it",
        ),
        Comparison(
            "response",
            "codes from sRGB",
            255 * float(min(gaps)) if bracketed else None,
            (0, 255 * float(abs(CODES ** (1 + _EXPONENT_ERROR) - CODES).max())),
            "The fitted tone curve's largest gap from sRGB. It needs a bracket with stated "
            "exposures. The fit corrects for it before the networks see the frames",
        ),
        Comparison(
            "breathing",
            "% growth",
            round(100 * (near.scale / far.scale - 1), 1) + 0.0 if swept else None,
            (0, 100 * _MOST_BREATHING),
            "How much larger things are at the nearest focus than at the farthest",
        ),
    ]


def _summary(rows: list[dict[str, float]]) -> dict[str, Any]:
    columns = {name: [row[name] for row in rows] for name in rows[0]}
    means = {name: float(np.mean(column)) for name, column in columns.items()}
    return means | {f"{name}_sd": float(np.std(columns[name])) for name in ("psnr", "ssim")}


def check_stack(stack: Stack) -> None:
    if len(stack.frames) + len(stack.novel) < 3:
        raise InputError(f"{stack.folder} needs three frames or more, so that one can be left out")


def validate_stack(
    stack: Stack, config: ValidateConfig | None = None, progress: Progress = silent
) -> Validation:
    """The twin is the scene as fitted on all frames, photographed again by the simulated camera."""
    config = config or ValidateConfig()
    check_stack(stack)
    fitting, rng = FitConfig(device=config.device), np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as scratch:
        progress("fitting all frames", 0)
        small = _reduced(stack, Path(scratch, "real"), config.side_px)
        whole = fit(small, fitting)
        real, notes = _completed(small, whole)

        def light(frame: Frame) -> np.ndarray:
            return render(whole, leave_out.shot_of(frame), config.device)

        lights = {frame: light(frame) for frame in real.frames + real.novel}
        comparisons = _compare(small, whole, [lights[frame] for frame in real.frames])
        twin = _rewritten(
            real, Path(scratch, "twin"), lambda f: Sensor(_SRGB).capture(lights.pop(f), 0, rng)
        )
        every = real.frames + real.novel
        twins = dict(zip(every, twin.frames + twin.novel, strict=True))
        chosen = {
            name: leave_out.folds(section, len(every) - len(section), config.folds)
            for name, section in leave_out.sections(real.frames).items()
        }
        figures, done = {}, 1
        shown: list[tuple[leave_out.Predicted, leave_out.Predicted]] = []
        for name, choices in chosen.items():
            rows = []
            for inputs in choices:
                progress(
                    f"fitting {len(inputs)} frames", done / (1 + sum(map(len, chosen.values())))
                )
                copies, done = tuple(twins[frame] for frame in inputs), done + 1
                result, twin_result = (
                    fit(real.replacing({"frames": f}), fitting) for f in (inputs, copies)
                )
                for frame in (frame for frame in every if frame not in inputs):
                    found = leave_out.predict(result, inputs, frame, config.device)
                    twinned = leave_out.predict(twin_result, copies, twins[frame], config.device)
                    rows.append(found.figures | {"simulated": twinned.figures["psnr"]})
                    shown = shown or [(found, twinned)]
            names = [[frame.path.name for frame in inputs] for inputs in choices]
            figures[name] = _summary(rows) | {"predicted": len(rows), "inputs": names}
    found, twinned = shown[0]
    pairs = {
        "model": (found.aligned, found),
        "nearest_frame": (found.nearest, found),
        "simulated": (twinned.aligned, twinned),
    }
    errors = {name: np.sqrt(((p - of.truth) ** 2).mean(-1)) for name, (p, of) in pairs.items()}
    pictures = [{"truth": found.truth} | {name: p for name, (p, _) in pairs.items()}, errors]
    size = list(whole.window[2:])
    return Validation(
        {"size": size, "sections": figures}, comparisons, pictures, [*whole.notes, *notes]
    )
