"""A look at every node of a cluster, and at the types of node that its autoscaler may launch."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import ray
import yaml
from ray.exceptions import RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from perbite_core.execution.provenance import code_sha256
from perbite_core.models.loaded import weights_of
from perbite_core.models.spec import ModelSpec
from perbite_ray.machines import UNKNOWN_GB, Machine, this_machine
from perbite_ray.worker import OTHER_CODE

GPU_MEMORY_RESOURCE = "gpu_memory_gb"
"""The custom resource by which a node may state the memory of each of its GPUs."""
_HEAD_RESOURCE = "node:__internal_head__"
_ANSWER_WITHIN_S = 120

Node = dict[str, Any]


def live_nodes() -> dict[str, Node]:
    return {node["NodeID"]: node for node in ray.nodes() if node["Alive"]}


def node_name(node: Node) -> str:
    return f"{node['NodeManagerHostname']}:{node['NodeID'][:6]}"


def survey(models: Sequence[ModelSpec]) -> list[Machine]:
    """Nodes with neither a CPU nor a GPU to offer, such as a head, are left out."""
    nodes, token, code = live_nodes().values(), hub_token(models), code_sha256()
    workers = [node for node in nodes if {"CPU", "GPU"} & node["Resources"].keys()]
    looks = [_on(node, _look, models, token, code) for node in workers]
    heads = [_on(node, _node_types) for node in nodes if _HEAD_RESOURCE in node["Resources"]]
    ray.wait(looks + heads, num_returns=len(looks + heads), timeout=_ANSWER_WITHIN_S)

    machines = []
    for node, look in zip(workers, looks, strict=True):
        try:
            found: Machine = ray.get(look, timeout=1)
        except RayError as error:
            cause = str(error).strip().splitlines()[-1]
            remedy = "Install the same PerBite in the environment in which Ray runs there."
            found = Machine("", 0, 0, lacks={None: [f"PerBite does not run ({cause}). {remedy}"]})
        resources = dict(node["Resources"])
        if any(card.problem for card in found.cards):
            resources["GPU"] = min(resources.get("GPU", 0), len(found.gpus_gb))
        offered = offering(node_name(node), resources, found.gpus_gb)
        machines.append(replace(offered, lacks=found.lacks, cards=found.cards))
    return machines + [machine for head in heads for machine in ray.get(head)]


def offering(name: str, resources: Mapping[str, float], seen_gb: Sequence[float] = ()) -> Machine:
    """Ray's count of GPUs holds. Their size is as declared, or else as seen on the node."""
    count = int(resources.get("GPU", 0))
    declared = [resources[GPU_MEMORY_RESOURCE]] * count if GPU_MEMORY_RESOURCE in resources else []
    gpus_gb = (*declared, *seen_gb, *[UNKNOWN_GB] * count)[:count]
    return Machine(name, resources.get("CPU", 0), resources.get("memory", 0) / 2**30, gpus_gb)


def launchable(config: Mapping[str, Any]) -> list[Machine]:
    """The worker types in a cluster file."""
    overall = config.get("max_workers", 1)
    return [
        replace(offering(name, kind.get("resources", {})), launchable=most)
        for name, kind in config.get("available_node_types", {}).items()
        if name != config.get("head_node_type")
        and (most := min(kind.get("max_workers", overall), overall))
    ]


def hub_token(models: Sequence[ModelSpec]) -> str | None:
    """Workers are handed it in a call, as Ray shows and logs a job's environment."""
    if all(weights.is_local for weights in weights_of(models)):
        return None
    from huggingface_hub import get_token

    return get_token()


def _on(node: Node, function: Any, *args: Any) -> Any:
    pinned = NodeAffinitySchedulingStrategy(node["NodeID"], soft=False)
    return ray.remote(function).options(num_cpus=0, scheduling_strategy=pinned).remote(*args)


def _look(models: Sequence[ModelSpec], token: str | None, code: str) -> Machine:
    machine = this_machine(models, token)
    return machine if code == code_sha256() else replace(machine, lacks={None: [OTHER_CODE]})


def _node_types() -> list[Machine]:
    """`ray up` leaves its file on the head, with each type's resources filled in.

    Ray has a call for this too, but its own autoscaler reports nothing to it.
    """
    path = Path.home() / "ray_bootstrap_config.yaml"
    return launchable(yaml.safe_load(path.read_text()) or {}) if path.exists() else []
