"""The lens's field of view as a smooth function of focus, from the frames' registrations."""

import itertools

import numpy as np

from imaging.refocus import FittedFrame, View

_SAMPLES = 17


def breathing_views(
    frames: tuple[FittedFrame, ...],
    reference: int,
    seen: np.ndarray,
    window: tuple[int, int, int, int],
    factor: int,
) -> tuple[View, ...]:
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
    shifts = np.array([frame.shift_px for frame in frames])
    followed = at_frames @ shifts / (at_frames @ at_frames)

    left, top, width, height = window
    along = np.linspace(-0.5, 0.5, 64)
    rim = np.concatenate(
        [np.c_[along, np.full(64, end)][:, ::way] for end in (-0.5, 0.5) for way in (1, -1)]
    )
    rim *= (width - 2, height - 2)
    centre = np.array([left + width / 2, top + height / 2])

    def inside(share: float, drift: np.ndarray) -> bool:
        steps = at_samples[:: _SAMPLES // 4, None, None] * share
        points = ((rim - steps * drift) * (1 + rate * steps) + centre) // factor
        x, y = points.astype(int).reshape(-1, 2).T
        return bool(
            np.pad(seen, 1)[
                (y + 1).clip(0, len(seen) + 1), (x + 1).clip(0, seen.shape[1] + 1)
            ].all()
        )

    # A shift that follows the focus is breathing about a point off centre. Any other is shake,
    # which the view follows only as far as it must to stay in the field.
    follows = np.linalg.norm(shifts - np.outer(at_frames, followed)) < 0.3 * np.linalg.norm(shifts)
    drifts = [followed] if follows else [np.zeros(2), followed / 2, followed]
    choices = itertools.product(np.linspace(1, 0.04, 25), drifts)
    share, drift = next((choice for choice in choices if inside(*choice)), (0.0, followed))
    return tuple(
        View(
            float(dioptres),
            float(1 / (1 + rate * step)),
            (float(step * drift[0]), float(step * drift[1])),
        )
        for dioptres, step in zip(samples, at_samples * share, strict=True)
    )
