"""A study's figures as Markdown tables."""

import re
from collections.abc import Callable, Sequence

import numpy as np

from afterlens.study.trials import Outcome, Trial

_HDR = ("pu21_psnr", "pu21_ssim", "cvvdp_jod", "abs_rel", "novel_psnr", "novel_ssim")
_PLAIN = ("depth_mae", "depth_mse", "abs_rel", "psnr", "ssim", "cvvdp_jod")
_COLUMNS = {  # heading and decimals
    "pu21_psnr": ("PU21-PSNR", 2),
    "pu21_ssim": ("PU21-SSIM", 3),
    "cvvdp_jod": ("ColorVideoVDP", 2),
    "depth_mae": ("MAE, m", 3),
    "depth_mse": ("MSE, m²", 4),
    "abs_rel": ("AbsRel", 3),
    "psnr": ("PSNR", 2),
    "ssim": ("SSIM", 3),
    "novel_psnr": ("Predicted PSNR", 2),
    "novel_ssim": ("Predicted SSIM", 3),
}


def grouped(outcomes: Sequence[Outcome], key: Callable[[Trial], str]) -> dict[str, list[Outcome]]:
    groups: dict[str, list[Outcome]] = {}
    for outcome in outcomes:
        groups.setdefault(key(outcome.trial), []).append(outcome)
    return groups


def _escaped(text: str) -> str:
    return re.sub(r"([\\`*<>\[\]|&#])", r"\\\1", " ".join(text.split()))


def _cell(outcomes: Sequence[Outcome], name: str) -> str:
    found = [outcome.figures[name] for outcome in outcomes if name in outcome.figures]
    if not found:
        return "–"
    digits = _COLUMNS[name][1]
    spread = f" ± {np.std(found, ddof=1):.{digits}f}" if len(found) > 1 else ""
    share = f" ({len(found)} of {len(outcomes)})" if len(found) < len(outcomes) else ""
    return f"{np.mean(found):.{digits}f}{spread}{share}"


def _table(title: str, groups: dict[str, list[Outcome]], columns: Sequence[str]) -> str:
    shown = [c for c in columns if any(c in o.figures for group in groups.values() for o in group)]
    rows = [["Stack", *(_COLUMNS[name][0] for name in shown)], ["---"] * (len(shown) + 1)]
    rows += [[_escaped(name), *(_cell(group, c) for c in shown)] for name, group in groups.items()]
    return f"## {_escaped(title)}\n\n" + "".join(f"| {' | '.join(row)} |\n" for row in rows)


def tables(study: str, outcomes: Sequence[Outcome]) -> str:
    """Means with their standard deviations: over all scenes, by pattern, and for each scene."""
    columns = _PLAIN if study in ("rgbd", "breathing", "kernel") else _HDR
    parts = [_table("All scenes", grouped(outcomes, lambda trial: trial.condition), columns)]
    if patterned := [outcome for outcome in outcomes if outcome.trial.variant.isalpha()]:
        parts.append(_table("By pattern", grouped(patterned, lambda trial: trial.variant), columns))
    for scene, group in grouped(outcomes, lambda trial: trial.scene).items():
        parts.append(_table(scene, grouped(group, lambda trial: trial.condition), columns))
    parts += [
        f"Refused: {_escaped(f'{o.trial.scene}, {o.trial.condition}: ' + o.figures['refused'])}\n"
        for o in outcomes
        if "refused" in o.figures
    ]
    return "\n".join(parts)
