"""Telling the user of each stated setting that the pictures have overruled."""

import numpy as np

from imaging.refocus import Camera
from imaging.stack import Stack

_STOPS, _DISTANCE = 0.34, 0.02  # shutters are marked to a third of a stop
_NAMED = 4


def _listed(changes: list[str]) -> str:
    return ", ".join(changes[:_NAMED]) + f" and {len(changes) - _NAMED} more" * (
        len(changes) > _NAMED
    )


def changed_settings(stack: Stack, camera: Camera, focus_stated: bool) -> tuple[str, ...]:
    notes, ev = [], np.array([frame.ev for frame in camera.frames])
    if stated := stack.known("ev"):
        errors = ev - stated - np.median(ev - stated)
        pairs = zip(camera.frames, errors, strict=True)
        if changes := [f"{f.file} {error:+.1f}" for f, error in pairs if abs(error) > _STOPS]:
            notes.append(
                "The pictures contradict the stated exposures, so measured ones are used. In "
                f"stops, they differ by: {_listed(changes)}."
            )
    elif np.ptp(ev) > 0.5:
        notes.append(
            "No exposures were given, so they were estimated, and their scale is approximate."
        )
    if focus_stated and (distances := stack.known("focus_m")):
        changes = [
            f"{frame.file} {1 / max(frame.focus_dioptres, 1e-4):.3g} m for {distance_m:.3g}"
            for frame, distance_m in zip(camera.frames, distances, strict=True)
            if abs(frame.focus_dioptres - 1 / distance_m) > _DISTANCE / distance_m + 1e-3
        ]
        if changes:
            notes.append(f"The pictures' blur has corrected focus distances: {_listed(changes)}.")
    return tuple(notes)
