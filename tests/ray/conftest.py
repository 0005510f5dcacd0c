import tempfile
from pathlib import Path

import pytest

from tests.ray.clusters import Cluster
from tests.ray.lab import Lab


@pytest.fixture
def lab(tmp_path):
    lab = Lab(tmp_path)
    yield lab
    lab.end_processes()


@pytest.fixture(scope="session")
def cluster():
    # Ray's socket paths are too long for pytest's own temporary folders.
    with tempfile.TemporaryDirectory(prefix="pb", dir="/tmp", ignore_cleanup_errors=True) as home:
        cluster = Cluster(Path(home))
        yield cluster
        cluster.end()
