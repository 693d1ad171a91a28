"""Sharp radiance and depth of procedural scenes, from which the refocusing networks learn."""

from pathlib import Path

import numpy as np

from imaging.folders import new_folder
from imaging.progress import Progress, silent
from imaging.stack import TRUE_DEPTH, TRUE_RADIANCE
from synthgen import cycles, scenes
from synthgen.config import RgbdConfig
from synthgen.image_files import write_picture


def generate(out: Path, config: RgbdConfig, progress: Progress = silent) -> None:
    """Render the numbered scenes that `out` lacks, by turns in even and in HDR light."""
    for index in range(config.count):
        progress(f"rendering scene {index}", index / config.count)
        sample = out / f"{config.seed}-{index:05d}"
        if sample.exists():
            continue
        # The extra key keeps these scenes apart from every stack of `synth taf`.
        rng = np.random.default_rng([config.seed, index, 1])
        scene = scenes.still_life(rng, "hdr" if index % 2 else "even")
        scene.cycles.filter_width = 0.01  # each pixel shows one surface, the one its depth names
        with (
            new_folder(sample) as folder,
            cycles.studio(scene, config.size, config.samples, None) as studio,
        ):
            radiance, depth = studio.sharp(studio.lens.focal_length_mm)
            write_picture(folder / TRUE_RADIANCE, radiance)
            write_picture(folder / TRUE_DEPTH, depth)
    progress("done", 1)
