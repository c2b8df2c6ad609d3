"""Protocol failures, injected by a fake Trino server. tests/trino uses a real server."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

COLUMNS = [{"name": "n", "type": "bigint"}]
DISCONNECT = (0, "")


@pytest.fixture
def trino(jobfit):
    """Serves `trino.responses` in order for "SELECT n", and an empty result for other queries."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            if self.rfile.read(int(self.headers["Content-Length"])) == b"SELECT n":
                self.do_GET()
            else:
                self.write_response(200, {"id": "q"})

        def do_GET(self):
            server.request_paths.append(self.path)
            self.write_response(*server.responses.pop(0))

        def write_response(self, status, body):
            if (status, body) == DISCONNECT:
                return
            self.send_response(status)
            self.end_headers()
            self.wfile.write((body if isinstance(body, str) else json.dumps(body)).encode())

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url, server.request_paths = f"http://127.0.0.1:{server.server_port}", []
        jobfit.write_config(f'trino.url = "{server.url}/"')
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_next_uri_is_followed_and_transient_failures_are_retried(jobfit, trino):
    trino.responses = [
        (503, "busy"),
        (200, {"id": "q", "nextUri": f"{trino.url}/1"}),
        (429, ""),
        DISCONNECT,
        (200, {"id": "q", "nextUri": f"{trino.url}/2", "columns": COLUMNS, "data": [[1], [2]]}),
        (502, ""),
        (200, {"id": "q", "columns": COLUMNS, "data": [[None]]}),
    ]
    assert jobfit.run_json("sql", "SELECT n") == [{"n": 1}, {"n": 2}, {"n": None}]
    assert trino.request_paths == ["/v1/statement"] * 2 + ["/1"] * 3 + ["/2"] * 2


def test_startup_errors_are_retried_only_before_first_row(jobfit, trino):
    no_nodes_response = (200, {"id": "q", "error": {"errorName": "NO_NODES_AVAILABLE"}})
    first_page = {"id": "q", "nextUri": f"{trino.url}/1", "columns": COLUMNS}
    trino.responses = [
        (200, {"id": "q", "error": {"errorName": "SERVER_STARTING_UP"}}),
        (200, first_page),
        no_nodes_response,
        (200, {"id": "q", "columns": COLUMNS, "data": [[1]]}),
    ]
    assert jobfit("sql", "--csv", "SELECT n").stdout.split() == ["n", "1"]
    trino.responses = [(200, first_page | {"data": [[1]]}), no_nodes_response]
    assert "NO_NODES_AVAILABLE" in jobfit("sql", "SELECT n", expected_status=1).stderr


@pytest.mark.parametrize(
    ("response", "expected_error"),
    [
        ((200, {"id": "q", "error": {"message": "worker died"}}), "Trino: worker died"),
        ((500, "broken"), "status 500: broken"),
        ((401, ""), "trino.password_file"),
        ((200, "<html>"), "invalid Trino response"),
        ((200, {"id": "q", "columns": COLUMNS, "data": [[]]}), "invalid Trino response"),
    ],
)
def test_failure_on_later_page_is_an_error(jobfit, trino, response, expected_error):
    trino.responses = [(200, {"id": "q", "nextUri": f"{trino.url}/1"}), response]
    assert expected_error in jobfit("sql", "SELECT n", expected_status=1).stderr


def test_password_is_never_sent_without_tls(jobfit, trino):
    (jobfit.directory / "password").write_text("secret\n")
    jobfit.write_config(f'[trino]\nurl = "{trino.url}"\npassword_file = "password"')
    assert "must be https" in jobfit("sql", "SELECT n", expected_status=1).stderr
    assert trino.request_paths == []
