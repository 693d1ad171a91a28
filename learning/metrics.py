"""Picture and depth metrics."""

import numpy as np
from skimage.metrics import structural_similarity


def psnr(truth: np.ndarray, found: np.ndarray) -> float:
    """For values on 0..1. Identical pictures give 100 dB."""
    return float(-10 * np.log10(max(np.mean((truth - found) ** 2, dtype=float), 1e-10)))


def ssim(truth: np.ndarray, found: np.ndarray) -> float:
    """For colour pictures on 0..1."""
    return float(structural_similarity(truth, found, data_range=1, channel_axis=-1))


def depth_errors(truth: np.ndarray, found: np.ndarray) -> dict[str, float]:
    error = abs(found.astype(float) - truth)
    return {
        "depth_mae": float(error.mean()),
        "depth_mse": float((error**2).mean()),
        "abs_rel": float((error / truth).mean()),
    }
