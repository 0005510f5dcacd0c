"""What the nodes of a cluster have to offer."""

import os
import subprocess

import ray

GPU_MEMORY_RESOURCE = "gpu_memory_gb"


def node_resources() -> list[dict[str, float]]:
    """The resources of each running node, and of each type that the autoscaler may launch."""
    running = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    config = ray._private.state.state.get_cluster_config()
    types = config.node_group_configs if config else []
    return running + [dict(kind.resources) for kind in types if kind.max_count]


def gpu_memory_gb() -> float:
    """Of the GPU that this task was given: as its node declares, or else as the driver reports."""
    here = ray.get_runtime_context().get_node_id()
    (node,) = (node for node in ray.nodes() if node["NodeID"] == here)
    if declared := node["Resources"].get(GPU_MEMORY_RESOURCE):
        return float(declared)
    query = ["--query-gpu=memory.total", "--format=csv,noheader,nounits"]
    gpu = os.environ["CUDA_VISIBLE_DEVICES"]
    return float(subprocess.check_output(["nvidia-smi", f"--id={gpu}", *query])) / 1024
