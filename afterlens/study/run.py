"""Running studies into a folder, which a later run continues."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from afterlens.study.config import STUDIES, StudyConfig
from afterlens.study.experiments import TRIALS
from afterlens.study.figures import kernel_figure, results_figure
from afterlens.study.tables import tables
from afterlens.study.trials import FORMAT, VERSION, Bench
from imaging.errors import InputError
from imaging.folders import new_file, write_manifest
from imaging.progress import Progress, part, silent
from learning.devices import choose_device
from learning.hdr_metrics import require_cvvdp
from learning.taf.config import SolverConfig
from learning.taf.siren.perceptual import Perceptual
from learning.training import claim_run


def run_studies(
    names: Sequence[str],
    out: Path,
    config: StudyConfig | None = None,
    solver: SolverConfig | None = None,
    progress: Progress = silent,
) -> dict[str, list[dict[str, Any]]]:
    """Write NAME.md, NAME.json and NAME.png for each study, and return each one's trials."""
    config, solver = config or StudyConfig(), solver or SolverConfig()
    if unknown := set(names) - set(STUDIES):
        raise InputError(f"there is no study {min(unknown)!r}: use {', '.join(STUDIES)}")
    choose_device(solver.device)  # so that later, only a stack itself can be refused
    if solver.perceptual:
        Perceptual(solver.perceptual)
    if config.cvvdp:
        require_cvvdp()
    settings = {
        name: getattr(config, name) for name in ("scenes", "seed", "size", "samples", "cvvdp")
    }
    settings |= {k: v for k, v in dataclasses.asdict(solver).items() if k != "device"}
    claim_run(out, FORMAT, settings)

    found = {}
    for index, name in enumerate(names):
        share = part(progress, index / len(names), (index + 0.99) / len(names))
        bench = Bench(out, config, solver, share)
        outcomes = bench.run(list(TRIALS[name](bench)))
        found[name] = [
            {key: getattr(outcome.trial, key) for key in ("scene", "condition", "variant")}
            | {"fit": outcome.result.parent.relative_to(out).as_posix(), **outcome.figures}
            for outcome in outcomes
        ]
        with new_file(out / f"{name}.json", overwrite=True) as path:
            write_manifest(path, FORMAT, VERSION, {"settings": settings, "trials": found[name]})
        with new_file(out / f"{name}.md", overwrite=True) as path:
            title = STUDIES[name][0].upper() + STUDIES[name][1:]
            text = f"# {title}\n\n![]({name}.png)\n\n{tables(name, outcomes)}"
            path.write_text(text, encoding="utf-8")
        if not any("pu21_psnr" in outcome.figures for outcome in outcomes):
            raise InputError(f"every stack of the study was refused: see {out / name}.md")
        drawn = (
            kernel_figure(outcomes[0])
            if name == "kernel"
            else results_figure(outcomes, name == "tone")
        )
        with new_file(out / f"{name}.png", overwrite=True) as path:
            drawn.savefig(path, dpi=100, bbox_inches="tight")
    progress("done", 1)
    return found
