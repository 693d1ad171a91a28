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
        linear = np.clip(radiance * 2.0**ev, 0, 16)
        if self.full_well_e:
            # Normal, not Poisson: a Poisson sampler's use of its generator depends on the values,
            # so a rounding difference in one pixel of a render would change all the noise after it.
            electrons = np.sqrt(linear * self.full_well_e + self.read_noise_e**2)
            linear = linear + rng.normal(0, electrons) / self.full_well_e
        return np.rint(self.tone.encode(linear) * 255).astype(np.uint8)
