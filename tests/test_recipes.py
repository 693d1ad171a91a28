import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from imaging.errors import InputError
from synthgen.config import RunConfig
from synthgen.presets import PRESETS
from synthgen.recipe import load_recipe, make_recipe

CLEAN = 'kind = "taf"\ncount = 3\nf_number = [2.8]\nfocus = [0.4, 2]\nvaried = true\n'


def written(folder, text):
    (folder / "r.toml").write_bytes(text.encode())
    return load_recipe(folder / "r.toml")


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("f_number = [2.8]", 'f-number = "f/2,8"').replace("0.4", '"40cm"'),
        CLEAN.replace("2]", "2.0]") + "seed = 0  # the default",
    ],
)
def test_a_recipe_as_people_type_it(tmp_path, text):
    found, clean = written(tmp_path, text), written(tmp_path, CLEAN)
    assert found == clean == make_recipe("taf", count=3, f_number=2.8, focus=(0.4, 2), varied=True)
    assert found.dataset(tmp_path).key == clean.dataset(tmp_path).key


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("sampels = 3", "unknown setting 'sampels'; did you mean 'samples'"),
        ("points = 3", "it is for kind = 'display'"),
        ("workers = 3", "pass --workers to the command"),
        ("[camera]\nsamples = 3", "no tables"),
        ("f-number = 4", "f_number is set twice"),
        ("samples = 2.5", "samples: 2.5 is not a whole number"),
        ("samples = true", "samples: it takes one number"),
        ('vary_aperture = "no"', "true or false"),
        ("size = 64", "a list of 2 values"),
        ('lighting = "dim"', "not one of even, hdr, mixed"),
        ('blend = "C:\\scenes\\a.blend"', "Windows path in single ones"),
        ('preset = "taf"', "neither a file nor a preset"),
        ("splits = [0, 0, 0]", "all zero"),
        ("blend = 'a.blend'\nhdris = 'skies'", "go into our own scenes"),
    ],
)
def test_a_faulty_recipe(tmp_path, line, message):
    with pytest.raises(InputError, match=message):
        written(tmp_path, CLEAN + line)


@pytest.mark.parametrize("name", PRESETS)
def test_a_preset_printed_saved_and_sent_to_a_worker_is_the_same(tmp_path, afterlens, name):
    recipe = load_recipe(name)
    assert written(tmp_path, afterlens("synth", "recipe", name)[1]) == recipe
    assert make_recipe(recipe.kind, **json.loads(json.dumps(recipe.record()))) == recipe
    assert written(tmp_path, f'preset = "{name}"\nseed = 9') == load_recipe(name, seed=9) != recipe


def test_options_change_a_recipe_and_its_paths_start_at_its_folder(tmp_path, afterlens):
    recipe = written(tmp_path, "preset = 'taf-paper'\nblend = 'my scenes\\a.blend'\nseed = 5")
    assert recipe.source.blend == tmp_path / "my scenes" / "a.blend"
    small = ("--count", 1, "--size", 12, 8, "--samples", 1, "--no-varied", "--workers", 0)
    assert afterlens("synth", "run", "--out", tmp_path / "d", "taf-paper", *small)[0] == 0
    stored = json.loads((tmp_path / "d/dataset.json").read_text())["recipe"]
    assert (stored["size"], stored["novel"], "varied" in stored) == ([12, 8], 2, False)
    status, _, error = afterlens("synth", "run", "taf-paper", "--out", tmp_path / "e", "--mono")
    assert (status, "it is for kind = 'display'" in error) == (1, True)


@given(st.integers(1, 400), st.tuples(*[st.integers(0, 9)] * 3).filter(any))
def test_splits_keep_their_shares(count, shares):
    splits = list(map(make_recipe("taf", splits=shares).split, range(count)))
    for name, share in zip(("train", "val", "test"), shares, strict=True):
        assert abs(splits.count(name) - count * share / sum(shares)) <= (3 if share else 0)


def test_a_file_stays_in_one_split_and_litter_is_no_scene(tmp_path):
    for name in [f"{i}.blend" for i in range(10)] + ["._0.blend", "0.blend1", "notes.txt"]:
        (tmp_path / name).write_text(name)
    recipe = make_recipe("taf", blend=tmp_path, blend_share=0.25)
    assert recipe.count == 40
    found = {(recipe.scene(i)[0], recipe.split(i)) for i in range(400) if recipe.scene(i)[0]}
    assert sorted(split for _, split in found) == ["test", *["train"] * 8, "val"]
    key = recipe.dataset(Path("d")).key
    (tmp_path / "3.blend1").write_text("a backup")
    assert recipe.dataset(Path("d")).key == key
    (tmp_path / "3.blend").write_text("changed")
    assert recipe.dataset(Path("d")).key != key
    with pytest.raises(InputError, match="cannot be inside"):
        recipe.dataset(tmp_path / "out")


@given(st.integers(1, 60), st.integers(1, 9), st.integers(0, 1))
def test_shards_counted_from_0_or_from_1_cover_each_sample_once(count, shards, first):
    runs = [RunConfig(shard=f"{i}/{shards}") for i in range(first, first + shards)]
    assert sorted(index for run in runs for index in run.indices(count)) == list(range(count))


@pytest.mark.parametrize("shard", ["3/2", "0/0", "1", "-1/2"])
def test_a_faulty_shard(shard):
    with pytest.raises(InputError, match="I/N"):
        RunConfig(shard=shard)
