"""A study's pictures."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from afterlens.study.tables import grouped
from afterlens.study.trials import Outcome
from imaging.exr import read_exr
from imaging.refocus_files import load_result
from imaging.stack import TRUE_DEPTH
from imaging.tone import CODES, LUMINANCE, ToneCurve, reinhard, srgb_encode
from learning.hdr_metrics import PEAK_NITS, pu21
from learning.taf.config import Shot
from learning.taf.evaluate import INNER
from learning.taf.physics.disk import disk_array, reach_px
from learning.taf.render import blur_map, settings_for

_FULL_ERROR = 32  # PU21 units


def _show(axes: Any, picture: np.ndarray, title: str = "", **style: Any) -> Any:
    axes.set_title(title, fontsize=9, parse_math=False)
    axes.set_axis_off()
    return axes.imshow(picture, interpolation="nearest", **style)


def _for_the_eye(nits: np.ndarray, truth: np.ndarray) -> np.ndarray:
    gain = 0.2 / max(np.median(truth), PEAK_NITS / 1000)
    return srgb_encode(reinhard(nits * gain, max(PEAK_NITS * gain, 1)))


def results_figure(outcomes: Sequence[Outcome], curves: bool = False) -> Figure:
    """One scene under each condition: radiance, its PU21 error, depth, and the tone `curves`."""
    scored = [outcome for outcome in outcomes if "pu21_psnr" in outcome.figures]
    scene = [outcome for outcome in scored if outcome.trial.scene == scored[0].trial.scene]
    chosen = [group[0] for group in grouped(scene, lambda trial: trial.condition).values()]
    figure = Figure((2.6 * (len(chosen) + 1), 5.6 + 2 * curves), layout="constrained")
    columns = figure.subplots(3 + curves, len(chosen) + 1, squeeze=False).T
    for axes in columns[0]:
        axes.set_axis_off()
    for outcome, column in zip(chosen, columns[1:], strict=True):
        export, result = outcome.result.with_name("hdr-vdp"), load_result(outcome.result)
        truth, found = (read_exr(export / f"{name}.exr", "RGB") for name in ("reference", "test"))
        dioptres = 1 / read_exr(outcome.trial.stack.folder / TRUE_DEPTH, "Z")[INNER]
        far, near = np.nanpercentile(dioptres, [0.2, 99.8])
        depth: dict[str, Any] = {"cmap": "turbo", "vmin": far, "vmax": near}
        error = abs(pu21(found @ LUMINANCE) - pu21(truth @ LUMINANCE))
        _show(column[0], _for_the_eye(found, truth), outcome.trial.condition)
        title = f"{outcome.figures['pu21_psnr']:.1f} dB; error to {_FULL_ERROR} PU21"
        _show(column[1], error, title, cmap="inferno", vmin=0, vmax=_FULL_ERROR)
        wrong = outcome.figures.get("abs_rel")
        title = "No depth" if wrong is None else f"AbsRel {wrong:.3f}"
        _show(column[2], 1 / result.framed(result.depth)[INNER], title, **depth)
        if curves:
            real = ToneCurve.named(outcome.trial.stack.source["tone"])
            for curve, name, line in (
                (real, "camera", "k-"),
                (result.camera.tone, "fitted", "r--"),
            ):
                column[3].plot(curve.linear[:, 1], CODES, line, label=name)
            column[3].legend(fontsize=8)
        if outcome is chosen[0]:
            _show(columns[0][0], _for_the_eye(truth, truth), "Truth")
            _show(columns[0][2], dioptres, **depth)
    return figure


def kernel_figure(outcome: Outcome) -> Figure:
    """The nearest focus's defocus map, and at three of its places our disk beside a hard one."""
    result = load_result(outcome.result)
    nearest = 1 / max(frame.focus_dioptres for frame in result.camera.frames)
    blur_px = abs(result.framed(blur_map(result, settings_for(result, Shot(nearest)))))
    figure = Figure((10, 4.4), layout="constrained")
    axes = figure.subplot_mosaic("MMMabc;MMMABC")
    figure.colorbar(_show(axes["M"], blur_px, "Blur diameter, pixels"), location="bottom")
    reach = reach_px(float(blur_px.max())) + 1
    distance = np.hypot(*np.mgrid[-reach : reach + 1, -reach : reach + 1])
    for name, share in zip("abc", (0.2, 0.5, 0.9), strict=True):
        y, x = np.unravel_index(abs(blur_px - share * blur_px.max()).argmin(), blur_px.shape)
        diameter = float(blur_px[y, x])
        axes["M"].annotate(
            name, (x, y), ha="center", va="center", bbox={"boxstyle": "circle", "fc": "w"}
        )
        taps = np.pad(disk_array(diameter), reach - reach_px(diameter))
        _show(axes[name], taps, f"{name}: {diameter:.2f} px", cmap="gray")
        _show(axes[name.upper()], distance <= diameter / 2, "Discrete", cmap="gray")
    return figure
