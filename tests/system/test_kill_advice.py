"""Advice after a failure is proportionate and explained, and the commands agree on it."""

import getpass
import json
import sys

import pytest
from support.accounting import HOUR, START_OF_2026, format_job, ingest_jobs, write_dump
from support.program import GIB, MIB

USER = getpass.getuser()
SLURM_JOB = {"SLURM_JOB_ID": "7", "SLURM_MEM_PER_NODE": "4096", "SLURM_JOB_NUM_NODES": "1"}


def format_run(job_id, **overrides):
    hour = int(str(job_id).rpartition("_")[2])
    return format_job(job_id, start=START_OF_2026 + hour * 2 * HOUR, **{"user": USER} | overrides)


def format_kill(job_id, request="256M", **overrides):
    return format_run(job_id, state="OUT_OF_MEMORY", request=request, peak=request, **overrides)


def unwrap_text(text):
    return " ".join(text.split())


@pytest.mark.parametrize("user", [USER, "other"], ids=["same_user", "other_user"])
def test_unrelated_jobs_do_not_raise_the_request_after_a_kill(jobfit, user):
    unrelated_jobs = [
        format_run(index, user=user, name="abcdefghij"[index % 10], peak=f"{index % 7 + 1}G")
        for index in range(1, 60)
    ]
    ingest_jobs(jobfit, *unrelated_jobs, format_kill(60))
    assert jobfit.run_json("why", "60")[0]["advice"]["requested_bytes"] == 512 * MIB
    suggestion = jobfit.run_json("suggest", "align")
    assert suggestion["requested_bytes"] == 512 * MIB
    assert suggestion["retry_bytes"] == [GIB, 2 * GIB, 4 * GIB]


def test_large_increase_after_a_kill_names_the_earlier_runs(jobfit):
    ingest_jobs(jobfit, *(format_run(index, peak="4G") for index in range(1, 5)), format_kill(5))
    advice = jobfit.run_json("why", "5")[0]["advice"]
    assert 4 * GIB < advice["requested_bytes"] < 5 * GIB
    assert "Earlier runs needed up to 4.0 GiB" in advice["reason"]


def test_suggest_covers_a_kill_that_only_the_scheduler_has_recorded(jobfit):
    dump = write_dump(jobfit.directory / "dump.txt", format_kill(5, "4G"))
    jobfit.install_fake_command("sacct", f"cat {dump}")
    jobfit.install_fake_command("sbatch", "false")
    assert jobfit.run_json("why", "5")[0]["advice"]["requested_bytes"] == 8 * GIB
    assert jobfit.run_json("suggest", "5")["requested_bytes"] == 8 * GIB


def test_suggest_and_why_give_the_same_setting_for_a_workflow_step(jobfit):
    name = "0b5f9c1e-1111-4222-8333-123456789abc"
    record = (
        "JobID|JobName|User|Comment|State|Start|End|AllocCPUS|NNodes|ReqMem\n"
        f"5|{name}|{USER}|rule_align|OUT_OF_MEMORY|2026-01-01T00:00:00|2026-01-01T01:00:00|1|1|4G\n"
    )
    jobfit("ingest", "-", input=record)
    directive = jobfit.run_json("why", "5")[0]["advice"]["directive"]
    assert directive.startswith("resources: mem_mb=8590")
    assert jobfit.run_json("suggest", "5")["directives"] == [directive]
    suggestion = jobfit.run_json("suggest", "5", "--scheduler", "slurm")
    assert suggestion["directives"] == ["#SBATCH --mem=8G"]


def test_advice_for_an_array_element_covers_its_siblings(jobfit):
    dump = write_dump(
        jobfit.directory / "dump.txt",
        format_run("9_1", peak="1G"),
        format_kill("9_2", "8G"),
        format_run("9_3", peak="3G"),
        format_run(10, name="other", peak="1G"),
    )
    requests = [job["advice"]["requested_bytes"] for job in jobfit.run_json("why", dump)]
    assert requests == [16 * GIB, 16 * GIB, 16 * GIB, 1152 * MIB]
    assert jobfit.run_json("jobs", "--summary", dump)[0]["advised_bytes"] == 16 * GIB


def test_request_on_several_nodes_is_stated_for_each_node(jobfit):
    dump = write_dump(jobfit.directory / "dump.txt", format_kill(5, "4G", nodes=2, hosts="n[1-2]"))
    output = unwrap_text(jobfit("why", dump).stdout)
    assert "Ask for 4 GiB on each of 2 nodes (8 GiB in total)" in output
    assert output.endswith("--mem=4G")


@pytest.mark.parametrize("environment", [{}, SLURM_JOB], ids=["outside_job", "inside_job"])
def test_failed_command_gets_no_new_request(jobfit, environment):
    result = jobfit("run", "--json", "run.json", "false", expected_status=1, env=environment)
    assert "cannot show how much memory it needs" in unwrap_text(result.stderr)
    assert "Ask for" not in result.stderr
    advice = json.loads((jobfit.directory / "run.json").read_text())["advice"]
    assert (advice and advice["requested_bytes"]) == (4 * GIB if environment else None)


@pytest.mark.parametrize("is_configured", [False, True])
def test_assumed_sum_of_rss_is_called_an_assumption(jobfit, is_configured):
    jobfit.write_config('site.enforced = "rss_sum"' if is_configured else "")
    program = (
        "import os, time; data = b'x' * (64 << 20); os.fork(); os.fork(); time.sleep(0.6)\n"
        "try:\n  while True: os.wait()\nexcept ChildProcessError: pass"
    )
    jobfit.install_fake_command("sbatch", "false")
    output = unwrap_text(jobfit("run", "--", sys.executable, "-c", program).stderr)
    assert ("cannot tell how this cluster counts" in output) != is_configured
    assert ("the scheduler may count" in output) == is_configured


def test_suggest_rejects_a_name_that_resembles_no_recorded_job(jobfit):
    ingest_jobs(
        jobfit, *(format_run(index, name=f"{'abcd'[index % 4]}_1") for index in range(1, 20))
    )
    assert "nosuch is not a script" in jobfit("suggest", "nosuch", expected_status=1).stderr
    assert jobfit.run_json("suggest", "nosuch")["requested_bytes"] is None
    assert jobfit.run_json("suggest", "a_2")["requested_bytes"] > 2 * GIB
