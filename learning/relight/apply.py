"""From photographs or a light set to a result folder, with a model that suits the rig."""

import dataclasses
import hashlib
import json
import os
from pathlib import Path

import numpy as np
import platformdirs

from imaging.display import Display
from imaging.exr import write_exr
from imaging.folders import check_free, new_folder
from imaging.light_set import MANIFEST, LightSet
from imaging.lighting import light_at
from imaging.open_lights import is_light_set, open_lights
from imaging.pattern_photos import mix_photographs, read_photographs, set_around
from imaging.pictures import write_picture
from imaging.progress import Progress, part, silent
from imaging.reflectance import PLANES
from imaging.relit import Light, Relit, render
from imaging.relit_files import field_writer, write_relit_manifest
from imaging.rig import Rig, difference, element_directions
from imaging.tone import srgb_encode
from learning.config import Device
from learning.relight.config import ModelConfig, PhotoConfig, TrainConfig
from learning.relight.encode import encode_bands
from learning.relight.evaluate import check_rig
from learning.relight.examples import view_rays
from learning.relight.model import Model
from learning.relight.model_header import FILE, read_header, shipped
from learning.relight.paper import PaperModel
from learning.relight.train import train_model


def load_any(path: Path | None) -> Model | PaperModel:
    """A model of any method; for None, the shipped one."""
    if path and read_header(path)[1].get("method") != "default":
        return PaperModel.load(path)
    return Model.load(path)


def model_for(rig: Rig, device: Device = "auto", progress: Progress = silent) -> Model:
    """The shipped model where it suits the rig; otherwise one trained for it once, and cached."""
    model = Model.load()
    if not difference(model.rig, rig):
        return model
    geometry = json.dumps([type(rig).__name__, element_directions(rig).round(3).tolist()])
    key = hashlib.sha256(geometry.encode() + shipped(rig).read_bytes()).hexdigest()[:16]
    cache = Path(os.environ.get("AFTERLENS_CACHE") or platformdirs.user_cache_dir("afterlens"))
    folder = cache / "relight" / key
    if (folder / FILE).exists():
        return Model.load(folder)
    config = TrainConfig(device)

    def named(step: str, fraction: float) -> None:
        progress(f"training for this rig, once: {step}", fraction)

    return Model.load(train_model([], folder, config, rig, named))


def suited(light_set: LightSet, config: ModelConfig, progress: Progress = silent) -> Model:
    if config.model:
        return Model.load(config.model)
    return model_for(light_set.rig, config.device, progress)


def apply(
    source: Path,
    out: Path,
    config: ModelConfig | None = None,
    reading: PhotoConfig | None = None,
    progress: Progress = silent,
) -> tuple[str, ...]:
    """Encode a folder of photographs, or a light set, into a new folder. Returns notes."""
    config, reading = config or ModelConfig(), reading or PhotoConfig()
    check_free(out)
    if (
        (source / MANIFEST).exists()
        and (source / "photos").is_dir()
        and not (source / "tile").exists()
    ):
        source /= "photos"
    if is_light_set(source):
        light_set = open_lights(source)
        if reading.tone != "auto":
            light_set = dataclasses.replace(light_set, tone=reading.tone)
        model = suited(light_set, config, part(progress, 0, 0.5))
        check_rig(model, light_set)
        photos = mix_photographs(light_set, model.patterns)
        if light_set.tone == "linear":  # such sets have no white of their own
            photos.light[:] *= 0.8 / max(np.percentile(photos.light[:, ::2, ::2], 99.9), 1e-30)
        progress = part(progress, 0.5, 1)
    else:
        model = Model.load(config.model)
        if around := set_around(source):
            check_rig(model, around, mixing=False)
        count = len(model.patterns)
        photos = read_photographs(
            source, count, reading.tone, reading.black, reading.view_deg, reading.raw
        )
    _, height, width, _ = photos.light.shape
    check_free(out, height * width * PLANES * 4)
    view = view_rays(
        height, width, photos.view_deg if isinstance(model.rig, Display) else 0
    ).numpy()
    step, reduced = 1 + max(height, width) // 1600, []
    with new_folder(out) as folder, field_writer(folder, height, width) as write:

        def keep(top: int, band: np.ndarray) -> None:
            write(top, band)
            reduced.append(band[:, -top % step :: step, ::step].copy())

        normals, albedo = encode_bands(
            model, photos.light, view, photos.clipped, config.device, part(progress, 0, 0.9), keep
        )
        notes = photos.notes
        del photos
        progress("saving", 0.9)
        small = Relit(model.rig, model.span, np.hstack(reduced), model.pattern_share, notes)
        write_relit_manifest(small, folder)
        write_exr(folder / "albedo.exr", "RGB", albedo)
        write_exr(folder / "normals.exr", "RGB", normals, data=True)
        write_picture(folder / "normals.png", normals.astype(np.float32) / 2 + 0.5, data=True)
        preview = render(small, [Light(tuple(light_at(model.rig, -0.5, 0.5)[0]))])
        write_picture(folder / "preview.png", srgb_encode(np.ascontiguousarray(preview)))
    progress("done", 1)
    return notes
