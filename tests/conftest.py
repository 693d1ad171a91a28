from pathlib import Path

import pytest
from cards import Cards
from hypothesis import settings

from afterlens.cli import main
from afterlens.extension import build_extension
from imaging.open_stack import open_stack
from imaging.refocus_files import save_result
from learning.taf.fit import fit

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    folder = Path(__file__).parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("the evaluation data is not in ../shared")
    return folder


@pytest.fixture(scope="session")
def cards():
    return Cards.random()


@pytest.fixture(scope="session")
def stack_folder(cards, tmp_path_factory):
    return cards.write(tmp_path_factory.mktemp("cards") / "stack")


@pytest.fixture(scope="session")
def result(stack_folder):
    return fit(open_stack(stack_folder))


@pytest.fixture(scope="session")
def result_folder(result, tmp_path_factory):
    folder = tmp_path_factory.mktemp("cards") / "result"
    save_result(result, folder)
    return folder


@pytest.fixture(scope="session")
def zip_file(tmp_path_factory):
    return build_extension(tmp_path_factory.mktemp("dist"))


@pytest.fixture
def afterlens(capfd):
    """Run the command line; returns its status, standard output and standard error."""

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return stop.value.code, *capfd.readouterr()

    return run
