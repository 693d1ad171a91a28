import json
import re

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from afterlens.study import trials
from afterlens.study.config import STUDIES
from afterlens.study.tables import tables
from afterlens.study.trials import Outcome, Trial
from imaging.exr import read_exr
from imaging.open_stack import open_stack
from imaging.refocus_files import load_result
from learning.hdr_metrics import cvvdp_jod, pu21, pu21_psnr, pu21_ssim
from learning.taf.config import FitConfig
from learning.taf.fit import fit

SMALL = ("--scenes", 1, "--size", 72, 48, "--samples", 2, "--patterns", 1, "--progress", "none")


def test_pu21_has_its_published_values():
    assert pu21(np.array([0, 0.005, 100, 10000, 1e6])) == pytest.approx(
        [0, 0, 256.38, 595.39, 595.39], abs=0.01
    )
    grey = np.ones((16, 16, 3))
    assert pu21_psnr(100 * grey, 0 * grey) == pytest.approx(0, abs=0.02)


def test_pu21_ssim_is_wang_et_al_s_on_encoded_luminance():
    rng = np.random.default_rng(0)
    truth = np.exp(rng.normal(3, 2, (30, 40, 1))).repeat(3, -1)
    found = truth * rng.uniform(0.3, 2, (30, 40, 1))
    x, y = pu21(truth[..., 0]), pu21(found[..., 0])
    mx, my, xx, yy, xy = (
        gaussian_filter(v, 1.5, mode="nearest", radius=5) for v in (x, y, x * x, y * y, x * y)
    )
    c1, c2 = 2.56**2, 7.68**2
    plain = (2 * mx * my + c1) * (2 * (xy - mx * my) + c2)
    plain /= (mx**2 + my**2 + c1) * (xx + yy - mx**2 - my**2 + c2)
    assert pu21_ssim(truth, found) == pytest.approx(plain.mean(), abs=1e-6)


def test_colorvideovdp_falls_from_ten_with_the_error(cards):
    pytest.importorskip("pycvvdp")
    truth = 500 * cards.light()
    same, soft, softer = (cvvdp_jod(truth, gaussian_filter(truth, (s, s, 0))) for s in (0, 1, 3))
    assert same == pytest.approx(10)
    assert same > soft > softer


def test_a_fit_learns_neither_flow_nor_tone_when_told_not_to(cards, tmp_path):
    stack = open_stack(cards.write(tmp_path / "s", ev=(1, -1, 0, -2, 0.5), tone="gamma"))
    camera = fit(stack, FitConfig(flow=False, tone_mapper="explicit", depth_megapixels=0.01)).camera
    assert [(f.scale, f.ev) for f in camera.frames] == [(1, ev) for ev in stack.known("ev")]
    assert camera.tone.linear[128] == pytest.approx(0.2159, abs=1e-4)


def test_every_study_runs_and_resumes(afterlens, tmp_path, monkeypatch):
    out = tmp_path / "study"
    assert afterlens("study", "all", "--out", out, *SMALL)[0] == 0
    found = {name: json.loads((out / f"{name}.json").read_text())["trials"] for name in STUDIES}
    assert [t["condition"] for t in found["sampling"]] == ["F_S", "F_M", "F_L", "F_V", "n-rooks"]
    assert all(len(t["novel"]) == 10 for t in found["sampling"])
    assert [t["depth"] for t in found["fusion"][::2]] == ["none", "metric"]
    with_flow, without = (load_result(out / t["fit"] / "result") for t in found["breathing"][-2:])
    assert with_flow.camera.frames[-1].scale < without.camera.frames[-1].scale == 1
    assert all((out / f"{name}.png").stat().st_size > 5000 for name in STUDIES)

    trial = found["tone"][0]
    assert f"| {trial['condition']} | {trial['pu21_psnr']:.2f} |" in (out / "tone.md").read_text()
    pair = (read_exr(out / trial["fit"] / f"hdr-vdp/{n}.exr", "RGB") for n in ("reference", "test"))
    assert pu21_psnr(*pair) == pytest.approx(trial["pu21_psnr"], abs=0.02)

    monkeypatch.setattr(trials, "fit", lambda *_: pytest.fail("a finished fit ran again"))
    assert afterlens("study", "frames", "--out", out, *SMALL)[0] == 0
    status, _, error = afterlens("study", "frames", "--out", out, *SMALL, "--method", "siren")
    assert (status, "other settings" in error) == (1, True)

    grid = out / "data/grid/00000"
    monkeypatch.undo()
    assert afterlens("study", "sampling", "--out", out, *SMALL, "--photos", grid)[0] == 0
    assert re.search(r"\| F_V, real \|.* \d\d\.\d\d \|", (out / "sampling.md").read_text())


def test_tables_keep_names_as_text_and_count_what_is_missing(tmp_path):
    outcomes = [
        Outcome(Trial("a|<b>", "F_M", None), tmp_path, figures)
        for figures in ({"abs_rel": 0.1}, {"abs_rel": 0.3}, {"refused": "too dark"})
    ]
    text = tables("sampling", outcomes)
    assert "| F_M | 0.200 ± 0.141 (2 of 3) |" in text
    assert "## a\\|\\<b\\>" in text
    assert "too dark" in text
