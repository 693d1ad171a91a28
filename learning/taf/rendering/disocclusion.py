"""A guess at what lies just behind depth edges, which a wide aperture sees around them."""

import math

import cv2
import numpy as np

from learning.taf.ops.tiles import Tile, around, each, tiles, within

_BOX = np.ones((3, 3), np.uint8)
_MOST_CELLS = 1e6  # in a larger picture, a cell of pixels shares its nearest edge


class Hidden:
    """The background, mirrored `reach_px` under each nearer surface.

    A depth edge is a step of more than `jump` dioptres.
    """

    def __init__(
        self, radiance: np.ndarray, dioptres: np.ndarray, jump: float, reach_px: int
    ) -> None:
        self._radiance, self._dioptres, self._jump = radiance, dioptres, jump
        self._bright = np.percentile(radiance[::8, ::8], 99)
        self._cell = cell = math.ceil(math.sqrt(dioptres.size / _MOST_CELLS))
        edges: np.ndarray = np.concatenate(each(self._far_side, tiles(dioptres.shape, 128)), 1)
        member = np.full([-(-n // cell) for n in dioptres.shape], -1, np.int32)
        member[*edges // cell] = np.arange(edges.shape[1])
        self._edges = edges[:, member[member >= 0]]
        distance, self._label = cv2.distanceTransformWithLabels(
            (member < 0).view(np.uint8), cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL
        )
        self._label[distance > (reach_px + 1) / cell + 1] = 0

    def _far_side(self, band: Tile) -> np.ndarray:
        """Clear of the pixels that mix both surfaces' colours."""
        region = around(band, 2, self._dioptres.shape)
        dioptres = self._dioptres[region]
        nearest = cv2.dilate(dioptres, _BOX)
        found = cv2.dilate(nearest, _BOX) - dioptres > self._jump
        found &= nearest - cv2.erode(dioptres, _BOX) < self._jump
        y, x = np.nonzero(found[within(band, region)])
        return np.array([y + band[0].start, x], np.int32)

    def sheet(self, region: Tile) -> tuple[np.ndarray, np.ndarray]:
        """Radiance and dioptres, which are infinite where nothing is hidden."""
        dioptres, jump = self._dioptres, self._jump
        label = self._label[np.ix_(*(np.arange(s.start, s.stop) // self._cell for s in region))]
        here = np.array(np.nonzero(label))
        edge = self._edges[:, label[*here] - 1]
        behind = dioptres[*edge]
        in_front = dioptres[region][*here] > behind + jump
        here, edge, behind = here[:, in_front], edge[:, in_front], behind[in_front]
        mirrored = 2 * edge - here - [[s.start] for s in region]
        mirrored = mirrored.clip(0, np.array(dioptres.shape)[:, None] - 1)
        source = np.where(abs(dioptres[*mirrored] - behind) < jump, mirrored, edge)
        sheet = np.zeros((*label.shape, 3), np.float32), np.full(label.shape, np.inf, np.float32)
        # A lamp's mirror image would become a disk of light that nothing in the scene explains.
        most = np.maximum(self._radiance[*edge], self._bright)
        sheet[0][*here], sheet[1][*here] = np.minimum(self._radiance[*source], most), behind
        return sheet
