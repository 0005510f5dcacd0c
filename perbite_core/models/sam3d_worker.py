"""Serves SAM 3D Objects from its own environment, where PerBite is not installed.

Arguments: the checkout, pipeline.yaml, a socket's descriptor and the parent's process id.
Each message on the socket is one .npz archive of plain arrays.
"""

import importlib.util
import io
import os
import sys
import threading
import time
import traceback
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np


def send(channel: "Connection[Any, Any]", **arrays: Any) -> None:
    archive = io.BytesIO()
    np.savez(archive, **arrays)
    channel.send_bytes(archive.getvalue())


def receive(channel: "Connection[Any, Any]") -> dict[str, Any]:
    return dict(np.load(io.BytesIO(channel.recv_bytes()), allow_pickle=False))


def exit_with(parent_id: int) -> None:
    """A killed parent must not leave the GPU occupied, even in the middle of a request."""
    while os.getppid() == parent_id:
        time.sleep(0.2)
    os._exit(1)


def load_model(checkout: str, config: str) -> Any:
    # Upstream expects an activated conda environment, and finds the CUDA tools through it.
    os.environ["CONDA_PREFIX"] = sys.prefix
    os.environ["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
    script = Path(checkout, "notebook", "inference.py")
    location: Any = importlib.util.spec_from_file_location("inference", script)
    module = sys.modules["inference"] = importlib.util.module_from_spec(location)
    location.loader.exec_module(module)
    return module.Inference(config, compile=False)


def generate(model: Any, request: dict[str, Any]) -> dict[str, Any]:
    mesh = model(request["pixels"], request["mask"], seed=int(request["seed"])).get("glb")
    if mesh is None:
        return {"vertices": np.empty((0, 3)), "faces": np.empty((0, 3), int)}
    return {"vertices": np.asarray(mesh.vertices), "faces": np.asarray(mesh.faces)}


def describe(error: Exception) -> dict[str, Any]:
    traceback.print_exception(error)
    return {"error": f"{type(error).__name__}: {error}"}


def main(checkout: str, config: str, descriptor: str, parent_id: str) -> None:
    threading.Thread(target=exit_with, args=(int(parent_id),), daemon=True).start()
    os.set_inheritable(int(descriptor), False)
    channel: Connection[Any, Any] = Connection(int(descriptor))
    try:
        model = load_model(checkout, config)
    except Exception as error:
        send(channel, **describe(error))
        return
    send(channel, ready=True)
    while True:
        try:
            request = receive(channel)
        except EOFError:
            return
        try:
            reply = generate(model, request)
        except Exception as error:
            reply = describe(error)
        send(channel, **reply)


if __name__ == "__main__":
    main(*sys.argv[1:])
