"""The TAF paper's experiments, rerun on stacks from `synthgen` with either method."""
