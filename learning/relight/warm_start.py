"""First patterns and weights for a rig, carried over from a model of any other."""

import numpy as np
import torch

from imaging.display import Display, gaussian
from imaging.reflectance import Span
from imaging.rig import Rig, element_directions, element_shares
from learning.relight.model import Model
from learning.relight.network import PER_PHOTOGRAPH, Encoder


def spread_places(rig: Rig) -> np.ndarray:
    """The elements' directions from the rig's centre, in units of its spread, (elements, 2)."""
    directions = element_directions(rig)
    return Span.of(directions).describe(directions, np.zeros(len(directions)))[:, 1:3]


def blobs(rig: Rig, count: int) -> np.ndarray:
    """Overlapping Gaussians that share out the rig evenly."""
    places = spread_places(rig)
    turns = np.arange(count) * np.pi * (3 - 5**0.5)
    radii = np.sqrt((np.arange(count) + 0.5) / count)[:, None]
    centres = 2 * places.std(0) * radii * np.column_stack([np.cos(turns), np.sin(turns)])
    for _ in range(60):  # soft k-means
        nearness = gaussian(places, centres[:, None], 0.45 / count**0.5) + 1e-30
        nearness /= nearness.sum(0)
        centres = nearness @ places / nearness.sum(1, keepdims=True)
    patterns = (gaussian(places, centres[:, None], 1.1 / count**0.5) + 1e-4) * element_shares(rig)
    return patterns / patterns.sum(1, keepdims=True)


def _carried(model: Model, rig: Rig) -> np.ndarray:
    """The model's patterns, stretched over another rig."""
    old, new = (places / places.std(0) for places in map(spread_places, (model.rig, rig)))
    same_grid = isinstance(rig, Display) and isinstance(model.rig, Display)
    nearness = np.eye(len(old)) if same_grid else gaussian(old, new[:, None], 0.3) + 1e-30
    levels = model.levels @ (nearness / nearness.sum(1, keepdims=True)).T
    patterns = levels * element_shares(rig)
    return patterns / patterns.sum(1, keepdims=True)


def adapted(model: Model, rig: Rig, count: int) -> Model:
    carried = model.patterns if rig == model.rig else _carried(model, rig)
    if count == len(carried):
        return Model(rig, carried, model.encoder)
    patterns = blobs(rig, count)
    # Each old photograph is guessed as a mean of the new ones, by how far their patterns overlap.
    overlap = (np.sqrt(carried) @ np.sqrt(patterns).T) ** 4
    guess = torch.tensor(overlap / overlap.sum(1, keepdims=True)).float()
    encoder, state = Encoder(**{**model.encoder.shape, "count": count}), model.encoder.state_dict()
    rest = torch.eye(model.encoder.own.in_features - PER_PHOTOGRAPH * len(carried))
    for name in ("own.weight", "shared.weight"):
        state[name] = state[name] @ torch.block_diag(*[guess] * PER_PHOTOGRAPH, rest)
    encoder.load_state_dict(state)
    return Model(rig, patterns, encoder)
