"""Fourier transforms of pictures whose sides are even.

Spectra are real tensors (..., height, width + 2) with real and imaginary parts side by side. A
symmetric kernel's spectrum is real, so filtering is then one plain multiplication.
"""

import math

import cv2
import numpy as np
import torch
from torch import Tensor

from learning.taf.ops.tiles import each

_CACHED = 70000  # values in a plane, up to which torch is as quick


def frequencies(shape: tuple[int, ...], like: Tensor) -> tuple[Tensor, Tensor]:
    """Radians a pixel along a spectrum's rows and along its columns."""
    rows = torch.fft.fftfreq(shape[-2]).to(like)
    columns = torch.fft.rfftfreq(shape[-1]).to(like).repeat_interleave(2)
    return 2 * math.pi * rows, 2 * math.pi * columns


def to_spectrum(picture: Tensor) -> Tensor:
    return torch.view_as_real(torch.fft.rfft2(picture)).flatten(-2)


def to_picture(spectrum: Tensor) -> Tensor:
    plain = spectrum.is_cpu and spectrum.dtype == torch.float32 and not spectrum.requires_grad
    if plain and spectrum.shape[-2] * spectrum.shape[-1] > _CACHED and cv2.ipp.useIPP():
        return _by_opencv(spectrum)
    return torch.fft.irfft2(torch.view_as_complex(spectrum.unflatten(-1, (-1, 2))))


def _by_opencv(spectrum: Tensor) -> Tensor:
    """With Intel's IPP, this is twice as fast as torch. OpenCV's packed spectrum is ours without
    each row's first and last values, but with the two symmetric columns in half the room."""
    height, width = spectrum.shape[-2], spectrum.shape[-1] - 2
    picture = spectrum.new_empty(*spectrum.shape[:-1], width)
    planes = picture.view(-1, height, width).numpy()

    def invert(pair: tuple[np.ndarray, np.ndarray]) -> None:
        whole, plane = pair
        plane[:] = whole[:, 1:-1]
        for packed, start in ((0, 0), (-1, width)):
            column = whole[: height // 2 + 1, start : start + 2].ravel()
            plane[0, packed], plane[1:, packed] = column[0], column[2:-1]
        cv2.idft(plane, plane, cv2.DFT_SCALE | cv2.DFT_REAL_OUTPUT)

    each(invert, zip(spectrum.reshape(-1, height, width + 2).numpy(), planes, strict=True))
    return picture
