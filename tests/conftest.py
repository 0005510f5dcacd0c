"""The environment that every Ray process of the tests inherits."""

import os
import secrets
from pathlib import Path

from hypothesis import settings

from perbite_ray.session import LOOPBACK_ONLY, QUIET

settings.register_profile("seeded", derandomize=True, deadline=None)
settings.load_profile("seeded")

ROOT = Path(__file__).parents[1]

os.environ |= QUIET | LOOPBACK_ONLY
os.environ |= {
    # Stand-in models reach the actors pickled, by the name of their module.
    "PYTHONPATH": os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")])),
    # Ray reads its token once in a process, so all the tests' clusters share one.
    "RAY_AUTH_MODE": "token",
    "RAY_AUTH_TOKEN": secrets.token_hex(32),
    # At Ray's usual priority, workers starve on a busy machine.
    "RAY_worker_niceness": "0",
}
