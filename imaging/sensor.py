"""A sensor that counts electrons: exposure, shot and read noise, tone curve, 8-bit codes."""

from dataclasses import dataclass

import numpy as np

from imaging.tone import ToneCurve


@dataclass(frozen=True)
class Sensor:
    tone: ToneCurve
    full_well_e: float = 20000.0  # electrons at white; 0 switches noise off
    read_noise_e: float = 3.0

    def capture(self, radiance: np.ndarray, ev: float, rng: np.random.Generator) -> np.ndarray:
        """tone(2^ev · radiance + noise) as uint8, for radiance (height, width, 3)."""
        # Far above white every count clips, and the Poisson sampler refuses huge means.
        linear = np.clip(radiance * 2.0**ev, 0, 16)
        if self.full_well_e:
            electrons = rng.poisson(linear * self.full_well_e)
            linear = (electrons + rng.normal(0, self.read_noise_e, linear.shape)) / self.full_well_e
        return np.rint(self.tone.encode(linear) * 255).astype(np.uint8)
