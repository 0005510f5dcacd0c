"""The steady stretches of a meal, between which food was taken or added."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, product
from statistics import median

from perbite_core.video.glimpses import CHROMA_BINS, STEP_S, Glimpse, Sight

BARE_SHARE = 0.004
_SHORTEST_S = {Sight.CLEAR: 1.0, Sight.COVERED: 6.0}
"""A fork that stays over the food for this long is lying there, not taking a bite."""
_BITE = 0.025
_UNSEEN_CHANGE = 0.12
"""Changes in the food's area: the least to count after a reach, and where none was seen."""
_LONGEST_LIFT_S = 120
_EDGE_GLIMPSES = 4
_INTRUDER_SHARE = 0.012
"""Of the plate: a plain patch this large, in a colour that was not there, is a hand or the like."""


@dataclass(frozen=True)
class Stretch:
    glimpses: tuple[Glimpse, ...]
    after_reach: bool
    """Whether a hand or cutlery came to the plate since the stretch before."""

    @property
    def opening_share(self) -> float:
        return median(one.food_share for one in self.glimpses[:_EDGE_GLIMPSES])

    @property
    def closing_share(self) -> float:
        return median(one.food_share for one in self.glimpses[-_EDGE_GLIMPSES:])

    def best_times_s(self, count: int) -> list[float]:
        """The best frame of each of `count` parts, so that they differ in viewpoint; best first."""
        usable = [one for one in self.glimpses if one.sight is Sight.CLEAR] or list(self.glimpses)
        usable = _typical(usable)
        # At either end, a hand may be just coming or going.
        trimmed = min(_EDGE_GLIMPSES // 2, (len(usable) - 1) // 2)
        usable = usable[trimmed : len(usable) - trimmed]
        count = min(count, len(usable))
        parts = (
            usable[n * len(usable) // count : (n + 1) * len(usable) // count] for n in range(count)
        )
        best = sorted((max(part, key=_merit) for part in parts), key=_merit, reverse=True)
        return [one.time_s for one in best if _merit(one) >= 0.5 * _merit(best[0])]


def steady_stretches(glimpses: Sequence[Glimpse]) -> list[Stretch]:
    stretches, reached = [], False
    for sight, run in _runs(glimpses):
        if len(run) * STEP_S >= _SHORTEST_S.get(sight, float("inf")):
            stretches.append(Stretch(run, reached))
            reached = False
        elif sight in (Sight.HAND, Sight.COVERED):
            reached = True
    return stretches


def states_between_bites(stretches: Sequence[Stretch]) -> list[Stretch]:
    """One stretch for each amount of food that the plate held, from when it was served."""
    served = next((n for n, one in enumerate(stretches) if one.closing_share > BARE_SHARE), 0)
    states = _joined(_without_lifts(_joined(stretches[served:])))
    # A bite too small to see may hide in a joined stretch. It must still count in the meal's total.
    return [stretches[served], *states[1:-1], stretches[-1]] if len(states) > 1 else states


def is_refill(earlier: Stretch, later: Stretch) -> bool:
    return _change(earlier, later) > _UNSEEN_CHANGE


def _runs(glimpses: Sequence[Glimpse]) -> Iterator[tuple[Sight, tuple[Glimpse, ...]]]:
    """Runs of one sight. A clear one is parted where the recording was paused during the meal,
    and what the network took for clear but shows something in the way counts as a hand."""
    for sight, same in groupby(glimpses, lambda one: one.sight):
        if sight is not Sight.CLEAR:
            yield sight, tuple(same)
            continue
        parts, earlier = _parted_at_changes(tuple(same)), None
        for part, later in zip(parts, [*parts[1:], None], strict=True):
            if _is_hidden(part, earlier, later):
                yield Sight.HAND, part.glimpses
            else:
                yield sight, part.glimpses
                earlier = part


def _parted_at_changes(run: tuple[Glimpse, ...]) -> list[Stretch]:
    """A change counts once two glimpses in a row show it."""
    starts = [0]
    for n in range(2, len(run) - 1):
        so_far = Stretch(run[max(starts[-1], n - _EDGE_GLIMPSES) : n], False)
        following = (Stretch((one,), False) for one in run[n : n + 2])
        if n - starts[-1] > 1 and all(_differs(so_far, one) for one in following):
            starts.append(n)
    return [Stretch(run[a:b], False) for a, b in zip(starts, [*starts[1:], None], strict=True)]


def _differs(earlier: Stretch, later: Stretch) -> bool:
    return (
        abs(_change(earlier, later)) > _UNSEEN_CHANGE
        or _has_intruder(later.glimpses[0], earlier.glimpses)
        or all(_has_intruder(one, later.glimpses) for one in earlier.glimpses[-2:])
    )


def _is_hidden(part: Stretch, earlier: Stretch | None, later: Stretch | None) -> bool:
    middle = part.glimpses[len(part.glimpses) // 2]
    if earlier and _has_intruder(middle, earlier.glimpses[-_EDGE_GLIMPSES:]):
        return True
    if not later or _change(part, later) < -_UNSEEN_CHANGE:  # Then what is gone was eaten.
        return False
    came_back = earlier and _change(earlier, part) < -_UNSEEN_CHANGE < _change(earlier, later)
    return bool(came_back) or _has_intruder(middle, later.glimpses[:_EDGE_GLIMPSES])


def _has_intruder(glimpse: Glimpse, others: Sequence[Glimpse]) -> bool:
    """Whether a plain colour fills far more of the plate than it does in most of the others."""

    def share_near(one: Glimpse, colour: int) -> float:
        steps = product((-CHROMA_BINS, 0, CHROMA_BINS), (-1, 0, 1))
        return sum(one.plain_colours.get(colour + a + b, 0) for a, b in steps)

    return any(
        share > _INTRUDER_SHARE + 2 * median(share_near(one, colour) for one in others)
        for colour, share in glimpse.plain_colours.items()
        if share > _INTRUDER_SHARE
    )


def _typical(glimpses: list[Glimpse]) -> list[Glimpse]:
    """Those that agree with their neighbours on how much food there is, and on its colours."""
    typical = []
    for n, one in enumerate(glimpses):
        around = glimpses[max(n - _EDGE_GLIMPSES, 0) : n + _EDGE_GLIMPSES + 1]
        usual_share = median(other.food_share for other in around)
        agrees = abs(_relative(usual_share, one.food_share)) < _UNSEEN_CHANGE
        if agrees and not _has_intruder(one, around):
            typical.append(one)
    return typical or glimpses


def _joined(stretches: Sequence[Stretch]) -> list[Stretch]:
    """Neighbours are compared where they meet, when the camera has had least time to move."""
    joined = list(stretches[:1])
    for stretch in stretches[1:]:
        change = _change(joined[-1], stretch)
        if -(_BITE if stretch.after_reach else _UNSEEN_CHANGE) < change < _UNSEEN_CHANGE:
            joined[-1] = Stretch(joined[-1].glimpses + stretch.glimpses, joined[-1].after_reach)
        else:
            joined.append(stretch)
    return joined


def _without_lifts(stretches: Sequence[Stretch]) -> list[Stretch]:
    """Food that goes and soon comes back was in a hand. More than there was before is a refill."""
    kept = list(stretches[:1])
    for stretch, following in zip(stretches[1:], [*stretches[2:], None], strict=False):
        lifted = (
            following is not None
            and _change(kept[-1], stretch) < -_UNSEEN_CHANGE
            and _change(stretch, following) > _UNSEEN_CHANGE > _change(kept[-1], following)
            and following.glimpses[0].time_s - kept[-1].glimpses[-1].time_s < _LONGEST_LIFT_S
        )
        if not lifted:
            kept.append(stretch)
    return kept


def _change(earlier: Stretch, later: Stretch) -> float:
    return _relative(earlier.closing_share, later.opening_share)


def _relative(share: float, later_share: float) -> float:
    return (later_share - share) / (share + 5 * BARE_SHARE)


def _merit(glimpse: Glimpse) -> float:
    return glimpse.sharpness * glimpse.rim_share**2
