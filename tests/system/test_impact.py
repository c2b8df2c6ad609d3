"""`report --impact` and its route, against sums that are computed without jobfit."""

import csv
import io
import json
import os
from datetime import datetime

import pytest
from support.accounting import (
    DAY,
    HOUR,
    START_OF_2026,
    format_job,
    format_timestamp,
    ingest_jobs,
    run_query,
)
from support.advised_history import (
    EXPECTED_STATUSES,
    MAIL_TIME,
    REQUESTS_AFTER_MAIL,
    compute_freed_gib_hours,
    compute_net_gib_hours,
    compute_wasted_share,
    generate_runs,
    install_advised_history,
    is_caused_kill,
)
from support.browser import requires_chromium, run_browser_spec
from support.dashboard import ORG_MAPPING, PROXY_SECRET, configure_site, run_server
from support.program import GIB, Jobfit

RUNS = generate_runs(seed=1)
END_OF_TIME = START_OF_2026 + 100 * DAY


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    jobfit = Jobfit(tmp_path_factory.mktemp("advised"))
    install_advised_history(jobfit, RUNS)
    return jobfit


def approx(value):
    return pytest.approx(value, abs=1e-3)


@pytest.mark.parametrize(
    ("since", "until"),
    [(START_OF_2026, END_OF_TIME), (MAIL_TIME + 11 * DAY + 123, MAIL_TIME + 24 * DAY + HOUR)],
)
def test_figures_equal_independent_sums(site, since, until):
    period = ["--since", format_timestamp(since), "--until", format_timestamp(until)]
    impact = site.run_json("report", "--impact", *period)
    freed = {key: compute_freed_gib_hours(RUNS, *key, since, until) for key in REQUESTS_AFTER_MAIL}
    listed = {(row["user"], row["name"]): row["freed_gib_hours"] for row in impact["advice"]}
    assert len(listed) == len(impact["advice"])  # The reminder adds no row.
    assert {key: listed.get(key) for key in freed} == approx(freed)
    assert impact["mail"]["freed_gib_hours"] == approx(sum(filter(None, freed.values())))

    for cohort, is_recipient in zip(impact["cohorts"], [True, False], strict=True):
        before = compute_wasted_share(RUNS, is_recipient, MAIL_TIME - 30 * DAY, MAIL_TIME)
        after = compute_wasted_share(RUNS, is_recipient, max(since, MAIL_TIME), until)
        assert cohort["before_wasted_share"] == approx(before)
        assert cohort["after_wasted_share"] == approx(after)
        for day in impact["trend"]:
            start = datetime.fromisoformat(day["start_time"]).timestamp()
            share = compute_wasted_share(
                RUNS, is_recipient, max(start, since), min(start + DAY, until)
            )
            assert day[f"{cohort['cohort']}_wasted_share"] == approx(share), day

    kills = [run for run in RUNS if is_caused_kill(run) and run.has_ended_in(since, until)]
    assert [kill["job_id"] for kill in impact["kills"]] == [str(run.job_id) for run in kills[::-1]]
    assert impact["take_over"]["kills"] == len(kills)
    assert impact["take_over"]["net_gib_hours"] == approx(compute_net_gib_hours(RUNS, since, until))


def test_status_follows_latest_run_and_kills_are_listed_first(site):
    impact = site.run_json("report", "--impact")
    statuses = {(row["user"], row["name"]): row["status"] for row in impact["advice"]}
    assert statuses == dict(zip(REQUESTS_AFTER_MAIL, EXPECTED_STATUSES, strict=True))
    [killed_run] = [run for run in RUNS if run.is_killed and run.user == "ann"]
    assert [(row["kills"], row["killed_job_id"]) for row in impact["advice"]] == [
        (1, str(killed_run.job_id)),
        *[(0, None)] * 4,
    ]
    screen = " ".join(site("report", "--impact").stdout.split())
    assert "Owners adopted 2 of 4 advised changes; for 1 more, the job has not run" in screen
    assert f"saved {compute_net_gib_hours(RUNS):,.0f} GiB-hours" in screen
    assert "It caused 3 kills" in screen


def test_csv_tables_and_sql_view_match_json(site):
    impact = site.run_json("report", "--impact")
    for table in ["advice", "mail", "cohorts", "trend", "take_over", "kills"]:
        output = site("report", "--impact", "--table", table, "--csv").stdout
        rows = impact[table] if isinstance(impact[table], list) else [impact[table]]
        for csv_row, row in zip(csv.DictReader(io.StringIO(output)), rows, strict=True):
            assert list(csv_row) == list(row)
            for text, value in zip(csv_row.values(), row.values(), strict=True):
                assert (type(value)(text) if text else None) == value
    sql = "SELECT source, count(*), count(*) FILTER (caused_kill) FROM advice GROUP BY 1 ORDER BY 1"
    changed_count = sum(run.original_gib is not None for run in RUNS)
    assert run_query(site, sql) == [("applied", changed_count, 3), ("mail", 7, 0)]


def test_store_without_advice_has_unknown_effects(jobfit):
    ingest_jobs(jobfit, format_job(1))
    impact = jobfit.run_json("report", "--impact")
    assert impact["mail"]["freed_gib_hours"] is impact["take_over"]["net_gib_hours"] is None
    assert impact["advice"] == impact["cohorts"] == impact["kills"] == []
    assert jobfit("report", "--impact", "--csv").stdout.startswith("user,name,advice_time,")
    assert "No mail about these jobs" in jobfit("report", "--impact").stdout


@pytest.mark.parametrize(
    "arguments", [["--impact", "--changes"], ["--impact", "--by", "name"], ["--table", "kills"]]
)
def test_options_of_other_reports_are_rejected(site, arguments):
    assert "--impact" in site("report", *arguments, expected_status=2).stderr


def test_ingest_stores_owners_request_of_resized_job(jobfit):
    directory = jobfit.store / "spool" / str(os.getuid()) / "changes"
    directory.mkdir(parents=True)
    user_hash = 0
    for byte in b"ann":
        user_hash = (user_hash * 65599 + byte) % 4294967291
    change = dict.fromkeys(["original_limit_bytes", "limit_bytes", "killed_start_time"]) | {
        "jobfit_change": 1,
        "time": START_OF_2026 - 60,
        "kind": "resize",
        "scheduler": "slurm",
        "cluster": "",
        "user": "ann",
        "job_ids": ["7_[2-3]"],
        "original_requested_bytes": 32 * GIB,
        "previous_requested_bytes": 32 * GIB,
        "requested_bytes": 4 * GIB,
        "reason": "",
    }
    (directory / f"1-u{user_hash:08x}-0.json").write_text(json.dumps(change))
    requests = {"7_1": "32G", "7_2": "4G", "7_3": "4G"}
    ingest_jobs(jobfit, *(format_job(job_id, request=size) for job_id, size in requests.items()))
    totals = jobfit.run_json("report", "--impact")["take_over"]
    assert (totals["lowered_jobs"], totals["net_gib_hours"]) == (2, 2 * 28)


def test_route_shows_each_viewer_only_their_jobs(site):
    (site.directory / "teams").write_text(ORG_MAPPING)
    (site.directory / "secret").write_text(PROXY_SECRET)
    (site.directory / "secret").chmod(0o600)
    configure_site(site, 'serve.proxy_secret_file = "secret"')
    with run_server(site) as server:
        site.write_config("")
        assert server.get_json("impact", "root") == site.run_json("report", "--impact")
        assert server.get_json("impact", "bob") == site.run_json(
            "report", "--impact", "--user", "bob"
        )
        manager_view = server.get_json("impact", "max")
        other_view = server.get_json("impact", "bob", user="eve")
    assert {row["user"] for row in manager_view["advice"]} == {"ann", "bob"}
    assert [cohort["users"] for cohort in manager_view["cohorts"]] == [2, 0]
    assert manager_view["kills"] == other_view["kills"] == other_view["advice"] == []
    assert other_view["take_over"]["jobs"] == 0


@requires_chromium
def test_page_shows_figures_of_command_line(site):
    expected = site.run_json("report", "--impact", "--since", "2026-02-01")
    with run_server(site) as server:
        run_browser_spec("impact", site.directory, url=server.url, expected=expected)
