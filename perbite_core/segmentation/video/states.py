"""Choosing a video's states, each with a few of its frames as views."""

import math
from collections.abc import Iterable
from dataclasses import replace

from perbite_core.errors import Unmeasurable
from perbite_core.inputs import videos
from perbite_core.records.blobs import Blob
from perbite_core.records.runner import Runner
from perbite_core.records.study import MAX_STATES, Item, State, Video, View
from perbite_core.segmentation.video import stable_segments
from perbite_core.segmentation.video.frame_quality import (
    STEP_S,
    FrameQuality,
    assess_clip,
    extract_frame,
)
from perbite_core.segmentation.video.stable_segments import StableSegment
from perbite_core.settings import Settings

CLIP_S = 12.0
_VIEWS_AT_ENDS, _VIEWS_BETWEEN = 3, 1


async def with_states(run: Runner, item: Item, video: Video, settings: Settings) -> Item:
    file = run.file(video.path)
    starts_s = [n * CLIP_S for n in range(math.ceil(videos.duration_s(file) / CLIP_S))]
    looked_at: dict[float, tuple[FrameQuality, ...]] = {}

    async def look(start_s: float) -> tuple[FrameQuality, ...]:
        if start_s not in looked_at:
            span_s = start_s, start_s + CLIP_S
            clip = videos.Clip(file, *span_s)
            looked_at[start_s] = await run(assess_clip, settings.inspector, clip, *span_s)
        return looked_at[start_s]

    async def outermost(ordered_s: Iterable[float], *, last: bool) -> StableSegment | None:
        """Before and after need only the video's two ends, so the middle is never decoded."""
        seen: tuple[FrameQuality, ...] = ()
        for start_s in ordered_s:
            seen = await look(start_s) + seen if last else seen + await look(start_s)
            found = [
                s
                for s in stable_segments.stable_segments(seen)
                if last or s.closing_share > stable_segments.BARE_SHARE
            ]
            # A last clip may be too short to show that something lies over the food.
            if found and (len(seen) * STEP_S > CLIP_S / 2 or start_s == 0):
                return found[-1] if last else found[0]
        return None

    if settings.bites:
        frames = [one for clip in await run.together(map(look, starts_s)) for one in clip]
        chosen = stable_segments.states_between_bites(stable_segments.stable_segments(frames))
        names = [str(n) for n in range(len(chosen))]
    else:
        if len(starts_s) == 1:  # Or both ends would set out on the one clip at once.
            await look(starts_s[0])
        ends = await run.together(
            [outermost(starts_s, last=False), outermost(reversed(starts_s), last=True)]
        )
        chosen, names = [end for end in ends if end], ["before", "after"]
    _refuse_unless_a_meal(file, chosen)

    async def state(position: int, segment: StableSegment) -> State:
        count = _VIEWS_AT_ENDS if position in (0, len(chosen) - 1) else _VIEWS_BETWEEN
        times_s = segment.best_times_s(count)
        frames = await run.together(
            run(extract_frame, videos.Clip(file, t, t + STEP_S), t) for t in times_s
        )
        views = (
            View(frame, video.focal_35mm, time_s=t)
            for frame, t in zip(frames, times_s, strict=True)
        )
        refilled = (
            settings.bites
            and position > 0
            and stable_segments.is_refill(chosen[position - 1], segment)
        )
        return replace(item.states[0], name=names[position], views=tuple(views), refilled=refilled)

    return replace(item, states=tuple(await run.together(state(*one) for one in enumerate(chosen))))


def _refuse_unless_a_meal(file: Blob, chosen: list[StableSegment]) -> None:
    if not chosen:
        raise Unmeasurable(
            f"{file.name} has no usable frame: nowhere is one plate seen for a second, with half "
            "its rim and with no hand over it. Look at the plate for a moment before and after."
        )
    if len(chosen) == 1 or chosen[0].frames[0].time_s >= chosen[-1].frames[0].time_s:
        raise Unmeasurable(
            f"{file.name} shows the plate clearly in only one state, so what was eaten is unknown. "
            "Keep recording until the plate has been in view, with hands away, after the meal."
        )
    if len(chosen) > MAX_STATES:
        raise Unmeasurable(f"{file.name} has over {MAX_STATES} bites. Cut it to one meal.")
