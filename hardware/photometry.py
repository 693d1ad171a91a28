"""Measuring a display's lag, response and black, and its camera's curve and noise.

The camera looks at any still scene that the display lights, such as the objects themselves.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.interpolate import PchipInterpolator

from hardware import screen
from hardware.album import Taken
from hardware.develop import CLIPPED_CODE, read_codes
from hardware.drift import drift
from hardware.linearity import Series, fit_noise, fit_tone, pixel_groups
from hardware.session import SAMPLE_PX
from hardware.studio import HALFTONE_LEVELS, Studio, check_same_exposure
from imaging.errors import InputError
from imaging.progress import Progress, part
from imaging.tone import ToneCurve

WAITS_S = (0.05, 0.1, 0.2, 0.4, 0.8, 1.6)
SURE_S = 2 * WAITS_S[-1]  # by when any display has settled
GREYS = np.arange(0, 256, 15)
_LEVELS = (0, 1, 2, 3, 4, 6, 8, 12, 16, 22, 28, 36, 44, 54, 64)
_BRIGHT_LEVELS = (0, 8, 16, 24, 30, 36, 44, 54, 64)
_STEADY, _MARGIN = 0.003, 1.5
_LEAST_RISE, _WORST_MISFIT = 0.03, 2.5 / 255
_WORST_BLACK = 0.003  # of LCDs; what is more, without the cover, is taken for the room's light
_RESPONSE_CODES = np.arange(0, 256, 5)


@dataclass(frozen=True)
class Photometry:
    camera: str
    settle_s: float
    lag: list[float]  # how much of a step remained after each of the first WAITS_S
    tone: ToneCurve
    tone_misfit: float  # in codes on 0..1
    full_well_e: float
    read_noise_e: float
    greys: np.ndarray  # the light measured at GREYS, on 0..1
    black_level: float
    room_light: float | None  # over the light of a white display; None without the cover

    @property
    def response(self) -> tuple[float, ...]:
        """At every fifth code. It rises throughout, even where the display crushes its ends."""
        roots = np.maximum.accumulate(self.greys).clip(0, 1) ** (1 / 2.2)
        steps = np.diff(PchipInterpolator(GREYS, roots)(_RESPONSE_CODES) ** 2.2).clip(min=1e-6)
        return tuple((np.r_[0, steps.cumsum()] / steps.sum()).round(8).tolist())


def _sample(taken: Taken) -> np.ndarray:
    return read_codes(taken.path, SAMPLE_PX)


def _lag(studio: Studio, shutter_s: float | None, ends: dict[int, float]) -> list[float]:
    """Photograph ever longer after a step each way, until nothing of it remains."""

    def step(code: int, wait_s: float) -> None:
        studio.show(studio.grey(255 - code), WAITS_S[-1])
        studio.show(studio.grey(code), wait_s)

    remains: list[float] = []
    for wait_s in WAITS_S:
        gaps = []
        for code, settled in ends.items():
            name, prepare = f"lag-{code}-{wait_s:g}", partial(step, code, wait_s)
            taken = studio.session.shoot(name, studio.at(shutter_s), prepare)
            # A bright picture varies more by itself, and a trace of dark in it matters less.
            gaps.append(abs(_sample(taken).mean() - settled) / (4 if code else 1))
        remains.append(float(max(gaps) / (ends[255] - ends[0])))
        if remains[-1] < _STEADY:
            return remains
    raise InputError(
        "the picture does not come back to one brightness: switch off the display's automatic "
        "brightness and dynamic contrast, keep the room's light steady, and use a new folder"
    )


def _black(
    studio: Studio, tone: ToneCurve, start_s: float | None, cover: bool
) -> tuple[float, float | None]:
    """The display's black over its white, and the room's light. A sparse halftone stands in for
    white, which would clip at this long exposure."""
    dots = studio.halftone(1)
    start_s = start_s and start_s * 16
    shutter_s = studio.meter("dots", dots, start_s, percentile=99, longest_s=2).exposure.shutter_s

    def mean(name: str, codes: np.ndarray) -> float:
        frames = [_sample(studio.photograph(f"{name}-{i}", codes, shutter_s)) for i in range(2)]
        return float(np.mean([tone.decode(frame)[usable].mean() for frame in frames]))

    usable = _sample(studio.photograph("dots", dots, shutter_s)).max(-1) < 0.95
    if not usable.any():
        raise InputError("the room is too bright to measure the display's black: darken it")
    lit, black = mean("dots", dots), mean("black", studio.grey(0))
    white = HALFTONE_LEVELS * (lit - black)
    if white <= 0:
        raise InputError(
            "the display's light is lost in the room's: darken it, and use a new folder"
        )
    if not cover:
        return min(black / (white + black), _WORST_BLACK), None
    if "covered-1" not in studio.session.album.shots:
        studio.ask(screen.COVER)
    room = mean("covered", studio.grey(0))
    own = max(black - room, 0)
    return own / (white + own), room / (white + own)


def measure(studio: Studio, cover: bool, progress: Progress) -> Photometry:
    """Leaves the studio with the settling time that it found."""
    progress("choosing the exposure", 0)
    studio.settle_s, white = SURE_S, studio.grey(255)
    metered = studio.meter("white", white, percentile=99, target=0.75)
    shutter_s = metered.exposure.shutter_s

    def shot(name: str, codes: np.ndarray) -> np.ndarray:
        taken = studio.photograph(name, codes, shutter_s)
        check_same_exposure(metered, taken)
        return _sample(taken)

    bright, dark = shot("white", white), shot("dark", studio.grey(0))
    if np.percentile((bright - dark).mean(-1), 75) < _LEAST_RISE:
        raise InputError(
            "the display hardly lights what the camera sees: darken the room, turn the display "
            "up, bring the objects nearer or check --monitor, and use a new folder"
        )
    progress("timing the display", 0.1)
    lag = _lag(studio, shutter_s, {0: float(dark.mean()), 255: float(bright.mean())})
    studio.settle_s = round(_MARGIN * WAITS_S[len(lag) - 1], 3)

    frames, linearity = [], part(progress, 0.25, 0.5)
    for done, level in enumerate(_LEVELS):
        linearity("measuring the camera's curve", done / len(_LEVELS))
        frames.append(shot(f"halftone-{level}", studio.halftone(level)))
    series = [Series(np.stack(frames), np.divide(_LEVELS, HALFTONE_LEVELS))]
    if shutter_s and studio.session.camera.adjustable:  # again, up to the brightest codes
        over = [
            _sample(studio.photograph(f"over-{level}", studio.halftone(level), 2 * shutter_s))
            for level in _BRIGHT_LEVELS
        ]
        series.append(Series(np.stack(over), np.divide(_BRIGHT_LEVELS, HALFTONE_LEVELS)))
    tone, misfit = fit_tone(series, pixel_groups(bright.max(-1)))
    if misfit > _WORST_MISFIT:
        raise InputError(
            f"no one tone curve explains the photographs (they are {255 * misfit:.1f} codes off): "
            "something moved, or the camera or the display adjusts itself. Use a new folder"
        )
    studio.session.tone = tone
    twins = [(bright, frames[-1]), (shot("eighth", studio.halftone(8)), frames[_LEVELS.index(8)])]
    noise = fit_noise([(tone.decode(a), tone.decode(b)) for a, b in twins])

    usable, means = bright.max(-1) < CLIPPED_CODE - 0.05, []
    for done, code in enumerate(GREYS.tolist()):
        progress("measuring the display's response", 0.6 + 0.3 * done / len(GREYS))
        means.append(tone.decode(shot(f"grey-{code}", studio.grey(code)))[usable].mean(dtype=float))
    greys = (np.array(means) - means[0]) / (means[-1] - means[0])
    repeats = bright, shot("grey-255", white), dark, shot("grey-0", studio.grey(0))
    if faults := " and ".join(drift(*map(tone.decode, repeats)).faults()):
        raise InputError(f"during the calibration, {faults}: use a new folder")
    progress("measuring the display's black", 0.9)
    black = _black(studio, tone, shutter_s, cover)
    camera = studio.identity(metered)
    return Photometry(camera, studio.settle_s, lag, tone, misfit, *noise, greys, *black)
