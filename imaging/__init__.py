"""What rendering, learning and capture share: optics, tone curves, folder formats and progress.

`pictures` and `exif` need OpenCV, OpenEXR, rawpy and pyexiv2, and `photo_folder` builds on them.
Every other module needs numpy alone, so that it loads inside Blender.
"""
