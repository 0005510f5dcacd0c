"""A real Ray cluster on loopback, whose GPUs are only numbers."""

import os
from unittest.mock import patch

GPU_GB = 24
_STAND_IN_TORCH = """
from types import SimpleNamespace
class Tensor: ...
cuda = SimpleNamespace(is_available=lambda: True)
"""


def node_environment(home):
    """A home without weights or a way to the hub, and a PyTorch that believes in the GPUs."""
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    (home / "modules").mkdir()
    (home / "modules" / "torch.py").write_text(_STAND_IN_TORCH)
    return {
        "HOME": str(home),
        "RAY_TMPDIR": str(home),
        "HF_HUB_CACHE": str(home / "hub"),
        "HF_HUB_OFFLINE": "1",
        "PYTHONPATH": f"{home / 'modules'}{os.pathsep}{os.environ['PYTHONPATH']}",
    }


class Cluster:
    """A head that offers nothing, a worker with two GPUs and a worker with one."""

    def __init__(self, home):
        from ray import cluster_utils

        self.hub_cache = home / "hub"
        self._environment = node_environment(home)
        with patch.dict(os.environ, self._environment):
            self._ray = cluster_utils.Cluster()
            self._ray.add_node(num_cpus=0, include_dashboard=False, no_monitor=True)
        self.address = self._ray.address
        self.large, self.small = self.add(gpus=2), self.add(gpus=1)

    def add(self, gpus):
        with patch.dict(os.environ, self._environment):
            return self._ray.add_node(num_gpus=gpus, resources={"gpu_memory_gb": GPU_GB})

    def lose(self, node):
        self._ray.remove_node(node, allow_graceful=False)

    def end(self):
        with patch.dict(os.environ, self._environment):
            self._ray.shutdown()
