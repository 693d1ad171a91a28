"""The command line of `afterlens synth`, `python -m synthgen` and Blender's `-P` and `-c`."""

import argparse
import dataclasses
import json
import sys
import traceback
from collections.abc import Callable, Sequence
from pathlib import Path

from imaging.dataset import MANIFEST
from imaging.errors import InputError, exit_status
from imaging.options import add_options, from_arguments, key_of
from imaging.progress import ProgressConfig, duration, reporter
from synthgen.blender import require_blender
from synthgen.config import RunConfig
from synthgen.presets import PRESETS
from synthgen.recipe import KINDS, Recipe, load_recipe, make_recipe

_TEXTS = {
    "taf": "render time-aperture-focus stacks",
    "display": "render light sets",
    "rgbd": "render sharp pictures with depth, for `afterlens taf train`",
}
_LISTED = 20


def add_commands(parser: argparse.ArgumentParser) -> None:
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, text: str, run: Callable[..., None]) -> argparse.ArgumentParser:
        added = commands.add_parser(name, help=text, description=text, conflict_handler="resolve")
        added.set_defaults(run=run)
        return added

    for name in (*KINDS, "run"):
        text = _TEXTS.get(name, "render a recipe; any option of its kind changes it")
        added = command(name, text, _render)
        added.set_defaults(kind=name)
        if name == "run":
            added.add_argument("recipe", help=f"a TOML file, or one of {', '.join(PRESETS)}")
        text = "a new folder, or a dataset to resume"
        added.add_argument("--out", type=Path, required=True, metavar="DIR", help=text)
        for config in KINDS.get(name) or sum(KINDS.values(), ()):
            add_options(added, config, hidden=name == "run")
        running = added.add_argument_group("running")
        text = "render a few samples aside, and estimate the time and disk for all"
        running.add_argument("--dry-run", action="store_true", help=text)
        add_options(running, RunConfig)
        add_options(running, ProgressConfig)

    command("recipe", "print a preset, to save and change", _recipe).add_argument(
        "preset", choices=PRESETS
    )
    check = command("check", "read a dataset against its hashes", _check)
    check.add_argument("--json", action="store_true", help="print one JSON object")
    sheet = command("sheet", "draw a dataset's contact sheet", _sheet)
    sheet.add_argument("--out", type=Path, required=True, metavar="IMAGE", help="a PNG or JPEG")
    sheet.add_argument("--count", type=int, default=36, help="samples, evenly spread (default: 36)")
    sheet.add_argument("--overwrite", action="store_true", help="replace the picture --out")
    for added in (check, sheet):
        added.add_argument("dataset", type=Path, metavar="DIR")
        add_options(added, ProgressConfig)


def _chosen(arguments: argparse.Namespace) -> Recipe:
    configs = KINDS.get(arguments.kind) or sum(KINDS.values(), ())
    fields = [field for config in configs for field in dataclasses.fields(config)]
    given = {key_of(f): getattr(arguments, f.name) for f in fields if f.name in arguments}
    if arguments.kind == "run":
        recipe = load_recipe(arguments.recipe, **given)
    else:
        recipe = make_recipe(arguments.kind, **given)
    opened = getattr(getattr(sys.modules.get("bpy"), "data", None), "filepath", "")
    if getattr(arguments, "in_blender", False) and opened and not recipe.source.blend:
        return make_recipe(recipe.kind, **recipe.settings(), blend=opened)
    return recipe


def _render(arguments: argparse.Namespace) -> None:
    from synthgen import audit, runs

    recipe, run, out = _chosen(arguments), from_arguments(RunConfig, arguments), arguments.out
    progress = reporter(arguments.progress)
    if arguments.dry_run:
        cost = audit.estimate(out, recipe, run, progress)
        print(
            f"{cost.samples} samples to render: about {duration(cost.seconds)} on this machine and "
            f"{cost.bytes / 1e6:.1f} MB, going by {cost.tried}. "
            f"{cost.free_bytes / 1e6:.0f} MB are free."
        )
        if cost.bytes > cost.free_bytes:
            raise InputError("the disk is too small for this dataset")
    elif (
        recipe.count > 1
        or arguments.kind in ("run", "rgbd")
        or run.shard
        or (out / MANIFEST).exists()
    ):
        runs.render_dataset(out, recipe, run, progress)
    elif run.scheduler or run.blender or run.timeout_s:
        raise InputError("--scheduler, --blender and --timeout are for datasets: pass --count")
    else:
        runs.render_single(out, recipe, run, progress)


def _recipe(arguments: argparse.Namespace) -> None:
    print(PRESETS[arguments.preset], end="")


def _check(arguments: argparse.Namespace) -> None:
    from synthgen.audit import check

    found = check(arguments.dataset, reporter(arguments.progress))
    if arguments.json:
        print(json.dumps(dataclasses.asdict(found)))
    else:
        splits = ", ".join(f"{count} {name}" for name, count in found.splits.items())
        print(f"{sum(found.splits.values())} of {found.count} samples are whole: {splits}")
        for renderer, count in found.renderers.items():
            print(f"{count} by {renderer}")
        faults = dict.fromkeys(found.missing, "not rendered") | found.failed | found.damaged
        for index in sorted(faults, key=lambda i: (faults[i] == "not rendered", i))[:_LISTED]:
            print(f"{index:05d}: {faults[index]}")
    if found.damaged or found.missing:
        raise InputError(
            f"{len(found.damaged)} samples are damaged and {len(found.missing)} missing: run the "
            "dataset's command again, with --verify"
        )


def _sheet(arguments: argparse.Namespace) -> None:
    require_blender()
    from synthgen.sheet import write_sheet

    progress = reporter(arguments.progress)
    write_sheet(arguments.dataset, arguments.out, arguments.count, arguments.overwrite, progress)


def main(argv: Sequence[str] | None = None, in_blender: bool = False) -> int:
    """The exit status. Blender itself would exit with 0 after an exception."""
    parser = argparse.ArgumentParser("synthgen", description="Render data with Blender's Cycles.")
    add_commands(parser)
    parser.set_defaults(in_blender=in_blender)
    try:
        arguments = parser.parse_args(argv)
        return exit_status(lambda: arguments.run(arguments))
    except SystemExit as stop:
        return stop.code if isinstance(stop.code, int) else 1
    except Exception:
        traceback.print_exc()
        return 1


def main_in_blender() -> int:
    """For `blender [FILE] -b -P SCRIPT -- ARGUMENTS`."""
    return main(sys.argv[sys.argv.index("--") + 1 :] if "--" in sys.argv else [], in_blender=True)
