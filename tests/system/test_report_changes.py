"""The changes of `report` and the Overview: which request each has, and their order."""

import itertools

import pytest
from support.accounting import DAY, START_OF_2026, format_job, ingest_jobs
from support.dashboard import PROXY_SECRET, configure_site, run_server
from support.program import GIB


def format_runs(first_job_id, days, **fields):
    """Return a run that requests 256 GiB and uses both cores on each of `days`."""
    fields = {"request": "256G", "cpu": "02:00:00"} | fields
    return [
        format_job(first_job_id + index, start=START_OF_2026 + day * DAY, **fields)
        for index, day in enumerate(days)
    ]


def test_request_is_the_same_in_every_period_and_for_every_viewer(jobfit):
    recent_runs = [
        *format_runs(100, range(110, 160, 2), peak="9G"),
        *format_runs(200, [115], peak="100G", account="private"),
    ]
    ingest_jobs(jobfit, *format_runs(1, [0], peak="120G"), *recent_runs)
    # dump.txt now has only the runs of the last 90 days.
    ingest_jobs(jobfit, *recent_runs)
    [summary] = jobfit.run_json("jobs", "dump.txt", "--summary")
    assert summary["advised_bytes"] > 100 * GIB

    for arguments in ["", "--since 2026-06-05", "--until 2026-04-24", "--account lab"]:
        [change] = jobfit.run_json("report", "--changes", *arguments.split())
        assert (change["directive"], change["peak_bytes"]) == (summary["directive"], 100 * GIB)

    (jobfit.directory / "teams").write_text("account:lab, Science\n")
    (jobfit.directory / "secret").write_text(PROXY_SECRET)
    (jobfit.directory / "secret").chmod(0o600)
    configure_site(jobfit, 'serve.proxy_secret_file = "secret"')
    with run_server(jobfit) as server:
        for viewer, days in [("root", 7), ("root", "all"), ("max", 30), ("ann", 90)]:
            [change] = server.get_json("changes", viewer, days=days)
            assert change["directive"] == summary["directive"]
        assert server.get_json("changes", "bob") == []


@pytest.mark.parametrize(
    "names_by_label",
    [
        {
            "assemble_lane*left-*.sh": ["assemble_lane1left-7.sh", "assemble_lane22left-8.sh"],
            "assemble_lane*right-*.sh": ["assemble_lane1right-7.sh", "assemble_lane22right-8.sh"],
        },
        {"Map": ["Map", "map"], "Gap": ["Gap", "gap"]},
        {"*/fit": ["a/fit", "fit"], "*fit": ["1fit", "2fit"]},
        {"fit (*)": ["fit (liver)", "fit"], "fit*": ["fit1", "fit2"]},
    ],
)
def test_kinds_of_job_have_distinct_labels(jobfit, names_by_label):
    names = [name for kind_names in names_by_label.values() for name in kind_names]
    runs = [format_runs(100 * index + 1, [0, 1], name=name) for index, name in enumerate(names)]
    ingest_jobs(jobfit, *itertools.chain(*runs))
    assert {row["name"] for row in jobfit.run_json("report", "--changes")} == set(names_by_label)
    assert {row["name"] for row in jobfit.run_json("jobs", "dump.txt", "--summary")} == set(
        names_by_label
    )
    screen = jobfit("report", "--changes").stdout
    assert all(label in screen for label in names_by_label)


def test_kinds_that_differ_only_in_nodes_have_distinct_rows(jobfit):
    two_node_runs = format_runs(100, range(3), name="fit", nodes=2, state="TIMEOUT")
    ingest_jobs(jobfit, *format_runs(1, range(3), name="fit"), *two_node_runs)
    rows = [line for line in jobfit("report", "--changes").stdout.splitlines() if "  fit" in line]
    assert ["fit on 2 nod" in row for row in rows] == [False, True]


def test_omitted_rows_are_counted(jobfit):
    ingest_jobs(jobfit, *(format_job(index, user=f"user{index}") for index in range(1, 4)))
    assert "2 rows are omitted; raise --top to see them." in jobfit("report", "--top", 1).stdout
    assert "1 row is omitted; raise --top to see it." in jobfit("report", "--top", 2).stdout


def test_freed_hours_are_those_in_the_period(jobfit):
    ingest_jobs(jobfit, *format_runs(1, [0, 10, 20], elapsed=2 * DAY))
    [change] = jobfit.run_json("report", "--changes", "--since=2026-01-02", "--until=2026-01-12")
    assert change["freed_gib_hours"] == pytest.approx(48 * (256 - change["suggested_bytes"] / GIB))


def test_change_warns_of_larger_runs_on_other_cores(jobfit):
    large_runs = format_runs(200, [3, 4], cores=16, peak="60G", request="128G")
    ingest_jobs(jobfit, *format_runs(1, range(40)), *large_runs)
    [change] = jobfit.run_json("report", "--changes")
    assert change["suggested_bytes"] < 60 * GIB
    assert change["caveat"] == "Use it only for runs on 2 cores: those on 16 cores needed 60 GiB."
    for arguments in [[], ["--changes"]]:
        assert change["caveat"] in " ".join(jobfit("report", *arguments).stdout.split())


def test_timeouts_keep_their_memory_with_the_reason(jobfit):
    ingest_jobs(jobfit, *format_runs(1, range(10), state="TIMEOUT"))
    [change] = jobfit.run_json("report", "--changes")
    assert change["suggested_bytes"] is None
    assert change["caveat"].startswith("No run completed")


def test_users_are_ranked_by_all_that_they_could_free(jobfit):
    """zoe has the smallest changes and the largest total. The idle* users look larger until their
    history shows that they need their requests."""
    jobs = []
    for index, name in enumerate("abcdefgh"):
        jobs += format_runs(100 * index + 1, [30, 31, 32], user="zoe", name=name, request="64G")
        jobs += format_runs(100 * index + 11, [30, 31, 32], user=f"user_{name}")
        jobs += format_runs(100 * index + 21, range(30, 40), user=f"idle_{name}")
        jobs += format_runs(100 * index + 41, [1], user=f"idle_{name}", peak="250G")
    ingest_jobs(jobfit, *jobs)
    changes = jobfit.run_json("report", "--changes", "--since", "2026-01-15")
    assert [row["user"] for row in changes] == ["zoe"] * 8 + [f"user_{name}" for name in "abcdefgh"]
    total = sum(row["freed_gib_hours"] for row in changes[:8])
    assert changes[0]["user_changes"] == 8
    assert changes[0]["user_freed_gib_hours"] == pytest.approx(total)
    output = jobfit("report", "--since", "2026-01-15").stdout
    assert f"1. zoe could free {total:,.0f} GiB-hours with 8 changes" in output
    assert "3. user_b could free" in output
