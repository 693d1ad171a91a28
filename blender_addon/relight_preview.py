"""The live relit picture, and the card's picture in final renders. It needs no worker."""

import dataclasses
import math
import time
from pathlib import Path
from typing import Any

import bpy
import numpy as np

from imaging.relit import Light, Relit, render
from imaging.relit_files import load_relit

from . import lamps, paths, pictures, scenery, worker

_SETTLED_S = 0.25
_DRAFT_PARTS, _PREVIEW_PARTS, _FINAL_PARTS = 2, 24, 64
_MOST_KEPT = 12  # with more lamps than this, they share one picture

Source = tuple[Light, ...] | lamps.Sky


def _reduced(relit: Relit, side_px: float) -> Relit:
    """Every few pixels. A mean of fields is not the field of their mean."""
    scale = max(1, max(relit.planes.shape[1:]) / side_px)
    rows, columns = (
        ((np.arange(max(1, round(n / scale))) + 0.5) * scale).astype(int).clip(max=n - 1)
        for n in relit.planes.shape[1:]
    )
    return dataclasses.replace(relit, planes=relit.planes.take(rows, 1).take(columns, 2))


def _sources(
    scene: bpy.types.Scene, graph: bpy.types.Depsgraph
) -> tuple[list[tuple[Source, Any]], str]:
    """What lights the picture, each with the gains of red, green and blue; and any remark."""
    settings, where = graph.scene_eval.afterlens.relight, lamps.stage(scene, graph)
    lights, gain = lamps.lamp_lights(graph, where), 2**settings.ev
    found: list[tuple[Source, Any]] = [((*lights,), (gain,) * 3)]
    if len(lights) <= _MOST_KEPT:
        found = [
            ((Light(light.direction, size=light.size),), tuple(gain * c for c in light.colour))
            for light in lights
        ]
    sky, colour, remark = (
        lamps.world_light(graph, where) if settings.use_world else (None, None, "")
    )
    found += [(sky, (gain * colour)[:])] if sky else []
    return [pair for pair in found if any(pair[1])], remark


def _picture(relit: Relit, source: Source, parts: int) -> np.ndarray:
    lights = source.lights(relit.rig, parts)[0] if isinstance(source, lamps.Sky) else source
    return render(relit, lights, draft=parts == _DRAFT_PARTS)


def _sum(relit: Relit, terms: list[tuple[np.ndarray, Any]]) -> np.ndarray:
    total = np.zeros((3, *relit.planes.shape[1:]), np.float32)
    for picture, gains in terms:
        for channel, gain in enumerate(gains):
            total[channel] += picture[..., channel] * gain
    return total.transpose(1, 2, 0)


class RelightPreview:
    """Keeps each lamp's picture, so that only a lamp that moves is drawn again."""

    def __init__(self) -> None:
        self.message = ""
        self.shown: Any = None
        self.coverage: float | None = None  # the share of the HDRI's light that the rig covers
        self._loaded: tuple[Path, int] | None = None
        self._small: Relit | None = None
        self._kept: dict[Source, tuple[np.ndarray, int]] = {}
        self._changed_at = 0.0

    def image(self, scene: bpy.types.Scene) -> bpy.types.Image:
        return pictures.image_of(scene.afterlens.relight, "image", "Afterlens Relight", True)

    def close(self) -> None:
        self.shown = self.coverage = self._loaded = self._small = None
        self.message, self._kept = "", {}

    def advance(self, scene: bpy.types.Scene, settled: bool = False) -> float | None:
        """Draw a change as a draft, or refine one light of a draft. Returns when to go on."""
        settings = scene.afterlens.relight
        result = paths.find(settings, "result")
        loaded = (result, worker.preferences().preview_px) if result else None
        if loaded != self._loaded:
            self.close()
            self._loaded = loaded
            self._small = _reduced(load_relit(loaded[0]), loaded[1]) if loaded else None
        if not self._small:
            return None
        sources, remark = _sources(scene, bpy.context.evaluated_depsgraph_get())
        self.message = remark if sources else "Add a lamp to light the picture"
        wanted = scene.session_uid, bool(settings.card), sources
        rough = [s for s, (_, parts) in self._kept.items() if parts == _DRAFT_PARTS]
        if wanted != self.shown:
            self._kept = {
                s: self._kept.get(s) or (_picture(self._small, s, _DRAFT_PARTS), _DRAFT_PARTS)
                for s, _ in sources
            }
            self.shown, self._changed_at, wait = wanted, time.monotonic(), _SETTLED_S / 20
        elif not rough:
            return None
        elif time.monotonic() < self._changed_at + _SETTLED_S and not settled:
            return _SETTLED_S / 20
        else:
            self._kept[rough[0]] = _picture(self._small, rough[0], _PREVIEW_PARTS), _PREVIEW_PARTS
            skies = [s for s, _ in sources if isinstance(s, lamps.Sky) and s.image]
            self.coverage, wait = skies[0].lights(self._small.rig, 1)[1] if skies else None, 0.001
        rgba = pictures.as_rgba(_sum(self._small, [(self._kept[s][0], g) for s, g in sources]))
        for image in (self.image(scene), self._card_image(scene)):
            if image:
                pictures.fill(image, rgba)
        return wait

    def update(self, scene: bpy.types.Scene) -> None:
        """Bring the picture up to date at once."""
        while self.advance(scene, settled=True):
            pass

    def final(
        self, scene: bpy.types.Scene, graph: bpy.types.Depsgraph, side_px: float
    ) -> np.ndarray:
        """At full quality, and at full size unless that is over twice `side_px`."""
        relit = load_relit(Path(paths.find(scene.afterlens.relight, "result") or ""))
        relit = _reduced(relit, 2 * side_px) if max(relit.planes.shape) > 2 * side_px else relit
        total = _sum(relit, [])
        for source, gains in _sources(scene, graph)[0]:
            total += _sum(relit, [(_picture(relit, source, _FINAL_PARTS), gains)])
        return total

    def _card_image(self, scene: bpy.types.Scene) -> bpy.types.Image | None:
        settings = scene.afterlens.relight
        node = (
            settings.card and settings.card.users_scene and scenery.node(settings.card, "Picture")
        )
        ours = settings.card_image, settings.spare_image
        return node.image if node and node.image in ours else None

    def paint_card(self, scene: bpy.types.Scene, graph: bpy.types.Depsgraph) -> None:
        """For one frame of a final render."""
        settings, output, image = scene.afterlens.relight, scene.render, self._card_image(scene)
        if not (image and paths.find(settings, "result")):
            return
        if output.use_persistent_data:  # Cycles then reads an image's pixels only once
            image = settings.spare_image if image == settings.card_image else settings.card_image
            scenery.node(settings.card, "Picture").image = image  # type: ignore[union-attr]
        side_px = max(output.resolution_x, output.resolution_y) * output.resolution_percentage / 100
        pictures.fill(image, pictures.as_rgba(self.final(scene, graph, math.ceil(side_px))))
