import subprocess
import sys
from contextlib import contextmanager

import pytest


@pytest.fixture
def serving():
    """Runs `perbite review`, and gives the address that it prints."""

    @contextmanager
    def serving(run):
        command = [sys.executable, "-m", "perbite_tui", "review", run]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                yield server.stdout.readline().strip()
            finally:
                server.terminate()
        assert server.returncode == 0

    return serving
