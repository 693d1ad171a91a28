"""The order of exposures along a focus sweep, for rendered and captured stacks alike."""

from typing import Literal

Pattern = Literal["falling", "rising", "zigzag", "peak"]
BEST_PATTERN: Pattern = "peak"  # by `afterlens study sampling`


def exposure_levels(count: int, pattern: Pattern = BEST_PATTERN) -> list[int]:
    """The exposure at each focus from near to far, counted from the darkest. Each is taken once."""
    rising = list(range(count))
    return {
        "rising": rising,
        "falling": rising[::-1],
        "zigzag": [count - 1 - i // 2 if i % 2 == 0 else i // 2 for i in rising],
        "peak": rising[::2] + rising[1::2][::-1],
    }[pattern]
