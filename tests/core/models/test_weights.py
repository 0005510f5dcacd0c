"""The hub here is a stand-in on loopback, reached through the real client."""

import hashlib
import json
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pytest
from huggingface_hub import constants

from perbite_core.errors import PerBiteError
from perbite_core.models.weights import Weights

COMMIT = "ab" * 20
FILES = {"config.json": b"{}", "a.safetensors": b"first", "b.safetensors": b"second", "x.pt": b"x"}


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        path = urlsplit(self.path).path
        self.server.requests.append((self.command, path, self.headers["User-Agent"]))
        status, code = self.server.refusal if self.server.refused in path else (200, "")
        if "/resolve/" in path:
            body = FILES[path.rsplit("/", 1)[1]]
        elif "/tree/" in path:
            entries = [
                {"type": "file", "path": name, "size": len(data), "oid": self.tag(data)}
                for name, data in FILES.items()
            ]
            body = json.dumps(entries).encode()
        else:
            siblings = [{"rfilename": name} for name in FILES]
            body = json.dumps({"id": "lab/model", "sha": COMMIT, "siblings": siblings}).encode()
        self.send_response(status)
        self.send_header("X-Error-Code", code)
        self.send_header("X-Repo-Commit", COMMIT)
        self.send_header("ETag", self.tag(body))
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET

    @staticmethod
    def tag(data):
        return hashlib.sha1(data).hexdigest()

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.requests, server.refused, server.refusal = [], "", (200, "")
        endpoint = f"http://127.0.0.1:{server.server_port}"
        template = endpoint + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "ENDPOINT", endpoint)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def downloads(hub):
    paths = [path for method, path, _ in hub.requests if method == "GET" and "/resolve/" in path]
    return sorted(path.rsplit("/", 1)[1] for path in paths)


@pytest.mark.parametrize("files", [("a.safetensors", "b.safetensors"), ("*.safetensors",)])
def test_only_what_is_missing_is_downloaded_and_then_the_hub_is_left_alone(hub, files):
    weights = Weights("lab/model", files=files)
    assert weights.on_disk() is None
    assert hub.requests == []

    hub.refused, hub.refusal = "b.safetensors", (404, "EntryNotFound")
    Weights("lab/model", files=("a.safetensors",)).fetch()
    with pytest.raises(PerBiteError):
        weights.fetch()
    assert weights.on_disk() is None

    hub.refusal = (200, "")
    hub.requests.clear()
    folder = weights.fetch()
    assert (folder / "b.safetensors").read_bytes() == b"second"
    assert downloads(hub) == ["b.safetensors"]
    assert not any("torch" in agent or "agent" in path for _, path, agent in hub.requests)

    hub.requests.clear()
    assert weights.fetch() == weights.on_disk() == folder
    assert weights.resolved_revision() == COMMIT
    assert Weights("lab/model", COMMIT, files).on_disk() == folder
    assert hub.requests == []


@pytest.mark.parametrize(
    ("refused", "refusal", "advice"),
    [
        ("/resolve/", (401, "GatedRepo"), "Request it at .*lab/model.*hf auth login"),
        ("/resolve/", (403, ""), "Request it at"),
        ("", (401, "RepoNotFound"), "neither a folder here nor a model"),
        ("", (404, "RevisionNotFound"), "no revision 'main'"),
    ],
)
def test_a_refusal_says_what_to_do(hub, refused, refusal, advice):
    hub.refused, hub.refusal = refused, refusal
    with pytest.raises(PerBiteError, match=advice):
        Weights("lab/model", files=("config.json",)).fetch()


def test_being_offline_says_what_to_do(hub, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(PerBiteError, match="perbite fetch"):
        Weights("lab/model").fetch()
    assert hub.requests == []


def test_a_file_that_the_repository_lacks_is_named(hub):
    with pytest.raises(PerBiteError, match=r"lack model\.safetensors"):
        Weights("lab/model").fetch()


def test_a_local_fingerprint_follows_the_files(tmp_path):
    weights = Weights(str(tmp_path), files=("*.pt",))
    with pytest.raises(PerBiteError, match=r"lack \*\.pt"):
        weights.fetch()
    (tmp_path / "model.pt").write_bytes(b"one")
    first = weights.resolved_revision()
    (tmp_path / "notes.txt").write_text("unrelated")
    assert weights.resolved_revision() == first
    (tmp_path / "model.pt").write_bytes(b"other")
    assert weights.resolved_revision() != first


def test_asking_what_a_model_needs_imports_nothing_heavy():
    script = (
        "import sys; from perbite_core.models.large_specs import HunyuanSpec\n"
        "spec = HunyuanSpec(variant='2.1'); spec.missing_software()\n"
        "spec.weight_sources()[0].on_disk()\n"
        "print({'torch', 'numpy', 'huggingface_hub.hf_api'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"
