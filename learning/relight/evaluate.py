"""Scoring a model on a light set, beside the baselines."""

from collections.abc import Sequence

import numpy as np

from imaging.display import Display
from imaging.errors import InputError
from imaging.light_set import LightSet
from imaging.relit import Light, Relit, render
from imaging.rig import difference
from learning.metrics import psnr
from learning.relight import protocol
from learning.relight.encode import encode
from learning.relight.examples import Example, simulate
from learning.relight.model import Model
from learning.relight.paper import PaperModel
from learning.relight.set_examples import load_example, reduction

_SIMULATED = 40


def _under_points(relit: Relit, example: Example) -> Sequence[np.ndarray]:
    lights = zip(example.directions.tolist(), example.gains.tolist(), strict=True)
    return [render(relit, [Light(tuple(direction), (gain,) * 3)]) for direction, gain in lights]


def predict(model: Model | PaperModel, example: Example, device: str = "auto") -> np.ndarray:
    """Grey pictures under the example's point lights, from noisy grey photographs."""
    if isinstance(model, PaperModel):
        return model.predict(example)
    photos = np.repeat(protocol.photograph(example, model.patterns)[..., None], 3, -1)
    relit = encode(model, photos, example.view.numpy(), device=device).relit
    return np.stack([picture[..., 0] for picture in _under_points(relit, example)])


def _colour_psnr(model: Model, example: Example, device: str) -> float:
    clean = np.tensordot(model.patterns.astype(np.float32), example.elements.float().numpy(), 1)
    photos = protocol.noisy(clean).transpose(0, 2, 3, 1)
    found = _under_points(encode(model, photos, example.view.numpy(), device=device).relit, example)
    mask, errors = protocol.inside(example), []
    for index in np.delete(np.arange(len(found)), protocol.Layout.of(model.rig).six).tolist():
        truth = example.points[index].float().permute(1, 2, 0).numpy()
        errors.append(10 ** (-psnr(truth[mask].clip(0, 1), found[index][mask].clip(0, 1)) / 10))
    return float(-10 * np.log10(np.mean(errors)))


def check_rig(model: Model | PaperModel, light_set: LightSet, mixing: bool = True) -> None:
    if reason := difference(model.rig, light_set.rig):
        raise InputError(
            f"the model was made for another rig: {reason}. "
            f"`afterlens relight train --rig {light_set.folder} --out MODEL` makes one for this"
        )
    mixing &= isinstance(model, Model) and isinstance(model.rig, Display)
    if mixing and not light_set.having("tile"):
        raise InputError(f"{light_set.folder} has no tiles to mix the model's patterns from")


def baselines(
    light_set: LightSet, example: Example, others: Sequence[LightSet] = ()
) -> dict[str, np.ndarray]:
    """Method A, and the linear map of six wide Gaussians fitted on `others` or on simulation."""
    rig, found = light_set.rig, {}
    if not isinstance(rig, Display) or example.basis is not None:
        found["method_a"] = protocol.method_a(rig, example)
    if len(example.elements):
        training = [load_example(other) for other in others]
        for other, loaded in zip(others, training, strict=True):
            moved = isinstance(rig, Display) and not np.array_equal(loaded.places, example.places)
            if difference(other.rig, rig) or moved or not len(loaded.elements):
                raise InputError(f"{other.folder} does not have the lights of {light_set.folder}")
        simulated = (
            simulate(rig, np.random.default_rng([i, 5]), places=example.places)
            for i in range(_SIMULATED)
        )
        patterns = protocol.Layout.of(rig).wide_patterns()
        found["linear"] = protocol.linear_map(example, patterns, training or simulated)
    return found


def evaluate(
    light_set: LightSet,
    model: Model | PaperModel,
    others: Sequence[LightSet] = (),
    device: str = "auto",
) -> dict[str, float]:
    """PSNRs by the protocol. `linear_best` is the best of four maps fitted on the set itself."""
    check_rig(model, light_set)
    rig, example = light_set.rig, load_example(light_set)
    figures = protocol.scores(rig, example, predict(model, example, device), ssim=True)
    found = baselines(light_set, example, others)
    figures |= {name: protocol.scores(rig, example, f)["psnr"] for name, f in found.items()}
    if isinstance(model, Model):
        fits = (
            protocol.linear_map(example, patterns, [example], robust)
            for patterns in (model.patterns, protocol.Layout.of(rig).wide_patterns())
            for robust in (False, True)
        )
        figures["linear_best"] = max(protocol.scores(rig, example, fit)["psnr"] for fit in fits)
        figures["psnr_colour"] = _colour_psnr(model, example, device)
    return figures | {"reduced_by": reduction(light_set)}
