import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest
import torch

from perbite_core.errors import InputRefused, PerBiteError, Unmeasurable
from perbite_core.models.large_specs import Sam3dSpec
from tests.tiny_models import stand_in_sam3d

PHOTO = np.zeros((600, 800, 3), np.uint8)
MASK = np.zeros((600, 800), bool)
MASK[:150] = True
BOX = '{"glb": trimesh.creation.box()}'


def test_one_chatty_worker_serves_every_request_until_closed(tmp_path, capfd):
    model = stand_in_sam3d(tmp_path).load("cpu")
    worker = model.process
    assert [model.generate(PHOTO, MASK, seed).volume for seed in (0, 3)] == pytest.approx([0.25, 1])
    with pytest.raises(Unmeasurable, match="empty"):
        model.generate(PHOTO, np.zeros_like(MASK), 0)
    assert model.process is worker
    model.close()
    assert worker.poll() is not None
    printed = capfd.readouterr()
    assert (printed.out, "chatter" in printed.err) == ("", True)


def test_the_worker_imports_its_own_moge_and_sees_the_chosen_gpu(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,7")
    body = 'import moge; raise ValueError(moge.__file__, os.environ["CUDA_VISIBLE_DEVICES"])'
    with pytest.raises(RuntimeError, match=r"moge/__init__\.py', '7'"):
        stand_in_sam3d(tmp_path, body).load("cuda:1").generate(PHOTO, MASK, 0)


@pytest.mark.parametrize(
    ("fault", "error", "message"),
    [
        ('{"glb": None}', Unmeasurable, "no shape"),
        ("1 / 0", RuntimeError, "ZeroDivisionError"),
        ("os._exit(9)", RuntimeError, "worker ended"),
        ("exec('raise RuntimeError(\"CUDA out of memory\")')", torch.OutOfMemoryError, "CUDA"),
    ],
)
def test_a_failure_is_reported_and_the_next_request_works(tmp_path, fault, error, message):
    model = stand_in_sam3d(tmp_path, f"return {BOX} if seed else {fault}").load("cpu")
    with pytest.raises(error, match=message):
        model.generate(PHOTO, MASK, 0)
    assert model.generate(PHOTO, MASK, 1).volume == pytest.approx(1)


def test_a_broken_environment_is_named(tmp_path):
    spec = stand_in_sam3d(tmp_path)
    (tmp_path / "notebook" / "inference.py").write_text("import kaolin_is_absent")
    with pytest.raises(PerBiteError, match=r"did not load under .*kaolin_is_absent"):
        spec.load("cpu")


def test_a_wrong_python_checkout_or_device_is_refused(tmp_path):
    with pytest.raises(InputRefused, match=r"not a program.*no notebook/inference\.py"):
        Sam3dSpec(python=str(tmp_path / "python"), checkout=str(tmp_path)).load("cuda")
    with pytest.raises(InputRefused, match="GPU"):
        Sam3dSpec(**stand_in_sam3d(tmp_path).model_dump()).load("cpu")


def test_a_busy_worker_ends_when_its_parent_is_killed(tmp_path):
    body = 'import sys, time; print("busy", os.getpid(), flush=True); time.sleep(60)'
    script = (
        "import sys, pathlib, numpy as np; from tests.tiny_models import stand_in_sam3d\n"
        "model = stand_in_sam3d(pathlib.Path(sys.argv[1]), sys.argv[2]).load('cpu')\n"
        "model.generate(np.zeros((2, 2, 3), np.uint8), np.ones((2, 2), bool), 0)"
    )
    command = [sys.executable, "-c", script, os.fspath(tmp_path), body]
    root = Path(__file__).parents[3]
    with subprocess.Popen(command, cwd=root, stderr=subprocess.PIPE, text=True) as parent:
        worker_id = int(next(line for line in parent.stderr if "busy" in line).split()[-1])
        assert psutil.Process(worker_id).ppid() == parent.pid
        parent.kill()
        killed = time.monotonic()
        parent.stderr.read()  # ends when the worker, its last writer, does
    assert time.monotonic() - killed < 10
