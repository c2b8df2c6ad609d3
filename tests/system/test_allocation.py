"""Slurm's allocation can differ from a job's request, and advice must account for that."""

import getpass
import json
import re
import shutil

import pytest
from support.accounting import HOUR, START_OF_2026, format_timestamp, run_query
from support.program import GIB, MIB, ROOT, WORKLOADS

SACCT_HEADER = (
    "JobID|JobName|User|Partition|State|Start|End|ElapsedRaw|Timelimit|ReqCPUS|AllocCPUS|NNodes|"
    "ReqMem|AllocTRES|MaxRSS\n"
)


def format_runs(run_count, *, cpus, memory, peak):
    """`cpus` and `memory` are (requested, allocated) pairs."""
    rows = SACCT_HEADER
    for job_id in range(1, run_count + 1):
        start = START_OF_2026 + job_id * 2 * HOUR
        times = f"COMPLETED|{format_timestamp(start)}|{format_timestamp(start + HOUR)}|{HOUR}"
        rows += (
            f"{job_id}|solve|{getpass.getuser()}|main|{times}|04:00:00|{cpus[0]}|{cpus[1]}|1|"
            f"{memory[0]}|cpu={cpus[1]},mem={memory[1]},node=1|\n"
            f"{job_id}.batch|batch|||{times}||{cpus[1]}|{cpus[1]}|1|||{peak}\n"
        )
    return rows


def parse_gib(text, option):
    number, unit = re.search(rf"{option}[= ](\d+)([MG])", text).groups()
    return int(number) / (1024 if unit == "M" else 1)


def collect_advised_gib(jobfit, options, option):
    """Return the value of `option` in GiB from each command that sizes a script."""
    (jobfit.directory / "job.sh").write_text(f"#!/bin/sh\n#SBATCH -J solve {options}\n./solve\n")
    jobfit.write_config("hook.mode = 'take_over'")
    outputs = [
        jobfit("submit", "--dry-run", "job.sh").stdout,
        jobfit("submit", "--dry-run", "--policy", "lean", "job.sh").stdout,
        " ".join(jobfit.run_json("suggest", "job.sh")["directives"]),
        jobfit("hook", "options", "--scheduler", "slurm", "--", "job.sh").stdout,
    ]
    return [
        parse_gib(text if re.search(rf"{option}[= ]\d", text) else options, option)
        for text in outputs
    ]


@pytest.mark.parametrize(
    ("script_cpus", "cpus", "demand_gib"),
    [(4, (4, 128), 49), (1, (16, 16), 59), (1, (1, 2), 49), (4, ("", 128), 49)],
    ids=["exclusive partition", "MaxMemPerCPU", "hyperthreads", "no ReqCPUS"],
)
@pytest.mark.parametrize("script_size", ["64G", "62G"])
def test_peak_is_not_scaled_down_from_allocated_cpus(
    jobfit, script_cpus, cpus, demand_gib, script_size
):
    jobfit(
        "ingest",
        "-",
        input=format_runs(12, cpus=cpus, memory=("64G", "64G"), peak=f"{demand_gib}G"),
    )
    for size_gib in collect_advised_gib(jobfit, f"-c {script_cpus} --mem={script_size}", "--mem"):
        assert demand_gib <= size_gib <= 64


@pytest.mark.parametrize(
    ("options", "cpus", "memory", "multiplier"),
    [
        ("-c 1 --mem-per-cpu=24G", (1, 2), ("24G", "48G"), 2),
        ("-c 1 --mem-per-cpu=12G", (1, 2), ("24G", "48G"), 2),
        ("-c 4 --mem-per-cpu=1G", (4, 64), ("4G", "64G"), 64),
        ("-c 4 --mem-per-cpu=16G", (4, 64), ("4G", "64G"), 4),
        ("-c 4 --hint=nomultithread --mem-per-cpu=12G", (4, 8), ("48G", "48G"), 4),
    ],
    ids=["hyperthreads", "after advice", "whole node", "no longer a whole node", "nomultithread"],
)
def test_mem_per_cpu_is_divided_by_effective_cpu_count(jobfit, options, cpus, memory, multiplier):
    jobfit("ingest", "-", input=format_runs(12, cpus=cpus, memory=memory, peak="20G"))
    for size_gib in collect_advised_gib(jobfit, options, "--mem-per-cpu"):
        assert 20 <= size_gib * multiplier <= 24.1


def test_per_node_request_ignores_allocation_ratio_of_earlier_runs(jobfit):
    jobfit("ingest", "-", input=format_runs(12, cpus=(1, 2), memory=("24G", "48G"), peak="20G"))
    for size_gib in collect_advised_gib(jobfit, "-c 1 --mem=24G", "--mem"):
        assert 20 <= size_gib <= 24


@pytest.mark.parametrize(
    ("requested_cpus", "required_cpus", "allocated_cpus", "allocated_gib", "directive"),
    [
        (4, 4, 8, 48, "--mem-per-cpu=5632M"),
        (1, 1, 4, 48, "--mem-per-cpu=5632M"),
        (1, 4, 4, 48, "--mem=22G"),
    ],
    ids=["nomultithread", "four threads per core", "MaxMemPerCPU"],
)
def test_why_divides_by_usable_cpu_count(
    jobfit, requested_cpus, required_cpus, allocated_cpus, allocated_gib, directive
):
    def make_tres(cpus, mebibytes):
        return [{"type": "cpu", "count": cpus}, {"type": "mem", "count": mebibytes}]

    usage = [{"type": "mem", "count": 20 * GIB}]
    record = {
        "job_id": 7,
        "allocation_nodes": 1,
        "state": {"current": ["COMPLETED"]},
        "time": {"elapsed": HOUR},
        "required": {"CPUs": required_cpus, "memory_per_cpu": 12 * 1024},
        "tres": {
            "requested": make_tres(requested_cpus, 12 * 1024 * required_cpus),
            "allocated": make_tres(allocated_cpus, allocated_gib * 1024),
        },
        "steps": [
            {"step": {"name": "batch"}, "tres": {"requested": {"max": usage, "total": usage}}}
        ],
    }
    (explanation,) = jobfit.run_json("why", "-", input=json.dumps({"jobs": [record]}, indent=1))
    assert explanation["advice"]["directive"] == f"#SBATCH {directive}"


def test_efficiency_and_waste_use_the_allocation(jobfit):
    log = format_runs(1, cpus=(4, 64), memory=("8G", "128G"), peak="36G")
    columns = [
        "requested_bytes",
        "allocated_bytes",
        "requested_cores",
        "cores",
        "memory_efficiency",
    ]
    expected = (8 * GIB, 128 * GIB, 4, 64, 0.2813)
    (job,) = jobfit.run_json("jobs", "-", input=log)
    assert tuple(job[column] for column in columns) == expected
    (explanation,) = jobfit.run_json("why", "-", input=log)
    assert [finding["code"] for finding in explanation["findings"]] == [
        "over_requested",
        "unused_time",
    ]
    jobfit("ingest", "-", input=log)
    assert run_query(jobfit, f"SELECT {', '.join(columns)} FROM jobs") == [expected]
    (totals,) = jobfit.run_json("report")
    assert (totals["wasted_gib_hours"], totals["overruns"]) == (92, 0)


def test_kill_by_run_limit_keeps_scheduler_request(jobfit):
    job_env = {"SLURM_JOB_ID": "5", "SLURM_JOB_NUM_NODES": "1", "SLURM_MEM_PER_NODE": "1024"}
    command = (
        "--limit",
        "200M",
        "--name",
        "fit",
        "--json",
        "out",
        "--",
        WORKLOADS,
        "steady",
        400,
        5,
    )
    jobfit("run", *command, env=job_env, expected_status=None)
    record = json.loads((jobfit.directory / "out").read_text())
    assert record["own_limit_hit"]
    assert record["peak_bytes"] < 500 * MIB
    assert record["advice"]["requested_bytes"] == GIB
    assert jobfit.run_json("why", "5")[0]["advice"]["requested_bytes"] == GIB
    assert jobfit.run_json("suggest", "fit")["requested_bytes"] == GIB


@pytest.mark.parametrize("is_ingested", [False, True])
def test_format_1_store_gives_current_results(jobfit, is_ingested):
    """The store has 12 runs with 4 of 128 CPUs, 1 with a ReqMem of 8G in 128G, and a miscount."""
    shutil.copytree(ROOT / "tests/data/store-1-allocations", jobfit.store)
    files_before = {path: path.read_bytes() for path in jobfit.store.rglob("*") if path.is_file()}
    if is_ingested:
        jobfit("ingest")
    assert run_query(jobfit, "SELECT count(*) FROM jobs") == [(17,)]
    sql = "SELECT requested_bytes, allocated_bytes, wasted_gib_hours FROM jobs WHERE name = 'wide'"
    assert run_query(jobfit, sql) == [(8 * GIB, 128 * GIB, 92)]
    script = "#!/bin/sh\n#SBATCH -J solve -c 4 --mem=64G\n./solve\n"
    suggestion = jobfit.run_json("suggest", "-", "--user", "ada", input=script)
    assert suggestion["similar_jobs"] == 12
    assert 49 * GIB <= suggestion["requested_bytes"] < 64 * GIB
    (explanation,) = jobfit.run_json("why", "904")
    assert (explanation["verdict"], explanation["advice"]["requested_bytes"]) == (
        "miscounted",
        20 * GIB,
    )
    if not is_ingested:
        assert all(path.read_bytes() == content for path, content in files_before.items())


def test_migration_does_not_take_a_kill_limit_for_the_allocation(jobfit):
    """The store is from the same sample, whose step was killed at 4G of the job's 8G."""
    shutil.copytree(ROOT / "tests/data/store-1-kill-message", jobfit.store)
    sql = "SELECT job_id, allocated_bytes, memory_efficiency, verdict FROM jobs ORDER BY 1"
    jobfit("ingest", "--store", "fresh", ROOT / "tests/samples/slurm-job.out")
    expected_rows = jobfit.run_json("sql", "--store", "fresh", sql)
    assert 8 * GIB in [row["allocated_bytes"] for row in expected_rows]
    assert jobfit.run_json("sql", sql) == expected_rows


@pytest.mark.parametrize("command", [("ingest",), ("store", "erase", "nobody")])
def test_first_write_migrates_a_format_1_store(jobfit, command):
    shutil.copytree(ROOT / "tests/data/store-1-allocations", jobfit.store)
    jobfit(*command)
    assert (jobfit.store / "format").read_text() == "jobfit store 2\n"
    assert run_query(jobfit, "SELECT job_id FROM jobs WHERE miscounted") == [("904",)]
    assert jobfit.run_json("suggest", "fork", "--user", "ada")["requested_bytes"] == 20 * GIB
