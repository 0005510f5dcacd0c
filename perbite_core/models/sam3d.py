"""SAM 3D Objects: a unitless mesh from a photo and a mask, made by a worker process."""

import multiprocessing
import os
import subprocess
import weakref
from pathlib import Path
from typing import Any

from trimesh import Trimesh

from perbite_core.arrays import Mask, Pixels
from perbite_core.errors import PerBiteError, Unmeasurable
from perbite_core.models import sam3d_worker

STDERR = 2


class Sam3d:
    precision = "mixed"

    def __init__(self, python: str, checkout: str, config: Path, device: str) -> None:
        self.python, self.checkout, self.config, self.device = python, checkout, config, device
        self._start()

    def generate(self, pixels: Pixels, mask: Mask, seed: int, margin: float = 0.1) -> Trimesh:
        """The masked object of the whole photo, y up and within about [-0.5, 0.5] cubed."""
        if not mask.any():
            raise Unmeasurable("The mask is empty. Check the photo, or supply a mask.")
        if self.process.poll() is not None:
            self._start()
        reply = self._exchange(pixels=pixels[..., :3], mask=mask.astype(bool), seed=seed)
        if "error" in reply:
            raise RuntimeError(f"SAM 3D Objects failed: {reply['error']}")
        if len(reply["faces"]) == 0:
            raise Unmeasurable("SAM 3D made no shape of this photo. Try another photo or seed.")
        return Trimesh(reply["vertices"], reply["faces"])

    def close(self) -> None:
        """Frees the GPU now. Otherwise the worker ends with this object, or with this process."""
        self._stop()

    def _start(self) -> None:
        self.channel, far_end = multiprocessing.Pipe()
        arguments = (self.checkout, self.config, far_end.fileno(), os.getpid())
        with far_end:
            self.process = subprocess.Popen(
                # -I hides our packages, and the script's neighbour moge.py, from that environment.
                [self.python, "-I", sam3d_worker.__file__, *map(str, arguments)],
                stdin=subprocess.DEVNULL,
                stdout=STDERR,
                pass_fds=[far_end.fileno()],
                env=_environment(self.device),
            )
        self._stop = weakref.finalize(self, _end, self.process)
        reply = self._exchange()
        if "error" in reply:
            self.close()
            raise PerBiteError(
                f"SAM 3D Objects did not load under {self.python} ({reply['error']}). "
                "Check that the checkout's own demo.py runs with that Python."
            )

    def _exchange(self, **request: Any) -> dict[str, Any]:
        try:
            if request:
                sam3d_worker.send(self.channel, **request)
            reply = sam3d_worker.receive(self.channel)
        except (EOFError, OSError) as error:
            self.close()
            status = self.process.returncode
            raise RuntimeError(f"The SAM 3D Objects worker ended with status {status}") from error
        except KeyboardInterrupt:
            self.close()  # or its late reply would answer the next request
            raise
        if "out of memory" in str(reply.get("error", "")).lower():
            import torch

            self.close()  # which returns all of its memory before a retry
            raise torch.OutOfMemoryError(str(reply["error"]))
        return reply


def _environment(device: str) -> dict[str, str]:
    environment = dict(os.environ, HF_HUB_DISABLE_TELEMETRY="1", GRADIO_ANALYTICS_ENABLED="False")
    # Upstream always takes the first GPU that it can see.
    if index := device.partition(":")[2]:
        visible = environment.get("CUDA_VISIBLE_DEVICES")
        environment["CUDA_VISIBLE_DEVICES"] = visible.split(",")[int(index)] if visible else index
    return environment


def _end(process: subprocess.Popen[bytes]) -> None:
    process.kill()
    process.wait()
