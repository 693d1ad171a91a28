"""A quick, approximate refocus of a small picture, for sliders."""

import cv2
import numpy as np

from imaging.refocus import Result
from learning.taf.config import Shot
from learning.taf.physics.disk import disk_array
from learning.taf.render import photographed, settings_for, view_matrix
from learning.taf.resize import resized

_FIRST_PX, _GROWTH = 1.6, 1.8  # layers' blur diameters
_WIDEST_PX = 6.0  # a wider disk is drawn on a smaller picture


def reduced(result: Result, side_px: int) -> Result:
    """The result with its longer side at most `side_px`."""
    return resized(result, round(result.window[2] * min(1, side_px / max(result.window[2:]))))


def _resized(picture: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    return picture if picture.shape[:2] == shape[:2] else cv2.resize(picture, shape[1::-1])


def _over(front: np.ndarray, back: np.ndarray | None) -> np.ndarray:
    """Premultiplied RGBA, at the finer of the two sizes."""
    if back is None:
        return front
    shape = max(front.shape, back.shape)
    front, back = _resized(front, shape), _resized(back, shape)
    clear = 1 - cv2.extractChannel(front, 3)
    return cv2.add(front, cv2.multiply(back, cv2.merge([clear] * 4)))


def quick_defocus(radiance: np.ndarray, blur_px: np.ndarray) -> np.ndarray:
    """Few layers, each blurred at the smallest size that shows its disk, and laid far to near."""
    height, width = blur_px.shape
    padding = (0, -height % 32, 0, -width % 32, cv2.BORDER_REPLICATE)
    colours = cv2.cvtColor(cv2.copyMakeBorder(radiance, *padding), cv2.COLOR_RGB2RGBA)
    blur_px = cv2.copyMakeBorder(blur_px, *padding)
    size = abs(blur_px) / _FIRST_PX
    number = np.copysign(
        np.minimum(size, 1) + cv2.log(np.maximum(size, 1)) / np.log(_GROWTH), blur_px
    )
    half = cv2.resize(colours, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)

    def layer(index: int) -> np.ndarray:
        diameter = _FIRST_PX * _GROWTH ** (abs(index) - 1) if index else 0
        source, numbers = (colours, number) if abs(index) < 3 else (half, number[::2, ::2])
        diameter *= len(source) / len(colours)
        share = np.maximum(1 - abs(numbers - index), 0)
        picture = cv2.multiply(source, cv2.merge([share] * 4))
        while diameter > _WIDEST_PX and len(picture) > len(colours) // 32:
            picture = cv2.resize(picture, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
            diameter /= 2
        return cv2.filter2D(picture, -1, disk_array(diameter)) if index else picture

    far, near = int(np.floor(number.min())), int(np.ceil(number.max()))
    behind = before = None
    for index in range(far, min(near, 0) + 1):
        behind = _over(layer(index), behind)
    for index in range(near, max(far, 1) - 1, -1):  # from both ends, so that sizes only grow
        before = layer(index) if before is None else _over(before, layer(index))
    whole = behind if before is None else _over(before, behind)
    assert whole is not None
    whole = _resized(whole, colours.shape)
    cover = np.maximum(cv2.extractChannel(whole, 3), 1e-4)
    return cv2.cvtColor(cv2.divide(whole, cv2.merge([cover] * 4)), cv2.COLOR_RGBA2RGB)[
        :height, :width
    ]


def render_preview(result: Result, shot: Shot) -> np.ndarray:
    """As `render`, but quicker and rougher at depth edges."""
    return photographed(result, shot, quick_defocus, quick=True)


def depth_under(result: Result, shot: Shot, across: float, down: float) -> float:
    """The depth at a place, on 0..1 from the top left, in the picture that this shot gives."""
    width, height = result.window[2:]
    matrix = view_matrix(result, settings_for(result, shot).view)
    x, y = np.rint(matrix[:2] @ (across * width - 0.5, down * height - 0.5, 1)).astype(int)
    y, x = np.clip((y, x), 1, np.subtract(result.depth.shape, 2))
    return float(np.median(result.depth[y - 1 : y + 2, x - 1 : x + 2]))
