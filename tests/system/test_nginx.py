"""The dashboard behind a real nginx with basic authentication, configured as the docs say.

The server runs as the owner of a shared store, and a real agent reports each user's running job.
"""

import base64
import contextlib
import json
import os
import re
import socket
import subprocess
import time
from pathlib import Path
from urllib.parse import urlencode

import pytest
from support.accounting import DAY, format_job
from support.agent import Agent
from support.dashboard import PROXY_SECRET, DashboardClient, run_server
from support.fake_node import FakeNode
from support.polling import wait_until
from support.program import GIB, ROOT
from support.shared_store import ANN, BOB, OWNER, create_shared_site, make_credentials

CY, MANAGER, ADMINISTRATOR = 61003, 61004, 61005
USERS = [ANN, BOB, CY]
VISIBLE_USERS_BY_VIEWER = {ANN: {ANN}, MANAGER: {ANN, BOB}, ADMINISTRATOR: set(USERS)}
ROUTES = sorted(
    {
        route
        for source in ROOT.glob("src/server/*.cpp")
        for route in re.findall(r'"/api/(\w+)"', source.read_text())
    }
)
SITE_CONFIG = f"""
report.org = "teams"
access.administrators = ["{ADMINISTRATOR}"]
access.managers = ["{MANAGER} = Science"]
serve.proxy_secret_file = "secret"
nodes.sizes = ["count=4 cores=8 memory=128G"]
"""
NGINX_CONFIG = """
daemon off;
master_process off;
user root;
pid nginx.pid;
events {{}}
http {{
    access_log off;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .;
    scgi_temp_path .; uwsgi_temp_path .;
    server {{
        listen 127.0.0.1:{port};
        {location}
    }}
}}
"""


def get_job_id(uid, index):
    return (uid - OWNER) * 100 + index


def format_user_jobs(uid):
    """Return 20 oversized jobs and a memory kill, whose name, account and host contain `uid`."""
    fields = {"user": uid, "account": f"account{uid}", "hosts": f"host{uid}", "name": f"work{uid}"}
    start = int(time.time()) - 22 * DAY
    kill_fields = {"state": "OUT_OF_MEMORY", "request": "1G", "peak": "1G", "name": f"kill{uid}"}
    return [
        format_job(get_job_id(uid, day), start=start + day * DAY, request="64G", **fields)
        for day in range(20)
    ] + [format_job(get_job_id(uid, 20), start=start + 21 * DAY, **fields | kill_fields)]


def read_documented_location(server_port):
    [location] = re.findall(r"```nginx\n(.*?)```", (ROOT / "docs/dashboard.md").read_text(), re.S)
    for documented, actual in [
        ("8470", str(server_port)),
        ("the secret", PROXY_SECRET),
        ("/etc/nginx/jobfit.htpasswd", "htpasswd"),
    ]:
        assert documented in location
        location = location.replace(documented, actual)
    return location


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextlib.contextmanager
def run_nginx(directory, server_port):
    tool_prefix = subprocess.check_output([ROOT / "dev", "tool", "nginx"], text=True).strip()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    location = read_documented_location(server_port)
    (directory / "nginx.conf").write_text(NGINX_CONFIG.format(port=port, location=location))
    (directory / "htpasswd").write_text(
        "".join(f"{uid}:{{PLAIN}}password{uid}\n" for uid in VISIBLE_USERS_BY_VIEWER)
    )
    command = [Path(tool_prefix) / "sbin/nginx", "-p", directory, "-c", "nginx.conf", "-e", "log"]
    with subprocess.Popen(command) as process:
        try:
            wait_until(lambda: process.poll() is not None or is_listening(port))
            assert process.poll() is None, (directory / "log").read_text()
            yield DashboardClient(f"http://127.0.0.1:{port}/")
        finally:
            process.terminate()


class Deployment:
    def __init__(self, site, server, proxy):
        self.site, self.server, self.proxy = site, server, proxy

    def send_request(self, viewer, path, headers=(), password=None):
        credentials = f"{viewer}:{password or f'password{viewer}'}".encode()
        authorization = ("Authorization", f"Basic {base64.b64encode(credentials).decode()}")
        return self.proxy.send_request(f"/jobfit/{path}", [authorization, *headers])[:2]

    def get_json(self, viewer, route, **parameters):
        status, text = self.send_request(viewer, f"api/{route}?{urlencode(parameters)}")
        assert status == 200, text
        return json.loads(text)


@pytest.fixture(scope="module")
def deployment(tmp_path_factory):
    with create_shared_site() as site, contextlib.closing(FakeNode(site.jobfit.directory)) as node:
        jobfit, directory = site.jobfit, site.jobfit.directory
        (directory / "teams").write_text(f"{ANN}, Science/Biology\n{BOB}, Science\n{CY}, Arts\n")
        (directory / "secret").write_text(PROXY_SECRET)
        (directory / "secret").chmod(0o600)
        os.chown(directory / "secret", OWNER, -1)
        jobfit.write_config(SITE_CONFIG)
        site.ingest_jobs(*(job for uid in USERS for job in format_user_jobs(uid)))

        jobfit.install_fake_command("squeue", node.squeue_script)
        for uid in USERS:
            node.set_reservation(get_job_id(uid, 50), GIB, name=f"live{uid}", uid=uid)
            node.start_process(get_job_id(uid, 50), 2 * GIB, uid=uid)
        Agent(jobfit, node)
        for uid, job_count in [(OWNER, 3), *((uid, 1) for uid in USERS)]:
            wait_until(
                lambda uid=uid, job_count=job_count: (
                    site.run_json(uid, "top", "--cluster")["totals"]["measured_jobs"] == job_count
                )
            )
        with (
            run_server(jobfit, **make_credentials(OWNER)) as server,
            run_nginx(tmp_path_factory.mktemp("nginx"), server.port) as proxy,
        ):
            deployment = Deployment(site, server, proxy)
            wait_until(lambda: deployment.get_json(ANN, "predictor")["replay"])
            yield deployment


def find_mentioned_users(text):
    return {uid for uid in USERS if re.search(rf'["a-z ]{uid}\b', text)}


def list_parameter_sets(route):
    if route == "job":
        return [{"id": get_job_id(uid, 20)} for uid in USERS]
    return [{}, {"by": "host"}, {"unit": "Arts", "by": "name"}, {"user": CY}]


@pytest.mark.parametrize("viewer", VISIBLE_USERS_BY_VIEWER)
def test_every_route_shows_only_visible_users(deployment, viewer):
    assert {"site", "rollup", "jobs", "job", "now", "predictor"} <= set(ROUTES)
    wait_until(lambda: not deployment.get_json(viewer, "now")["is_pending"])
    mentioned_by_route = {route: set() for route in ROUTES}
    for route in ROUTES:
        for parameters in list_parameter_sets(route):
            status, text = deployment.send_request(viewer, f"api/{route}?{urlencode(parameters)}")
            assert status == 200 or (route, status) == ("job", 404), (route, text)
            mentioned_by_route[route] |= find_mentioned_users(text)
    visible_users = VISIBLE_USERS_BY_VIEWER[viewer]
    assert {route: users - visible_users for route, users in mentioned_by_route.items()} == {
        route: set() for route in ROUTES
    }
    for route in ["rollup", "changes", "jobs", "job", "now", "predictor"]:
        assert mentioned_by_route[route] == visible_users, route


def test_user_page_equals_user_command_line(deployment):
    site = deployment.site
    keys = ("job_id", "name", "needed_bytes", "over_bytes")
    page_jobs = wait_until(lambda: deployment.get_json(ANN, "now")["jobs"])
    for jobs in (site.run_json(ANN, "top", "--cluster")["jobs"], page_jobs):
        assert [[job[key] for key in keys] for job in jobs] == [["150", f"live{ANN}", 2 * GIB, GIB]]
    for path in ("live", f"spool/{BOB}/live"):
        assert not site.try_shell_command(ANN, f"cat {site.store}/{path}/{os.uname().nodename}")
    [row] = site.run_json(ANN, "report", "--name", f"work{ANN}")
    total = deployment.get_json(ANN, "rollup", name=f"work{ANN}")["total"]
    assert (total["jobs"], total["wasted_gib_hours"]) == (row["jobs"], row["wasted_gib_hours"])


def test_requests_without_valid_password_are_rejected(deployment):
    for path in ["", *(f"api/{route}" for route in ROUTES)]:
        assert deployment.proxy.send_request(f"/jobfit/{path}")[0] == 401
        assert deployment.send_request(ADMINISTRATOR, path, password="wrong")[0] == 401
    status, page = deployment.send_request(ANN, "")
    assert status == 200 and "<title>" in page


@pytest.mark.parametrize("header_name", ["X-Remote-User", "x-remote-user", "X_Remote_User"])
def test_forged_user_header_is_ignored(deployment, header_name):
    forged_headers = [(header_name, ADMINISTRATOR), ("X-Jobfit-Proxy-Secret", "forged")]
    site_info = json.loads(deployment.send_request(ANN, "api/site", forged_headers)[1])
    assert (site_info["viewer"], site_info["role"]) == (str(ANN), "user")
    jobs_text = deployment.send_request(ANN, "api/jobs", forged_headers)[1]
    assert find_mentioned_users(jobs_text) == {ANN}
    assert deployment.proxy.send_request("/jobfit/api/jobs", forged_headers)[0] == 401
    assert deployment.server.send_request("/api/jobs", forged_headers)[0] == 403
    assert not deployment.site.try_shell_command(ANN, "cat secret")
