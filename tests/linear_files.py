"""Writing linear light as the files that cameras and renderers give."""

import cv2
import numpy as np
import OpenEXR
import tifffile

XYZ_TO_SRGB = np.array(
    [[3.2406, -1.5372, -0.4986], [-0.9689, 1.8758, 0.0415], [0.0557, -0.2040, 1.0570]]
)
SENSITIVITY = (0.5, 1.0, 0.7)  # as of a real sensor, whose green clips first


def write_dng(
    path, light, neutral=SENSITIVITY, black=2048, white=16383, clips_at=None, orientation=1
):
    """A Bayer mosaic, where a green of 1 is `white`. `neutral` is the balance that it states."""
    seen = light * SENSITIVITY
    mosaic = seen[..., 1].copy()
    mosaic[::2, ::2], mosaic[1::2, 1::2] = seen[::2, ::2, 0], seen[1::2, 1::2, 2]
    matrix = np.array(SENSITIVITY)[:, None] * XYZ_TO_SRGB

    def fractions(values):
        return [n for value in np.ravel(values) for n in (round(value * 10000), 10000)]

    tags = [
        (274, "H", 1, orientation),
        (33421, "H", 2, (2, 2)),
        (33422, "B", 4, (0, 1, 1, 2)),
        (50706, "B", 4, (1, 4, 0, 0)),
        (50708, "s", 0, "Fake"),
        (50714, "H", 1, black),
        (50717, "H", 1, white),
        (50721, "2i", 9, fractions(matrix)),
        (50728, "2I", 3, fractions(neutral)),
        (50778, "H", 1, 21),
    ]
    data = np.rint(black + (white - black) * mosaic).clip(0, clips_at or white).astype(np.uint16)
    tifffile.imwrite(path, data, photometric="cfa", extratags=tags, metadata=None)


def write_layers(path, channels, **header):
    planes = {name: np.ascontiguousarray(plane, np.float32) for name, plane in channels.items()}
    OpenEXR.File({"type": OpenEXR.scanlineimage, **header}, planes).write(str(path))


def write_linear(path, light):
    light = np.ascontiguousarray(light, np.float32)
    if path.suffix.lower() == ".dng":
        write_dng(path, light)
    elif path.suffix.lower() == ".exr":
        write_layers(path, {"RGB": light})
    elif path.suffix.lower() == ".hdr":
        cv2.imwrite(str(path), light[..., ::-1])
    else:
        tifffile.imwrite(path, light, photometric="rgb")
