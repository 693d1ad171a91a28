"""Each stored format with one value of its manifest replaced, and what then uses it."""

import json
import shutil
from pathlib import Path

import numpy as np

from hardware.album import Album
from hardware.lens_file import read_lens_file
from imaging.dataset import open_dataset
from imaging.open_lights import open_lights
from imaging.open_stack import open_stack
from imaging.pattern_photos import mix_photographs
from imaging.refocus_files import load_result
from imaging.relight_render import relight
from imaging.relight_shots import Lamp
from imaging.relit_files import load_relit
from imaging.rig import element_directions
from imaging.rig_file import read_rig_file
from learning.relight.model import Model
from learning.taf.config import Shot
from learning.taf.render import render

STORED = Path(__file__).parent / "stored"
GONE = object()
VALUES = [GONE, None, True, "x", "", "\0", 0, -1, 10**12, 10**400, 1e300, 1e-300, [], [1], {}]
VALUES += [float("nan"), float("inf")]


def _photograph(folder):
    result = load_result(folder)
    return result.camera.tone.encode(light := render(result, Shot(shutter_s=0.01))) + light


def _mix(folder):
    lights = open_lights(folder)
    photos = mix_photographs(lights, np.ones((1, len(element_directions(lights.rig)))))
    return photos.light + photos.view_deg


def _model(folder):
    model = Model.load(folder)
    return model.levels * model.span.spread


USES = {  # each gives numbers, which must be finite
    "stack-1/stack.json": lambda folder: open_stack(folder).known("ev") or 0,
    "result-1/result.json": _photograph,
    "relight-result-1/result.json": lambda folder: relight(load_relit(folder), [Lamp(0.3, 0)]),
    "dataset-1/00000/lights.json": _mix,
    "dataset-1/dataset.json": lambda folder: len(open_dataset(folder).fault(0) or ""),
    "rig-1/rig.json": lambda folder: element_directions(read_rig_file(folder).display),
    "lens-1/lens.json": lambda folder: read_lens_file(folder).steps(1.0),
    "capture-1/capture.json": lambda folder: len(Album.open(folder).shots),
    "relight-model-1.safetensors": _model,
}


def _model_parts():
    content = (STORED / "relight-model-1.safetensors").read_bytes()
    end = 8 + int.from_bytes(content[:8], "little")
    return json.loads(content[8:end]), content[end:]


def manifest(name):
    if name.endswith(".json"):
        return json.loads((STORED / name).read_text())
    return json.loads(_model_parts()[0]["__metadata__"]["afterlens"])


def places(node, above=()):
    """The keys that lead to each value, with only the first of a list."""
    children = node.items() if isinstance(node, dict) else []
    for key, child in enumerate(node[:1]) if isinstance(node, list) else children:
        yield (*above, key)
        yield from places(child, (*above, key))


def damaged(name, place, value, scratch):
    """The folder, or for a model the file, with this one change."""
    node = document = manifest(name)
    for key in place[:-1]:
        node = node[key]
    if value is GONE:
        del node[place[-1]]
    else:
        node[place[-1]] = value
    if not name.endswith(".json"):
        header, weights = _model_parts()
        text = json.dumps(header | {"__metadata__": {"afterlens": json.dumps(document)}}).encode()
        (scratch / name).write_bytes(len(text).to_bytes(8, "little") + text + weights)
        return scratch / name
    folder = scratch / name.replace("/", "_")
    if not folder.exists():
        shutil.copytree((STORED / name).parent, folder)
    (folder / Path(name).name).write_text(json.dumps(document))
    return folder
