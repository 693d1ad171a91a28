"""Calibrating a display and its camera into a rig file."""

import dataclasses
from pathlib import Path
from typing import Any

from hardware import photometry
from hardware.camera import Camera
from hardware.config import CalibrationConfig, ExposureConfig, Placement
from hardware.mirror import measure_pose
from hardware.plots import PLOTS, rig_figure
from hardware.screen import Screen
from hardware.studio import Studio, studio
from imaging.errors import InputError
from imaging.folders import new_file
from imaging.progress import Progress, part, silent
from imaging.rig_file import FILE, RigFile, write_rig_file


def check_placement(placement: Placement, config: CalibrationConfig) -> None:
    if config.mirror and not (placement.width_m and placement.distance_m):
        raise InputError("measure --display-width and --distance, or pass --no-mirror")
    if config.mirror and placement != Placement(placement.width_m, placement.distance_m):
        raise InputError("the mirror measures the display's place: to type it, pass --no-mirror")


def measure_rig(
    place: Studio, placement: Placement, config: CalibrationConfig, progress: Progress
) -> RigFile:
    """Also writes the plots into the album's folder."""
    display = placement.display(place.screen.size)
    light = photometry.measure(place, config.cover, part(progress, 0, 0.7 if config.mirror else 1))
    display = dataclasses.replace(
        display, response=light.response, black_level=round(light.black_level, 7)
    )
    measured: dict[str, Any] = {
        "tone_misfit_codes": round(255 * light.tone_misfit, 3),
        "room_light": light.room_light,
    }
    pose = measure_pose(place, display, part(progress, 0.7, 1)) if config.mirror else None
    if pose:
        display = pose.display
        measured["mirror_views"] = len(pose.mirrors_m)
        measured["corner_error_px"] = round(pose.error_px, 3)
        measured["direction_doubt_deg"] = round(pose.doubt_deg, 3)
    rig = RigFile(
        display,
        place.screen.monitor,
        place.screen.corner,
        light.settle_s,
        light.camera,
        round(pose.view_deg, 2) if pose else 0,
        light.tone,
        round(light.full_well_e, 1),
        round(light.read_noise_e, 2),
        measured,
    )
    with new_file(place.session.album.folder / PLOTS, overwrite=True) as path:
        rig_figure(rig, light, pose).savefig(path, dpi=100)
    return rig


def calibrate_display(
    out: Path,
    camera: Camera,
    screen: Screen,
    placement: Placement,
    config: CalibrationConfig | None = None,
    exposure: ExposureConfig | None = None,
    progress: Progress = silent,
) -> tuple[RigFile, list[str]]:
    """Write rig.json and its plots into the folder `out`, or continue there. Returns notes too."""
    config, exposure = config or CalibrationConfig(), exposure or ExposureConfig()
    check_placement(placement, config)
    notes = [] if config.mirror else placement.notes()
    settings = {"kind of capture": "rig"}  # the place may be typed anew, or the mirror given up
    with studio(out, FILE, camera, screen, exposure, photometry.SURE_S, settings, notes) as place:
        rig = measure_rig(place, placement, config, part(progress, 0, 0.99))
        write_rig_file(out / FILE, rig)
    if not config.cover:
        notes.append("Without the cover, the black level includes the room's light.")
    elif rig.measured["room_light"] > 0.02:
        notes.append(
            f"The room gives {rig.measured['room_light']:.0%} as much light as a white display, "
            "which will drown the point lights of a training capture."
        )
    progress("done", 1)
    return rig, notes
