"""A video clip's frames by number, in any order and from any thread.

One decoder stays open on the clip, so that a pass through it decodes each frame once.
"""

import bisect
import os
import threading
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from imaging.errors import InputError
from imaging.frame_paths import locate, stamp
from imaging.readers.cicp import CodePoints
from imaging.readers.common import Header, Stored, checked_size, damaged, no_such_frame

# FFmpeg would also take a playlist under a clip's name, and open whatever that names.
_ONLY = {"format_whitelist": "mov,matroska,avi,mpegts", "protocol_whitelist": "file"}
_KEPT_BYTES = 2**27  # of the frames decoded last, for threads that overtake one another
_UNSPECIFIED, _TALLEST_SD_PX = 2, 576
_ORIENTATIONS = {  # the signs of a display matrix's a, b, c and d, as EXIF numbers them
    (-1, 0, 0, 1): 2,
    (-1, 0, 0, -1): 3,
    (1, 0, 0, -1): 4,
    (0, 1, 1, 0): 5,
    (0, 1, -1, 0): 6,
    (0, -1, -1, 0): 7,
    (0, -1, 1, 0): 8,
}
_opening = threading.Lock()


class _Clip:
    def __init__(self, file: Path) -> None:
        self._file, self._lock = file, threading.Lock()
        self._kept: OrderedDict[int, Any] = OrderedDict()
        with self._explained():
            self._rewind()
            codec = self._stream.codec_context
            width, height = checked_size(file, codec.width, codec.height)
            self._most_kept = max(2, _KEPT_BYTES // (3 * width * height))
            packets = [
                (packet.pts, packet.is_keyframe)
                for packet in self._container.demux(self._stream)
                if packet.size and not packet.is_discard  # an edit may have trimmed the clip
            ]
            # AVI has no times of showing, so its frames are counted from the start.
            self._timed = self._container.format.name != "avi"
            self._timed &= all(time is not None for time, _ in packets)
            shown = sorted(packets) if self._timed else packets
            self._times = [time for time, _ in shown] if self._timed else list(range(len(shown)))
            self._keys = [i for i, (_, key) in enumerate(shown) if key and self._timed]
            rate = self._stream.guessed_rate or 25
            tick = self._stream.time_base if self._timed else 1 / rate
            self.seconds = [float((time - self._times[0]) * tick) for time in self._times]
            self._rewind()
            first = self._frame(0)
        self.colour = CodePoints(first.color_primaries, first.color_trc)
        matrix = np.frombuffer(bytes(first.side_data.get("DISPLAYMATRIX") or bytes(36)), np.int32)
        orientation = _ORIENTATIONS.get(tuple(np.rint(matrix[[0, 1, 3, 4]] / 2**16).tolist()), 1)
        stretch = self._stream.sample_aspect_ratio or 1
        size = checked_size(file, round(first.width * stretch), first.height)
        self.header = self.colour.described(Header(size, "codes", orientation, tagged=True))
        self._coded_size = first.width, first.height

    @contextmanager
    def _explained(self) -> Iterator[None]:
        import av

        try:
            yield
        except (av.FFmpegError, IndexError, AttributeError):  # the last two: no video, no codec
            raise InputError(
                f"{self._file} is not a readable clip: damaged, cut short, or another format"
            ) from None

    def _rewind(self) -> None:
        import av

        self._container = av.open(self._file, container_options=_ONLY)
        self._stream = self._container.streams.video[0]
        self._frames, self._next = self._container.decode(self._stream), 0

    def _frame(self, index: int) -> Any:
        if index in self._kept:
            return self._kept[index]
        before = bisect.bisect_right(self._keys, index)
        key = self._keys[before - 1] if before else 0
        if key and not key <= self._next <= index:
            self._container.seek(self._times[key], stream=self._stream)
            self._frames, self._next = self._container.decode(self._stream), key
        elif self._next > index:
            self._rewind()
        if not self._reach(index):  # some containers seek only roughly, and are then read through
            self._keys = []
            self._rewind()
            if not self._reach(index):
                raise damaged(self._file)
        return self._kept[index]

    def _reach(self, index: int) -> bool:
        for frame in self._frames:
            at = bisect.bisect_left(self._times, frame.pts) if self._timed else self._next
            self._next = at + 1
            self._kept[at] = frame
            if len(self._kept) > self._most_kept:
                self._kept.popitem(last=False)
            if at >= index:
                return at == index
        self._next = len(self._times)
        return False

    def pixels(self, index: int) -> np.ndarray:
        from av.video.reformatter import Interpolation, VideoReformatter

        with self._explained():
            with self._lock:
                frame = self._frame(index)
                if frame.is_corrupt or (frame.width, frame.height) != self._coded_size:
                    raise InputError(f"{self._file} is damaged at frame {index + 1}")
                # As in players, high definition that states no matrix has Rec. 709's.
                assumed = frame.colorspace == _UNSPECIFIED and frame.height > _TALLEST_SD_PX
                exact = Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT
                converted = VideoReformatter().reformat(
                    frame,
                    format="rgb48le" if frame.format.components[0].bits > 8 else "rgb24",
                    src_colorspace="ITU709" if assumed else None,
                    interpolation=Interpolation.BICUBIC | exact,
                )
            pixels = np.array(converted.to_ndarray())
        size = self.header.stored_size
        same = size == self._coded_size
        return pixels if same else cv2.resize(pixels, size, interpolation=cv2.INTER_CUBIC)


@lru_cache(maxsize=2)
def _cached(file: Path, version: tuple[int, int], process: int) -> _Clip:
    """A forked process would share the file's position, so it opens its own."""
    return _Clip(file)


def _opened(path: Path) -> tuple[_Clip, int]:
    file, index = locate(path)
    with _opening:
        clip = _cached(file.absolute(), stamp(file), os.getpid())
    if index >= len(clip.seconds):
        raise no_such_frame(path, len(clip.seconds))
    return clip, index


def close_clips() -> None:
    """Let go of the files, and of the frames that were kept."""
    _cached.cache_clear()


def frame_seconds(file: Path) -> list[float]:
    """When each frame is shown."""
    return _opened(file)[0].seconds


def header(path: Path) -> Header:
    return _opened(path)[0].header


def decode(path: Path) -> Stored:
    clip, index = _opened(path)
    return clip.colour.decoded(Stored(clip.pixels(index)))
