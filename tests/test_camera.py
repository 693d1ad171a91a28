import cv2
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from learning.taf.ops.fourier import to_picture, to_spectrum
from learning.taf.physics.camera import Defocus, Optics, even_layers
from learning.taf.physics.disk import Margin, disk_spectra, disk_taps, reach_px


def random_scene(seed, shape=(16, 20)):
    generator = torch.Generator().manual_seed(seed)
    radiance = torch.rand(3, *shape, generator=generator, dtype=torch.float64)
    dioptres = torch.rand(shape, generator=generator, dtype=torch.float64)
    return (
        radiance,
        dioptres,
        Optics(torch.tensor([0.1, 0.83]).double(), torch.tensor([6.0, 4.0]).double()),
    )


@given(st.floats(0, 40))
def test_a_disk_has_unit_weight_and_a_disks_variance(diameter):
    reach = reach_px(diameter)
    taps = disk_taps(torch.tensor(diameter), reach)
    assert float(taps.sum()) == pytest.approx(1, abs=1e-5)
    variance = float((taps * torch.arange(-reach, reach + 1) ** 2).sum())
    assert variance == pytest.approx(diameter**2 / 16, rel=0.005, abs=0.002)


@pytest.mark.parametrize("diameter", [0.0, 1.3, 4.0, 9.7])
def test_fourier_blur_equals_plain_convolution(diameter):
    picture = torch.rand(31, 45, generator=torch.Generator().manual_seed(0))
    diameter, reach = torch.tensor(diameter), reach_px(diameter)
    margin = Margin(picture.shape, reach)
    fast = margin.crop(
        to_picture(to_spectrum(margin.pad(picture)) * disk_spectra(diameter, margin.shape))
    )
    taps = disk_taps(diameter, reach).numpy()
    plain = cv2.filter2D(picture.numpy(), -1, taps, borderType=cv2.BORDER_REPLICATE)
    assert fast.numpy() == pytest.approx(plain, abs=1e-5)


@pytest.mark.parametrize("focus", [0.0, 0.5, 1.0])
def test_occlusion_matches_rays_traced_through_the_aperture(focus):
    """A card before a wall, whose hidden part is given."""
    rng, slope = np.random.default_rng(0), 12.0
    wall, card = (cv2.GaussianBlur(rng.random((64, 64), np.float32), (0, 0), 1.5) for _ in range(2))
    card += 2
    mask = np.zeros((64, 64), np.float32)
    mask[20:44, 24:50] = 1

    def moved(picture, shift):
        return cv2.warpAffine(
            picture, np.c_[np.eye(2), shift], (64, 64), borderMode=cv2.BORDER_WRAP
        )

    steps = np.arange(400) + 0.5
    aperture = (
        np.sqrt(steps / 400)[:, None] / 2 * np.c_[np.cos(2.39996 * steps), np.sin(2.39996 * steps)]
    )
    traced = np.mean(
        [
            moved(card * mask, point * slope * (1 - focus))
            + (1 - moved(mask, point * slope * (1 - focus))) * moved(wall, point * slope * -focus)
            for point in aperture
        ],
        0,
    )
    front = torch.from_numpy(mask)
    optics = Optics(torch.tensor([focus]), torch.tensor([slope]))
    defocus = Defocus(front, optics, torch.linspace(0, 1, 25), torch.where(front > 0, 0, torch.inf))
    visible = torch.from_numpy(np.where(mask > 0, card, wall))
    error = defocus(visible[None], torch.from_numpy(wall)[None])[0, 0].numpy() - traced
    assert abs(error).max() < 0.06  # of an edge 2 high


@pytest.mark.parametrize("seed", range(3))
def test_an_even_scene_stays_even_at_any_depths(seed):
    radiance, dioptres, optics = random_scene(seed)
    frames = Defocus(dioptres, optics, even_layers(dioptres, optics, 1.0, 12))(
        torch.ones_like(radiance)
    )
    assert frames.numpy() == pytest.approx(1, abs=1e-6)


def test_a_surface_between_two_layers_hides_what_is_behind_it():
    front = torch.full((16, 16), 0.9)
    optics = Optics(torch.zeros(1), torch.tensor([4.0]))
    for behind in (0.1, 0.6):  # far behind, and sharing a layer
        defocus = Defocus(front, optics, torch.linspace(0, 1, 4), torch.full_like(front, behind))
        assert defocus(torch.zeros(1, 16, 16), torch.ones(1, 16, 16)).abs().max() < 1e-5


@pytest.mark.parametrize("seed", range(3))
def test_adjoint_is_the_transpose(seed):
    radiance, dioptres, optics = random_scene(seed)
    defocus = Defocus(dioptres, optics, even_layers(dioptres, optics, 1.0, 12))
    frames = torch.randn(
        2, *radiance.shape, generator=torch.Generator().manual_seed(9), dtype=torch.float64
    )
    assert float((defocus(radiance) * frames).sum()) == pytest.approx(
        float((radiance * defocus.adjoint(frames)).sum())
    )


def test_gradients_match_finite_differences():
    radiance, dioptres, optics = random_scene(0, (8, 10))
    layers = torch.linspace(-0.01, 1.01, 4).double()

    def frames(radiance, dioptres, focus, slope):
        return Defocus(dioptres, Optics(focus, slope), layers)(radiance)

    inputs = [x.requires_grad_() for x in (radiance, dioptres, optics.focus, optics.slope)]
    assert torch.autograd.gradcheck(frames, inputs, fast_mode=True)


@pytest.mark.parametrize("shape", [(6, 6), (3, 200, 360), (2, 3, 450, 180)])
def test_a_spectrum_gives_its_picture_back(shape):
    picture = torch.rand(shape, generator=torch.Generator().manual_seed(0))
    torch.testing.assert_close(to_picture(to_spectrum(picture)), picture)
