"""Where a display is that its camera cannot see, from its reflections in a flat mirror.

The display shows a ChArUco board, reversed so that its reflection reads correctly. One fit finds
the display's pose and curvature, the camera's focal length and distortion, and each mirror's
plane. Space is the camera's, as in `imaging.display`.
"""

import dataclasses
import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation

from hardware import screen
from hardware.develop import read_codes
from hardware.studio import Studio
from imaging.display import Display
from imaging.errors import InputError
from imaging.progress import Progress

LEAST_VIEWS, MOST_VIEWS, SURE_DEG = 5, 30, 0.5
_SQUARES_ACROSS, _LEAST_CORNERS, _SEARCH_PX = 12, 12, 1800
_LEAST_ERROR_PX, _WORST_ERROR = 0.15, 0.002  # the latter over the picture's width
_SHARED = 9  # turn, centre, curvature, focal length and distortion


@dataclass(frozen=True)
class View:
    on_display_px: np.ndarray  # (corners, 2)
    seen: np.ndarray  # (corners, 2): right and up from the picture's middle, over its longer side
    side_px: int


@dataclass(frozen=True)
class Pose:
    display: Display
    view_deg: float
    error_px: float  # of the corners, root mean square
    doubt_deg: float  # one standard deviation of the least certain light's direction
    mirrors_m: np.ndarray  # (views, 3): each plane's point nearest to the camera


class Board:
    def __init__(self, size: tuple[int, int]) -> None:
        square = max(size) // (_SQUARES_ACROSS + 1)
        counts = [max(3, (side - square // 2) // square) for side in size]
        markers = cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_4X4_100)
        self._board = cv2.aruco.CharucoBoard(counts, square, 0.75 * square, markers)
        width, height = np.multiply(counts, square).tolist()
        self._corner = left, top = (size[0] - width) // 2, (size[1] - height) // 2
        if min(self._corner) < 0:
            raise InputError("the lit area is too narrow for the mirror's board: pass --no-mirror")
        upright = np.full(size[::-1], 255, np.uint8)
        upright[top : top + height, left : left + width] = self._board.generateImage(
            (width, height)
        )
        self.codes = upright[:, ::-1].copy()

    def find(self, light: np.ndarray) -> View | None:
        """In linear light, where blur does not swell the white squares."""
        grey = light.mean(-1)
        grey = cv2.convertScaleAbs(grey, alpha=240 / max(np.percentile(grey[::3, ::3], 99), 1e-3))
        side_px = min(max(grey.shape), _SEARCH_PX)
        factor = min(2, _SEARCH_PX / max(grey.shape))  # small markers are read better enlarged
        kernel = cv2.INTER_CUBIC if factor > 1 else cv2.INTER_AREA
        grey = cv2.resize(grey, None, fx=factor, fy=factor, interpolation=kernel)
        corners, numbers = cv2.aruco.CharucoDetector(self._board).detectBoard(grey)[:2]
        if numbers is None or len(numbers) < _LEAST_CORNERS:
            return None
        upright = self._board.getChessboardCorners()[numbers.ravel(), :2] + self._corner
        if min(len(np.unique(column)) for column in upright.T) < 3:
            return None
        middle = (np.array(grey.shape[::-1]) - 1) / 2
        seen = (corners.reshape(-1, 2) - middle) * (1, -1) / max(grey.shape)
        return View(upright * (-1, 1) + (self.codes.shape[1], 0), seen, side_px)


def _placed(sheet: Display, unknowns: np.ndarray, at_px: np.ndarray) -> np.ndarray:
    """Points of the display in the camera's space."""
    bent = dataclasses.replace(sheet, curvature_per_m=unknowns[6])
    local = bent.surface(at_px)[0] - (0, 0, sheet.distance_m)
    return Rotation.from_rotvec(unknowns[:3].copy()).apply(local) + unknowns[3:6]


def _first_guess(sheet: Display, views: Sequence[View], focal: float) -> np.ndarray:
    """Each mirror is taken to be halfway from the camera to the display's reflection."""
    turns, mirrors, flip = [], [], np.diag([1.0, -1, -1])
    for view in views:
        flat = _placed(sheet, np.zeros(_SHARED), view.on_display_px)
        rays = view.seen * (1, -1) / focal
        _, turn, shift = cv2.solvePnP(flat, rays, np.eye(3), None, flags=cv2.SOLVEPNP_SQPNP)
        reflected, centre = flip @ cv2.Rodrigues(turn)[0] * (1, 1, -1), flip @ shift[:, 0]
        turns.append((np.eye(3) - 2 * np.outer(centre, centre) / (centre @ centre)) @ reflected)
        mirrors.append(centre / 2)
    turn = Rotation.from_matrix(turns).mean().as_rotvec()
    return np.r_[turn, 0, 0, 0, 0, focal, 0, np.ravel(mirrors)]


def fit_pose(known: Display, views: Sequence[View]) -> Pose:
    """`known` gives the pixels, the width, the response and the objects' distance."""
    sheet = Display(
        known.pixels, known.width_m, (0, 0, 0), (0, 0, 0), 0, distance_m=10 * known.width_m
    )
    side_px = views[0].side_px

    def errors_px(unknowns: np.ndarray) -> np.ndarray:
        focal, distortion, errors = *unknowns[7:_SHARED], []
        every = _placed(sheet, unknowns, np.vstack([view.on_display_px for view in views]))
        each = np.split(every, np.cumsum([len(view.seen) for view in views])[:-1])
        for view, points, plane in zip(views, each, unknowns[_SHARED:].reshape(-1, 3), strict=True):
            image = points - 2 * np.outer(points @ plane / (plane @ plane) - 1, plane)
            rays = image[:, :2] / -image[:, 2:]
            bent = rays * (1 + distortion * (rays**2).sum(1, keepdims=True))
            errors.append((focal * bent - view.seen) * side_px)
        return np.concatenate(errors).ravel()

    def directions(unknowns: np.ndarray) -> np.ndarray:
        towards = _placed(sheet, unknowns, known.nodes()) + np.array([0, 0, known.distance_m])
        return towards / np.linalg.norm(towards, axis=1, keepdims=True)

    first = _first_guess(sheet, views, 1.3)
    limit = np.full(len(first), np.inf)
    limit[6] = 2 / known.width_m
    fit = least_squares(
        errors_px, first, bounds=(-limit, limit), loss="soft_l1", x_scale="jac", max_nfev=60
    )
    error_px = float(np.sqrt(2 * np.mean(errors_px(fit.x) ** 2)))

    # Move the unknowns by one standard deviation along each of their principal axes.
    _, strengths, axes = np.linalg.svd(fit.jac, full_matrices=False)
    steps = axes * (max(error_px, _LEAST_ERROR_PX) / strengths.clip(min=1e-6))[:, None]
    small = 1e-4 / np.linalg.norm(steps, axis=1)
    inside = np.clip(fit.x, -0.99 * limit, 0.99 * limit)
    moves = [
        (directions(inside + share * step) - directions(inside)) / share
        for step, share in zip(steps, small, strict=True)
    ]
    doubt_deg = math.degrees(np.sqrt(np.square(moves).sum((0, 2)).max()))

    def rounded(numbers: np.ndarray) -> tuple[float, float, float]:
        x, y, z = (numbers.round(4) + 0.0).tolist()
        return x, y, z

    display = dataclasses.replace(
        known,
        centre_m=rounded(fit.x[3:6]),
        turn_deg=rounded(Rotation.from_rotvec(fit.x[:3]).as_euler("xyz", degrees=True)),
        curvature_per_m=round(float(fit.x[6]), 4),
    )
    view_deg = math.degrees(2 * math.atan(0.5 / abs(fit.x[7])))
    return Pose(display, view_deg, error_px, doubt_deg, fit.x[_SHARED:].reshape(-1, 3))


def measure_pose(studio: Studio, known: Display, progress: Progress) -> Pose:
    """Ask for views until the lights' directions are sure."""
    board, shots = Board(studio.screen.size), studio.session.album.shots
    views: list[View] = []
    shutter_s, advice = None, ""
    for attempt in range(MOST_VIEWS):
        name = f"mirror-{attempt}"
        progress(f"mirror view {len(views) + 1}", min(len(views) / (LEAST_VIEWS + 2), 0.9))
        if name not in shots:
            studio.ask(f"{advice}View {len(views) + 1}. {screen.MIRROR}", board.codes)
        if not views:
            metered = studio.meter(name, board.codes, shutter_s, percentile=98, target=0.6)
            shutter_s = metered.exposure.shutter_s
        taken = studio.photograph(name, board.codes, shutter_s)
        view = board.find(studio.session.tone_of(taken).decode(read_codes(taken.path)))
        advice = "" if view else "The camera saw too little of the board, or saw it blurred. "
        views += filter(None, [view])
        if not view or len(views) < LEAST_VIEWS:
            continue
        try:
            pose = fit_pose(known, views)
        except InputError:  # an impossible place: these views do not determine it
            advice = "Tilt the mirror further. "
            continue
        if pose.error_px > _WORST_ERROR * view.side_px:
            raise InputError(
                f"the board's corners are {pose.error_px:.1f} pixels from where any flat mirror "
                "would show them: use a flat one, leave the zoom alone, and use a new folder"
            )
        if pose.doubt_deg < SURE_DEG:
            return pose
        advice = f"The lights are known to {pose.doubt_deg:.1f}°: tilt the mirror further. "
    raise InputError(
        f"{MOST_VIEWS} views in the mirror did not fix the display's place: use a new folder, or "
        "measure it and pass --no-mirror with --display-centre"
    )
