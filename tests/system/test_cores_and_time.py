"""Idle cores, overused cores, time limits, timeouts and hangs, in every command."""

import csv
import getpass
import os
import random
import re
import runpy
import subprocess
import sys
from collections import defaultdict
from types import SimpleNamespace

import pytest
from support.accounting import DAY, HOUR, START_OF_2026, format_timestamp, run_query
from support.history import install_hook
from support.program import GIB, JOBFIT, MIB

USER = getpass.getuser()
HEADER = (
    "JobID|JobName|User|State|ExitCode|Submit|Start|End|ElapsedRaw|Timelimit|AllocCPUS|NNodes|"
    "ReqMem|MaxRSS|TotalCPU\n"
)
TRACE_HEADER = "job_id,user,name,submit,start,end,cores,peak_bytes,requested_seconds,state\n"
MAIL_SETTINGS = (
    "mail.domain = 'a.test'\nmail.least_idle_core_hours = 1\nmail.least_waste_share = 0\n"
)


def format_clock(seconds):
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"


def ingest_runs(jobfit, run_count=6, first_id=100, **overrides):
    """Ingest runs that by default keep one of four cores busy for one hour of two, in 6 GiB."""
    run = {"name": "align", "state": "COMPLETED", "elapsed": HOUR, "limit": 2 * HOUR, "cores": 4}
    run |= {"nodes": 1, "request": "2Gc", "peak": "6G", "busy": 1.0} | overrides
    cpu_time = "" if run["busy"] is None else format_clock(int(run["busy"] * run["elapsed"]))
    rows = []
    for job_id in range(first_id, first_id + run_count):
        start = START_OF_2026 + job_id * DAY // 4
        times = [format_timestamp(time) for time in (start, start, start + run["elapsed"])]
        common = f"{run['state']}|0:0|{'|'.join(times)}|{run['elapsed']}"
        layout = f"{run['cores']}|{run['nodes']}"
        rows += [
            f"{job_id}|{run['name']}|{USER}|{common}|{format_clock(run['limit'])}|{layout}|"
            f"{run['request']}||{cpu_time}\n",
            f"{job_id}.batch|batch||{common}||{layout}||{run['peak']}|{cpu_time}\n",
        ]
    (jobfit.directory / "log").write_text(HEADER + "".join(rows))
    jobfit("ingest", "log")


def write_script(jobfit, *lines):
    (jobfit.directory / "job.sh").write_text("\n".join(["#!/bin/bash", *lines, ""]))


def write_slurm_script(jobfit, options="-c 4 --mem-per-cpu=2G -t 2:00:00", command="./align"):
    write_script(jobfit, f"#SBATCH -J align {options}", command)


def run_lint(jobfit):
    diagnostics = jobfit.run_json("lint", "job.sh", expected_status=None)
    return {diagnostic["code"]: diagnostic for diagnostic in diagnostics}


def find_directives(text):
    return re.findall(r"^ *(#SBATCH .*)$", text, re.M)


def parse_request(lines):
    """Return the cores, the bytes for each core and the time limit that Slurm directives set."""
    text = " ".join(lines)
    cores = re.search(r"--cpus-per-task=(\d+)", text)
    memory = re.search(r"--mem-per-cpu=(\d+)([MG])", text)
    time_limit = re.search(r"--time=(\S+)", text)
    return (
        cores and int(cores[1]),
        memory and int(memory[1]) * {"M": MIB, "G": GIB}[memory[2]],
        time_limit and time_limit[1],
    )


def collect_blocks(jobfit):
    """Return the directives that each command gives for the next run of job.sh."""
    jobfit.write_config(MAIL_SETTINGS)
    (change,) = jobfit.run_json("report", "--changes")
    fixes = [diagnostic["fix"] for diagnostic in run_lint(jobfit).values()]
    return {
        "why": jobfit.run_json("why", 105)[0]["changes"]["directives"],
        "why text": find_directives(jobfit("why", 105).stdout),
        "jobs": find_directives(jobfit("jobs", "log").stdout),
        "jobs --summary": jobfit.run_json("jobs", "log", "--summary")[0]["directives"].split("\n"),
        "report": find_directives(jobfit("report").stdout),
        "report --changes": change["directives"].split("\n"),
        "suggest NAME": jobfit.run_json("suggest", "align")["directives"],
        "suggest SCRIPT": find_directives(jobfit("suggest", "job.sh").stdout),
        "lint": fixes,
        "mail": find_directives(jobfit("digest", "--since", "2026-01-01").stdout),
    }


@pytest.mark.parametrize("peak", ["6G", "500M", ""])
def test_all_commands_lower_cores_and_time_and_keep_enough_memory(jobfit, peak):
    ingest_runs(jobfit, limit=DAY, peak=peak)
    write_slurm_script(jobfit, "-c 4 --mem-per-cpu=2G -t 1-0")
    min_size = {"6G": 6 * GIB, "500M": 500 * MIB, "": 8 * GIB}[peak]
    for command, lines in collect_blocks(jobfit).items():
        cores, size, time_limit = parse_request(lines)
        # 7 hours is the geometric mean of the limit and the 2 hours that would suffice.
        assert (cores, time_limit) == (1, "07:00:00"), command
        assert min_size <= size <= 8 * GIB * 1.1, command
        assert "--mem" in lines[0], command


def test_all_commands_raise_overused_cores_and_a_limit_that_was_reached(jobfit):
    ingest_runs(jobfit, state="TIMEOUT", elapsed=2 * HOUR + 20, busy=7.9)
    write_slurm_script(jobfit)
    for command, lines in collect_blocks(jobfit).items():
        cores, size, time_limit = parse_request(lines)
        assert (cores, time_limit) == (8, "04:00:00"), command
        assert size * cores >= 6 * GIB, command
    (total,) = jobfit.run_json("report")
    assert (total["timeouts"], total["cpu_overuse_jobs"], total["hung_jobs"]) == (6, 6, 0)
    assert total["timeout_core_hours"] == pytest.approx(total["core_hours"])


def test_hung_job_gets_neither_more_time_nor_fewer_cores(jobfit):
    ingest_runs(jobfit, state="TIMEOUT", elapsed=2 * HOUR, busy=0.001)
    write_slurm_script(jobfit)
    for command, text in collect_screens(jobfit).items():
        assert "hung" in text, command
        assert not re.search("--time|--cpus-per-task", text), command


def collect_screens(jobfit):
    jobfit.write_config(MAIL_SETTINGS)
    commands = ["why 105", "jobs log", "report", "suggest job.sh", "lint job.sh"]
    commands += ["report --changes", "digest --since 2026-01-01"]
    return {command: jobfit(*command.split(), expected_status=None).stdout for command in commands}


def test_job_that_fits_gets_no_text_about_cores_or_time(jobfit):
    ingest_runs(jobfit, busy=3.8)
    write_slurm_script(jobfit)
    for command, text in collect_screens(jobfit).items():
        assert not re.search("(?i)cores (and|busy)|time limit|--time|cpus-per", text), command


def test_unknown_cpu_time_is_not_idle(jobfit):
    ingest_runs(jobfit, busy=None)
    (total,) = jobfit.run_json("report")
    assert (total["idle_core_hours"], total["idle_core_jobs"]) == (None, None)
    assert jobfit.run_json("suggest", "align")["cores"] == 4


def test_job_list_view_and_report_count_the_same_issues(jobfit):
    ingest_runs(jobfit, limit=DAY)
    expected = ["idle_cores unused_time"] * 6
    assert [job["resource_issues"] for job in jobfit.run_json("jobs", "log")] == expected
    assert [row[0] for row in run_query(jobfit, "SELECT resource_issues FROM jobs")] == expected
    (total,) = jobfit.run_json("report")
    assert (total["idle_core_jobs"], total["unused_time_jobs"]) == (6, 6)
    assert total["idle_core_hours"] == 18
    assert jobfit.run_json("report", "--changes")[0]["freed_core_hours"] == 18


@pytest.mark.parametrize(
    ("command", "expected_cores"),
    [
        ("./align --threads $SLURM_CPUS_PER_TASK", 1),
        ("./align --threads 2", 2),
        ("export OMP_NUM_THREADS=4; ./align", 4),
        ("make -j4", 4),
        ("./align --num-workers=4", 4),
    ],
)
def test_core_count_covers_the_scripts_threads(jobfit, command, expected_cores):
    ingest_runs(jobfit)
    write_slurm_script(jobfit, command=command)
    assert jobfit.run_json("suggest", "job.sh")["cores"] == expected_cores


@pytest.mark.parametrize(
    ("overrides", "options", "command"),
    [
        ({}, "-n 4 --mem-per-cpu=2G", "srun ./align"),
        ({}, "-c 4 --exclusive --mem=8G", "./align"),
        ({}, "--gpus=1 --cpus-per-gpu=4 --mem=8G", "./align"),
        ({"nodes": 2}, "-N 2 -c 2 --mem=4G", "srun ./align"),
        ({"busy": 1.6, "elapsed": 115 * 60}, "-c 4 --mem=8G -t 2:00:00", "./align"),
    ],
)
def test_cores_are_kept_where_fewer_could_break_the_job(jobfit, overrides, options, command):
    ingest_runs(jobfit, **overrides)
    write_slurm_script(jobfit, options, command)
    suggestion = jobfit.run_json("suggest", "job.sh")
    assert suggestion["cores"] == 4
    assert "No core count is suggested, since" in suggestion["issues"][0]["reason"]


@pytest.mark.parametrize(
    ("directives", "expected"),
    [
        (["#SBATCH -J align -c 4 --mem-per-cpu=2G"], ["-c 1 --mem-per-cpu=8G"]),
        (["#SBATCH -J align -N 1 -n 4 --mem=8G"], ["-n 1 --mem=8G"]),
        (["#PBS -N align -l nodes=1:ppn=4:avx,pmem=2gb"], ["nodes=1:ppn=1:avx,pmem=8gb"]),
        (["#PBS -N align -l select=1:ncpus=4:mem=8gb"], ["select=1:ncpus=1:mem=8gb"]),
        (
            ["#$ -N align -pe shm 4", "#$ -l mem_free=2G,h_vmem=3G"],
            ["shm 1", "mem_free=6", ",h_vmem=12G"],
        ),
        (["#BSUB -J align -n 4", "#BSUB -R 'rusage[mem=2GB/task] span[hosts=1]'"], ["-n 1"]),
    ],
)
def test_lint_fix_lowers_cores_and_keeps_the_memory_total(jobfit, directives, expected):
    ingest_runs(jobfit)
    write_script(jobfit, *directives, "./align")
    jobfit("lint", "--fix", "job.sh", expected_status=None)
    script = (jobfit.directory / "job.sh").read_text()
    assert all(text in script for text in expected), script
    assert not {"idle_cores", "timeout", "under_requested"} & set(run_lint(jobfit))


@pytest.mark.parametrize(
    ("overrides", "expected_code"),
    [
        ({}, "idle_cores"),
        ({"busy": 8}, "cpu_overuse"),
        ({"busy": 4, "elapsed": 600}, "unused_time"),
        ({"busy": 4, "elapsed": 2 * HOUR, "state": "TIMEOUT"}, "timeout"),
        ({"busy": 0.001, "elapsed": 2 * HOUR, "state": "TIMEOUT"}, "hung"),
    ],
)
def test_lint_names_each_issue(jobfit, overrides, expected_code):
    ingest_runs(jobfit, **overrides)
    write_slurm_script(jobfit)
    assert set(run_lint(jobfit)) == {expected_code}


def test_time_limit_is_not_lowered_after_two_runs(jobfit):
    ingest_runs(jobfit, run_count=2, limit=DAY, busy=3.8)
    explanation = jobfit.run_json("why", 101)[0]
    assert "unused_time" in [finding["code"] for finding in explanation["findings"]]
    assert explanation["changes"]["time_limit_seconds"] is None


def configure_hooks(jobfit, mode="take_over"):
    ingest_runs(jobfit, run_count=20, limit=DAY)
    jobfit.write_config(f"store = '{jobfit.store}'\nhook.mode = '{mode}'\n")


def run_esub(jobfit, extra_parameters="", **env):
    """Return the parameters that the esub changes in a job with 4 cores and a limit of one day."""
    files = {f"LSB_SUB_{name}": jobfit.directory / name for name in ("PARM_FILE", "MODIFY_FILE")}
    files["LSB_SUB_MODIFY_FILE"].write_text("")
    files["LSB_SUB_PARM_FILE"].write_text(
        'LSB_SUB_JOB_NAME="align"\nLSB_SUB_NUM_PROCESSORS=4\nLSB_SUB_RES_REQ="rusage[mem=8192]"\n'
        f"LSB_SUB_RLIMIT_RUN={DAY}\n{extra_parameters}"
    )
    hook = install_hook("lsf/esub.jobfit", jobfit, JOBFIT)
    subprocess.run([hook], env={"PATH": os.defpath} | files | env, check=True, capture_output=True)
    lines = files["LSB_SUB_MODIFY_FILE"].read_text().splitlines()
    return dict(line.split("=", 1) for line in lines)


def test_esub_sets_an_estimate_and_keeps_the_limit_and_cores(jobfit):
    configure_hooks(jobfit)
    changes = run_esub(jobfit)
    assert HOUR <= int(changes["LSB_SUB3_RUNTIME_ESTIMATION"]) <= 1.25 * HOUR
    assert not {"LSB_SUB_RLIMIT_RUN", "LSB_SUB_NUM_PROCESSORS"} & set(changes)
    for parameter in ("LSB_SUB3_RUNTIME_ESTIMATION=600", 'LSB_SUB_JOB_DESCRIPTION="jobfit:keep"'):
        assert "LSB_SUB3_RUNTIME_ESTIMATION" not in run_esub(jobfit, parameter)

    (jobfit.directory / "lsf.conf").write_text(f"LSB_CONFDIR={jobfit.directory}\n")
    (jobfit.directory / "lsb.params").write_text("JOB_RUNLIMIT_RATIO = 4\n")
    changes = run_esub(jobfit, LSF_ENVDIR=str(jobfit.directory))
    assert int(changes["LSB_SUB3_RUNTIME_ESTIMATION"]) == DAY / 4


def test_advising_hook_sets_no_estimate(jobfit):
    configure_hooks(jobfit, "advise")
    assert run_esub(jobfit) == {}


def test_pbs_pro_hook_sets_soft_walltime(jobfit, monkeypatch):
    configure_hooks(jobfit)
    resources = defaultdict(lambda: None, select="1:ncpus=4:mem=8gb", walltime="24:00:00")
    job = SimpleNamespace(
        Job_Name="align",
        queue="",
        Resource_List=resources,
        Variable_List={},
        Rerunable=None,
        interactive=None,
    )
    event = SimpleNamespace(job=job, requestor=USER, accept=sys.exit, reject=sys.exit)
    module = SimpleNamespace(event=lambda: event, select=str, size=str, duration=str)
    monkeypatch.setitem(sys.modules, "pbs", module)
    with pytest.raises(SystemExit):
        runpy.run_path(str(install_hook("pbs/queuejob.py", jobfit, JOBFIT)))
    assert "01:00:00" <= resources["soft_walltime"] <= "01:15:00"
    assert resources["walltime"] == "24:00:00"
    assert "ncpus=4" in resources["select"]


@pytest.mark.parametrize("spread", [0.02, 0.5])
def test_backtest_scores_time_estimates_without_peaks(jobfit, spread):
    rng = random.Random(1)
    run_times = {job_id: int(HOUR * rng.lognormvariate(0, spread)) for job_id in range(1, 3001)}
    rows = [
        f"{job_id},ann,fit,{(start := job_id * 600)},{start},{start + run_time},"
        f"1,,{DAY},COMPLETED\n"
        for job_id, run_time in run_times.items()
    ]
    (jobfit.directory / "trace.csv").write_text(TRACE_HEADER + "".join(rows))
    (result,) = jobfit.run_json("backtest", "trace.csv", "--cores-and-time", "--time-plan", "plan")
    with (jobfit.directory / "plan").open() as plan:
        pairs = [
            (run_times[int(row["job_id"])], int(row["estimate_seconds"]))
            for row in csv.DictReader(plan)
        ]
    assert len(pairs) == 3000
    accuracy = sum(min(pair) / max(pair) for pair in pairs) / len(pairs)
    underestimate_rate = sum(estimate < run_time for run_time, estimate in pairs) / len(pairs)
    assert result["time_accuracy"] == pytest.approx(accuracy, abs=1e-3)
    assert result["underestimate_rate"] == pytest.approx(underestimate_rate, abs=1e-3)
    assert accuracy > (0.85 if spread < 0.1 else 0.3)
    # The feedback has converged by the last 2,000 jobs.
    assert sum(estimate < run_time for run_time, estimate in pairs[-2000:]) / 2000 < 0.035
    assert result["core_hours"] is None
    assert "Time: estimates for 3000 jobs" in jobfit("backtest", "trace.csv").stdout


def test_history_lowers_no_time_limit_of_jobs_without_a_name(jobfit):
    ingest_runs(jobfit, name="", limit=DAY)
    assert jobfit.run_json("backtest", "--cores-and-time")[0]["lowered_time_limits"] == 0


def test_backtest_counts_saved_core_hours(jobfit):
    ingest_runs(jobfit)
    (result,) = jobfit.run_json("backtest", "--cores-and-time")
    assert (result["core_hours"], result["saved_core_hours"], result["slowed_jobs"]) == (24, 15, 0)
