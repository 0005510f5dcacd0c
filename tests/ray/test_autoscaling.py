"""A head made by `ray start`, whose real autoscaler launches nodes as processes on loopback."""

import os
import socket
import sys
import tempfile
from pathlib import Path

import yaml
from ray.autoscaler._private.fake_multi_node.node_provider import (
    FAKE_HEAD_NODE_ID,
    FakeMultiNodeProvider,
)

from tests.ray.clusters import node_environment
from tests.ray.lab import ended, wait_until


def cluster_file(address):
    worker = {"CPU": 1, "GPU": 1, "gpu_memory_gb": 24, "object_store_memory": 100 * 2**20}
    provider = {
        "type": "external",
        "module": f"{FakeMultiNodeProvider.__module__}.{FakeMultiNodeProvider.__name__}",
        "gcs_address": address,
        "use_node_id_as_ip": True,
    }
    return {
        "cluster_name": "test",
        "max_workers": 1,
        "provider": provider | {"disable_node_updaters": True, "disable_launch_config_check": True},
        "auth": {},
        "idle_timeout_minutes": 5,
        "head_node_type": "ray.head.default",
        "available_node_types": {
            "ray.head.default": {"resources": {"CPU": 0}, "node_config": {}, "max_workers": 0},
            "gpu": {"resources": worker, "node_config": {}, "min_workers": 0, "max_workers": 1},
        },
        "file_mounts": {},
        "cluster_synced_files": [],
        "initialization_commands": [],
        "setup_commands": [],
        "head_setup_commands": [],
        "worker_setup_commands": [],
        "head_start_ray_commands": [],
        "worker_start_ray_commands": [],
    }


def test_pending_work_brings_a_node_to_a_cluster_that_has_only_a_head(lab):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    address = f"127.0.0.1:{port}"
    with tempfile.TemporaryDirectory(prefix="pb", dir="/tmp", ignore_cleanup_errors=True) as folder:
        home = Path(folder)
        environment = os.environ | node_environment(home)
        environment |= {
            "AUTOSCALER_UPDATE_INTERVAL_S": "1",
            "RAY_FAKE_CLUSTER": "1",
            # As `ray up` starts a head.
            "RAY_enable_autoscaler_v2": "1",
            "RAY_CLOUD_INSTANCE_ID": FAKE_HEAD_NODE_ID,
            "RAY_NODE_TYPE_NAME": "ray.head.default",
        }
        config = home / "ray_bootstrap_config.yaml"
        config.write_text(yaml.safe_dump(cluster_file(address)))
        options = f"--head --block --port={port} --num-cpus=0 --include-dashboard=false"
        options += f" --object-store-memory={100 * 2**20} --autoscaling-config={config}"
        options += " --min-worker-port=0 --max-worker-port=0 --dashboard-agent-listen-port=0"
        ray = [sys.executable, "-m", "ray.scripts.scripts"]
        head = lab.start([*ray, "start", *options.split()], environment)
        try:
            wait_until(lambda: (home / "ray/ray_current_cluster").exists() or head.poll())
            assert head.poll() is None, head.communicate()
            command = lab.serve(2).command("--address", "auto")
            status, messages = ended(lab.start(command, os.environ | {"RAY_TMPDIR": folder}))
        finally:
            lab.end_processes()
            print(*map(Path.read_text, home.glob("ray/session_latest/logs/monitor.err")))

    assert status == 0, messages
    assert lab.volumes() == lab.undisturbed()
    assert "gpu (up to 1 can be launched)" in (lab.out / "logs" / "driver.log").read_text()
    assert {event["gpu"] for event in lab.events("load")} == {"0"}
