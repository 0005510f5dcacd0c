"""What `doctor` says, and what is refused before any work."""

import os
import shutil
import socket
import sys
from typing import ClassVar

import pytest
from huggingface_hub import constants

from perbite_core.errors import InputRefused
from perbite_core.models.large_specs import Sam3dSpec, Sam3Spec
from perbite_ray import machines
from perbite_ray.machines import Machine
from perbite_ray.readiness import assess, diagnose
from tests.core.models.test_weights import hub  # noqa: F401
from tests.drawn import ColourSegmenter, stand_in_settings
from tests.ray.clusters import GPU_GB, with_cards
from tests.ray.lab import ended
from tests.ray.rigged import HubSegmenter


class Giant(ColourSegmenter):
    needs_gpu: ClassVar[bool] = True

    @property
    def gpu_memory_gb(self):
        return 40


class Modest(ColourSegmenter):
    needs_gpu: ClassVar[bool] = True


class Uninstalled(ColourSegmenter):
    packages: ClassVar[tuple[str, ...]] = ("no_such_package",)


def perbite(lab, *arguments):
    """On a machine with no GPU, no weights and no way to the hub."""
    bare = {"CUDA_VISIBLE_DEVICES": "", "HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(lab.folder)}
    command = [sys.executable, "-X", "importtime", "-m", "perbite_tui", *map(str, arguments)]
    process = lab.start(command, os.environ | bare)
    output, messages = process.communicate()
    modules = {line.rpartition("|")[2].strip() for line in messages.splitlines()}
    assert "typer" in modules
    assert not {"ray", "torch"} & modules
    assert "Traceback" not in messages
    return process.returncode, output, messages


def test_doctor_says_what_each_profile_lacks_without_ray_or_torch(lab):
    status, report, _ = perbite(lab, "doctor")
    assert status == 1
    machine, fast, paper, depth = report.split("\n\n")
    assert "no GPU" in machine
    assert "facebook/sam2.1-hiera-tiny is not on disk" in fast
    assert "perbite fetch" in fast
    assert "hunyuan3d needs a GPU with 6 GB" in paper
    assert "European Union" in paper
    assert "facebook/sam3" in depth
    assert "needs a GPU" not in fast + depth


def test_a_profile_that_needs_a_gpu_is_refused_before_any_work(lab):
    arguments = ("run", lab.serve(1).manifest, "--out", lab.out, "--profile", "paper")
    status, _, messages = perbite(lab, *arguments)
    assert status == 2
    assert "hunyuan3d needs a GPU" in messages
    assert not lab.out.exists()


def test_gated_weights_are_told_from_ones_that_only_need_fetching(hub):  # noqa: F811
    settings = stand_in_settings(segmenter=HubSegmenter(control=""))
    _, (verdict,) = diagnose([settings], None)
    assert verdict.obstacles == []
    assert "downloads lab/model" in verdict.notes[0]
    hub.refusal = (403, "GatedRepo")
    _, (verdict,) = diagnose([settings], None)
    assert "Access to lab/model was refused" in verdict.obstacles[0]
    assert {method for method, *_ in hub.requests} == {"HEAD"}


@pytest.mark.parametrize(
    ("visible", "expected"), [(None, (32, 10)), ("MIG-b", (10,)), ("1", ()), ("", ())]
)
def test_a_gpu_counts_if_the_runtime_computes_on_it(tmp_path, monkeypatch, visible, expected):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    environment = with_cards(tmp_path, "0=32760 1=old MIG-b=9728")
    for name, value in (environment | {"CUDA_VISIBLE_DEVICES": visible}).items():
        if value is not None:
            monkeypatch.setenv(name, value)
    here = machines.this_machine([ColourSegmenter()])
    assert here.gpus_gb == expected
    verdict = assess([Sam3dSpec(python="python", checkout="checkout")], [here])
    assert (verdict.obstacles == []) == (32 in expected)
    assert any("no kernel image" in note for note in verdict.notes) == (visible in (None, "1"))


@pytest.mark.parametrize(("driver", "told"), [("true", True), ("false", False)])
def test_a_gpu_without_the_extra_is_told_the_command(tmp_path, monkeypatch, driver, told):
    (tmp_path / "nvidia-smi").symlink_to(shutil.which(driver))
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.modules['torch'] = None")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    for name in ("PATH", "PYTHONPATH"):
        monkeypatch.setenv(name, str(tmp_path), prepend=os.pathsep)
    verdict = assess([ColourSegmenter()], [machines.this_machine([ColourSegmenter()])])
    assert verdict.obstacles == []
    assert any("pip install 'perbite[gpu]'" in note for note in verdict.notes) == told


def test_a_large_model_without_the_extra_is_told_the_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    assert Sam3Spec().missing_software() == [
        "sam3 needs torch. Run `python -m pip install 'perbite[paper]'`."
    ]


@pytest.mark.parametrize(("cards", "device"), [("0=old", "cpu"), ("0=old 1=8192", "cuda:1")])
def test_a_local_run_keeps_off_a_card_that_does_not_compute(lab, cards, device):
    status, _ = ended(lab.serve(1).start(None, os.environ | with_cards(lab.folder, cards)))
    assert status == 0
    used = lab.sql("SELECT DISTINCT device FROM stages WHERE stage = 'segment'")
    assert used == [(f"{device} float32",)]


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux pins a process to cores.")
def test_a_local_run_plans_for_the_cores_that_it_may_use(lab):
    core = min(os.sched_getaffinity(0))
    assert ended(lab.serve(2).start(["taskset", "-c", str(core), *lab.command()]))[0] == 0
    assert ": 1 CPU," in (lab.out / "logs" / "driver.log").read_text()
    assert len(lab.events("load")) == 1


def test_one_node_that_lacks_something_is_a_note_and_all_of_them_an_obstacle():
    spec = Sam3Spec()
    good, bad = Machine("good", 4, 64), Machine("bad", 4, 64, lacks={spec: ["No weights."]})
    assert assess([spec], [good, bad]).obstacles == []
    assert "On bad: No weights." in assess([spec], [good, bad]).notes
    assert assess([spec], [bad, bad]).obstacles == ["On bad, bad: No weights."]


def test_on_a_cluster_doctor_looks_at_the_workers_and_not_the_head(cluster, tmp_path, monkeypatch):
    snapshot = tmp_path / "models--lab--other" / "snapshots" / "main"
    snapshot.mkdir(parents=True)
    (snapshot / "config.json").touch()
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    only_on_the_driver = HubSegmenter(control="", weights="lab/other")
    specs = (Modest(), Giant(), Uninstalled(), only_on_the_driver)
    found, verdicts = diagnose([stand_in_settings(segmenter=s) for s in specs], cluster.address)

    assert sorted(machine.gpus_gb for machine in found) == [(GPU_GB,), (GPU_GB, GPU_GB)]
    modest, (giant,), (uninstalled,), (weights,) = (verdict.obstacles for verdict in verdicts)
    assert modest == []
    assert f"41 GB of memory, and the largest has {GPU_GB} GB" in giant
    assert "no_such_package" in uninstalled
    assert "lab/other is not on disk" in weights
    assert all(machine.name in weights for machine in found)


def test_a_request_that_no_node_can_meet_is_refused(lab, cluster):
    with pytest.raises(InputRefused, match="needs a GPU with 41 GB"):
        lab.serve(1).run(cluster.address, segmenter=Giant())
    assert not lab.out.exists()


def test_an_address_at_which_there_is_no_cluster_is_refused(lab):
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{ours.getsockname()[1]}"
        status, messages = ended(lab.serve(1).start(lab.command("--address", address)))
    assert status == 2
    assert f"{address} cannot be joined" in messages
    assert not lab.out.exists()
