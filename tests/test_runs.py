"""Runs: order, shards, workers and faults must not show in a dataset."""

import json
import os
import resource
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from imaging.dataset import open_dataset
from imaging.errors import InputError
from synthgen.audit import check, estimate
from synthgen.config import RunConfig
from synthgen.recipe import make_recipe
from synthgen.runs import render_dataset

BUILDER = Path(__file__).with_name("builders.py")
SETTINGS = {"builder": BUILDER, "size": (24, 16), "samples": 1, "frames": 2}
WORDS = ["taf", "--builder", BUILDER, "--size", 24, 16, "--samples", 1, "--frames", 2]
COUNT, HERE = 6, RunConfig(workers=0)


def recipe(count=COUNT, **changes):
    return make_recipe("taf", count=count, **SETTINGS | changes)


def contents(folder):
    return {
        path.relative_to(folder).as_posix(): path.is_file() and path.read_bytes()
        for path in folder.rglob("*")
    }


def start(out, *words, **options):
    command = [sys.executable, "-m", "synthgen", *WORDS, "--count", COUNT, "--out", out, *words]
    return subprocess.Popen(list(map(str, command)), stderr=-1, text=True, **options)


def until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs") / "whole"
    render_dataset(folder, recipe(), HERE)
    return folder


@pytest.fixture
def trouble(tmp_path, monkeypatch):
    monkeypatch.setenv("TROUBLE", str(tmp_path / "trouble"))
    (tmp_path / "trouble").mkdir()
    return lambda *names: [(tmp_path / "trouble" / name).touch() for name in names]


def test_shards_workers_and_growing_give_the_same_bytes(undisturbed, tmp_path):
    out = tmp_path / "d"
    assert render_dataset(out, recipe(), RunConfig(0, "2/3")) == [out / "00002", out / "00005"]
    assert open_dataset(out).present() == [2, 5]
    render_dataset(out, recipe(2), HERE)
    shards = [start(out, "--shard", "3/3", "--workers", 2), start(out, "--shard", "1/3")]
    assert [(shard.communicate()[1], shard.returncode) for shard in shards] == [("", 0)] * 2
    assert contents(out) == contents(undisturbed)
    assert len({contents(out)[f"{i:05d}/frames/000.png"] for i in range(COUNT)}) == COUNT


def test_our_own_scenes_do_not_depend_on_what_came_before(tmp_path):
    varied = make_recipe("rgbd", count=3, varied=True, size=(24, 16), samples=1)
    render_dataset(tmp_path / "a", varied, HERE)
    render_dataset(tmp_path / "b", varied, RunConfig(shard="2/3", threads=1))
    assert contents(tmp_path / "a/00002") == contents(tmp_path / "b/00002")


@pytest.mark.skipif(sys.platform == "win32", reason="kills a process group")
def test_kill_9_at_random_moments(undisturbed, tmp_path):
    out, rng = tmp_path / "d", np.random.default_rng(0)
    for kill in (os.killpg, os.kill, os.killpg):  # the second leaves its worker alive
        before = set(out.glob(".partial-*-0*"))
        run = start(out, start_new_session=True)
        until(lambda: set(out.glob(".partial-*-0*")) - before or run.poll() is not None)  # noqa: B023
        time.sleep(rng.uniform(0, 0.15))
        if run.poll() is None:
            kill(run.pid, signal.SIGKILL)
        run.communicate()
        assert not check(out).damaged
    render_dataset(out, recipe(), HERE)
    assert contents(out) == contents(undisturbed)


@pytest.mark.parametrize("most_bytes", [4200, 6000])  # both pass the trial write at the start
def test_a_disk_that_refuses_bytes(undisturbed, tmp_path, most_bytes):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (most_bytes, most_bytes))

    run = start(tmp_path / "d", "--workers", 0, preexec_fn=limit)
    error = run.communicate()[1]
    assert (run.returncode, "cannot be written" in error, "resumes" in error) == (1, True, True)
    assert [path.name for path in (tmp_path / "d").iterdir()] == ["dataset.json"]
    render_dataset(tmp_path / "d", recipe(), HERE)
    assert contents(tmp_path / "d") == contents(undisturbed)


def test_a_sample_that_crashes_hangs_or_raises_is_tried_again(undisturbed, tmp_path, trouble):
    trouble("crash", "raise")
    render_dataset(tmp_path / "d", recipe())
    assert contents(tmp_path / "d") == contents(undisturbed)
    trouble("hang")
    with pytest.raises(InputError, match="00000: it ran out of time"):
        render_dataset(tmp_path / "e", recipe(1), RunConfig(timeout_s=1.5, retries=0))


def test_failures_are_listed_and_the_rest_is_rendered(undisturbed, tmp_path, trouble, afterlens):
    trouble("blind", "raise.1", "raise.2")
    out = tmp_path / "d"
    words = ("synth", *WORDS, "--count", COUNT, "--out", out, "--retries", 1, "--workers", 0)
    status, _, error = afterlens(*words)
    assert (status, "2 of 6 samples failed" in error) == (1, True)
    assert "00000: the scene 'Scene' has no camera" in error
    assert "00001: ZeroDivisionError: the builder's own fault" in error
    assert "builders.py" in (out / "failed/00001.txt").read_text()
    status, text, _ = afterlens("synth", "check", out, "--json")
    assert (status, json.loads(text)["missing"], len(json.loads(text)["failed"])) == (1, [0, 1], 2)
    assert afterlens(*words)[0] == 0
    assert contents(out) == contents(undisturbed)
    assert "6 of 6 samples are whole: 5 train, 1 val" in afterlens("synth", "check", out)[1]


def test_a_hopeless_run_stops_early_and_its_folder_can_be_used_again(tmp_path):
    with pytest.raises(InputError, match="8 of 500 samples failed before any worked"):
        render_dataset(tmp_path / "d", recipe(500, focus=(0.01, 1)), HERE)
    render_dataset(tmp_path / "d", recipe(1), HERE)
    assert check(tmp_path / "d").splits["train"] == 1


def test_damage_is_found_set_aside_and_mended(undisturbed, tmp_path):
    out = shutil.copytree(undisturbed, tmp_path / "d")
    (out / "00000/frames/001.png").unlink()
    (out / "00001/truth/depth.exr").write_bytes(b"short")
    flipped = bytearray((out / "00002/frames/000.png").read_bytes())
    flipped[-20] ^= 1
    (out / "00002/frames/000.png").write_bytes(flipped)
    (out / "00003/sample.json").write_text("{")
    shutil.rmtree(out / "00004")
    shutil.copytree(out / "00005", out / "00004")
    assert list(check(out).damaged) == [0, 1, 2, 3, 4]
    with pytest.raises(InputError, match=r"001\.png is missing"):
        list(open_dataset(out).samples())
    render_dataset(out, recipe(), HERE)
    assert list(check(out).damaged) == [2]
    render_dataset(out, recipe(), RunConfig(0, verify=True))
    assert len(list((out / "damaged").iterdir())) == 5
    shutil.rmtree(out / "damaged")
    assert contents(out) == contents(undisturbed)


def test_other_recipes_and_other_files_are_not_mixed_in(undisturbed, tmp_path):
    before = contents(undisturbed)
    with pytest.raises(InputError, match="samples was 1 and is 2, seed was the default and is 4"):
        render_dataset(undisturbed, recipe(seed=4, samples=2))
    moved = Path(shutil.copy(BUILDER, tmp_path / "moved.py"))
    render_dataset(undisturbed, recipe(builder=moved))
    moved.write_text(moved.read_text().replace("rock", "ball"))
    with pytest.raises(InputError, match="builder was"):
        render_dataset(undisturbed, recipe(builder=moved))
    assert contents(undisturbed) == before
    with pytest.raises(InputError, match="already exists"):
        render_dataset(tmp_path, recipe())


def test_a_dry_run_writes_nothing_and_knows_the_size(undisturbed, tmp_path):
    cost = estimate(tmp_path / "d", recipe(), HERE)
    size = sum(path.stat().st_size for path in undisturbed.glob("0*/**/*.*"))
    assert (cost.samples, cost.tried, cost.bytes) == (COUNT, 3, pytest.approx(size, rel=0.1))
    assert not list(tmp_path.iterdir())
    assert estimate(undisturbed, recipe()).samples == 0


def test_progress_counts_what_was_there_and_tells_the_time_left(undisturbed, tmp_path):
    out, seen = shutil.copytree(undisturbed, tmp_path / "d"), []
    render_dataset(out, recipe(8), HERE, lambda *report: seen.append(report))
    assert seen[0] == ("6 of 8 samples", 0.75)
    assert any(step.startswith("7 of 8 samples, ") and step.endswith(" left") for step, _ in seen)
    assert [fraction for _, fraction in seen] == sorted(fraction for _, fraction in seen)


def test_a_script_that_is_its_own_builder_cannot_start_runs_without_end(tmp_path):
    (tmp_path / "s.py").write_text(
        "from pathlib import Path\nfrom synthgen.recipe import make_recipe\n"
        "from synthgen.runs import render_dataset\n"
        f"render_dataset(Path({str(tmp_path / 'e')!r}), make_recipe('rgbd', builder=__file__))"
    )
    with pytest.raises(InputError, match="__main__"):
        render_dataset(tmp_path / "d", recipe(1, builder=tmp_path / "s.py"))


def test_a_dask_cluster_whose_worker_is_killed(undisturbed, tmp_path):
    distributed = pytest.importorskip("distributed")
    settings = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    settings |= {"scheduler_kwargs": {"dashboard_address": "127.0.0.1:0", "dashboard": False}}
    with (
        distributed.LocalCluster(n_workers=2, local_directory=tmp_path, **settings) as cluster,
        distributed.Client(cluster) as client,
    ):
        workers, out = client.run(os.getpid), tmp_path / "d"
        run = start(out, "--scheduler", cluster.scheduler_address)
        until(lambda: list(out.glob(".partial-*-0*")))
        os.kill(next(iter(workers.values())), signal.SIGKILL)
        assert (run.communicate()[1], run.returncode) == ("", 0)
        assert set(client.run(os.getpid).values()) != set(workers.values())
    assert contents(out) == contents(undisturbed)


def test_a_scheduler_address_that_is_none(tmp_path):
    with pytest.raises(InputError, match="no Dask scheduler answers"):
        render_dataset(tmp_path / "d", recipe(), RunConfig(scheduler="nonsense://"))
