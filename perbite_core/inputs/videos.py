"""Video files, cut into short clips that can travel to a worker, and decoded there as a stream."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import av
import numpy as np

from perbite_core.arrays import Pixels
from perbite_core.blobs import Blob
from perbite_core.errors import Unmeasurable

MAX_DURATION_S = 4 * 3600
MAX_FRAME_PIXELS = 8192 * 4320
_REORDER_S = 1.0
"""Frames are stored out of order, so a clip runs on for this long past its end."""
# Only MP4 and MOV are opened. Other formats, such as playlists, could name further files or hosts.
_FORMAT = "mp4"


class Clip(Blob):
    """A stretch of a video, copied out undecoded, and only when it is sent."""

    __slots__ = ("_end_s", "_start_s")

    def __init__(self, video: Blob, start_s: float, end_s: float) -> None:
        super().__init__(video.name, video.content, f"{video.sha256}:{start_s}:{end_s}")
        self._start_s, self._end_s = start_s, end_s

    def __reduce__(self) -> tuple[Any, ...]:
        return Blob, (self.name, self.read(), self.sha256)

    def read(self) -> bytes:
        """Empty where the video is damaged, which the stage that decodes it then reports."""
        buffer = io.BytesIO()
        try:
            with _opened(self) as (source, stream), av.open(buffer, "w", format=_FORMAT) as target:
                copy = target.add_stream_from_template(stream)
                first = stream.start_time or 0
                source.seek(first + int(self._start_s / stream.time_base), stream=stream)
                for packet in source.demux(stream):
                    if (
                        packet.dts is None
                        or (packet.dts - first) * stream.time_base > self._end_s + _REORDER_S
                    ):
                        break
                    packet.pts, packet.dts = packet.pts - first, packet.dts - first
                    packet.stream = copy
                    target.mux(packet)
        except Unmeasurable:
            return b""
        return buffer.getvalue()


def duration_s(video: Blob) -> float:
    """Rounded up, since at a variable frame rate the last frames come after the stated end."""
    with _opened(video) as (_, stream):
        if not stream.duration:
            raise _damaged(video.name)
        seconds = float(stream.duration * stream.time_base)
        if seconds > MAX_DURATION_S or stream.width * stream.height > MAX_FRAME_PIXELS:
            raise Unmeasurable(
                f"{video.name} is longer than {MAX_DURATION_S // 3600} hours or larger than 8K. "
                "Cut it to one meal, or save it smaller."
            )
        return seconds + _REORDER_S


def frames(clip: Blob, start_s: float, end_s: float) -> Iterator[av.VideoFrame]:
    """The frames from `start_s` up to `end_s`, each with its `time` in the whole video."""
    with _opened(Blob(clip.name, clip.read(), clip.sha256)) as (source, stream):
        for frame in source.decode(stream):
            if frame.time >= end_s:
                return
            if frame.time >= start_s:
                yield frame


def upright(frame: av.VideoFrame, longest_px: int) -> Pixels:
    shrink = min(1, longest_px / max(frame.width, frame.height))
    width, height = round(frame.width * shrink), round(frame.height * shrink)
    pixels = frame.reformat(width, height, "rgb24", interpolation="AREA").to_ndarray()
    return np.ascontiguousarray(np.rot90(pixels, round(frame.rotation / 90)), np.uint8)


@contextmanager
def _opened(video: Blob) -> Iterator[tuple[Any, Any]]:
    content = video.content
    try:
        with (
            content.open("rb") if isinstance(content, Path) else io.BytesIO(content) as file,
            av.open(file, "r", format=_FORMAT) as source,
        ):
            if not source.streams.video:
                raise _damaged(video.name)
            yield source, source.streams.video[0]
    except (av.FFmpegError, OSError, ValueError) as error:
        raise _damaged(video.name) from error


def _damaged(name: str) -> Unmeasurable:
    return Unmeasurable(
        f"{name} is damaged, or is not an MP4 or MOV video. Copy it again from the camera."
    )
