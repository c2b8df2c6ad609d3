"""`backtest`: hook settings, time windows, plans, the simulated queue and the verdict."""

import csv
import getpass
import os
import pty
import select
import subprocess

import pytest
import tomllib
from support.accounting import DAY, HOUR, SACCT_HEADER, START_OF_2026, format_job
from support.dashboard import run_server
from support.polling import wait_until
from support.program import GIB, MIB

HEADER = "job_id,user,group,queue,name,submit,start,end,cores,requested_bytes,peak_bytes,state\n"
REQUEST = 32 * GIB


def make_jobs(count, interval=2 * HOUR, burst_size=1, **fields):
    """Return jobs that run for an hour. Each burst of `burst_size` jobs is submitted at once."""
    defaults = {"user": "ann", "group": "bio", "queue": "short", "name": "align", "cores": 1}
    defaults |= {"request": REQUEST, "state": "COMPLETED"}
    return [
        defaults
        | {"submit": START_OF_2026 + index // burst_size * interval, "peak": GIB + index % 5 * MIB}
        | {"delay": 0}
        | fields
        for index in range(count)
    ]


def write_trace(jobfit, jobs):
    rows = [
        "{id},{user},{group},{queue},{name},{submit},{start},{end},{cores},{request},{peak},{state}\n".format(
            id=job_id, start=(start := job["submit"] + job["delay"]), end=start + HOUR, **job
        )
        for job_id, job in enumerate(jobs, 1)
    ]
    (jobfit.directory / "trace.csv").write_text(HEADER + "".join(rows))


def run_backtest(jobfit, *arguments):
    (row,) = jobfit.run_json("backtest", *arguments, "trace.csv")
    return row


def read_plan(jobfit, *arguments):
    jobfit("backtest", "--plan", "plan.csv", *arguments, "trace.csv")
    rows = csv.DictReader((jobfit.directory / "plan.csv").read_text().splitlines())
    return {int(row["job_id"]): [int(size) for size in row["attempts"].split()] for row in rows}


@pytest.mark.parametrize(
    "setting", ["", "least_share = 0.5", "least_request = '20G'", "policy = 'lean'"]
)
def test_plan_equals_request_that_hook_sets(jobfit, setting):
    jobfit.write_config(f"[hook]\nmode = 'take_over'\n{setting}\n")
    jobs = make_jobs(31, user=getpass.getuser(), queue="")
    write_trace(jobfit, jobs[:-1])
    jobfit("ingest", "trace.csv")
    (jobfit.directory / "job.sh").write_text("#!/bin/sh\n#SBATCH -J align -c 1 --mem=32G\n./a\n")
    output = jobfit("hook", "options", "--scheduler", "slurm", "--", "job.sh").stdout
    write_trace(jobfit, jobs)
    planned = read_plan(jobfit)[31][0]
    assert planned < REQUEST
    assert f"JOBFIT_SIZED={planned}:" in output


@pytest.mark.parametrize(
    "setting",
    ["users = ['ann']", "except_users = ['bob']", "groups = ['bio']", "queues = ['short']"],
)
def test_jobs_outside_hook_settings_keep_their_requests(jobfit, setting):
    write_trace(jobfit, make_jobs(20) + make_jobs(20, user="bob", group="geo", queue="long"))
    jobfit.write_config(f"hook.{setting}\n")
    plan = read_plan(jobfit)
    assert plan[20][0] < REQUEST / 2
    assert all(plan[job_id] == [REQUEST] for job_id in range(21, 41))


def test_jobs_before_since_only_train(jobfit):
    write_trace(jobfit, make_jobs(36))
    window = ("--since", "2026-01-02", "--until", "2026-01-03")
    whole_plan = read_plan(jobfit)
    assert read_plan(jobfit, *window) == {job_id: whole_plan[job_id] for job_id in range(13, 25)}
    result = run_backtest(jobfit, *window, "--nodes", "1x8x64G")
    assert result["jobs"] == result["simulated_jobs"] == result["lowered_jobs"] == 12
    assert result["queue_request_is_limit_reserved_gib_hours"] < 12 * 16
    error = jobfit("backtest", "trace.csv", "--since", "2026-02-01", expected_status=1).stderr
    assert "no finished job was submitted" in error


def test_kept_limit_plan_has_reservation_and_then_request(jobfit):
    write_trace(jobfit, make_jobs(20))
    plan = read_plan(jobfit, "--keep-limit")
    assert plan[1] == [REQUEST]
    assert GIB / 2 < plan[20][0] < REQUEST / 2
    assert plan[20][1] == REQUEST
    jobfit.write_config("hook.keep_limit = true\n")
    assert read_plan(jobfit) == plan


def test_plan_at_start_uses_only_jobs_that_ended_before(jobfit):
    jobs = make_jobs(30, burst_size=30)
    for index, job in enumerate(jobs):
        job["delay"] = (29 - index) * 2 * HOUR
    write_trace(jobfit, jobs)
    assert {sizes[0] for sizes in read_plan(jobfit).values()} == {REQUEST}
    plan = read_plan(jobfit, "--decide-at", "start")
    assert plan[1][0] < REQUEST / 2 < plan[30][0]
    for job in jobs[:10]:
        job["peak"] = 30 * GIB
    write_trace(jobfit, jobs)
    changed_plan = read_plan(jobfit, "--decide-at", "start")
    assert all(changed_plan[job_id] == plan[job_id] for job_id in range(10, 31))


def test_memory_bound_queue_frees_nodes(jobfit):
    write_trace(jobfit, make_jobs(320, burst_size=16, interval=DAY, delay=600))
    arguments = ("--nodes", "3x16x64G", "--nodes", "1x16x64G", "--since", "2026-01-05")
    result = run_backtest(jobfit, *arguments)
    assert result["simulated_nodes"] == 4
    assert result["recorded_mean_delay_seconds"] == 600
    assert result["queue_requested_mean_delay_seconds"] == HOUR / 2
    assert result["queue_requested_memory_delay_fraction"] == 1
    for mode in ("request_is_limit", "kept_limit"):
        assert result[f"queue_{mode}_mean_delay_seconds"] == 0
        assert result[f"queue_{mode}_nodes_freed"] >= 2
    assert result["verdict"] == "turn_on"
    text = jobfit("backtest", *arguments, "trace.csv").stdout
    assert "Memory was the constraint for 100%" in text
    assert max(map(len, text.splitlines())) <= 80
    assert text.endswith('  hook.mode = "take_over"\n')


def test_core_bound_queue_frees_no_nodes(jobfit):
    write_trace(jobfit, make_jobs(160, burst_size=16, interval=DAY, cores=8))
    jobfit.write_config("nodes.sizes = ['count=4 cores=16 memory=256G']\n")
    result = run_backtest(jobfit)
    assert result["queue_requested_memory_delay_fraction"] == 0
    assert result["queue_kept_limit_mean_delay_seconds"] == HOUR / 2
    assert result["queue_kept_limit_nodes_freed"] == 0


def test_guard_kills_count_as_added_failures(jobfit):
    burst = make_jobs(8, burst_size=8, submit=START_OF_2026 + 30 * DAY, peak=30 * GIB)
    write_trace(jobfit, make_jobs(120) + burst)
    result = run_backtest(jobfit, "--keep-limit", "--nodes", "1x8x64G", "--schedule", "out.csv")
    assert result["added_failures"] == result["queue_kept_limit_killed_jobs"] >= 6
    assert result["verdict"] == "do_not_turn_on"
    rows = list(csv.DictReader((jobfit.directory / "out.csv").read_text().splitlines()))
    attempts = [row for row in rows if (row["mode"], row["job_id"]) == ("kept_limit", "121")]
    assert [row["result"] for row in attempts] == ["guard_kill", "finished"]
    assert int(attempts[1]["reserved_bytes"]) == REQUEST
    assert run_backtest(jobfit, "--keep-limit")["verdict"] == "cannot_tell"


def test_verdict_settings_exclude_harmed_user_who_is_listed_first(jobfit):
    others = [job for index in range(25) for job in make_jobs(24, user=f"user{index}")]
    burst = make_jobs(30, user="zoe", submit=START_OF_2026 + 30 * DAY, peak=30 * GIB)
    write_trace(jobfit, others + make_jobs(40, user="zoe") + burst)
    text = jobfit("backtest", "trace.csv", "--by", "user").stdout
    assert text.partition("ADDED FAILURES\n")[2].startswith("zoe")
    assert "turn it on for these users" in text
    settings = text.partition("config.toml:\n")[2]
    assert sorted(tomllib.loads(settings)["hook"]["users"]) == sorted(
        {job["user"] for job in others}
    )
    assert max(map(len, settings.splitlines())) <= 80
    jobfit.write_config(settings)
    result = run_backtest(jobfit)
    assert (result["verdict"], result["added_failures"]) == ("turn_on", 0)


def test_history_without_peaks_cannot_be_evaluated(jobfit):
    write_trace(jobfit, make_jobs(300, peak="") + make_jobs(120, peak="", state="OUT_OF_MEMORY"))
    text = jobfit("backtest", "trace.csv").stdout
    assert text.startswith("Verdict on take-over: this history cannot tell.")
    assert "kills" not in text


def test_job_on_several_nodes_keeps_its_request(jobfit):
    jobs = [
        format_job(i, start=START_OF_2026 + i * 2 * HOUR, nodes=i % 2 + 1) for i in range(1, 41)
    ]
    (jobfit.directory / "trace.csv").write_text(SACCT_HEADER + "".join(jobs))
    plan = read_plan(jobfit, "--keep-limit")
    assert {plan[job_id][0] for job_id in range(1, 41, 2)} == {8 * GIB}


def test_dashboard_replay_equals_backtest(jobfit):
    jobfit.write_config("hook.least_share = 0.5\nhook.except_users = ['bob']\n")
    write_trace(jobfit, make_jobs(20) + make_jobs(20, user="bob"))
    jobfit("ingest", "trace.csv")
    with run_server(jobfit) as server:
        replay = wait_until(lambda: server.get_json("predictor")["replay"])
    expected = run_backtest(jobfit)["wasted_gib_hours"]
    assert replay["total"]["suggested_wasted_gib_hours"] == pytest.approx(expected)


@pytest.mark.parametrize("value", ["16", "16x32", "0x32x1G", "16x32x500", "2000000x1x1G"])
def test_invalid_nodes_are_refused(jobfit, value):
    assert "--nodes: " in jobfit("backtest", "--nodes", value, expected_status=2).stderr


def test_progress_is_shown_on_terminal_while_input_is_slow(jobfit):
    write_trace(jobfit, make_jobs(3))
    controller, terminal = pty.openpty()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with jobfit.start_process("backtest", "-", stderr=terminal, **pipes) as process:
        is_readable = select.select([controller], [], [], 60)[0]
        output, _ = process.communicate((jobfit.directory / "trace.csv").read_bytes())
    assert is_readable
    assert b"Reading: 0 jobs" in os.read(controller, 4096)
    assert b"Reading" not in output
    os.close(controller)
    os.close(terminal)
