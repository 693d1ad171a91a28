"""A guess at what lies just behind depth edges, which a wide aperture sees around them."""

import cv2
import numpy as np


def hidden_sheet(
    radiance: np.ndarray, dioptres: np.ndarray, jump: float, reach_px: int
) -> tuple[np.ndarray, np.ndarray]:
    """Radiance and dioptres of the background, mirrored `reach_px` under each nearer surface.

    A depth edge is a step of more than `jump` dioptres. The sheet's dioptres are infinite where
    nothing is hidden.
    """
    box = np.ones((3, 3), np.uint8)
    # The far side, clear of the pixels that mix both surfaces' colours.
    beside_edge = cv2.dilate(dioptres, box, iterations=2) - dioptres > jump
    far_side = beside_edge & (cv2.dilate(dioptres, box) - cv2.erode(dioptres, box) < jump)
    sheet_dioptres = np.full_like(dioptres, np.inf)
    if not far_side.any():
        return radiance.copy(), sheet_dioptres
    distance, label = cv2.distanceTransformWithLabels(
        (~far_side).view(np.uint8), cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL
    )
    here = np.array(np.nonzero(distance <= reach_px + 2))
    edge = np.array(np.nonzero(far_side))[:, label[*here] - 1]
    in_front = dioptres[*here] > dioptres[*edge] + jump
    here, edge = here[:, in_front], edge[:, in_front]
    mirrored = np.clip(2 * edge - here, 0, np.array(dioptres.shape)[:, None] - 1)
    source = np.where(abs(dioptres[*mirrored] - dioptres[*edge]) < jump, mirrored, edge)
    sheet_radiance = radiance.copy()
    sheet_radiance[*here], sheet_dioptres[*here] = radiance[*source], dioptres[*edge]
    return sheet_radiance, sheet_dioptres
