"""What rendering, learning and capture share: optics, tone curves, folder formats and progress.

The modules that read and write pictures need OpenCV, OpenEXR, rawpy and others, and say that they
are never loaded inside Blender. Every other module needs numpy alone.
"""
