"""The validation report as one page that needs no other file."""

import base64
import html
import io
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from PIL import Image

Record = dict[str, Any]
_FULL_ERROR, _PICTURE_PX = 0.1, 480
_NAMES = {
    "truth": "Photograph",
    "model": "Afterlens",
    "tuned": "Fine-tuned",
    "method_a": "Method A",
    "linear": "Linear map",
    "nearest_frame": "Nearest frame",
    "simulated": "Simulated twin",
}
_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; max-width: 1150px; margin: 2em auto; padding: 0 1em }
table { border-collapse: collapse; margin: 1em 0 } h3 { margin-top: 2.2em; overflow-wrap: anywhere }
th, td { padding: 3px 12px 3px 0; text-align: left; border-bottom: 1px solid #ddd }
.pictures { width: 100%; table-layout: fixed } .pictures td { border: 0 }
figure { margin: 0 } img { width: 100% } figcaption { color: #555; font-size: 13px }
"""
_LIGHTS = (
    "PSNR in dB of the pictures under point lights, predicted from six noisy photographs. "
    "Simulated is the mean over scenes for the same rig that training never saw. Fine-tuning takes "
    "{} steps on other sets of the same rig, or else on the left half of the set, and is then "
    "scored before and after on the right half alone. Each set shows the light with the median "
    "error, and below it each pixel's error over all lights."
)
_STACKS = (
    "The protocol of Table 1 in the supplement of Wang et al.: up to five frames are fitted, and "
    "the others are predicted from their settings. PSNR is in dB, with its standard deviation over "
    "the frames. Aligned allows one affine map a frame, for shake, as does the baseline: the "
    "nearest input frame at the right exposure. The twin is the fitted scene, photographed by the "
    "simulated camera and put through the same test; it is within the solver's own model, so its "
    "figure is a ceiling. F_S, F_M and F_L fix a small, middle and large f-number, and F_V the "
    "time. The paper reports 30.98 to 31.98 dB on its own photographs."
)


def _text(tag: str, text: object) -> str:
    return f"<{tag}>{html.escape(str(text))}</{tag}>"


def _table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    def cell(value: object) -> object:
        return f"{value:.2f}" if isinstance(value, float) else "–" if value is None else value

    lines = ["".join(_text("th", heading) for heading in headings)]
    lines += ["".join(_text("td", cell(value)) for value in row) for row in rows]
    return "<table>" + "".join(f"<tr>{line}</tr>\n" for line in lines) + "</table>"


def _figure(name: str, picture: np.ndarray) -> str:
    caption = _NAMES[name]
    if picture.ndim == 2:
        picture = colormaps["inferno"](picture / _FULL_ERROR)[..., :3]
        caption += ": error"
    image, file = Image.fromarray(np.uint8(picture.clip(0, 1) * 255 + 0.5)), io.BytesIO()
    image.thumbnail((_PICTURE_PX, _PICTURE_PX))
    image.save(file, "JPEG", quality=88, subsampling=0)
    source = "data:image/jpeg;base64," + base64.b64encode(file.getvalue()).decode()
    return f'<figure><img src="{source}" alt="{caption}">{_text("figcaption", caption)}</figure>'


def differences(entry: Record) -> str:
    """Which properties of the real data lie outside the simulated range."""
    compared = entry["compared"].items()
    found = [
        f"{name} {c['verdict']}" for name, c in compared if c["verdict"] in ("lower", "higher")
    ]
    return ", ".join(found) or "none found"


def _details(entry: Record, pictures: list[dict[str, np.ndarray]]) -> str:
    shown, errors = pictures
    grid = "".join(
        "<tr>"
        + "".join(f"<td>{_figure(n, row[n]) if n in row else ''}</td>" for n in shown)
        + "</tr>"
        for row in (shown, errors)
    )
    rows = [
        (
            f"{name}, {c['unit']}",
            c["real"],
            "{:.2f}\xa0to\xa0{:.2f}".format(*c["simulated"]),
            c["verdict"],
            c["method"],
        )
        for name, c in entry["compared"].items()
    ]
    return (
        _text("h3", entry["name"])
        + "".join(_text("p", note) for note in entry["notes"])
        + f'<table class="pictures">{grid}</table>'
        + _table(("Property", "Real", "Simulated", "Real is", "Method"), rows)
    )


def light_set_table(entries: list[Record]) -> tuple[list[str], list[list[object]]]:
    headings = ["Set", "Simulated", "Real", "Method A, simulated", "Method A, real"]
    headings += ["Linear, simulated", "Linear, real", "Tuned on", "Before", "After", "Differs"]
    methods, sources = ("model", "method_a", "linear"), ("simulated", "real")
    return headings, [
        [
            entry["name"],
            *(entry[source].get(method) for method in methods for source in sources),
            entry.get("tuned_on"),
            *(entry.get("held_out", {}).get(method) for method in ("model", "tuned")),
            differences(entry),
        ]
        for entry in entries
    ]


def stack_table(entries: list[Record]) -> tuple[list[str], list[list[object]]]:
    headings = ["Stack", "Inputs", "Predicted", "PSNR", "SSIM", "Aligned", "Nearest frame"]
    return [*headings, "Simulated twin", "Differs"], [
        [
            entry["name"],
            f"{len(s['inputs'][0])} of {name}".removesuffix(" of all"),
            s["predicted"],
            f"{s['psnr']:.2f} ± {s['psnr_sd']:.2f}",
            f"{s['ssim']:.3f} ± {s['ssim_sd']:.3f}",
            *(s[key] for key in ("psnr_aligned", "nearest_frame", "simulated")),
            differences(entry),
        ]
        for entry in entries
        for name, s in entry["sections"].items()
    ]


def page(record: Record, pictures: dict[str, list[Any]]) -> str:
    parts = [
        _text("h1", "From simulation to real data"),
        _text(
            "p", f"Error maps run from black at 0 to yellow at {_FULL_ERROR:.0%} of white or more."
        ),
    ]
    for kind, title, method, table in (
        ("light_sets", "Relighting", _LIGHTS.format(record["tune_steps"]), light_set_table),
        ("stacks", "Time-aperture-focus stacks", _STACKS, stack_table),
    ):
        if record[kind]:
            parts += [_text("h2", title), _text("p", method), _table(*table(record[kind]))]
            parts += map(_details, record[kind], pictures[kind])
    return (
        '<!doctype html><html lang="en"><meta charset="utf-8"><title>Afterlens validation</title>'
        f"<style>{_STYLE}</style>\n" + "\n".join(parts) + "</html>\n"
    )
