"""Real rigs: cameras, the display, calibration and capture.

`config` needs numpy alone, so that it loads inside Blender. Each device's library is imported
when that device is opened.
"""
