"""What the frames show of the camera: alignment, exposure, focus and the lens."""
