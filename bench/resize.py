"""One pass of `resize --all-users` over 100,000 waiting jobs, with fake Slurm commands."""

import os
import random
import subprocess
import time
from pathlib import Path

from bench.timing import JOBFIT, make_temporary_directory, print_table

USER_COUNT = 200
WAITING_COUNT = 100_000
NAMES_PER_USER = 2
ENDED_PER_NAME = 10
SACCT_HEADER = "JobID|User|JobName|Partition|State|Submit|Start|End|ReqCPUS|ReqMem|MaxRSS\n"
# The value of --Format ends with the separator of the free-text fields, which is "@" in the file.
SQUEUE_SCRIPT = 'sed "s/@/${6##*:}/g" queue'
# The IDs of each user's jobs have their own range.
SACCT_SCRIPT = 'for id; do :; done; cat "records-$((${id%%,*} / 10000))"'
CONFIG = """hook.mode = "take_over"
resize.requests_per_second = 1e6
nodes.sizes = ["memory=256G"]
"""


def format_row(job_id: str, user: str, name: str, state: str, memory_mib: int, submit: int) -> str:
    start = "N/A" if state == "PENDING" else submit
    return (
        f"{job_id}|1|lab|{user}|{state}|batch|{submit}|{start}|1-00:00:00|4|1|1|4|4|{memory_mib}M|"
        f"cpu=4,mem={memory_mib}M,node=1,billing=4|N/A|1|1|0|N/A|(null)|Priority@(null)@{name}@\n"
    )


def write_cluster(directory: Path, uses_arrays: bool) -> None:
    """Write a queue in which every waiting job is oversized. Each has a row of its own."""
    rng = random.Random(1)
    submit = int(time.time()) - 7200
    jobs_per_name = WAITING_COUNT // USER_COUNT // NAMES_PER_USER + ENDED_PER_NAME
    rows = []
    for user_index in range(1, USER_COUNT + 1):
        user, records = f"user{user_index}", [SACCT_HEADER]
        for name_index, name in enumerate(["align", "call"][:NAMES_PER_USER]):
            first_id = user_index * 10000 + name_index * 1000
            memory_mib = rng.choice([8192, 16384, 65536])
            for index in range(jobs_per_name):
                job_id = f"{first_id}_{index}" if uses_arrays else str(first_id + index)
                job_name = name if uses_arrays else f"{name}_{index}"
                state = "COMPLETED" if index < ENDED_PER_NAME else "PENDING"
                rows.append(format_row(job_id, user, job_name, state, memory_mib, submit))
                if state == "COMPLETED":
                    records.append(
                        f"{job_id}|{user}|{job_name}|batch|{state}|{submit}|{submit}|"
                        f"{submit + 3600 + index}|4|{memory_mib}M|{rng.randint(900, 1100)}M\n"
                    )
        (directory / f"records-{user_index}").write_text("".join(records))
    (directory / "queue").write_text("".join(rows))
    (directory / "config.toml").write_text(CONFIG)
    scripts = {
        "squeue": SQUEUE_SCRIPT,
        "sacct": SACCT_SCRIPT,
        "scontrol": "echo ./program",
        "sbatch": ":",
    }
    for command, script in scripts.items():
        (directory / command).write_text(f"#!/bin/sh\necho >>calls\n{script}\n")
        (directory / command).chmod(0o755)


def measure_own_cpu_seconds(directory: Path) -> float:
    """Run one pass, and return its CPU time without that of the scheduler's commands."""
    environment = {
        "PATH": f"{directory}:/usr/bin:/bin",
        "JOBFIT_CONFIG": str(directory / "config.toml"),
        "JOBFIT_STORE": str(directory / "store"),
        "SLURM_CONF": os.devnull,
    }
    with (directory / "changes").open("w") as output:
        command: list[str | Path] = [JOBFIT, "resize", "--all-users", "--json"]
        process = subprocess.Popen(command, env=environment, cwd=directory, stdout=output)
    os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    if process.wait() != 0:
        raise subprocess.CalledProcessError(process.returncode, command)
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def main() -> None:
    rows = []
    for label, uses_arrays in (("400 arrays", True), ("single jobs", False)):
        with make_temporary_directory() as directory:
            write_cluster(directory, uses_arrays)
            seconds = measure_own_cpu_seconds(directory)
            counts = [(directory / name).read_text().count("\n") for name in ("calls", "changes")]
            rows.append([label, f"{seconds:.2f}", *counts])
    print_table([f"{WAITING_COUNT:,} waiting jobs in", "Own CPU, s", "Commands", "Changes"], rows)
