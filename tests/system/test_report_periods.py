"""How reports divide hours between periods, compare periods, and show what is unknown."""

import json
import re
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from support.accounting import DAY, HOUR, START_OF_2026, format_job, ingest_jobs
from support.dashboard import run_server
from support.site_history import (
    compute_totals,
    compute_totals_by,
    generate_site_history,
    ingest_site_history,
)

ZONE = "America/New_York"  # Daylight saving time starts on 8 March 2026.


def parse_local_time(text):
    return int(datetime.fromisoformat(text).replace(tzinfo=ZoneInfo(ZONE)).timestamp())


def assert_totals_equal(actual, expected, prefix=""):
    known = {name: actual[prefix + name] or 0 for name in expected}
    assert known == pytest.approx(dict(expected), rel=1e-8, abs=1e-9)


def get_headline(output):
    return " ".join(output.split("\n\n")[0].split())


@pytest.fixture(params=[1, 2])
def attempts(request, jobfit):
    history = generate_site_history(request.param)
    ingest_site_history(jobfit, history)
    jobfit.env["TZ"] = ZONE
    return history


def test_rows_match_independent_sums(jobfit, attempts):
    for key, since, until in [
        ("user", "2025-01-01", "2027-01-01"),
        ("host", "2026-01-10T07:30", "2026-02-03T19:00"),
        ("cluster", "2026-03-20", "2026-04-01"),
        ("name", "2026-02-01T10:00", "2026-02-01T11:00"),
    ]:
        rows = jobfit.run_json("report", "--by", key, "--since", since, "--until", until)
        expected = compute_totals_by(key, attempts, *map(parse_local_time, (since, until)))
        assert {row[key] for row in rows} == set(expected)
        for row in rows:
            assert_totals_equal(row, expected[row[key]])


def test_periods_match_independent_sums(jobfit, attempts):
    since, until = "2026-01-14T12:00", "2026-03-18T06:00"
    for step in ["day", "week", "month"]:
        arguments = ["--by", "group", "--per", step, "--since", since, "--until", until]
        rows = jobfit.run_json("report", *arguments)
        edges = [
            parse_local_time(text) for text in [since, *(row[step] for row in rows[1:]), until]
        ]
        for row, start, end in zip(rows, edges, edges[1:], strict=False):
            assert_totals_equal(row, compute_totals(attempts, start, end))


def test_month_is_compared_with_previous_calendar_month(jobfit, attempts):
    period = {"since": "2026-02-01", "until": "2026-03-01"}
    january = compute_totals(attempts, *map(parse_local_time, ["2026-01-01", "2026-02-01"]))
    arguments = ["report", "--by", "group", "--compare", *(f"--{k}={v}" for k, v in period.items())]
    assert_totals_equal(jobfit.run_json(*arguments)[0], january, "previous_")
    assert "from 2026-01-01 to 2026-01-31, wasted" in get_headline(jobfit(*arguments).stdout)
    with run_server(jobfit) as server:
        before = server.get_json("rollup", **period)["before"]
    assert before["wasted_gib_hours"] == pytest.approx(january["wasted_gib_hours"])


def test_period_inside_one_run_has_hours_and_no_jobs(jobfit):
    ingest_jobs(jobfit, format_job(1, elapsed=3 * DAY))
    arguments = ["report", "--since", "2026-01-02", "--until", "2026-01-03"]
    [row] = jobfit.run_json(*arguments)
    assert (row["jobs"], row["reserved_gib_hours"], row["wasted_gib_hours"]) == (0, 192, 144)
    headline = get_headline(jobfit(*arguments, "--compare").stdout)
    assert headline.startswith("Jobs that ended later and ran from 2026-01-02 to 2026-01-02")


def test_incomplete_previous_period_is_explained(jobfit):
    ingest_jobs(jobfit, *(format_job(day, start=START_OF_2026 + day * DAY) for day in (20, 40)))
    output = jobfit("report", "--since=2026-02-01", "--until=2026-03-01", "--compare").stdout
    assert "the records begin only on 2026-01-21" in get_headline(output)


def test_host_period_covers_the_whole_runs(jobfit):
    jobs = [format_job(index, elapsed=DAY + index, hosts=f"n{index}") for index in range(1, 9)]
    ingest_jobs(jobfit, *jobs)
    with run_server(jobfit) as server:
        rollup = server.get_json("rollup", by="host", days=30)
    hours = (rollup["until"] - rollup["since"]) / HOUR
    assert [row["reserved_gib_hours"] / hours for row in rollup["rows"]] == pytest.approx(
        [8] * 8, rel=1e-3
    )


def test_unknown_sums_are_null_and_headline_states_its_basis(jobfit):
    ingest_jobs(
        jobfit,
        format_job(1),
        format_job(2, user="u10", peak="", request="96G"),
        format_job(3, user="u9", peak="", request="96G"),
        format_job(4, user="bob", request=""),
    )
    metrics = ["user", "reserved_gib_hours", "used_gib_hours", "wasted_gib_hours"]
    assert [[row[name] for name in metrics] for row in jobfit.run_json("report")] == [
        ["ann", 8, 2, 6],
        ["u9", 96, None, None],
        ["u10", 96, None, None],
        ["bob", None, 2, None],
    ]
    assert "rests on 1 job with both a request and a known peak, and on 4% of" in get_headline(
        jobfit("report").stdout
    )


@pytest.mark.parametrize("options", ["--top 2", "--per month --top 1 --compare --by cluster"])
def test_saved_page_has_the_rows_of_the_terminal(jobfit, options):
    ingest_site_history(jobfit, generate_site_history(3, job_count=100))
    rows = jobfit.run_json("report", *options.split(), "--html", "report.html")
    page = (jobfit.directory / "report.html").read_text()
    data = re.search(r'id="data">(.*?)</script>', page, re.DOTALL)[1]
    saved_rows = json.loads(data)["rollup"]["rows"]
    assert [row["key"] for row in saved_rows] == [next(iter(row.values())) for row in rows]
    for metric in ["wasted_gib_hours", "previous_wasted_gib_hours"]:
        expected = [row.get(metric) for row in rows]
        assert [row.get(metric) for row in saved_rows] == pytest.approx(expected)
