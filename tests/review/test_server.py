"""Whom the page answers, and with what."""

import json
from http.client import HTTPConnection
from urllib.parse import urlsplit

import psutil
import pytest

from perbite_core import query
from perbite_core.review.desk import Desk
from perbite_tui.review.server import Review, application
from tests.stored_runs import add_files, files_of, finished_run, meal


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    lines = meal("a", {"rice": (200, 100)}, true_weight_g=123.0, **files_of(100))
    add_files(run := finished_run(tmp_path_factory.mktemp("outer") / "run", lines), 100)
    (run.path.parent / "private.png").write_text("private")
    (run.items / "link.png").symlink_to(run.path.parent / "private.png")
    return run


@pytest.fixture(scope="module")
def client(run):
    desk = Desk(run)
    return application(desk, Review(desk), "secret").test_client()


@pytest.mark.parametrize("path", ["/", "/file/items/photo.png", "/meal", "/decide"])
@pytest.mark.parametrize(
    ("token", "headers"),
    [
        ("", {}),
        ("secreté", {}),
        ("secret", {"Host": "example.test"}),
        ("secret", {"Host": "localhost.example.test"}),
        ("secret", {"Origin": "http://example.test"}),
        ("secret", {"Origin": "http://localhost:1"}),
        ("secret", {"Origin": "null"}),
    ],
)
def test_a_request_without_the_token_or_from_elsewhere_is_refused(
    run, client, path, token, headers
):
    method = "POST" if path in ("/meal", "/decide") else "GET"
    body = {"item": "a", "decision": "accept"}
    answer = client.open(
        path, method=method, query_string={"token": token}, headers=headers, json=body
    )
    assert answer.status_code in (400, 403)
    assert not run.review_log.exists()


@pytest.mark.parametrize(
    "name",
    ["../private.png", "%2e%2e/private.png", "items/link.png", "perbite-run.json", "a%00.png"],
)
def test_only_the_runs_own_pictures_are_served(client, name):
    assert client.get("/file/items/photo.png?token=secret").status_code == 200
    assert client.get(f"/file/{name}?token=secret").status_code == 404


def test_the_page_may_load_nothing_from_elsewhere_and_shows_no_truth(client):
    page = client.get("/?token=secret", headers={"Host": "127.0.0.1:9000"})
    assert "default-src 'none'" in page.headers["Content-Security-Policy"]
    assert "://" not in page.text
    shown = client.post("/meal?token=secret", json={})
    assert (shown.json["meal"]["item"], "123" in shown.text) == ("a", False)
    assert client.post("/decide?token=secret", data="[").status_code == 400


def test_the_command_listens_on_loopback_and_publishes_when_it_ends(tmp_path, serving):
    run = finished_run(tmp_path, meal("a", {"rice": (200, 100)}))
    with serving(run.path) as address:
        parts = urlsplit(address)
        (server,) = (one for one in psutil.Process().children() if "review" in one.cmdline())
        assert [one.laddr for one in server.net_connections()] == [("127.0.0.1", parts.port)]
        link = HTTPConnection(parts.netloc)
        link.request(
            "POST", f"/decide?{parts.query}", json.dumps({"item": "a", "decision": "all_eaten"})
        )
        assert link.getresponse().status == 200
    moved = run.results.rename(tmp_path / "alone.duckdb")
    run.review_log.unlink()
    assert query(moved, "SELECT consumed_ml FROM intake").rows == [(200,)]
