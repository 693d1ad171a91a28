"""Hirao, Kawahara and Okabe's network: an illumination module, and a U-Net that reconstructs.

B photographs the six point lights, C fixed random mixtures, D learned mixtures, E all 18 lights.
"""

import itertools
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from imaging.display import Display, gaussian
from imaging.errors import InputError
from imaging.rig import Rig
from learning.relight import protocol
from learning.relight.batches import Patch
from learning.relight.config import PaperMethod
from learning.relight.examples import Example
from learning.relight.model import load_weights, write_weights
from learning.relight.model_header import read_header

POSITIONS, SIZES = 6, 3


class Basis:
    """The 18 Gaussian lights in a rig's plane. Among lamps, each is a mixture of lamps."""

    def __init__(self, rig: Rig) -> None:
        layout = protocol.Layout.of(rig)
        self.low, self.high = layout.places.min(0), layout.places.max(0)
        self.centres = np.repeat(layout.anchors, SIZES, 0)
        if isinstance(rig, Display):
            self.sigmas, self.of_lamps = np.tile(rig.sigmas_px(), POSITIONS), None
            cells = rig.cells(360, 190).reshape(-1, 2)
            self.shares = gaussian(cells, self.centres[:, None], self.sigmas[:, None]).mean(1)
        else:
            gaps = np.linalg.norm(layout.places[:, None] - layout.places, axis=-1)
            self.sigmas = np.tile((0.2, 1, 2.25), POSITIONS) * np.median(np.sort(gaps)[:, 1])
            light = gaussian(layout.places, self.centres[:, None], self.sigmas[:, None])
            self.shares = light.sum(1)
            self.of_lamps = torch.tensor(light / self.shares[:, None]).float()

    def maps(self, centres: np.ndarray, sigmas: np.ndarray, side: int) -> Tensor:
        """Intensity maps (lights, side, side); none is narrower than a pixel can show."""
        cell = (self.high - self.low) / side
        x, y = (self.low + (np.arange(side)[:, None] + 0.5) * cell).T
        offsets = np.stack(np.meshgrid(x, y), -1) - centres[:, None, None]
        widths = np.maximum(sigmas[:, None], 0.6 * cell)[:, None, None]
        return torch.tensor(gaussian(offsets / widths, np.zeros(2), 1.0)).float()

    def pictures(self, example: Example, cut: tuple[slice, slice] = np.s_[:, :]) -> Tensor:
        """In colour, (18, 3, height, width)."""
        if self.of_lamps is not None:
            return torch.tensordot(self.of_lamps, example.elements[(..., *cut)].float(), 1)
        if example.basis is None or len(example.basis) != len(self.centres):
            raise InputError("the paper's methods need light sets with its 18 lights")
        return example.basis[(..., *cut)].float()


class Illumination(nn.Module):
    """Two layers of 1 × 1 kernels: sizes at each position, then positions (section 3.2)."""

    maps: Tensor
    shares: Tensor

    def __init__(self, method: PaperMethod, count: int, basis: Basis, side: int) -> None:
        super().__init__()
        self.method = method
        low, high = (0.4, 0.6) if method == "D" else (0.0, 1.0)
        self.sizes = nn.Parameter(torch.empty(count, POSITIONS, SIZES).uniform_(low, high))
        self.positions = nn.Parameter(torch.empty(count, POSITIONS).uniform_(low, high))
        self.requires_grad_(method == "D")
        self.register_buffer("maps", basis.maps(basis.centres, basis.sigmas, side), False)
        self.register_buffer("shares", torch.tensor(basis.shares).float(), False)

    def forward(self) -> Tensor:
        """Each pattern as intensities of the 18 lights, (patterns, 18), with a peak of 1."""
        if self.method in ("B", "E"):
            return torch.eye(len(self.shares)).to(self.shares)[
                :: SIZES if self.method == "B" else 1
            ]
        for weights in (self.sizes, self.positions):
            weights.data.clamp_(min=0)
        # Gaussians with one centre peak there, at the sum of their weights.
        combined = self.sizes / self.sizes.sum(2, keepdim=True).clamp(min=1e-6)
        mixed = (combined * self.positions[..., None]).flatten(1)
        return mixed / (mixed @ self.maps.flatten(1)).amax(1, keepdim=True).clamp(min=1e-6)

    def exposed(self, intensities: Tensor) -> Tensor:
        """Weights on pictures of unit light. Mixtures share an exposure: a dark one is noisier."""
        light = intensities * self.shares
        totals = light.sum(1, keepdim=True)
        return light / (totals.max() if self.method in ("C", "D") else totals)


def _block(convolution: nn.Conv2d | nn.ConvTranspose2d) -> nn.Module:
    width = convolution.out_channels
    return nn.Sequential(convolution, nn.GroupNorm(width, width), nn.ELU())  # instance norm


class Reconstruction(nn.Module):
    """The U-Net of section 3.3."""

    def __init__(self, count: int, widths: tuple[int, ...]) -> None:
        super().__init__()

        def encoder(*sizes: int) -> nn.ModuleList:
            pairs = itertools.pairwise(sizes)
            return nn.ModuleList(_block(nn.Conv2d(a, b, 3, padding=1)) for a, b in pairs)

        narrow = [max(1, width // 4) for width in widths[:-1]]
        self.scene, self.light = encoder(2 * count, *widths), encoder(1, *narrow, widths[-1])
        self.attention = nn.Conv2d(widths[-1], 1, 1)
        inputs = (3 * widths[-1], *(2 * width for width in widths[:0:-1]))
        self.decoder = nn.ModuleList(
            _block(nn.ConvTranspose2d(a, b, 3, 2, padding=1, output_padding=1))
            for a, b in zip(inputs, widths[::-1], strict=True)
        )
        self.merge = _block(nn.Conv2d(2 * widths[0], widths[0], 3, padding=1))
        self.last = nn.Conv2d(widths[0], 1, 3, padding=1)
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d | nn.ConvTranspose2d):
                nn.init.kaiming_normal_(layer.weight)
                nn.init.zeros_(layer.get_parameter("bias"))

    def forward(self, photos: Tensor, patterns: Tensor, lights: Tensor) -> Tensor:
        """Photos (batch, N, side, side), patterns (N, side, side) and the novel lights' maps
        (batch or 1, lights, side, side) to pictures (batch, lights, side, side), all on 0..1."""
        x = 2 * torch.cat([photos, patterns.expand_as(photos)], 1) - 1
        x, skips = x.contiguous(memory_format=torch.channels_last), []
        for block in self.scene:
            skips.append(block(x))
            x = functional.max_pool2d(skips[-1], 2)
        light = lights.flatten(0, 1)[:, None]
        for block in self.light:
            light = functional.max_pool2d(block(light), 2)
        attended = light * self.attention(light.tanh()).flatten(2).softmax(2).view_as(light[:, :1])
        context = attended.sum((2, 3), keepdim=True).expand_as(light)
        light = torch.cat([attended * light[0, 0].numel(), context], 1)
        count = lights.shape[1]
        x = torch.cat(
            [x.repeat_interleave(count, 0), light.repeat(len(photos) // len(lights), 1, 1, 1)], 1
        )
        for block in self.decoder:
            x = torch.cat([block(x), skips.pop().repeat_interleave(count, 0)], 1)
        return (self.last(self.merge(x)).tanh() / 2 + 0.5).view(len(photos), count, *x.shape[2:])


class PaperModel(nn.Module):
    def __init__(
        self, rig: Rig, method: PaperMethod, count: int, side: int, widths: Sequence[int]
    ) -> None:
        super().__init__()
        self.rig, self.side, self.basis = rig, side, Basis(rig)
        self.settings = {"method": method, "count": count, "side": side, "widths": widths}
        self.illumination = Illumination(method, count, self.basis, side)
        self.reconstruction = Reconstruction(len(self.illumination()), tuple(widths))

    def _lights(self, places: np.ndarray) -> Tensor:
        maps = self.basis.maps(places, np.full(len(places), self.basis.sigmas[0]), self.side)
        return maps.to(self.illumination.maps)

    def pattern_maps(self) -> Tensor:
        return torch.tensordot(self.illumination(), self.illumination.maps, 1)

    def loss(self, patches: Sequence[Patch], rng: np.random.Generator, lights: int = 3) -> Tensor:
        """The mean squared error, with the Gaussian and the quantisation noise of section 3.2."""
        bases, truths, maps = [], [], []
        for patch in patches:
            example, grey = patch.example, patch.colours[0]
            chosen = rng.integers(len(example.points), size=lights)
            bases.append(
                torch.einsum("c,bchw->bhw", grey, self.basis.pictures(example, patch.window))
            )
            truths.append(
                torch.einsum("c,bchw->bhw", grey, patch.of(example.points)[chosen.tolist()])
            )
            maps.append(self._lights(example.places[chosen]))
        basis, truth = (self._padded(torch.stack(t)) for t in (bases, truths))
        clean = torch.einsum("nb,pbhw->pnhw", self.illumination.exposed(self.illumination()), basis)
        noise = rng.normal(0, protocol.NOISE, clean.shape) + rng.uniform(-1, 1, clean.shape) / 510
        photos = clean + torch.tensor(noise).float().to(clean)
        found = self.reconstruction(photos, self.pattern_maps(), torch.stack(maps))
        return functional.mse_loss(found, truth.clamp(0, 1))

    def _padded(self, pictures: Tensor) -> Tensor:
        height, width = pictures.shape[-2:]
        padding = (0, -width % self.side, 0, -height % self.side)
        return functional.pad(pictures, padding, "replicate").to(self.illumination.maps)

    @torch.inference_mode()
    def predict(self, example: Example) -> np.ndarray:
        """The protocol's prediction, (points, height, width), made a patch at a time."""
        weights = self.illumination.exposed(self.illumination()).cpu()
        clean = torch.tensordot(weights, self.basis.pictures(example).mean(1), 1)
        photos = self._padded(torch.from_numpy(protocol.noisy(clean.numpy())))
        lights, patterns = self._lights(example.places)[None], self.pattern_maps()
        found = torch.empty(len(example.places), *photos.shape[1:])
        for y, x in itertools.product(*(range(0, n, self.side) for n in photos.shape[1:])):
            patch = np.s_[:, y : y + self.side, x : x + self.side]
            some = lights.split(max(1, 2**15 // self.side**2), 1)
            parts = [self.reconstruction(photos[patch][None], patterns, part) for part in some]
            found[patch] = torch.cat(parts, 1)[0].cpu()
        return found[:, : clean.shape[1], : clean.shape[2]].numpy()

    def save(self, path: Path) -> None:
        write_weights(path, self.state_dict(), self.rig, **self.settings)

    @classmethod
    def load(cls, path: Path) -> "PaperModel":
        rig, record = read_header(path)
        names = ("method", "count", "side", "widths")
        return load_weights(path, lambda: cls(rig, *(record[name] for name in names)))
