"""The TAF paper's own method: neural fields for flow, depth and radiance, and a tone mapper."""
