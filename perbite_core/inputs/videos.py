"""Video files, cut into short clips that can travel to a worker, and decoded there as a stream."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.container import InputContainer

from perbite_core.arrays import Pixels
from perbite_core.errors import Unmeasurable
from perbite_core.records.blobs import Blob

MAX_DURATION_S = 4 * 3600
MAX_FRAME_PIXELS = 8192 * 4320
_REORDER_S = 1.0
"""Frames are stored out of order, so a clip runs on for this long past its end."""
_NOT_IN_MOV = ("av1", "vp9")
"""MOV holds every other codec that either container does, ProRes among them."""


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
            with _opened(self) as (source, stream):
                container = "mp4" if stream.cctx.codec.canonical_name in _NOT_IN_MOV else "mov"
                with av.open(buffer, "w", format=container) as target:
                    # Opaque, or an encoder of the decoder's name would be looked for.
                    copy = target.add_stream_from_template(stream, opaque=True)
                    copy.cctx.sample_aspect_ratio = stream.sample_aspect_ratio or 1
                    for packet in self._packets(source, stream):
                        packet.stream = copy
                        target.mux(packet)
        except Unmeasurable:
            return b""
        return buffer.getvalue()

    def _packets(self, source: InputContainer, stream: av.VideoStream) -> Iterator[av.Packet[Any]]:
        first, tick_s = stream.start_time or 0, float(stream.time_base or 1)
        source.seek(first + int(self._start_s / tick_s), stream=stream)
        for packet in source.demux(stream):
            if packet.dts is None or packet.pts is None:
                return
            if (packet.dts - first) * tick_s > self._end_s + _REORDER_S:
                return
            packet.pts, packet.dts = packet.pts - first, packet.dts - first
            yield packet


@dataclass(frozen=True)
class Frame:
    time_s: float
    """In the whole video."""
    coded: av.VideoFrame
    pixel_aspect: float
    """A coded pixel's width over its height."""

    def displayed(self, longest_px: int) -> Pixels:
        """As a player shows it: with square pixels, and turned or mirrored by its matrix."""
        width, height = self.coded.width * self.pixel_aspect, self.coded.height
        shrink = min(1, longest_px / max(width, height))
        size = round(width * shrink), round(height * shrink)
        pixels = self.coded.reformat(*size, "rgb24", interpolation="AREA").to_ndarray()
        if matrix := self.coded.side_data.get("DISPLAYMATRIX"):
            # A coded (x, y) is shown at (a x + c y, b x + d y).
            a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
            if abs(b) > abs(a):
                pixels, a, d = pixels.swapaxes(0, 1), c, b
            pixels = pixels[:: -1 if d < 0 else 1, :: -1 if a < 0 else 1]
        return np.ascontiguousarray(pixels, np.uint8)


def duration_s(video: Blob) -> float:
    """Rounded up, since at a variable frame rate the last frames come after the stated end."""
    with _opened(video) as (_, stream):
        if not (stream.duration and stream.time_base):
            raise _damaged(video.name)
        seconds = stream.duration * float(stream.time_base)
        if seconds > MAX_DURATION_S or stream.cctx.width * stream.cctx.height > MAX_FRAME_PIXELS:
            raise Unmeasurable(
                f"{video.name} is longer than {MAX_DURATION_S // 3600} hours or larger than 8K. "
                "Cut it to one meal, or save it smaller."
            )
        return seconds + _REORDER_S


def frames(clip: Blob, start_s: float, end_s: float) -> Iterator[Frame]:
    """The frames from `start_s` up to `end_s`."""
    with _opened(Blob(clip.name, clip.read(), clip.sha256)) as (source, stream):
        pixel_aspect = float(stream.sample_aspect_ratio or 1)
        for frame in source.decode(stream):
            if frame.time is None or frame.time >= end_s:
                return
            if frame.time >= start_s:
                yield Frame(frame.time, frame, pixel_aspect)


@contextmanager
def _opened(video: Blob) -> Iterator[tuple[InputContainer, av.VideoStream]]:
    content = video.content
    try:
        with (
            content.open("rb") if isinstance(content, Path) else io.BytesIO(content) as file,
            # Only MP4 and MOV. Other formats, such as playlists, could name further files or hosts.
            av.open(file, "r", format="mp4") as source,
        ):
            if not source.streams.video:
                raise _damaged(video.name)
            if not source.streams.video[0].codec_context:
                raise Unmeasurable(
                    f"{video.name} is in a codec that cannot be decoded. Export it as H.264."
                )
            yield source, source.streams.video[0]
    except (av.FFmpegError, OSError, ValueError) as error:
        raise _damaged(video.name) from error


def _damaged(name: str) -> Unmeasurable:
    return Unmeasurable(
        f"{name} is damaged, or is not an MP4 or MOV video. Copy it again from the camera."
    )
