"""A real Ray cluster on loopback, whose GPUs are only numbers."""

import os
import shutil
from unittest.mock import patch

GPU_GB = 24
_STAND_IN_TORCH = """
import os
from types import SimpleNamespace

class Tensor:
    __matmul__ = sum = item = lambda self, *_: self

def shown():
    known = dict(card.split("=") for card in os.environ["CARDS_MIB"].split())
    names = os.environ.get("CUDA_VISIBLE_DEVICES", ",".join(known)).split(",")
    return [known[name] for name in names if name]

def ones(*_, device):
    if shown()[int(device[5:])] == "old":
        raise RuntimeError("CUDA error: no kernel image is available\\nFor debugging...")
    return Tensor()

cuda = SimpleNamespace(
    init=lambda: None,
    device_count=lambda: len(shown()),
    get_device_properties=lambda n: SimpleNamespace(total_memory=int(shown()[n]) * 2**20),
)
"""


def with_cards(folder, cards_mib):
    """An environment with a driver, and a PyTorch that believes in these cards."""
    (modules := folder / "modules").mkdir()
    (modules / "torch.py").write_text(_STAND_IN_TORCH)
    (modules / "nvidia-smi").symlink_to(shutil.which("true"))
    return {
        "CARDS_MIB": cards_mib,
        "PATH": f"{modules}{os.pathsep}{os.environ['PATH']}",
        "PYTHONPATH": f"{modules}{os.pathsep}{os.environ['PYTHONPATH']}",
    }


def node_environment(home):
    """A home without weights or a way to the hub, and a PyTorch that believes in the GPUs."""
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    return with_cards(home, "0=24576 1=24576") | {
        "HOME": str(home),
        "RAY_TMPDIR": str(home),
        "HF_HUB_CACHE": str(home / "hub"),
        "HF_HUB_OFFLINE": "1",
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
