"""Whether a profile can run here or on a cluster, and what to do if not."""

from collections.abc import Sequence
from dataclasses import dataclass

from perbite_core.models.devices import unused_gpu
from perbite_core.models.loaded import weights_of
from perbite_core.models.spec import ModelSpec
from perbite_core.settings import Settings
from perbite_ray.machines import Machine, this_machine
from perbite_ray.placement import Pool, place
from perbite_ray.session import cluster_address, joined


@dataclass(frozen=True)
class Verdict:
    obstacles: list[str]
    notes: list[str]


def diagnose(
    profiles: Sequence[Settings], address: str | None
) -> tuple[list[Machine], list[Verdict]]:
    """The machines that would do the work, and a verdict on each of the profiles."""
    models = list(dict.fromkeys(spec for settings in profiles for spec in settings.models()))
    here = this_machine(models)
    if address := cluster_address(address):
        with joined(address):
            from perbite_ray.cluster import survey

            machines = survey(models)
    else:
        machines = [here]
    verdicts = []
    for settings in profiles:
        verdict = assess(settings.models(), machines)
        if address:  # The driver needs no package, but it records the weights' revisions.
            for spec in settings.models():
                unobtainable = set(here.lacks[spec]) - set(spec.missing_software())
                verdict.obstacles.extend(f"On this machine: {line}" for line in unobtainable)
        absent = [one.source for one in weights_of(settings.models()) if not one.on_disk()]
        if absent and not verdict.obstacles:
            verdict.notes.append(
                f"The first run downloads {', '.join(absent)}; `perbite fetch` does so now."
            )
        verdicts.append(verdict)
    return machines, verdicts


def assess(models: Sequence[ModelSpec], machines: Sequence[Machine]) -> Verdict:
    """A node that lacks something is an obstacle only if no other could take its place."""
    placement = place(models, machines)
    obstacles = [_no_gpu(pool, machines) for pool in placement.unschedulable]
    notes = [spec.licence_note for spec in models if spec.licence_note]
    notes += [
        unused_gpu(machine.name, card)
        for machine in machines
        for card in machine.cards
        if card.problem
    ]
    with_cpus = [machine for machine in machines if machine.cpus >= 1]
    with_gpus = [machine for machine in machines if machine.gpus_gb]
    if not with_cpus:
        obstacles.append("No node offers a CPU. Add a worker with `ray start --address`.")

    hosting = [(pool, with_gpus or with_cpus) for pool in placement.unschedulable]
    for plan in placement.plans:
        hosting += [(pool, with_gpus if plan.on_gpu else with_cpus) for pool in plan.pools]
        if with_gpus and not plan.on_gpu:
            notes += [
                f"{pool.name} will run on CPUs, as no GPU has {pool.gpu_gb:g} GB to spare."
                for pool in plan.pools
                if pool.models
            ]
    for pool, hosts in hosting:
        running = [machine for machine in hosts if not machine.launchable]
        lacking = [
            [line for key in (None, *pool.models) for line in machine.lacks.get(key, [])]
            for machine in running
        ]
        where: dict[str, list[str]] = {}
        for machine, lines in zip(running, lacking, strict=True):
            for line in dict.fromkeys(lines):
                where.setdefault(line, []).append(machine.name)
        (obstacles if all(lacking) else notes).extend(
            f"On {', '.join(names)}: {line}" if len(machines) > 1 else line
            for line, names in where.items()
        )
    return Verdict(list(dict.fromkeys(obstacles)), list(dict.fromkeys(notes)))


def _no_gpu(pool: Pool, machines: Sequence[Machine]) -> str:
    largest_gb = max((gb for machine in machines for gb in machine.gpus_gb), default=0)
    found = (
        f"the largest has {largest_gb:.3g} GB"
        if largest_gb
        else "there is none (one counts if PyTorch can compute on it)"
    )
    return (
        f"{pool.name} needs a GPU with {pool.gpu_gb:g} GB of memory, and {found}. "
        "Use a machine or a cluster (--address) that has one, or another --profile."
    )
