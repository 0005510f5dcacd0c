"""The lines above the table: how the run is going."""

from rich.text import Text

from perbite_core.store.board import Progress
from perbite_tui.text import shown

_PHASE_STYLES = {"running": "cyan", "finished": "green", "stopped": "red"}


def banner(name: str, progress: Progress, width: int) -> Text:
    counts, style = progress.counts, _PHASE_STYLES[progress.counts.phase]
    title = Text.assemble(
        (f" {counts.phase.upper()} ", f"bold reverse {style}"), (f" {shown(name)}", "bold")
    )
    settled = counts.done + counts.failed
    tally = (
        f" {100 * settled // counts.states}%  {settled:,} of {counts.states:,} states, "
        f"{counts.failed:,} failed, {counts.flagged:,} flagged"
    )
    length = max(width - len(tally), 5)
    filled = length * settled // counts.states
    bar = Text.assemble(("█" * filled, style), ("░" * (length - filled), "dim"), tally)
    lines = [title, bar, Text(" · ".join(_pace(progress)))]
    if progress.worst_chamfer:
        worst = (f"{shown(item)} {state} {mm:.1f}" for item, state, mm in progress.worst_chamfer)
        lines.append(Text.assemble(("Worst Chamfer mm: ", "bold"), ", ".join(worst)))
    for line in lines:
        line.truncate(width, overflow="ellipsis")
    return Text("\n").join(lines)


def _pace(progress: Progress) -> list[str]:
    if progress.counts.phase == "stopped":
        return ["Its driver is gone. The same `perbite run` command resumes it."]
    parts = []
    if progress.states_per_minute:
        parts.append(f"{progress.states_per_minute:,.1f} states/min")
    if progress.seconds_left is not None:
        parts.append(f"{duration(progress.seconds_left)} left")
    if progress.counts.phase == "running":
        nodes = [f"{shown(node)} {count}" for node, count in progress.workers_by_node.items()]
        total = sum(progress.workers_by_node.values())
        parts.append(f"workers {total}: {', '.join(nodes)}" if nodes else "workers starting")
    return parts


def duration(seconds: float) -> str:
    hours, minutes = divmod(round(seconds / 60), 60)
    if hours:
        return f"{hours} h {minutes} min"
    return f"{minutes} min" if seconds >= 90 else f"{seconds:.0f} s"
