"""Where each frame lies: breathing and shake as a similarity, and parallax as a flow field."""

import dataclasses
from dataclasses import dataclass

import cv2
import numpy as np

from learning.taf.ops.warps import displaced, enlargement, pixel_grid, similarity, translation, warp

FLOW_STEP_PX = 5


@dataclass(frozen=True)
class Registration:
    """Frame i shows the canvas's pixel x at matrices[i] · (x + flows[i](x))."""

    matrices: np.ndarray  # (frames, 3, 3)
    size: tuple[int, int]  # the canvas's width and height
    flows: np.ndarray | None = (
        None  # (frames, rows, columns, 2), on any grid that covers the canvas
    )

    @classmethod
    def still(cls, count: int, size: tuple[int, int]) -> "Registration":
        return cls(np.tile(np.eye(3), (count, 1, 1)), size)

    def only(self, frames: np.ndarray) -> "Registration":
        flows = None if self.flows is None else self.flows[frames]
        return Registration(self.matrices[frames], self.size, flows)

    @property
    def scales(self) -> np.ndarray:
        return np.hypot(self.matrices[:, 0, 0], self.matrices[:, 1, 0])

    def locate(self, frames: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Points (n, 2) in these frames, of the canvas's whole pixels x and y."""
        points = np.stack([x, y], -1).astype(float)
        if self.flows is not None:
            rows, columns = self.flows.shape[1:3]
            points += self.flows[frames, y * rows // self.size[1], x * columns // self.size[0]]
        matrices = self.matrices[frames]
        return np.einsum("nij,nj->ni", matrices[:, :2, :2], points) + matrices[:, :2, 2]

    def resample(self, frame: int, picture: np.ndarray, kernel: int, factor: int = 1) -> np.ndarray:
        """A picture `factor` times the frames' size, on a canvas as many times as large."""
        width, height = self.size[0] * factor, self.size[1] * factor
        to_picture = enlargement(factor) @ self.matrices[frame]
        if self.flows is None:
            return warp(
                picture, to_picture @ np.linalg.inv(enlargement(factor)), (width, height), kernel
            )
        flow = cv2.resize(self.flows[frame], (width, height))
        flow[..., 0] += (np.arange(width) + 0.5) / factor - 0.5
        flow[..., 1] += (np.arange(height)[:, None] + 0.5) / factor - 0.5
        points = cv2.transform(flow, to_picture[:2])
        return cv2.remap(picture, points, None, kernel, borderMode=cv2.BORDER_REPLICATE)

    def back(self, frame: int, plane: np.ndarray, size: tuple[int, int]) -> np.ndarray:
        """A plane of the canvas in the frame's own pixels, near enough for a mask."""
        if self.flows is not None:
            plane = displaced(plane, -self.flows[frame])
        return warp(plane, np.linalg.inv(self.matrices[frame]), size, cv2.INTER_LINEAR)

    def field(self, frame: int, valid: np.ndarray) -> np.ndarray:
        """Where on the canvas the frame has data, given where it has in its own pixels."""
        framed = np.pad(valid.view(np.uint8), 1)
        shifted = dataclasses.replace(self, matrices=translation(1, 1) @ self.matrices)
        return shifted.resample(frame, framed, cv2.INTER_NEAREST) > 0

    def corners(self, matrices: np.ndarray) -> np.ndarray:
        """The canvas's corners under each matrix, (frames, 2, 4)."""
        width, height = self.size
        return (
            matrices @ np.array([(x, y, 1) for x in (0, width - 1) for y in (0, height - 1)]).T
        )[:, :2]

    def most_central(self, candidates: np.ndarray, votes: np.ndarray) -> int:
        """The one of these frames that the camera's shake has moved least from all the others.

        Each frame counts by its `votes`.
        """
        corners = self.corners(self.matrices)
        distances = np.linalg.norm(corners[candidates, None] - corners, axis=2).mean(-1)
        return int(candidates[(distances @ votes).argmin()])

    def steadied(self, reference: int, centre: np.ndarray, tolerance_px: float) -> "Registration":
        """Breathing about `centre` alone, if no frame's shake is beyond the tolerance."""
        scales = self.scales / self.scales[reference]
        zooms = np.stack([similarity(s, 0, *((1 - s) * centre)) for s in scales])
        still = zooms @ self.matrices[reference]
        shake = np.linalg.norm(self.corners(still - self.matrices), axis=1).mean(1)
        return dataclasses.replace(self, matrices=still) if shake.max() < tolerance_px else self

    def around(self, reference: int, size: tuple[int, int], zoom: float = 1) -> "Registration":
        """On the reference frame's pixel grid, widened to hold every frame.

        The frames are then `zoom` times as large as before, and have this `size`. A zoom is for the
        reference that it has already, and keeps any flow of that frame's own.
        """
        grow = enlargement(zoom)
        matrices = grow @ self.matrices @ np.linalg.inv(grow @ self.matrices[reference])
        points = Registration(matrices, size).corners(np.linalg.inv(matrices))
        low, high = np.floor(points.min((0, 2)) + 0.25), np.ceil(points.max((0, 2)) - 0.25)
        columns, rows = (high - low + 1).astype(int).tolist()
        moved = Registration(matrices @ translation(*low), (columns, rows))
        if self.flows is None:
            return moved

        cells = np.ceil(np.divide(moved.size, FLOW_STEP_PX * max(zoom, 1))).astype(int)
        to_old = np.linalg.inv(grow @ self.matrices[reference]) @ translation(*low)
        grid = (pixel_grid(*cells) + 0.5) * (moved.size / cells) - 0.5
        seen_at = points = cv2.transform(grid, to_old[:2])

        def flow_at(flow: np.ndarray) -> np.ndarray:
            where = np.float32((points + 0.5) * flow.shape[1::-1] / self.size - 0.5)
            return cv2.remap(flow, where, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)

        anchor = self.flows[reference] * (zoom == 1)
        for _ in range(4):  # which point of the old canvas the reference shows there
            points = seen_at - flow_at(anchor)
        own, turn = flow_at(anchor), np.float32(np.linalg.inv(to_old[:2, :2]).T)
        flows = np.stack([(flow_at(flow) - own) @ turn for flow in self.flows])
        return dataclasses.replace(moved, flows=flows)
