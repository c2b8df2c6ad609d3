"""The routes of `serve`, and their access control."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.accounting import DAY, START_OF_2026, format_job, generate_jobs, ingest_jobs
from support.dashboard import (
    INJECTION_NAMES,
    JOB_FIELDS_BY_USER,
    PROXY_SECRET,
    DashboardClient,
    get_first_job_id,
    populate_site,
    run_server,
)
from support.polling import wait_until
from support.program import ROOT, Jobfit

ROUTES = [
    "site",
    "rollup",
    "changes",
    "jobs",
    "job_summary",
    "job",
    "failures",
    "actions",
    "predictor",
    "now",
]
PATHS = ["/", *(f"/api/{route}" for route in ROUTES)]
VISIBLE_USERS_BY_VIEWER = {
    "root": set(JOB_FIELDS_BY_USER),
    "max": {"ann", "bob"},
    "cy": {"cy"},
    "%72oot": set(),
    "x' OR ''='": set(),
}


@pytest.fixture(scope="module")
def personal_server(tmp_path_factory):
    jobfit = Jobfit(tmp_path_factory.mktemp("personal"))
    populate_site(jobfit)
    with run_server(jobfit) as server:
        yield server


@pytest.fixture(scope="module")
def site_server(tmp_path_factory):
    jobfit = Jobfit(tmp_path_factory.mktemp("site"))
    populate_site(
        jobfit, extra_config='serve.proxy_secret_file = "secret"\nserve.hosts = ["hpc.test"]'
    )
    with run_server(jobfit) as server:
        yield server


def get_row_keys(rollup):
    return {row["key"] for row in rollup["rows"]}


@pytest.mark.parametrize("path", PATHS)
def test_every_route_requires_token_and_allowed_host(personal_server, path):
    assert personal_server.url.startswith("http://127.0.0.1:")
    valid_target = f"{path}?id=1000&token={personal_server.token}"
    status, _, headers = personal_server.send_request(valid_target)
    assert status == 200
    assert "default-src 'none'" in headers["Content-Security-Policy"]
    assert personal_server.send_request(valid_target, [("Host", "localhost:1")])[0] == 200
    assert (
        personal_server.send_request(valid_target, [("Host", "localhost.example.test")])[0] == 403
    )
    assert personal_server.send_request(valid_target[:-1])[0] == 401
    assert (
        personal_server.send_request(
            path, [("X-Remote-User", "root"), ("X-Jobfit-Proxy-Secret", "")]
        )[0]
        == 401
    )


@pytest.mark.parametrize("path", PATHS)
def test_identity_header_requires_proxy_secret(site_server, path):
    target, root_header, secret_header_name = (
        f"{path}?id=1000",
        ("X-Remote-User", "root"),
        "X-Jobfit-Proxy-Secret",
    )
    assert (
        site_server.send_request(
            target, [root_header, (secret_header_name, PROXY_SECRET), ("Host", "hpc.test")]
        )[0]
        == 200
    )
    assert site_server.send_request(target, [root_header])[0] == 403
    assert (
        site_server.send_request(
            target, [root_header, (secret_header_name, PROXY_SECRET[:-1] + "!")]
        )[0]
        == 403
    )
    assert site_server.send_request(f"{target}&token={PROXY_SECRET}", [root_header])[0] == 403
    assert site_server.send_request(target, [(secret_header_name, PROXY_SECRET)])[0] == 401
    assert (
        site_server.send_request(
            target, [root_header, ("X-Remote-User", "cy"), (secret_header_name, PROXY_SECRET)]
        )[0]
        == 401
    )


@pytest.mark.parametrize("viewer", VISIBLE_USERS_BY_VIEWER)
def test_every_route_is_filtered_by_viewer_role(site_server, viewer):
    visible_users = VISIBLE_USERS_BY_VIEWER[viewer]
    assert get_row_keys(site_server.get_json("rollup", viewer, by="user")) == visible_users
    assert {
        row["user"] for row in site_server.get_json("jobs", viewer, limit=1000)
    } == visible_users
    assert {row["user"] for row in site_server.get_json("changes", viewer)} == visible_users
    replay = wait_until(lambda: site_server.get_json("predictor", viewer)["replay"])
    assert {row["user"] for row in replay["rows"]} == visible_users
    for user, fields in JOB_FIELDS_BY_USER.items():
        job_id, is_visible = get_first_job_id(user), user in visible_users
        assert site_server.request_api("job", viewer, id=job_id)[0] == (200 if is_visible else 404)
        for job_filter in [{"q": user}, {"q": job_id}, {"user": user}, {"name": f"{user}-work"}]:
            assert bool(site_server.get_json("jobs", viewer, **job_filter)) == is_visible
        host = fields["hosts"].replace("[2-3]", "3")
        assert bool(site_server.get_json("jobs", viewer, host=host)) == is_visible
        assert (
            host in get_row_keys(site_server.get_json("rollup", viewer, by="host"))
        ) == is_visible
    assert get_row_keys(
        site_server.get_json("rollup", viewer, by="user", unit="Arts")
    ) == visible_users & {"cy", "dee"}


def test_unauthorized_job_is_indistinguishable_from_missing_job(site_server):
    assert site_server.request_api("job", "cy", id=1000) == site_server.request_api(
        "job", "cy", id=999_999
    )


def test_rollup_drills_down_one_level(personal_server):
    assert get_row_keys(personal_server.get_json("rollup")) == {
        "Science",
        "Arts",
        "Science fiction",
    }
    assert get_row_keys(personal_server.get_json("rollup", unit="Science")) == {
        "Science/Biology",
        "Science/Physics",
    }
    assert get_row_keys(personal_server.get_json("rollup", unit="Science/Physics")) == {"bob-work"}
    assert get_row_keys(personal_server.get_json("rollup", account="physics")) == {"bob", "dee"}
    assert get_row_keys(personal_server.get_json("rollup", user="ann")) == {
        "ann-work",
        *INJECTION_NAMES,
    }


def test_period_is_whole_days_and_compared_with_previous_period(personal_server):
    week = personal_server.get_json("rollup", user="bob", days=7)
    assert week["since"] == START_OF_2026 + 13 * DAY
    assert [day["wasted_gib_hours"] for day in week["series"]] == pytest.approx([62] * 7)
    assert week["before"]["jobs"] == 6  # The last day is only two hours old.
    assert personal_server.get_json("rollup", days=30)["before"] is None
    two_days = personal_server.get_json(
        "rollup", user="bob", since="2026-01-02", until="2026-01-04"
    )
    assert two_days["total"]["jobs"] == 2


def test_rollup_totals_match_report(jobfit):
    ingest_jobs(jobfit, *generate_jobs(range(1, 600)))
    with run_server(jobfit) as server:
        for group_key in ["user", "account", "host", "name"]:
            rollup = server.get_json("rollup", by=group_key)
            for metric in ["jobs", "wasted_gib_hours", "memory_kills"]:
                reported = {
                    row[group_key]: row[metric]
                    for row in jobfit.run_json("report", "--by", group_key)
                }
                assert {row["key"]: row[metric] for row in rollup["rows"]} == pytest.approx(
                    reported
                )
                assert sum(day[metric] for day in rollup["series"]) == pytest.approx(
                    rollup["total"][metric]
                )


def test_jobs_are_sorted_paginated_and_filtered_by_injection_names(personal_server):
    assert [
        job_row["job_id"]
        for job_row in personal_server.get_json("jobs", sort="job_id", offset=1, limit=2)
    ] == [
        "1001",
        "1002",
    ]
    assert {job_row["name"] for job_row in personal_server.get_json("jobs", only="killed")} == {
        "cy-épique"
    }
    for name in INJECTION_NAMES:
        assert [job_row["name"] for job_row in personal_server.get_json("jobs", name=name)] == [
            name
        ]
        assert personal_server.get_json("jobs", q=name) == personal_server.get_json(
            "jobs", name=name
        )
        assert personal_server.get_json("jobs", host=name) == []


def test_job_route_matches_why_verdict_and_advice(jobfit):
    populate_site(jobfit)
    with run_server(jobfit) as server:
        page, [explanation] = server.get_json("job", id=3900), jobfit.run_json("why", 3900)
    assert (page["verdict"], page["advice"]) == ("out_of_memory", explanation["advice"])
    assert {run["job_id"] for run in page["other_runs"]} == {"3901", "3902"}


@pytest.mark.parametrize("name", ["days", "since", "by", "sort", "only", "limit", "offset"])
def test_invalid_parameter_is_named_in_error(personal_server, name):
    for value in ["1; DROP", "-99999999999999999999"]:
        status, text = personal_server.request_api("jobs", **{name: value})
        assert (status, text.startswith(name)) == (400, True)


def test_write_methods_long_uris_and_unknown_routes_are_rejected(personal_server):
    assert (
        personal_server.send_request(f"/api/jobs?token={personal_server.token}", method="DELETE")[0]
        == 405
    )
    assert personal_server.request_api("jobs", name="x" * 9000)[0] == 414
    assert personal_server.request_api("nothing")[0] == 404


def test_query_timeout_returns_503(jobfit):
    populate_site(jobfit, extra_config="serve.query_seconds = 0.0001")
    with run_server(jobfit) as server:
        status, text = server.request_api("rollup")
    assert (status, "shorter period" in text) == (503, True)


def test_new_jobs_appear_during_concurrent_requests(jobfit):
    with run_server(jobfit) as server, ThreadPoolExecutor(20) as clients:
        assert server.get_json("rollup", days=30)["total"]["jobs"] == 0
        version = server.get_json("site")["version"]
        responses = [
            clients.submit(server.request_api, "jobs", limit=limit) for limit in range(1, 60)
        ]
        ingest_jobs(jobfit, format_job(1))
        assert len(server.get_json("jobs")) == 1
        jobfit("run", "--name", "fresh", "--", "true")
        assert server.get_json("jobs")[0]["name"] == "fresh"
        assert server.get_json("site")["version"] != version
        assert {response.result()[0] for response in responses} == {200}


def test_unsafe_settings_and_occupied_port_are_rejected(jobfit, personal_server):
    assert "in use" in jobfit("serve", "--port", personal_server.port, expected_status=1).stderr
    (jobfit.directory / "secret").write_text(PROXY_SECRET)
    (jobfit.directory / "secret").chmod(0o644)
    for settings, expected_error in [
        ('serve.proxy_secret_file = "secret"', "chmod"),
        ('serve.address = "127.0.0.2"', "needs serve.proxy_secret_file"),
        ('access.managers = ["max = Nowhere"]', "no unit Nowhere"),
    ]:
        jobfit.write_config(settings)
        assert expected_error in jobfit("serve", "--port", 0, expected_status=1, timeout=30).stderr


def test_html_option_preserves_stdout_inputs_and_exit_status(jobfit):
    populate_site(jobfit)
    assert jobfit("why", 3900, "--html", "a.html").stdout == jobfit("why", 3900).stdout
    assert json.dumps("3900") in (jobfit.directory / "a.html").read_text()
    assert "overwrite" in jobfit("why", "dump.txt", "--html", "dump.txt", expected_status=1).stderr
    assert (
        "absent"
        in jobfit(
            "run", "--html", "absent/a.html", "--", "sh", "-c", "exit 7", expected_status=7
        ).stderr
    )


def test_demo_labels_generated_history_and_measures_real_workloads():
    command = [sys.executable, ROOT / "tools/demo.py", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as demo:
        try:
            server = DashboardClient(demo.stdout.readline().strip())
            assert "generated" in server.get_json("site")["title"]
            assert len({row["user"] for row in server.get_json("changes") if row["directive"]}) == 5
            assert len(server.get_json("jobs", only="measured")) == 4
        finally:
            demo.terminate()
