"""Settings that both methods share. Loads without torch."""

from dataclasses import dataclass
from typing import Literal

from imaging.options import option

Device = Literal["auto", "cpu", "cuda", "mps"]


@dataclass(frozen=True)
class DeviceConfig:
    device: Device = option("auto", "where torch runs; auto is CUDA if present, or else the CPU")
