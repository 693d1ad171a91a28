"""Fitting a stack: from pictures to radiance, depth and the camera."""

from collections.abc import Callable

import numpy as np
import torch

from imaging.progress import Progress, silent
from imaging.readers.clip import close_clips
from imaging.refocus import Result
from imaging.source import with_source
from imaging.stack import Stack
from learning.taf.config import FitConfig
from learning.taf.reconstruction import reconstruct


@torch.no_grad()
def fit(
    stack: Stack,
    config: FitConfig | None = None,
    progress: Progress = silent,
    show: Callable[[np.ndarray], None] | None = None,
) -> Result:
    """Recover the scene and the camera. `Result.notes` says what the pictures left open.

    `show` is given each estimate of the inverse depth as it comes.
    """
    try:
        return with_source(reconstruct(stack, config or FitConfig(), progress, show), stack)
    finally:
        close_clips()
