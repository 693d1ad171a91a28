"""Colour as clips, HEIC and AVIF state it: by the code points of ITU-T H.273."""

from dataclasses import dataclass, replace

import numpy as np

from imaging import colour
from imaging.readers.common import Header, Stored

_PRIMARIES = {9: colour.REC2020, 11: (*colour.P3[:6], 0.314, 0.351), 12: colour.P3}
_GAMMAS = {4: 2.2, 5: 2.8, 8: 1.0}  # the curves of video are shown as sRGB's, as players do
_PQ, _HLG = 16, 18
_WHITE_NITS, _HLG_WHITE = 203, 0.75  # diffuse white, by ITU-R BT.2408


def _pq(codes: np.ndarray) -> np.ndarray:
    """ITU-R BT.2100's EOTF, in cd/m²."""
    power = codes ** (32 / 2523)
    return 10000 * ((power - 107 / 128).clip(0) / (2413 / 128 - 299 / 16 * power)) ** (8192 / 1305)


def _hlg(codes: np.ndarray) -> np.ndarray:
    """ITU-R BT.2100's inverse OETF: the scene's light, on 0..1."""
    bright = (np.exp((codes - 0.55991073) / 0.17883277) + 0.28466892) / 12
    return np.where(codes <= 0.5, codes**2 / 3, bright)


@dataclass(frozen=True)
class CodePoints:
    primaries: int = 1
    transfer: int = 13

    @property
    def _chromaticities(self) -> colour.Primaries:
        return _PRIMARIES.get(self.primaries, colour.REC709)

    def described(self, header: Header) -> Header:
        """HDR counts as linear light, and the rest as codes with a profile."""
        if self.transfer in (_PQ, _HLG):
            return replace(header, kind="float", primaries=self._chromaticities)
        gamma = _GAMMAS.get(self.transfer)
        if gamma is None and self.primaries not in _PRIMARIES:
            return header
        return replace(header, profile=colour.rgb_profile(self._chromaticities, gamma))

    def decoded(self, stored: Stored) -> Stored:
        """HDR as Rec. 709 light with 1 for diffuse white. Other codes stay as they are."""
        if self.transfer not in (_PQ, _HLG):
            return stored
        codes = np.linspace(0, 1, np.iinfo(stored.rgb.dtype).max + 1)
        pq = self.transfer == _PQ
        table = _pq(codes) / _WHITE_NITS if pq else _hlg(codes) / _hlg(np.array(_HLG_WHITE))
        light = table.astype(np.float32)[stored.rgb]
        return Stored(colour.to_rec709(light, self._chromaticities), stored.alpha)
