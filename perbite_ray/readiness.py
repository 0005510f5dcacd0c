"""Whether a profile can run here or on a cluster, and what to do if not."""

from collections.abc import Sequence
from dataclasses import dataclass

from perbite_core.settings import Settings


@dataclass(frozen=True)
class Verdict:
    obstacles: list[str]
    notes: list[str]


def diagnose(profiles: Sequence[Settings], address: str | None) -> tuple[list[str], list[Verdict]]:
    """Lines that describe the machines, and a verdict on each of the profiles."""
    verdicts = []
    for settings in profiles:
        models = settings.models()
        obstacles = [line for spec in models for line in spec.missing_software()]
        verdicts.append(Verdict(obstacles, [s.licence_note for s in models if s.licence_note]))
    return [], verdicts
