"""A flag asks for a person's look at a number that is usable but less sure."""

from collections.abc import Mapping

DIFFERENT_MEAL = "different_meal"


def raised(doubts: Mapping[str, object]) -> tuple[str, ...]:
    return tuple(flag for flag, holds in doubts.items() if holds)
