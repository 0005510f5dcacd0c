"""Starting a private Ray on this machine, or joining a cluster. Import Ray only through here."""

import logging
import os
import secrets
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from unittest.mock import patch

from perbite_core.errors import InputRefused, PerBiteError

QUIET = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # Some heads report even that reporting is off. An invalid address stops that before any socket.
    "RAY_USAGE_STATS_REPORT_URL": "off",
    # Under `uv run`, Ray would upload the current folder, photos included.
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
}
LOOPBACK_ONLY = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
_OBJECT_STORE_BYTES = 200 * 2**20
_LONGEST_TEMP_PATH = 20
"""Ray's socket paths add some 85 bytes to it, and may have 107."""


@contextmanager
def ray_session(address: str | None) -> Iterator[None]:
    """Ray, for the length of the block: a private local one unless an address is given."""
    with ExitStack() as stack:
        stack.enter_context(patch.dict(os.environ, QUIET))
        if address is None:
            _start_private(stack)
        else:
            _join(stack, address)
        yield


def _start_private(stack: ExitStack) -> None:
    if "ray" in sys.modules and sys.modules["ray"]._private.ray_constants.ENABLE_RAY_CLUSTER:
        raise PerBiteError(
            "Ray is already imported, and would listen on every network interface. "
            "Set RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=0 before importing it, or pass an address."
        )
    token = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": _process_token()}
    stack.enter_context(patch.dict(os.environ, LOOPBACK_ONLY | token))
    import ray

    short = len(tempfile.gettempdir()) <= _LONGEST_TEMP_PATH
    scratch = tempfile.TemporaryDirectory(
        prefix="pb-", dir=None if short else "/tmp", ignore_cleanup_errors=True
    )
    home = stack.enter_context(scratch)
    # Unless this file is in its home, Ray asks three clouds' metadata servers where it is.
    Path(home, "ray_bootstrap_config.yaml").write_text("{}")
    real_home = str(Path.home())
    stack.callback(ray.shutdown)
    with patch.dict(os.environ, HOME=home, PERBITE_HOME=real_home):
        ray.init(
            address="local",
            include_dashboard=False,
            object_store_memory=_OBJECT_STORE_BYTES,
            log_to_driver=False,
            logging_level=logging.ERROR,
            _temp_dir=home,
        )


def _join(stack: ExitStack, address: str) -> None:
    import ray

    stack.callback(ray.shutdown)
    try:
        ray.init(address=address, log_to_driver=False, logging_level=logging.ERROR)
    except (ConnectionError, ValueError, RuntimeError, ray.exceptions.RayError) as error:
        raise InputRefused(f"The Ray cluster at {address} cannot be joined: {error}") from None


@cache
def _process_token() -> str:
    """Ray reads the token once in a process, so a second session must use the same one."""
    return secrets.token_hex(32)
