"""The routes of the Job, Jobs and My jobs pages, compared with `why` and `report --failures`."""

import getpass
import json
import os
import time
from collections import Counter
from dataclasses import replace

import pytest
from support.accounting import DAY, HOUR, START_OF_2026, format_job, ingest_jobs
from support.dashboard import configure_site, populate_site, run_server
from support.polling import wait_until
from support.program import GIB, MIB, ROOT, WORKLOADS, Jobfit
from support.site_history import generate_site_history, ingest_site_history

FAILED_STATES = {"FAILED": "failed", "OUT_OF_MEMORY": "out_of_memory", "TIMEOUT": "time_limit"}
SORT_COLUMNS = ["job_id", "name", "verdict", "end_time", "cpu_efficiency", "gpus", "peak_bytes"]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    jobfit = Jobfit(tmp_path_factory.mktemp("site"))
    attempts = generate_site_history(seed=3, job_count=160)
    ingest_site_history(jobfit, attempts)
    with run_server(jobfit) as server:
        yield jobfit, server, attempts


def get_identity(job):
    return job["job_id"], job["cluster"], job["start_time"]


def assert_page_matches_why(page, explanation):
    for key in ["verdict", "confidence", "summary", "evidence", "findings", "advice", "changes"]:
        assert page[key] == explanation[key], key


def test_job_route_matches_why_for_each_attempt_of_an_id(site):
    jobfit, server, attempts = site
    job_id_by_state = {attempt.state: attempt.job_id for attempt in attempts}
    for job_id in job_id_by_state.values():
        explanations = jobfit.run_json("why", job_id)
        selected = sorted((a for a in attempts if a.job_id == job_id), key=lambda a: a.end)
        assert len(explanations) == len(selected) > 1
        for attempt in selected:
            page = server.get_json("job", id=job_id, start=attempt.start, cluster=attempt.cluster)
            assert (page["job"]["user"], page["job"]["name"]) == (attempt.user, attempt.name)
            [explanation] = [
                candidate
                for candidate in explanations
                if (candidate["summary"], candidate["evidence"], candidate["peak_bytes"])
                == (page["summary"], page["evidence"], attempt.peak)
            ][:1]
            assert_page_matches_why(page, explanation)


def test_clusters_with_the_same_id_and_start_are_distinct(jobfit):
    [first, *_] = generate_site_history(seed=1, job_count=10)
    twins = [replace(first, cluster="east", user="ann"), replace(first, cluster="west", user="bob")]
    ingest_site_history(jobfit, twins)
    with run_server(jobfit) as server:
        for twin in twins:
            page = server.get_json("job", id=twin.job_id, start=twin.start, cluster=twin.cluster)
            assert page["job"]["user"] == twin.user


def test_job_route_matches_why_for_inferred_kills_and_oversized_requests(jobfit):
    jobfit.write_config('nodes.sizes = ["memory=256G"]')
    reruns = [format_job(day, start=START_OF_2026 + day * DAY, name="pool") for day in range(1, 6)]
    polled_kill = format_job(
        10, start=START_OF_2026 + 7 * DAY, name="pool", state="CANCELLED by 0", peak="30G"
    )
    oversized = format_job(11, name="é" * 60, state="OUT_OF_MEMORY", request="250G", peak="250G")
    ingest_jobs(jobfit, *reruns, polled_kill, oversized)
    job_env = {"SLURM_JOB_ID": "12", "SLURM_MEM_PER_NODE": "1024"}
    jobfit(
        "run", "--limit", "32M", "--", WORKLOADS, "leak", 200, 1, env=job_env, expected_status=None
    )
    with run_server(jobfit) as server:
        pages = {job_id: server.get_json("job", id=job_id) for job_id in (10, 11, 12)}
        [listed_kill] = server.get_json("jobs", q=10)
    for job_id, page in pages.items():
        assert_page_matches_why(page, *jobfit.run_json("why", job_id))
    assert (listed_kill["state"], listed_kill["verdict"]) == ("CANCELLED", "miscounted")
    assert pages[11]["advice"]["nodes_that_fit"] == 0
    assert "No node can take it" in pages[11]["advice_text"][0]
    assert pages[11]["summary"] == f"Job 11 ({'é' * 12}…{'é' * 35}) ran out of memory."
    assert pages[12]["advice"]["requested_bytes"] == GIB


def test_cached_running_job_ends_when_its_checkpoints_stop(jobfit):
    jobfit("run", "--", "true", env={"SLURM_JOB_ID": "9", "SLURM_MEM_PER_NODE": "100"})
    [record_path] = jobfit.store.glob("spool/*/9@*.json")
    with run_server(jobfit) as server:
        # The record is abandoned in 1 s, and its directory has been idle for 16 s in 2 s.
        checkpoint = {"exit_code": None, "coverage": "unfinished", "peak_bytes": 99 * MIB}
        checkpoint |= {"start": time.time() - 8, "elapsed_seconds": 1}
        record_path.write_text(json.dumps(json.loads(record_path.read_text()) | checkpoint))
        os.utime(record_path.parent, (time.time() - 14,) * 2)
        wait_until(lambda: server.get_json("jobs")[0]["verdict"] == "out_of_memory")
        assert_page_matches_why(server.get_json("job", id=9), *jobfit.run_json("why", 9))


def test_peak_has_its_kind_and_bound(jobfit):
    ingest_jobs(
        jobfit,
        format_job(1),
        format_job(2, state="OUT_OF_MEMORY", peak="8G"),
        format_job(3, nodes=2, hosts="n[1-2]")
        .replace("3.batch|batch", "3.0|solver")
        .replace("|1|n1|", "|2|n[1-2]|"),
        format_job(4, peak=""),
    )
    jobfit("ingest", ROOT / "tests/samples/gridengine-qacct.txt")
    with run_server(jobfit) as server:
        jobs = server.get_json("jobs")
    qualifiers = {job["job_id"]: (job["demand_bound"], job["peak_note"]) for job in jobs}
    assert [qualifiers[job_id] for job_id in "1234"] == [
        ("none", None),
        ("lower", "when killed"),
        ("lower", "largest task"),
        (None, None),
    ]
    assert ("upper", "address space") in qualifiers.values()


def test_search_finds_the_jobs_that_why_finds(jobfit):
    job_ids = ["48500+0", "48500+1", "48213", "48300_1", "48300_10", "485001"]
    ingest_jobs(jobfit, *(format_job(job_id) for job_id in job_ids))
    with run_server(jobfit) as server:
        for search in ["48500", "48213.batch", "48213.pbs01", "48300[]", "48300_1"]:
            found_ids = sorted(job["job_id"] for job in server.get_json("jobs", q=search))
            assert found_ids == sorted(job["job_id"] for job in jobfit.run_json("why", search))
        assert server.get_json("job_summary", q="LIG")["jobs"] == len(job_ids)


@pytest.mark.parametrize("sort", [*SORT_COLUMNS, "-end_time", "-peak_bytes"])
def test_cursor_pages_cover_the_list_once(site, sort):
    _, server, attempts = site
    expected = [get_identity(job) for job in server.get_json("jobs", sort=sort, limit=1000)]
    paged, cursor = [], ""
    while page := server.get_json("jobs", sort=sort, limit=70, after=cursor):
        summary = server.get_json("job_summary", sort=sort, after=cursor)
        assert (summary["jobs"], summary["preceding_jobs"]) == (len(attempts), len(paged))
        paged += map(get_identity, page)
        cursor = page[-1]["cursor"]
    assert paged == expected


def test_next_page_has_no_repeats_after_new_jobs_and_names_sort_naturally(jobfit):
    names = ["apple", "job9", "job10", "job10_2", "job10_11", "Zebra"]
    ingest_jobs(jobfit, *(format_job(index + 1, name=name) for index, name in enumerate(names)))
    with run_server(jobfit) as server:
        assert [job["name"] for job in server.get_json("jobs", sort="name")] == names
        cursor = server.get_json("jobs", limit=3)[-1]["cursor"]
        ingest_jobs(jobfit, format_job(7, start=START_OF_2026 + HOUR))
        assert [job["job_id"] for job in server.get_json("jobs", after=cursor)] == ["3", "2", "1"]
        for invalid_cursor in ["x", "[1]", '["1",1,1,null,null]', "[[],1,1,null,null]"]:
            status, text = server.request_api("jobs", after=invalid_cursor)
            assert (status, text.startswith("after")) == (400, True)


def test_failures_match_report_why_and_the_history(site):
    jobfit, server, attempts = site
    failures = server.get_json("failures", account="bio", limit=100)
    assert failures == jobfit.run_json("report", "--failures", "--account", "bio", "--top", 100)
    selected = [attempt for attempt in attempts if attempt.account == "bio"]
    expected_counts = Counter(
        (a.user, a.cluster, a.name, FAILED_STATES[a.state])
        for a in selected
        if a.state in FAILED_STATES
    )
    assert len(failures) == len(expected_counts) > 3
    ranks = [(failure["verdict"] != "failed", failure["end_time"]) for failure in failures]
    assert ranks == sorted(ranks, reverse=True)
    for failure in failures:
        key = (failure["user"], failure["cluster"], failure["name"])
        runs = [a for a in selected if (a.user, a.cluster, a.name) == key]
        latest = max(
            (a for a in runs if FAILED_STATES.get(a.state) == failure["verdict"]),
            key=lambda a: a.end,
        )
        assert failure["job_id"] == str(latest.job_id)
        assert failure["failures"] == expected_counts[*key, failure["verdict"]]
        assert failure["completed_later"] == any(
            a.state == "COMPLETED" and a.start >= latest.end for a in runs
        )
        assert (failure["summary"], failure["directives"] or "") in [
            (explanation["summary"], "\n".join(explanation["changes"]["directives"]))
            for explanation in jobfit.run_json("why", latest.job_id)
        ]


def test_report_failures_defaults_to_the_callers_jobs(jobfit):
    assert "no failed job of" in jobfit("report", "--failures").stderr
    kill = {"state": "OUT_OF_MEMORY", "peak": "8G"}
    ingest_jobs(jobfit, format_job(1, user=getpass.getuser(), **kill), format_job(2, **kill))
    output = jobfit("report", "--failures").stdout
    assert ("Job 1 " in output, "#SBATCH --mem=" in output, "Job 2 " in output) == (
        True,
        True,
        False,
    )


def test_failures_and_summary_have_only_visible_jobs(jobfit):
    populate_site(jobfit)
    configure_site(jobfit, 'serve.proxy_secret_file = "secret"')
    with run_server(jobfit) as server:
        assert [failure["failures"] for failure in server.get_json("failures", "cy")] == [3]
        assert server.get_json("site", "ann")["login"] == "ann"
        for parameters in [{}, {"user": "cy"}]:
            assert server.get_json("failures", "ann", **parameters) == []
        assert server.get_json("job_summary", "ann")["jobs"] == 23
        for search in ["cy", "3900", "épique"]:
            assert server.get_json("job_summary", "ann", q=search)["jobs"] == 0
