"""Perceptual metrics of HDR pictures, which take (height, width, 3) in cd/m².

PU21 is Mantiuk and Azimi's encoding (2021), in its recommended form with banding and glare.
"""

import math
from pathlib import Path

import numpy as np
from skimage.metrics import structural_similarity

from imaging.errors import InputError
from imaging.exr import write_exr
from imaging.folders import new_folder, write_manifest
from imaging.tone import LUMINANCE
from learning.metrics import psnr

PEAK_NITS = 1000.0
# The TAF paper views at 1024 × 720 from 0.5 m. It gives no size, so the diagonal is ours.
DISPLAY_PX, DISTANCE_M, DIAGONAL_IN = (1024, 720), 0.5, 15.0
_PU21 = (0.353487901, 0.3734658629, 8.277049286e-05, 0.9062562627, 0.09150303166, 0.9099517204)
_PU21_SCALE, _PU21_WHITE = 596.3148142, 256


def pu21(nits: np.ndarray) -> np.ndarray:
    """0 at 0.005 cd/m², 256 at 100 and about 600 at 10000."""
    a, b, c, n, m, offset = _PU21
    power = np.clip(nits, 0.005, 10000, dtype=float) ** n
    return np.maximum(_PU21_SCALE * (((a + b * power) / (1 + c * power)) ** m - offset), 0)


def pu21_psnr(truth: np.ndarray, found: np.ndarray) -> float:
    return psnr(pu21(truth) / _PU21_WHITE, pu21(found) / _PU21_WHITE)


def pu21_ssim(truth: np.ndarray, found: np.ndarray) -> float:
    """Of luminance, with the Gaussian window and repeated border of the authors' MATLAB."""
    pair = (np.pad(pu21(picture @ LUMINANCE), 5, "edge") for picture in (truth, found))
    return float(
        structural_similarity(
            *pair, data_range=_PU21_WHITE, gaussian_weights=True, use_sample_covariance=False
        )
    )


def displayed(truth: np.ndarray, found: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Both in cd/m², on a display whose peak shows the truth's 99.9th percentile."""
    gain = PEAK_NITS / max(np.percentile(truth @ LUMINANCE, 99.9), 1e-30)
    truth, found = (np.clip(x * gain, 0, PEAK_NITS).astype(np.float32) for x in (truth, found))
    return truth, found


def pixels_a_degree() -> float:
    pitch_m = 0.0254 * DIAGONAL_IN / math.hypot(*DISPLAY_PX)
    return 1 / math.degrees(2 * math.atan(pitch_m / 2 / DISTANCE_M))


def require_cvvdp() -> None:
    try:
        import pycvvdp  # noqa: F401
    except ImportError:
        raise InputError('ColorVideoVDP needs: pip install ".[cvvdp]"') from None


def cvvdp_jod(truth: np.ndarray, found: np.ndarray) -> float:
    """ColorVideoVDP (Mantiuk et al. 2024) in a dark room; 10 is no difference."""
    require_cvvdp()
    import pycvvdp

    metric = pycvvdp.cvvdp(
        display_photometry=pycvvdp.vvdp_display_photo_eotf(
            PEAK_NITS, contrast=10**6, source_colorspace="BT.709", EOTF="linear"
        ),
        display_geometry=pycvvdp.vvdp_display_geometry(DISPLAY_PX, ppd=pixels_a_degree()),
        quiet=True,
    )
    return float(metric.predict(found, truth, dim_order="HWC")[0])


def export_for_hdr_vdp(truth: np.ndarray, found: np.ndarray, out: Path) -> None:
    """Write a new folder with the arguments of MATLAB's hdrvdp3."""
    with new_folder(out) as folder:
        write_exr(folder / "reference.exr", "RGB", truth)
        write_exr(folder / "test.exr", "RGB", found)
        viewing = {
            "task": "quality",
            "color_encoding": "rgb-bt.709",
            "pixels_per_degree": pixels_a_degree(),
        }
        write_manifest(folder / "viewing.json", "afterlens.hdr-vdp", 1, viewing)
