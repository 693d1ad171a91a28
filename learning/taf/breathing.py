"""The lens's field of view as a smooth function of focus, from the frames' registrations."""

import numpy as np

from imaging.refocus import FittedFrame, View

_SAMPLES = 17


def breathing_views(frames: tuple[FittedFrame, ...], reference: int, seen: np.ndarray, window: tuple[int, int, int, int], factor: int) -> tuple[View, ...]:
    """Views from far to near. None reaches outside `seen`, the canvas reduced by `factor`."""
    focus = np.array([frame.focus_dioptres for frame in frames])
    if np.ptp(focus) == 0:
        return (View(float(focus[0]), 1.0, (0.0, 0.0)),)
    growth = np.array([1 / frame.scale - 1 for frame in frames])
    samples = np.linspace(focus.min(), focus.max(), _SAMPLES)
    # A thin lens's field is linear in dioptres, and the paper's nearly so in distance.
    fits = []
    for power in (1, -1) if focus.min() > 0 else (1,):
        at_frames, at_samples = (x**power - focus[reference] ** power for x in (focus, samples))
        rate = at_frames @ growth / (at_frames @ at_frames)
        fits.append((np.linalg.norm(rate * at_frames - growth), rate, at_frames, at_samples))
    _, rate, at_frames, at_samples = min(fits, key=lambda fit: fit[0])
    # A shift counts as breathing, about a point off centre, only where it follows the focus.
    shifts = np.array([frame.shift_px for frame in frames])
    drift = at_frames @ shifts / (at_frames @ at_frames)
    if np.linalg.norm(shifts - np.outer(at_frames, drift)) > 0.3 * np.linalg.norm(shifts):
        drift = np.zeros(2)

    left, top, width, height = window
    along = np.linspace(-0.5, 0.5, 64)
    rim = np.concatenate([np.c_[along, np.full(64, end)][:, ::way] for end in (-0.5, 0.5) for way in (1, -1)])
    rim *= (width - 2, height - 2)
    centre = np.array([left + width / 2, top + height / 2])

    def inside(share: float) -> bool:
        for step in at_samples[[0, _SAMPLES // 2]] * share:
            x, y = np.floor(((rim - step * drift) * (1 + rate * step) + centre) / factor).astype(int).T
            if min(x.min(), y.min()) < 0 or x.max() >= seen.shape[1] or y.max() >= seen.shape[0] or not seen[y, x].all():
                return False
        return True

    share = next((s for s in np.linspace(1, 0.02, 50) if inside(s)), 0.0)
    return tuple(
        View(float(dioptres), float(1 / (1 + rate * step)), (float(step * drift[0]), float(step * drift[1])))
        for dioptres, step in zip(samples, at_samples * share, strict=True)
    )
