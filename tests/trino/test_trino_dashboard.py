"""The dashboard's routes return the same responses on DuckDB and on Trino, for every role."""

import contextlib

import pytest
from support.advised_history import generate_runs, install_advised_history
from support.dashboard import ORG_MAPPING, PROXY_SECRET, configure_site, run_server
from support.program import Jobfit
from support.site_history import generate_site_history, ingest_site_history

ATTEMPTS = generate_site_history(seed=2)
PERIOD = {"since": "2026-02-01", "until": "2026-03-01"}
SORT_COLUMNS = ["job_id", "name", "-verdict", "-end_time", "-cpu_efficiency", "-peak_bytes"]
REQUESTS = [
    ("root", "rollup", {"days": 30}),
    ("root", "rollup", {"by": "host", **PERIOD}),
    ("max", "rollup", {"by": "name", **PERIOD}),
    ("root", "changes", PERIOD),
    ("max", "changes", PERIOD),
    ("root", "jobs", {"host": "east3", "offset": 2, "limit": 20}),
    ("root", "jobs", {"sort": "name", "after": '["a",1,1,null,null]', "limit": 20}),
    ("max", "jobs", {"q": "FOLD", "limit": 20}),
    ("cy", "jobs", {"only": "failed"}),
    ("root", "jobs", {"q": "1010.batch"}),
    *(("root", "jobs", {"sort": column, "limit": 20, **PERIOD}) for column in SORT_COLUMNS),
    ("root", "job_summary", {"only": "failed"}),
    ("cy", "failures", PERIOD),
    ("root", "impact", {"until": "2026-04-01"}),
    ("max", "impact", PERIOD),
    ("root", "job", {"id": 5000}),
]


def flatten_json(value, path=""):
    if isinstance(value, dict | list):
        for key, child in value.items() if isinstance(value, dict) else enumerate(value):
            yield from flatten_json(child, f"{path}/{key}")
    else:
        yield path, value


@pytest.fixture(scope="module")
def servers(tmp_path_factory, trino):
    """Yield a server on DuckDB and one on Trino, for the same store."""
    jobfit = Jobfit(tmp_path_factory.mktemp("dashboard"))
    install_advised_history(jobfit, generate_runs(seed=1))
    ingest_site_history(jobfit, ATTEMPTS)
    jobfit("run", "--", "sleep", 0.2, env={"SLURM_JOB_ID": "5000", "SLURM_MEM_PER_NODE": "64"})
    jobfit("ingest")
    jobfit.env["TZ"] = "Europe/Berlin"
    (jobfit.directory / "teams").write_text(ORG_MAPPING)
    (jobfit.directory / "secret").write_text(PROXY_SECRET)
    (jobfit.directory / "secret").chmod(0o600)
    with contextlib.ExitStack() as stack:
        clients = []
        for settings in ({}, trino | {"schema": "dashboard"}):
            lines = [f'trino.{key} = "{value}"' for key, value in settings.items()]
            lines += ['serve.proxy_secret_file = "secret"', "serve.query_seconds = 300"]
            configure_site(jobfit, "\n".join(lines))
            clients.append(stack.enter_context(run_server(jobfit)))
        yield clients


def compare_responses(servers, viewer, route, parameters):
    """Assert that both servers respond alike, and return the response."""
    expected, actual = (server.get_json(route, viewer, **parameters) for server in servers)
    assert dict(flatten_json(actual)) == pytest.approx(
        dict(flatten_json(expected)), rel=1e-8, abs=1e-9
    )
    return actual


@pytest.mark.parametrize(("viewer", "route", "parameters"), REQUESTS, ids=str)
def test_response_matches_duckdb(servers, viewer, route, parameters):
    assert compare_responses(servers, viewer, route, parameters)


@pytest.mark.parametrize("state", ["COMPLETED", "OUT_OF_MEMORY", "REQUEUED", "TIMEOUT"])
def test_job_page_matches_duckdb_and_hides_other_users(servers, state):
    attempt = next(attempt for attempt in ATTEMPTS if attempt.state == state)
    parameters = {"id": attempt.job_id, "cluster": attempt.cluster, "start": attempt.start}
    details = compare_responses(servers, attempt.user, "job", parameters)
    assert attempt.name in dict(flatten_json(details)).values()
    assert servers[1].request_api("job", "fay", **parameters)[0] == 404


def test_guard_actions_match_duckdb(servers):
    assert compare_responses(servers, "root", "actions", {}) == []
