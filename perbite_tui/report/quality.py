"""How many meals were measured, corrected and left out, and why."""

from collections import Counter

from perbite_core.reporting.wording import DECISIONS, flag_in_words
from perbite_core.store.findings import Findings
from perbite_tui.figures import Section

_COUNTED = {
    None: "Measured, and not checked by a person",
    "accepted": "Measured, and accepted by a reviewer",
    "corrected": "Corrected by a reviewer",
}
_LEFT_OUT = {
    "excluded": "a reviewer excluded it, or one of its foods",
    "failed": "a photo could not be measured",
    "single_state": "there is only one photo",
    "different_meal": "the photos seem to be of two meals",
    "dish_missing": "a dish is gone from the later photo",
    "dish_added": "a dish is new in the later photo",
    "refill": "there is more food afterwards",
    "waiting": "it is not measured yet",
    "no_unit": "its amounts are not known in this unit",
}


def quality_sections(findings: Findings) -> list[Section]:
    outcomes: Counter[str] = Counter()
    for status, reason, meals in findings.outcomes().rows:
        outcomes[f"Left out: {_LEFT_OUT[reason]}" if reason else _COUNTED[status]] += meals
    in_order = sorted(outcomes.items(), key=lambda one: one[0].startswith("Left out"))
    decisions = [[DECISIONS[one].capitalize(), n] for one, n in findings.decisions().rows]
    flags = [[flag_in_words(flag), n] for flag, n in findings.open_flags().rows]
    sections = [
        Section("What became of each meal", ["outcome", "meals"], [list(one) for one in in_order]),
        Section("What reviewers changed", ["decision", "meals"], decisions),
        Section("Doubts that nobody has checked", ["doubt", "meals"], flags),
    ]
    return [one for one in sections if one.rows]
