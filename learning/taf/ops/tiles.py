"""Working on a large picture a tile at a time, on all cores, so that memory stays small."""

import itertools
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np
import torch

Tile = tuple[slice, ...]
Item = TypeVar("Item")
Made = TypeVar("Made")


def tiles(shape: tuple[int, ...], height: int, width: int | None = None) -> list[Tile]:
    """Without a `width`, bands of whole rows."""
    spans = (
        [slice(start, min(start + side, size)) for start in range(0, size, side)]
        for size, side in zip(shape, (height, width or shape[1]), strict=False)
    )
    return list(itertools.product(*spans))


def around(tile: Tile, reach: int, shape: tuple[int, ...]) -> Tile:
    spans = zip(tile, shape, strict=False)
    return tuple(slice(max(s.start - reach, 0), min(s.stop + reach, size)) for s, size in spans)


def within(tile: Tile, region: Tile) -> Tile:
    spans = zip(tile, region, strict=True)
    return tuple(slice(t.start - r.start, t.stop - r.start) for t, r in spans)


def halved(tile: Tile) -> Tile:
    return tuple(slice(s.start // 2, (s.stop + 1) // 2) for s in tile)


def each(work: Callable[[Item], Made], items: Iterable[Item]) -> list[Made]:
    """One item a thread, which is quicker than all threads on each small array."""
    threads = torch.get_num_threads()
    if threads == 1:
        return list(map(work, items))
    pool = ThreadPoolExecutor(threads, initializer=torch.set_num_threads, initargs=(1,))
    try:
        return list(pool.map(work, items))
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)


def by_bands(work: Callable[[Tile], np.ndarray], out: np.ndarray) -> np.ndarray:
    """Fill `out` with what `work` gives for each band of it."""
    each(lambda band: np.copyto(out[band], work(band)), tiles(out.shape, 64))
    return out
