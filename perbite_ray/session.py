"""Starting a private Ray on this machine, or joining a cluster. Import Ray only within these."""

import logging
import os
import secrets
import signal
import site
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from typing import Any
from unittest.mock import DEFAULT, patch
from urllib.parse import urlsplit

from perbite_core.errors import InputRefused, PerBiteError
from perbite_core.models.devices import usable_cpus
from perbite_ray import sweeper
from perbite_ray.interrupts import interrupts_deferred

QUIET = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # Some heads report even that reporting is off. An invalid address stops that before any socket.
    "RAY_USAGE_STATS_REPORT_URL": "off",
    # Under `uv run`, Ray would upload the current folder, photos included.
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
}
LOOPBACK_ONLY = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
_OBJECT_STORE_BYTES = 200 * 2**20
_MALLOC = ":".join(
    f"glibc.malloc.{one}"
    for one in ("mmap_threshold=8000000", "trim_threshold=32000000", "hugetlb=1")
)
"""Large arrays go back to the system when freed, and are cheap to fault in: 60 MB less a worker."""
_LONGEST_TEMP_PATH = 20
"""Ray's socket paths add some 85 bytes to it, and may have 107."""
_log = logging.getLogger("perbite")


def cluster_address(address: str | None) -> str | None:
    """None for a private Ray. Handed `local`, Ray would start one that is open to the network."""
    return None if address in ("", "local") else address


@contextmanager
def private(gpus: Sequence[int], cpus: int | None = None) -> Iterator[Callable[[], None]]:
    """A Ray of our own, which listens on loopback, contacts nothing and ends with the block.

    `gpus` are indices among the visible cards. Yields a check that its processes still live.
    """
    if (ray := sys.modules.get("ray")) and ray.is_initialized():
        raise InputRefused('Ray is already running in this process. Pass address="auto" to use it.')
    if ray and ray._private.ray_constants.ENABLE_RAY_CLUSTER:
        raise InputRefused(
            "Ray is already imported, and would listen on every network interface. "
            "Set RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=0 before importing it, or pass an address."
        )
    token = os.environ.get("RAY_AUTH_TOKEN") or _process_token()
    switches = QUIET | LOOPBACK_ONLY | {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": token}
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    switches["CUDA_VISIBLE_DEVICES"] = ",".join(
        visible.split(",")[index] if visible else str(index) for index in gpus
    )
    short = len(tempfile.gettempdir()) <= _LONGEST_TEMP_PATH
    with ExitStack() as stack:
        stack.enter_context(patch.dict(os.environ, switches))
        with interrupts_deferred():
            home = tempfile.mkdtemp(prefix="pb-", dir=None if short else "/tmp")
            sweep = [sys.executable, "-I", "-S", sweeper.__file__, home]
            stack.enter_context(
                subprocess.Popen(sweep, stdin=subprocess.PIPE, start_new_session=True)
            )
        stack.callback(_log_worker_output, Path(home))
        # Unless this file is in its home, Ray asks three clouds' metadata servers where it is.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        inherited = {
            "HOME": home,
            "PERBITE_HOME": str(Path.home()),
            "PYTHONUSERBASE": site.getuserbase(),
            sweeper.MARK: home,
            "SPT_NOENV": "1",  # Or Ray's process titles would overwrite the mark.
            "GLIBC_TUNABLES": os.environ.get("GLIBC_TUNABLES", _MALLOC),
        }
        with patch.dict(os.environ, inherited), _without_idle_services(), _deaf_to_hangups():
            from ray._private.utils import get_num_cpus  # Which knows a container's quota.

            try:
                _init(
                    stack,
                    address="local",
                    num_cpus=cpus or min(usable_cpus(), get_num_cpus(True)),
                    num_gpus=len(gpus),
                    include_dashboard=False,
                    object_store_memory=_OBJECT_STORE_BYTES,
                    _temp_dir=home,
                )
            except Exception as error:  # Ray raises the base class when its services are slow.
                raise PerBiteError(
                    f"Ray did not start: {error} Check that {home} and /dev/shm have room, "
                    "then run the same command again."
                ) from error
        yield _check_alive


@contextmanager
def joined(address: str) -> Iterator[None]:
    """A cluster that is already running. A connection that the caller has made is left open."""
    with ExitStack() as stack:
        stack.enter_context(patch.dict(os.environ, QUIET))
        import ray

        try:
            if not ray.is_initialized():
                _knock(address)
                _init(stack, address=address)
        except (OSError, ValueError, RuntimeError, ray.exceptions.RayError) as error:
            raise InputRefused(
                f"The Ray cluster at {address} cannot be joined: {str(error).rstrip('. ')}. "
                "Run this on one of its nodes, with the cluster's token, and give the head's "
                "HOST:PORT or `auto`."
            ) from None
        yield


@contextmanager
def _without_idle_services() -> Iterator[None]:
    """Ray has no switch for these three processes, which hold 250 MB and serve no local run."""
    services = ("start_monitor", "start_log_monitor", "start_api_server")
    with (
        interrupts_deferred(),
        patch.multiple("ray._private.node.Node", **dict.fromkeys(services, DEFAULT)),
    ):
        yield


@contextmanager
def _deaf_to_hangups() -> Iterator[None]:
    """A closing terminal signals the whole process group. Ray's processes inherit this mask."""
    previous = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGHUP})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, previous)


def _check_alive() -> None:
    """Ray would wait for minutes. Its raylet ends as soon as one of its agents does."""
    import ray

    node: Any = ray._private.worker._global_node
    if dead := [name for name, _ in node.dead_processes()]:
        raise PerBiteError(
            f"Ray's {dead[0]} has died, perhaps for lack of memory. What was finished is kept, "
            "and the same command resumes."
        )


def _knock(address: str) -> None:
    """Ray would try a closed port for many minutes."""
    if address == "auto":  # Which may name a cluster that has since ended.
        from ray._private.services import canonicalize_bootstrap_address_or_die

        address = canonicalize_bootstrap_address_or_die(address)
    place = urlsplit(f"//{address}")
    if "://" in address or not (place.hostname and place.port):
        raise ValueError("that is not of the form HOST:PORT")
    socket.create_connection((place.hostname, place.port), timeout=10).close()


def _init(stack: ExitStack, **options: Any) -> None:
    """Interrupted, Ray would leave processes behind. It would also take SIGTERM for itself."""
    with interrupts_deferred():
        import ray

        # Ray prints its warnings to stdout, which is for results.
        stack.enter_context(patch("ray._private.worker.print_to_stdstream", _log_rays_warning))
        stack.callback(_shut_down)
        with patch("ray._private.utils.set_sigterm_handler"):
            ray.init(log_to_driver=False, logging_level=logging.CRITICAL, **options)


def _shut_down() -> None:
    import ray

    with interrupts_deferred():
        ray.shutdown(wait_for_processes=True)


def _log_rays_warning(warning: dict[str, Any], **_: Any) -> None:
    _log.info("Ray: %s", "\n".join(warning["lines"]))


def _log_worker_output(home: Path) -> None:
    """Keeps what workers printed, such as the stack at a segfault, before Ray's logs go."""
    for path in sorted(home.glob("session_latest/logs/worker-*.err")):
        lines = path.read_text(errors="replace").splitlines()
        if printed := [line for line in lines if line and not line.startswith(":")]:
            _log.info("A worker printed:\n%s", "\n".join(printed[-200:]))


@cache
def _process_token() -> str:
    """Ray reads the token once in a process, so a second session must use the same one."""
    return secrets.token_hex(32)
