"""Quality and time of `afterlens taf fit` with default settings, on stacks that have a truth."""

import argparse
import json
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.measure import afterlens, row, table
from imaging.open_stack import open_stack
from imaging.stack import Stack
from learning.taf.fit import fit

FIGURES = ("psnr", "ssim", "abs_rel", "novel_psnr")
FRESH = {  # name: lighting, tone curve, breathing
    "even_srgb_a": ("even", "srgb", "paper"),
    "even_srgb_b": ("even", "srgb", "thin-lens"),
    "even_srgb_c": ("even", "srgb", "paper"),
    "even_contrast": ("even", "contrast", "thin-lens"),
    "hdr_srgb_a": ("hdr", "srgb", "paper"),
    "hdr_srgb_b": ("hdr", "srgb", "thin-lens"),
    "hdr_contrast": ("hdr", "contrast", "paper"),
    "hdr_gamma": ("hdr", "gamma", "thin-lens"),
}


def render_fresh(folder: Path, first_seed: int) -> None:
    """Render the stacks that `folder` lacks. No network has seen their scenes."""
    for seed, (name, (lighting, tone, breathing)) in enumerate(FRESH.items(), first_seed):
        if not (folder / name).exists():
            settings = ["--lighting", lighting, "--tone", tone, "--breathing", breathing]
            afterlens(
                "synth", "taf", "--out", folder / name, "--seed", seed, "--novel", 2, *settings
            )


def as_the_scorer_reads(stack: Stack, out: Path) -> None:
    """Copy what the scorer needs into the TAF authors' layout."""
    shutil.copytree(stack.folder / "truth", out / "truth")
    (out / "para").mkdir()
    (out / "para/parameters.json").write_text(json.dumps({"exposure": stack.known("ev")}))
    (out / "novel/rgb").mkdir(parents=True)
    for frame in stack.novel:
        shutil.copy(frame.path, out / "novel/rgb")


def score(stack: Stack, scorer: Path) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as scratch:
        truth, result, novel = (Path(scratch) / name for name in ("truth", "result", "novel"))
        as_the_scorer_reads(stack, truth)
        cost = afterlens("taf", "fit", stack.folder, "--out", result)
        for frame in stack.novel:
            settings = ["--focus", frame.focus_m, "--f-number", frame.f_number, "--ev", frame.ev]
            afterlens("taf", "render", result, *settings, "--out", novel / frame.path.name)
        figures = json.loads(
            subprocess.check_output([sys.executable, scorer, truth, result, novel])
        )
    start = time.perf_counter()
    fit(stack)
    times = {"command": cost.seconds, "python": time.perf_counter() - start}
    return {name: figures[name] for name in FIGURES} | times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stacks", type=Path, help="a folder of stacks")
    parser.add_argument("scorer", type=Path, help="score_stack.py")
    parser.add_argument("--fresh", type=int, metavar="SEED", help="render eight stacks there first")
    arguments = parser.parse_args()
    if arguments.fresh is not None:
        render_fresh(arguments.stacks, arguments.fresh)

    def show(name: str, figures: dict[str, float]) -> None:
        digits = (2, 3, 3, 2, 1, 1)
        row(name, *(f"{value:.{n}f}" for value, n in zip(figures.values(), digits, strict=True)))

    table("Stack", "PSNR", "SSIM", "AbsRel", "Novel PSNR", "Command, s", "Python, s")
    groups: dict[str, list[dict[str, float]]] = {}
    for folder in sorted(path.parent for path in arguments.stacks.glob("*/truth")):
        stack = open_stack(folder)
        figures = score(stack, arguments.scorer)
        show(folder.name, figures)
        groups.setdefault("HDR" if len(set(stack.known("ev") or ())) > 1 else "even", []).append(
            figures
        )
    for name, group in groups.items():
        show(f"**Mean, {name}**", {key: statistics.mean(f[key] for f in group) for key in group[0]})


if __name__ == "__main__":
    main()
