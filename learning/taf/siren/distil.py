"""A start from the fast solver: the networks first learn its scene, with no camera in between."""

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from learning.taf.calibrate.calibration import Calibration
from learning.taf.fast.solver import Scene
from learning.taf.ops.filters import asinh
from learning.taf.siren.fields import Fields

_POINTS, _FINER = 4096, 3  # frames look between the pixels, so the networks learn there too


def _compressed(radiance: Tensor) -> Tensor:
    return asinh((radiance + 0.003).sqrt())


class Distil:
    """The loss of a step. The fields' pixels are the reference frame's."""

    def __init__(self, fields: Fields, calibration: Calibration, scene: Scene) -> None:
        self._fields, self._registration = fields, calibration.registration
        self._corner = calibration.registration.matrices[calibration.reference, :2, 2]
        light = torch.from_numpy(scene.radiance * 2 ** np.median(calibration.response.ev)).float()
        middle = float(fields.middle_dioptres)
        log_depth = -2 * np.log(scene.dioptres.clip(min=middle / 100) / middle)
        fine = [
            cv2.resize(picture, None, fx=_FINER, fy=_FINER, interpolation=kernel)
            for picture, kernel in (
                (_compressed(light).numpy(), cv2.INTER_LANCZOS4),
                (log_depth, cv2.INTER_LINEAR),
            )
        ]
        self._wanted = torch.from_numpy(np.dstack(fine)).to(fields.size)

    def __call__(self, step: int) -> Tensor:
        fields, rng = self._fields, np.random.default_rng(step)
        y, x = (rng.integers(n, size=_POINTS) for n in self._wanted.shape[:2])
        pixels = (np.c_[x, y] + 0.5) / _FINER - 0.5 + self._corner
        log_radiance, log_depth = fields.outputs(fields.size.new_tensor(pixels))
        radiance, wanted = (
            fields.scene(log_radiance, log_depth)[0],
            self._wanted[torch.from_numpy(y), torch.from_numpy(x)],
        )
        loss = 12 * functional.mse_loss(_compressed(radiance), wanted[:, :3])
        loss = loss + 0.1 * functional.smooth_l1_loss(log_depth, wanted[:, 3], beta=0.02)
        if self._registration.flows is None:
            return loss
        frame, x, y = step % len(fields.ev), x // _FINER, y // _FINER
        seen_at = self._registration.locate(np.full(_POINTS, frame), x, y)
        located = fields.locate(frame, fields.size.new_tensor(seen_at))
        return loss + 0.01 * functional.smooth_l1_loss(
            located, fields.size.new_tensor(np.c_[x, y] + self._corner)
        )
