"""The `afterlens study` command. It imports its heavy libraries when it runs."""

import argparse

from afterlens.commands import Group, command
from afterlens.study.config import STUDIES, StudyConfig
from imaging.options import from_arguments
from imaging.progress import ProgressConfig, reporter
from learning.taf.config import SolverConfig


def _study(arguments: argparse.Namespace) -> None:
    config, solver = from_arguments(StudyConfig, arguments), from_arguments(SolverConfig, arguments)
    names = list(STUDIES if "all" in arguments.names else dict.fromkeys(arguments.names))
    from afterlens.study.run import run_studies

    run_studies(names, arguments.out, config, solver, reporter(arguments.progress))
    for name in names:
        print(arguments.out / f"{name}.md")


def add_command(group: Group) -> None:
    text = "rerun the TAF paper's experiments; continues where it stopped"
    out = {"--out": "a new folder, or a study to continue"}
    added = command(group, _study, text, out, StudyConfig, SolverConfig, ProgressConfig)
    text = "; ".join(["all", *(f"{name}: {meaning}" for name, meaning in STUDIES.items())])
    added.add_argument("names", nargs="+", choices=["all", *STUDIES], metavar="STUDY", help=text)
