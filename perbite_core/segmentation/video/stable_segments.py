"""The stable segments of a meal, between which food was taken or added."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, product
from statistics import median

from perbite_core.segmentation.video.frame_quality import (
    CHROMA_BINS,
    STEP_S,
    FrameQuality,
    Visibility,
)

BARE_SHARE = 0.004
_SHORTEST_S = {Visibility.CLEAR: 1.0, Visibility.COVERED: 6.0}
"""A fork that stays over the food for this long is lying there, not taking a bite."""
_BITE = 0.04
_UNSEEN_CHANGE = 0.12
"""Changes in the food's area: the least to count after a reach, and where none was seen."""
_LONGEST_LIFT_S = 120
_EDGE_FRAMES = 4
_INTRUDER_SHARE = 0.012
"""Of the plate: a plain patch this large, in a colour that was not there, is a hand or the like."""


@dataclass(frozen=True)
class StableSegment:
    frames: tuple[FrameQuality, ...]
    after_reach: bool
    """Whether a hand or cutlery came to the plate since the segment before."""

    @property
    def opening_share(self) -> float:
        return median(one.food_share for one in self.frames[:_EDGE_FRAMES])

    @property
    def closing_share(self) -> float:
        return median(one.food_share for one in self.frames[-_EDGE_FRAMES:])

    def best_times_s(self, count: int) -> list[float]:
        """The best frame of each of `count` parts, so that they differ in viewpoint; best first."""
        usable = [one for one in self.frames if one.visibility is Visibility.CLEAR] or list(
            self.frames
        )
        usable = _typical(usable)
        # Next to any gap, a hand may be just coming or going.
        reach, times_s = _EDGE_FRAMES // 2, [one.time_s for one in usable]
        inner = [
            usable[n]
            for n in range(reach, len(usable) - reach)
            if times_s[n + reach] - times_s[n - reach] < (2 * reach + 2) * STEP_S
        ]
        trimmed = min(reach, (len(usable) - 1) // 2)
        usable = inner or usable[trimmed : len(usable) - trimmed]
        count = min(count, len(usable))
        parts = (
            usable[n * len(usable) // count : (n + 1) * len(usable) // count] for n in range(count)
        )
        best = sorted((max(part, key=_merit) for part in parts), key=_merit, reverse=True)
        return [one.time_s for one in best if _merit(one) >= 0.5 * _merit(best[0])]


def stable_segments(frames: Sequence[FrameQuality]) -> list[StableSegment]:
    segments, reached = [], False
    for visibility, run in _runs(frames):
        if len(run) * STEP_S >= _SHORTEST_S.get(visibility, float("inf")):
            segments.append(StableSegment(run, reached))
            reached = False
        elif visibility in (Visibility.HAND, Visibility.COVERED):
            reached = True
    return segments


def states_between_bites(segments: Sequence[StableSegment]) -> list[StableSegment]:
    """One segment for each amount of food that the plate held, from when it was served."""
    served = next((n for n, one in enumerate(segments) if one.closing_share > BARE_SHARE), 0)
    states = _joined(_without_lifts(_joined(segments[served:])))
    # A bite too small to see may hide in a joined segment. It must still count in the meal's total.
    return [segments[served], *states[1:-1], segments[-1]] if len(states) > 1 else states


def is_refill(earlier: StableSegment, later: StableSegment) -> bool:
    return _change(earlier, later) > _UNSEEN_CHANGE


def _runs(frames: Sequence[FrameQuality]) -> Iterator[tuple[Visibility, tuple[FrameQuality, ...]]]:
    """Runs of one visibility. A clear one is parted where the recording was paused during the meal,
    and what the network took for clear but shows something in the way counts as a hand."""
    for visibility, same in groupby(frames, lambda one: one.visibility):
        if visibility is not Visibility.CLEAR:
            yield visibility, tuple(same)
            continue
        parts, earlier = _without_glitches(_parted_at_changes(tuple(same))), None
        for part, later in zip(parts, [*parts[1:], None], strict=True):
            if _is_hidden(part, earlier, later):
                yield Visibility.HAND, part.frames
            else:
                yield visibility, part.frames
                earlier = part


def _parted_at_changes(run: tuple[FrameQuality, ...]) -> list[StableSegment]:
    """A change counts once two frames in a row show it."""
    starts = [0]
    for n in range(2, len(run) - 1):
        so_far = StableSegment(run[max(starts[-1], n - _EDGE_FRAMES) : n], False)
        following = (StableSegment((one,), False) for one in run[n : n + 2])
        if n - starts[-1] > 1 and all(_differs(so_far, one) for one in following):
            starts.append(n)
    return [
        StableSegment(run[a:b], False) for a, b in zip(starts, [*starts[1:], None], strict=True)
    ]


def _without_glitches(parts: list[StableSegment]) -> list[StableSegment]:
    """A brief part is a wrong mask if it is at odds with itself, or its neighbours agree."""

    def is_glitch(n: int) -> bool:
        shares = [one.food_share for one in parts[n].frames]
        bridged = 0 < n < len(parts) - 1 and not _differs(parts[n - 1], parts[n + 1])
        uneven = _relative(min(shares), max(shares)) > _UNSEEN_CHANGE
        return len(shares) < _EDGE_FRAMES and (bridged or uneven)

    whole = StableSegment(sum((part.frames for part in parts), ()), False)
    return [part for n, part in enumerate(parts) if not is_glitch(n)] or [whole]


def _differs(earlier: StableSegment, later: StableSegment) -> bool:
    """A change in area must stand clear of the scatter of the frames before it."""
    changes = (
        _relative(one.food_share, later.opening_share) for one in earlier.frames[-_EDGE_FRAMES:]
    )
    return (
        min(map(abs, changes)) > _UNSEEN_CHANGE
        or _has_intruder(later.frames[0], earlier.frames)
        or all(_has_intruder(one, later.frames) for one in earlier.frames[-2:])
    )


def _is_hidden(
    part: StableSegment, earlier: StableSegment | None, later: StableSegment | None
) -> bool:
    middle = part.frames[len(part.frames) // 2]
    if earlier and _has_intruder(middle, earlier.frames[-_EDGE_FRAMES:]):
        return True
    if not later or _change(part, later) < -_UNSEEN_CHANGE:  # Then what is gone was eaten.
        return False
    came_back = earlier and _change(earlier, part) < -_UNSEEN_CHANGE < _change(earlier, later)
    return bool(came_back) or _has_intruder(middle, later.frames[:_EDGE_FRAMES])


def _has_intruder(frame: FrameQuality, others: Sequence[FrameQuality]) -> bool:
    """Whether a plain colour fills far more of the plate than it does in most of the others."""

    def share_near(one: FrameQuality, colour: int) -> float:
        steps = product((-CHROMA_BINS, 0, CHROMA_BINS), (-1, 0, 1))
        return sum(one.plain_colours.get(colour + a + b, 0) for a, b in steps)

    return any(
        share > _INTRUDER_SHARE + 2 * median(share_near(one, colour) for one in others)
        for colour, share in frame.plain_colours.items()
        if share > _INTRUDER_SHARE
    )


def _typical(frames: list[FrameQuality]) -> list[FrameQuality]:
    """Those that agree with their neighbours on how much food there is, and on its colours."""
    typical = []
    for n, one in enumerate(frames):
        around = frames[max(n - _EDGE_FRAMES, 0) : n + _EDGE_FRAMES + 1]
        usual_share = median(other.food_share for other in around)
        agrees = abs(_relative(usual_share, one.food_share)) < _UNSEEN_CHANGE
        if agrees and not _has_intruder(one, around):
            typical.append(one)
    return typical or frames


def _joined(segments: Sequence[StableSegment]) -> list[StableSegment]:
    """Neighbours are compared where they meet, when the camera has had least time to move."""
    joined = list(segments[:1])
    for segment in segments[1:]:
        change = _change(joined[-1], segment)
        if -(_BITE if segment.after_reach else _UNSEEN_CHANGE) < change < _UNSEEN_CHANGE:
            joined[-1] = StableSegment(joined[-1].frames + segment.frames, joined[-1].after_reach)
        else:
            joined.append(segment)
    return joined


def _without_lifts(segments: Sequence[StableSegment]) -> list[StableSegment]:
    """Food that goes and soon comes back was in a hand. More than there was before is a refill."""
    kept = list(segments[:1])
    for segment, following in zip(segments[1:], [*segments[2:], None], strict=False):
        lifted = (
            following is not None
            and _change(kept[-1], segment) < -_UNSEEN_CHANGE
            and _change(segment, following) > _UNSEEN_CHANGE > _change(kept[-1], following)
            and following.frames[0].time_s - kept[-1].frames[-1].time_s < _LONGEST_LIFT_S
        )
        if not lifted:
            kept.append(segment)
    return kept


def _change(earlier: StableSegment, later: StableSegment) -> float:
    return _relative(earlier.closing_share, later.opening_share)


def _relative(share: float, later_share: float) -> float:
    return (later_share - share) / (share + 5 * BARE_SHARE)


def _merit(frame: FrameQuality) -> float:
    return frame.sharpness * frame.rim_share**2
