"""What a calibration measured, for the eye."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from hardware.lens_file import LensFile
from hardware.mirror import Pose
from hardware.photometry import GREYS, WAITS_S, Photometry
from imaging.rig_file import RigFile
from imaging.tone import CODES, srgb_decode

PLOTS = "plots.png"


def rig_figure(rig: RigFile, light: Photometry, pose: Pose | None) -> Figure:
    figure, display = Figure((13, 7.5), layout="constrained"), rig.display
    curve, response, lag, noise, side, above = figure.subplots(2, 3).flat
    curve.plot(255 * CODES, light.tone.linear[:, 1], label="fitted")
    curve.plot(255 * CODES, srgb_decode(CODES), "k:", label="sRGB")
    title = f"Camera: fits to {255 * light.tone_misfit:.2f} codes"
    curve.set(title=title, xlabel="code", ylabel="light")

    response.plot(255 * CODES, display.light(CODES), label="response")
    response.plot(GREYS, light.greys, "o", label="measured")
    response.plot(255 * CODES, CODES**2.2, "k:", label="gamma 2.2")
    title = f"Display: black is {display.black_level:.3%} of white"
    response.set(title=title, xlabel="code", ylabel="light")

    lag.semilogy(WAITS_S[: len(light.lag)], np.maximum(light.lag, 1e-5), "o-", label="measured")
    lag.axvline(rig.settle_s, color="k", linestyle=":", label="wait used")
    lag.set(title=f"Lag: settles in {rig.settle_s:g} s", xlabel="seconds", ylabel="step remaining")

    levels = np.geomspace(1e-3, 1, 50)
    electrons = levels * rig.full_well_e
    noise.loglog(levels, electrons / np.sqrt(electrons + rig.read_noise_e**2), label="fitted")
    title = f"Noise: {rig.full_well_e:.0f} electrons at white"
    noise.set(title=title, xlabel="light", ylabel="signal over noise")

    rim = display.cells(24, 12)[np.r_[[0] * 24, [-1] * 24, 0], np.r_[:24, 23:-1:-1, 0]]
    outline = display.surface(rim)[0] - (0, 0, display.distance_m)
    how = f"±{pose.doubt_deg:.2f}° by mirror" if pose else "as typed"
    for axes, axis, name, label in ((side, 1, "the side", "up"), (above, 0, "above", "right")):
        axes.plot(-outline[:, 2], outline[:, axis], label="display")
        axes.plot(0, 0, "k>", label="camera")
        axes.plot(display.distance_m, 0, "o", label="objects")
        axes.set(title=f"From {name}, {how}", xlabel="metres ahead", ylabel=f"metres {label}")
        axes.set_aspect("equal", "datalim")
    above.invert_yaxis()
    for axes in figure.axes:
        axes.legend()
    return figure


def lens_figure(lens: LensFile, sweeps: Sequence[Sequence[float]]) -> Figure:
    figure = Figure((11, 4), layout="constrained")
    sharpness, travel = figure.subplots(1, 2)
    for (_, focus_m), sweep in zip(lens.points, sweeps, strict=True):
        sharpness.plot(np.divide(sweep, max(sweep)), ".-", label=f"{focus_m:g} m")
    sharpness.set(title="Each target's sharpness", xlabel="steps from the near end")
    sharpness.legend()
    steps = np.linspace(0, lens.points[-1][0], 100)
    travel.plot(steps, [1 / lens.focus_m(step) for step in steps])
    travel.plot(*zip(*((step, 1 / focus_m) for step, focus_m in lens.points), strict=True), "o")
    travel.set(title="Focus", xlabel="steps from the near end", ylabel="1 / metres")
    return figure
