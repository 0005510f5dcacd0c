"""What the states of one item say about each other."""

from perbite_core.results import StateResult


def pair(results: list[StateResult]) -> list[StateResult]:
    return results
