"""The plane sweep: how well each depth explains the frames around each pixel.

At a trial depth, each frame is predicted from the darker ones by Wiener deconvolution, and the
whitened surprise is squared. The sum over frames is the likelihood with the radiance integrated
out. Going from dark to bright lets a frame drop out exactly where it is clipped.
"""

import torch
from torch import Tensor

from learning.taf.calibrate.views import Views
from learning.taf.ops.filters import asinh, smooth, spread
from learning.taf.ops.fourier import frequencies, to_picture, to_spectrum
from learning.taf.ops.tiles import each
from learning.taf.physics.disk import Margin, disk_spectra, reach_px

PLANES = 32
_GUIDE_EVERY = 4
FEATURES = PLANES + PLANES // _GUIDE_EVERY + 7
_DRIFT = 0.3  # how far to distrust low frequencies, where errors of exposure and tone lie
_CONTRAST = 30.0  # a strong step between neighbouring pixels, in noise levels


def cost_volume(views: Views, planes: Tensor) -> Tensor:
    """Evidence (FEATURES, height, width) about depth, for PLANES evenly spaced dioptres.

    The first PLANES channels are each plane's log cost above the best plane's. The rest guide the
    network: the scene deconvolved at some planes, its colour, and how much was seen.
    """
    diameters = views.optics.blur_px(planes)  # (frames, planes)
    margin = Margin(views.radiance.shape, reach_px(diameters) + 14)
    spectra = to_spectrum(margin.pad_smoothly(views.radiance))
    rows, columns = frequencies(margin.shape, spectra)
    roughness = 4 - 2 * rows.cos()[:, None] - 2 * columns.cos() + 1e-4
    shot_noise = (2 ** (views.ev.median() - views.ev)).tolist()
    variances = [variance * (1 + _DRIFT / roughness) for variance in shot_noise]
    # Dark frames go first, and of equal ones the sharpest, which keeps the filters short.
    ranks = (views.ev - views.ev.median()).mul(1.5).round()[:, None] + diameters.abs() / 1000

    usable = 1 - spread(1 - views.usable, 2)
    compared = usable * (usable.sum(0) > 1) / views.noise**2
    weights = [weight * variance for weight, variance in zip(compared, shot_noise, strict=True)]
    costs = views.radiance.new_zeros(PLANES, *views.radiance.shape[-2:])
    guides = {}

    def try_plane(plane: int) -> None:
        kernels = disk_spectra(diameters[:, plane], margin.shape)
        doubt, scene = _CONTRAST**2 / roughness, torch.zeros_like(spectra[0])
        cost = torch.zeros_like(views.radiance[0])
        for rank, k in enumerate(ranks[:, plane].argsort().tolist()):
            surprise = torch.addcmul(spectra[k], kernels[k], scene, value=-1)
            shared = kernels[k] * doubt
            precision = 1 / (shared * kernels[k] + variances[k])
            scene.addcmul_(surprise, shared * precision)
            doubt = doubt * precision * variances[k]
            if rank:
                residual = margin.crop(to_picture(surprise.mul_(precision.sqrt())))
                cost.addcmul_(residual * residual, weights[k])
        costs[plane] = cost.sum(0)
        if plane % _GUIDE_EVERY == _GUIDE_EVERY // 2:
            guides[plane] = views.compress(margin.crop(to_picture(scene)))

    each(try_plane, range(PLANES))
    count = usable.sum((0, 1))
    costs = (smooth(costs, 1) + 0.25 * count + 0.5).log()
    best = costs.amin(0)
    # The sharp colour picture: the guides, each where its plane costs least.
    local = smooth(costs[_GUIDE_EVERY // 2 :: _GUIDE_EVERY], 2)
    scenes = torch.stack([guides[plane] for plane in sorted(guides)])
    colour = ((-6 * local).softmax(0)[:, None] * scenes).sum(0)
    step_px = views.optics.slope.mean() * (planes[1] - planes[0])
    extras = [
        (best - (count + 1).log()) / 2,
        count / (3 * len(usable)),
        (count + 1).log() / 3,
        step_px.log().expand_as(best),
    ]
    details = asinh(30 * (scenes.mean(1) - colour.mean(0)))
    return torch.cat(
        [2 * (costs - best).add(0.02).sqrt(), details, 6 * (colour - 0.45), torch.stack(extras)]
    )


def least_cost(evidence: Tensor) -> Tensor:
    """The best plane's mean squared surprise, in noise levels."""
    return (2 * evidence[-4]).exp()
