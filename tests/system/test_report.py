import csv
import gzip
import io
import time
from collections import Counter, defaultdict
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from support.accounting import DAY, HOUR, START_OF_2026, format_job, generate_jobs, ingest_jobs
from support.program import GIB


def get_report_metric(jobfit, *arguments, metric="wasted_gib_hours", **options):
    rows = jobfit.run_json("report", *arguments, **options)
    return [(next(iter(row.values())), row[metric]) for row in rows]


def test_every_metric_has_expected_value(jobfit):
    jobfit.write_config("[price]\ngib_hour = 0.5\ncore_hour = 2")
    ingest_jobs(
        jobfit,
        format_job(1, elapsed=2 * HOUR),
        format_job(2, peak=""),
        format_job(3, peak="10G"),
        format_job(4, peak="1G", state="OUT_OF_MEMORY"),
        format_job(5, state="RUNNING"),
    )
    assert jobfit.run_json("report", "--by", "user") == [
        {
            "user": "ann",
            "jobs": 5,
            "reserved_gib_hours": 48,
            "used_gib_hours": 15,
            "wasted_gib_hours": 12,
            "memory_efficiency": 1 - 12 / 32,
            "unknown_peak_jobs": 2,
            "unknown_peak_gib_hours": 16,
            "core_hours": 12,
            "core_efficiency": 4 / 10,  # Slurm reports no CPU time for a running job.
            "memory_kills": 1,
            "lost_hours": 1,
            "overruns": 1,
            "likely_miscounts": 0,
            "idle_core_hours": 6,
            "idle_core_jobs": 3,
            "cpu_overuse_jobs": 0,
            "timeouts": 0,
            "timeout_core_hours": 0,
            "hung_jobs": 0,
            "hung_core_hours": 0,
            "unused_time_jobs": 0,
            "cost": 48,
            "wasted_cost": 6,
            "unverified_jobs": 0,
            "gpu_hours": 0,
            "wasted_gpu_hours": None,
            "gpu_efficiency": None,
            "judged_jobs": 3,
        }
    ]


def test_reported_peak_far_above_complete_measurement_is_likely_miscount(jobfit):
    jobfit("run", "--", "true", env={"SLURM_JOB_ID": "7"})
    ingest_jobs(jobfit, format_job(7, start=int(time.time()) - 4, elapsed=9, peak="20G"))
    [row] = jobfit.run_json("report")
    assert (row["likely_miscounts"], row["overruns"]) == (1, 0)
    assert row["wasted_gib_hours"] == pytest.approx(8 * 9 / 3600, rel=0.01)


def test_partial_measurement_does_not_replace_reported_peak(jobfit):
    jobfit("run", "--", "true", env={"SLURM_JOB_ID": "7"})
    ingest_jobs(jobfit, format_job(7, start=int(time.time()) - 60, peak="6G"))
    [row] = jobfit.run_json("report")
    assert (row["likely_miscounts"], row["wasted_gib_hours"]) == (0, pytest.approx(2))
    assert jobfit.run_json("why", 7)[0]["advice"] is None


def test_multi_host_job_is_split_evenly_across_hosts(jobfit):
    ingest_jobs(jobfit, format_job(1, hosts="n[1-3]"), format_job(2, hosts="n2"))
    assert get_report_metric(jobfit, "--by", "host") == [("n2", 8), ("n1", 2), ("n3", 2)]


@pytest.mark.parametrize(
    "text",
    [
        "# Teams\nann, Science/Physics\naccount:chem, Science/Chemistry\ngroup:art Arts\n",
        '\ufeffTeams\r\nUser;Faculty;Team\r\n;;\r\n"ann";Science;Physics\r\n'
        "Account:chem;Science;Chemistry\r\ngroup:art;Arts;\r\n",
    ],
)
def test_org_report_aggregates_by_unit_hierarchy(jobfit, text):
    (jobfit.directory / "teams").write_text(text)
    ingest_jobs(
        jobfit,
        format_job(1, account="chem"),
        format_job(2, user="bob", account="chem", peak="1G"),
        format_job(3, user="cy", group="art", request="12G"),
        format_job(4, user="dee", peak="7G"),
    )
    assert get_report_metric(jobfit, "--org", "teams") == [
        ("Science", 13),
        ("Science/Chemistry", 7),
        ("Science/Physics", 6),
        ("Arts", 10),
        (None, 1),
    ]


def test_user_in_two_units_is_rejected(jobfit):
    (jobfit.directory / "teams").write_text("ann, A\nann, B\n")
    assert (
        "teams:2: ann is already in A"
        in jobfit("report", "--org", "teams", expected_status=1).stderr
    )


@pytest.mark.parametrize("zone", ["Europe/Berlin", "America/Santiago", "Asia/Kathmandu"])
def test_periods_use_local_calendar(jobfit, zone):
    ends = range(START_OF_2026, START_OF_2026 + 365 * DAY, 3500)
    ingest_jobs(
        jobfit,
        *(format_job(index + 1, start=end - 60, elapsed=60) for index, end in enumerate(ends)),
    )
    days = [datetime.fromtimestamp(end, ZoneInfo(zone)).date() for end in ends]
    starts = {
        "day": days,
        "week": [day - timedelta(day.weekday()) for day in days],
        "month": [day.replace(day=1) for day in days],
    }
    for period, dates in starts.items():
        rows = jobfit.run_json("report", "--per", period, env={"TZ": zone})
        assert {row[period]: row["jobs"] for row in rows} == Counter(map(str, dates))


def test_compare_reports_previous_period(jobfit):
    ingest_jobs(
        jobfit,
        format_job(1, start=START_OF_2026 - 20 * DAY),
        format_job(2, start=START_OF_2026 - 5 * DAY, peak="1G"),
        format_job(3, start=START_OF_2026 - 5 * DAY, user="bob"),
        format_job(4, start=START_OF_2026 + 5 * DAY, peak="7G"),
        format_job(5, start=START_OF_2026 + 10 * DAY),
    )

    def compare_waste(*arguments):
        rows = jobfit.run_json("report", "--compare", "--since", "2026-01-01", *arguments)
        return [
            (row["user"], row["wasted_gib_hours"], row["previous_wasted_gib_hours"]) for row in rows
        ]

    assert compare_waste("--until", "2026-01-11") == [("ann", 1, 7), ("bob", 0, 6)]
    assert compare_waste("--per", "month") == [("ann", 7, 13), ("bob", 0, 6)]
    assert "--since" in jobfit("report", "--compare", expected_status=2).stderr


def test_changes_are_listed_first_and_sorted_by_freed_memory(jobfit):
    ingest_jobs(
        jobfit,
        *(
            format_job(job_id, name=f"align_{job_id}", request="64G", peak="9G")
            for job_id in range(1, 5)
        ),
        *(format_job(job_id, name="sort", request="32G", peak="8G") for job_id in range(5, 9)),
        *(format_job(job_id, name="fits", request="8G", peak="7G") for job_id in range(9, 13)),
        *(
            format_job(job_id, name="crashes", request="99G", state="FAILED")
            for job_id in range(13, 17)
        ),
        *(format_job(job_id, name="risky", request="90G") for job_id in range(17, 21)),
        format_job(21, name="risky", request="90G", state="OUT_OF_MEMORY"),
    )
    first, second, *others = jobfit.run_json("report", "--changes")
    # These leave one of two cores idle.
    assert {row["name"]: row["suggested_bytes"] for row in others} == {"fits": None, "risky": None}
    assert (first["name"], first["requested_bytes"], second["name"]) == (
        "align_*",
        64 * GIB,
        "sort",
    )
    assert 9 * GIB < first["suggested_bytes"] <= 14 * GIB
    assert first["freed_gib_hours"] == 4 * (64 - first["suggested_bytes"] / GIB)
    output = jobfit("report").stdout
    assert output.index(first["directive"]) < output.index("USER")


@pytest.mark.parametrize(
    "arguments", ["", "--per week --compare", "--by name --since 2026-01-09 --compare"]
)
def test_text_output_fits_80_columns(jobfit, arguments):
    ingest_jobs(
        jobfit, *generate_jobs(range(1, 900)), format_job(900, user="x" * 60, name="y" * 90)
    )
    output = jobfit("report", *arguments.split()).stdout
    assert "WASTED" in output
    assert max(map(len, output.splitlines())) <= 80


def test_user_supplied_text_is_escaped(jobfit):
    names = ["=cmd()", "\x1b[2Jx", "o'); --"]
    ingest_jobs(
        jobfit,
        *(
            format_job(job_id, name=names[job_id % 3], user=names[job_id % 3])
            for job_id in range(1, 10)
        ),
    )
    rows = csv.DictReader(io.StringIO(jobfit("report", "--by", "name", "--csv").stdout))
    assert "'=cmd()" in [row["name"] for row in rows]
    assert "\x1b" not in jobfit("report").stdout
    assert get_report_metric(jobfit, "--user", names[2], metric="jobs") == [(names[2], 3)]


def test_empty_store_gives_empty_report_and_is_not_created(jobfit):
    assert jobfit.run_json("report") == []
    assert "jobfit ingest" in jobfit("report").stderr
    assert not jobfit.store.exists()


def test_metrics_match_independent_calculation_on_real_traces(jobfit, shared_directory):
    traces = sorted((shared_directory / "traces").glob("*.csv.gz"))
    jobfit("ingest", *traces)
    texts = [gzip.decompress(path.read_bytes()).decode() for path in traces]
    jobs = [row for text in texts for row in csv.DictReader(io.StringIO(text))]
    for key in ("user", "name"):
        expected = defaultdict(Counter)
        for row in jobs:
            weight = (int(row["end"]) - int(row["start"])) / HOUR / GIB
            peak, request = int(row["peak_bytes"] or 0), int(row["requested_bytes"] or 0)
            has_waste = peak > 0 and row.get("state") != "OUT_OF_MEMORY"
            expected[row[key] or None].update(
                jobs=1,
                reserved_gib_hours=request * weight,
                used_gib_hours=peak * weight,
                wasted_gib_hours=max(request - peak, 0) * weight * has_waste,
                core_hours=int(row["cores"] or 0) * weight * GIB,
                overruns=int(0 < request < peak),
            )
        rows = jobfit.run_json("report", "--by", key)
        assert {row[key] for row in rows} == set(expected)
        for row in rows:
            sums = expected[row[key]]
            assert {name: row[name] or 0 for name in sums} == pytest.approx(sums, rel=1e-8), row
