"""Calibrate simulated rigs whose settings are hidden, then capture and relight with each.

python -m benchmarks.closed_loop [--rigs N] [--steps N]

"True" is given the hidden rig, and "assumed" has no calibration: the default display, an sRGB
camera and a wait of 0.5 s. Each trains its own model for as many steps, and is scored against the
hidden rig's noiseless pictures under 30 point lights.
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.measure import row, table
from hardware.calibrate import calibrate_display
from hardware.capture_display import capture_display
from hardware.config import PHOTOS, LightsConfig, Placement
from hardware.simulated import SimulatedRig
from imaging.display import Display, gaussian
from imaging.relit import Light, render
from imaging.relit_files import load_relit
from imaging.rig import element_directions
from imaging.rig_file import RigFile
from imaging.sensor import Sensor
from imaging.tone import CODES, ToneCurve
from learning.metrics import psnr
from learning.relight.apply import apply
from learning.relight.config import ModelConfig, TrainConfig
from learning.relight.model import Model
from learning.relight.patterns import display_light
from learning.relight.train import train_model


def hidden_rig(seed: int) -> SimulatedRig:
    rng = np.random.default_rng([seed, 11])
    codes = CODES[::5] + rng.uniform(-0.04, 0.04) * np.sin(2 * np.pi * CODES[::5])
    x, y, z = rng.uniform((-0.1, 0.15, -0.05), (0.1, 0.25, 0.05)).tolist()
    pitch, yaw, roll = rng.uniform(-12, 12, 3).tolist()
    display = Display(
        (480, 270),
        rng.uniform(0.35, 0.6),
        (x, y * rng.choice([-1, 1]), z),
        (pitch, yaw, roll),
        rng.uniform(0, 0.6),
        tuple(codes ** rng.uniform(1.7, 2.7)),
        rng.uniform(0.0006, 0.003),
        rng.uniform(0.35, 0.55),
    )
    tone = ToneCurve.named(("contrast", "gamma")[seed % 2])
    sensor = Sensor(tone, rng.uniform(2000, 10000), rng.uniform(4, 10))
    view_deg, delay_s, fade_s = rng.uniform((28, 0.05, 0.02), (50, 0.6, 0.12)).tolist()
    return SimulatedRig(display, sensor, (144, 96), view_deg, delay_s, fade_s, seed=seed)


def true_file(rig: SimulatedRig) -> RigFile:
    settle_s = rig.delay_s + 12 * rig.fade_s
    return RigFile(rig.display, settle_s=settle_s, view_deg=rig.view_deg, tone=rig.sensor.tone)


def calibration_errors(found: RigFile, rig: SimulatedRig) -> tuple[float, float]:
    """The largest errors of the response, over white, and of the lights' directions in degrees."""
    cosines = (element_directions(found.display) * element_directions(rig.display)).sum(1)
    response = abs(found.display.light(CODES) - rig.display.light(CODES)).max()
    return float(response), float(np.degrees(np.arccos(cosines.min())))


def relit_psnr(rig: SimulatedRig, believed: RigFile, model: Model, out: Path) -> float:
    """Capture, and light each place on the display from where `believed` says that it is."""
    rig.reset()
    anyway = LightsConfig(accept=True)  # too short a wait fails the repeated frame's check
    capture_display(out, rig.camera, rig.screen, believed, partial(display_light, model), anyway)
    model.save(out / "model.safetensors")
    apply(out / PHOTOS, out / "result", ModelConfig(model=out / "model.safetensors"))
    relit, display = load_relit(out / "result"), rig.display
    places = np.random.default_rng(0).uniform(display.anchors()[0], display.anchors()[-1], (30, 2))
    cells, sigma = display.cells(*display.pixels), display.sigmas_px()[0]
    truth = np.stack([rig.radiance(gaussian(cells, place, sigma)) for place in places])
    lights = zip(*(column.tolist() for column in believed.display.seen(places)), strict=True)
    found = np.stack([render(relit, [Light(tuple(to), (gain,) * 3)]) for to, gain in lights])
    truth /= np.percentile(truth, 99.9)
    return psnr(truth.clip(0, 1), (found * truth.mean() / found.mean()).clip(0, 1))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rigs", type=int, default=4)
    parser.add_argument("--steps", type=int, default=200)
    arguments = parser.parse_args()
    found_true = "Black, found / true", "Wait / true delay, s", "Electrons, found / true"
    table("Rig", "Response", "Directions", *found_true, "Calibrated", "True", "Assumed")
    for seed in range(arguments.rigs):
        rig = hidden_rig(seed)
        with tempfile.TemporaryDirectory() as scratch:
            taped = Placement(rig.display.width_m, rig.display.distance_m)
            found = calibrate_display(Path(scratch, "rig"), rig.camera, rig.screen, taped)[0]
            scores = []
            for name, believed in (
                ("calibrated", found),
                ("true", true_file(rig)),
                ("assumed", RigFile(Display(rig.display.pixels))),
            ):
                effort, folder = TrainConfig(steps=arguments.steps), Path(scratch, name)
                model = Model.load(train_model([], folder / "model", effort, believed.display))
                scores.append(relit_psnr(rig, believed, model, folder / "capture"))
        response, degrees = calibration_errors(found, rig)
        row(
            seed,
            f"{response:.2%}",
            f"{degrees:.2f}°",
            f"{found.display.black_level:.3%} / {rig.display.black_level:.3%}",
            f"{found.settle_s:g} / {rig.delay_s:.2f}",
            f"{found.full_well_e:.0f} / {rig.sensor.full_well_e:.0f}",
            *(f"{score:.2f}" for score in scores),
        )


if __name__ == "__main__":
    main()
