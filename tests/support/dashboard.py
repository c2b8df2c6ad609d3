"""Runs `jobfit serve`, and populates a store with a small synthetic site."""

import contextlib
import http.client
import json
import subprocess
from urllib.parse import parse_qs, urlencode, urlsplit

from support.accounting import DAY, HOUR, START_OF_2026, format_job, ingest_jobs
from support.polling import wait_until

PROXY_SECRET = "known-only-to-the-proxy"
INJECTION_NAMES = ["</script><script>alert(1)</script>", "'; DROP TABLE jobs; --", "=1+1"]

# dee uses the physics account but is mapped to Arts: a user entry overrides an account entry.
ORG_MAPPING = """
ann, Science/Biology
account:physics, Science/Physics
group:poets, Arts
dee, Arts
fay, Science fiction
"""
JOB_FIELDS_BY_USER = {
    "ann": {"account": "bio", "hosts": "n1"},
    "bob": {"account": "physics", "hosts": "n[2-3]", "nodes": 2},
    "cy": {"account": "verse", "group": "poets", "hosts": "n4"},
    "dee": {"account": "physics", "hosts": "n5"},
    "fay": {"account": "novels", "hosts": "n6"},
}


def get_first_job_id(user):
    return 1000 * (list(JOB_FIELDS_BY_USER).index(user) + 1)


def populate_site(jobfit, start=START_OF_2026, extra_config=""):
    """Ingest 20 daily jobs per user that request 64 GiB and use 2 GiB. ann also has three jobs
    with INJECTION_NAMES, and cy three OOM kills. max manages Science; root is an administrator."""
    jobs = [
        format_job(
            get_first_job_id(user) + day,
            start=start + day * DAY,
            name=f"{user}-work",
            user=user,
            request="64G",
            **fields,
        )
        for user, fields in JOB_FIELDS_BY_USER.items()
        for day in range(20)
    ]
    last_start = start + 19 * DAY + HOUR
    for index, name in enumerate(INJECTION_NAMES):
        jobs.append(
            format_job(1900 + index, start=last_start, name=name, **JOB_FIELDS_BY_USER["ann"])
        )
        oom_fields = {
            "state": "OUT_OF_MEMORY",
            "request": "4G",
            "peak": "4G",
            **JOB_FIELDS_BY_USER["cy"],
        }
        jobs.append(
            format_job(3900 + index, start=last_start, name="cy-épique", user="cy", **oom_fields)
        )
    ingest_jobs(jobfit, *jobs)
    (jobfit.directory / "teams").write_text(ORG_MAPPING)
    (jobfit.directory / "secret").write_text(PROXY_SECRET + "\n")
    (jobfit.directory / "secret").chmod(0o600)
    configure_site(jobfit, extra_config)


def configure_site(jobfit, extra_config):
    jobfit.write_config(
        'report.org = "teams"\naccess.administrators = ["root"]\n'
        f'access.managers = ["max = Science"]\n{extra_config}\n'
    )


class DashboardClient:
    def __init__(self, url):
        self.url = url
        self.port = urlsplit(url).port
        self.token = parse_qs(urlsplit(url).query).get("token", [None])[0]

    def send_request(self, target, headers=(), method="GET", body=None):
        """Return the status code, body and headers of the response."""
        with contextlib.closing(
            http.client.HTTPConnection("127.0.0.1", self.port, 60)
        ) as connection:
            connection.putrequest(
                method, target, skip_host=any(name == "Host" for name, _ in headers)
            )
            for name, value in headers:
                connection.putheader(name, value)
            connection.endheaders(body)
            response = connection.getresponse()
            return response.status, response.read().decode(), response.headers

    def request_api(self, route, viewer=None, **parameters):
        proxy_headers = [("X-Jobfit-Proxy-Secret", PROXY_SECRET), ("X-Remote-User", viewer)]
        headers = proxy_headers if viewer else [("Authorization", f"Bearer {self.token}")]
        return self.send_request(f"/api/{route}?{urlencode(parameters)}", headers)[:2]

    def get_json(self, route, viewer=None, **parameters):
        status, text = self.request_api(route, viewer, **parameters)
        assert status == 200, text
        return json.loads(text)


@contextlib.contextmanager
def run_server(jobfit, **process_options):
    with jobfit.start_process(
        "serve", "--port", 0, stdout=subprocess.PIPE, text=True, **process_options
    ) as process:
        try:
            url = process.stdout.readline().strip()
            assert url, "jobfit serve exited without printing its URL"
            yield DashboardClient(url)
        finally:
            process.terminate()


def fetch_backtest(server, viewer=None, **parameters):
    """Return the response of /api/predictor, once its replay has ended."""
    return wait_until(
        lambda: (
            (response := server.get_json("predictor", viewer, **parameters))["replay"] and response
        ),
        timeout_seconds=120,
    )
