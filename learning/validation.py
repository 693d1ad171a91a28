"""What the sim-to-real checks of both methods share. Loads without torch."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from imaging.errors import InputError
from imaging.options import option
from learning.relight.config import ModelConfig

PAGE, FIGURES = "report.html", "report.json"


@dataclass(frozen=True)
class ValidateConfig(ModelConfig):
    tune_steps: int = option(300, "steps of fine-tuning on real light sets; 0 leaves it out")
    folds: int = option(2, "how many choices of input frames to fit each stack on")
    side_px: int = option(768, "the longest side at which stacks are judged", flag="side")

    def __post_init__(self) -> None:
        if self.tune_steps < 0 or not 1 <= self.folds <= 3 or self.side_px < 96:
            raise InputError("--tune-steps is from 0, --folds from 1 to 3, and --side from 96")


@dataclass(frozen=True)
class Comparison:
    """One property of the real data, beside the range that training's simulation covers."""

    name: str
    unit: str
    real: float | None  # None where this data cannot show it
    simulated: tuple[float, float]
    method: str

    @property
    def verdict(self) -> str:
        if self.real is None:
            return "unknown"
        low, high = self.simulated
        return "lower" if self.real < low else "higher" if self.real > high else "alike"


@dataclass(frozen=True)
class Validation:
    figures: dict[str, Any]
    comparisons: list[Comparison]
    pictures: list[dict[str, np.ndarray]]  # rows by caption: codes (h, w, 3) or errors (h, w)
    notes: list[str] = field(default_factory=list)
