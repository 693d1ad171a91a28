"""Turning a result of relative depth inside out."""

from dataclasses import replace

import numpy as np

from imaging.errors import InputError
from imaging.refocus import FARTHEST_M, Result

_TOPIC = "Near and far"  # how the fit's note on its choice begins
_NOTE = f"{_TOPIC} were exchanged after the fit; `afterlens taf invert` changes them back."
_REFUSALS = {
    "metric": "this result's depth is in metres, and its focus distances settle near and far: if "
    "they were wrong, fit again with the right --focus",
    "none": "this result has no depth, so it has no near and far to exchange",
}


def inverted(result: Result) -> Result:
    """The same scene with near and far exchanged.

    Blur is even in dioptres on both sides of the focus, so all depths and focus distances are
    mirrored in dioptres, and each frame keeps its blur. The picture and its view do not change.
    """
    if result.depth_kind in _REFUSALS:
        raise InputError(_REFUSALS[result.depth_kind])
    camera, dioptres = result.camera, 1 / result.depth
    focus = [frame.focus_dioptres for frame in camera.frames]
    # The sweep's ends change places, unless that would put the nearest thing beyond infinity.
    total = max(min(focus) + max(focus), float(dioptres.max()) + 1 / FARTHEST_M)
    frames = tuple(replace(f, focus_dioptres=total - f.focus_dioptres) for f in camera.frames)
    views = tuple(replace(v, focus_dioptres=total - v.focus_dioptres) for v in camera.breathing)
    notes = tuple(note for note in result.notes if not note.startswith(_TOPIC))
    return replace(
        result,
        depth=1 / (np.float32(total) - dioptres).clip(min=1 / FARTHEST_M),
        camera=replace(camera, frames=frames, breathing=views[::-1]),
        notes=(*notes, _NOTE),
        fields=None,  # the networks hold the depth as it was
    )
