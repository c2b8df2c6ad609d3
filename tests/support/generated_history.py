"""Seeded histories of one job in its scheduler's log format, with the ground truth."""

import getpass
import json
import os
import random
import time
from dataclasses import dataclass, field

from support.accounting import HOUR, START_OF_2026, format_timestamp
from support.program import GIB, MIB

USER = getpass.getuser()
JOB_NAME = "solve"

# For each kind of Slurm site: the CPUs that the script requests, ReqCPUS and AllocCPUS.
SLURM_SITES = {
    "plain": (4, 4, 4),
    "hyperthreads": (1, 1, 2),
    "exclusive": (4, 4, 128),
    "max_mem_per_cpu": (1, 16, 16),
}
SACCT_HEADER = (
    "JobID|JobName|User|Partition|State|ExitCode|Submit|Start|End|ElapsedRaw|Timelimit|AllocCPUS|"
    "ReqCPUS|NNodes|NTasks|ReqMem|AllocTRES|MaxRSS\n"
)


@dataclass
class Attempt:
    job_id: int
    start: int
    # One of: completed, killed, miscounted, timeout, failed, node_failure, one_task.
    event: str
    demand: int  # The true peak, in bytes.
    reported_peak: int
    is_measured: bool = False

    @property
    def end(self):
        return self.start + HOUR


@dataclass
class History:
    scheduler: str
    site: str
    request: int
    node_sizes: list[int] = field(default_factory=list)
    attempts: list[Attempt] = field(default_factory=list)

    def format_script(self):
        size = self.request // GIB
        cores = SLURM_SITES[self.site][0]
        directives = {
            "slurm": f"#SBATCH -J {JOB_NAME} -t 4:00:00 -c {cores}\n#SBATCH --mem={size}G",
            "lsf": f'#BSUB -J {JOB_NAME} -R "rusage[mem={size}GB]" -M {size}GB',
            "torque": f"#PBS -N {JOB_NAME} -l nodes=1:ppn={cores},walltime=4:00:00,mem={size}gb",
        }
        return f"#!/bin/sh\n{directives[self.scheduler]}\n./solve\n"

    def format_log(self, attempts=None):
        formatter = {"slurm": format_sacct, "lsf": format_lsf, "torque": format_torque}
        records = [
            formatter[self.scheduler](self, attempt) for attempt in attempts or self.attempts
        ]
        return (SACCT_HEADER if self.scheduler == "slurm" else "") + "".join(records)

    def format_config(self):
        node_types = [
            f"count={200 if index == 0 else 4} cores=128 memory={size // GIB}G"
            for index, size in enumerate(self.node_sizes)
        ]
        return f"nodes.sizes = {json.dumps(node_types)}\n" if node_types else ""

    def write_measurements(self, store):
        """Spool a record of `jobfit run` for each measured attempt."""
        directory = store / "spool" / str(os.getuid())
        directory.mkdir(parents=True, exist_ok=True)
        for index, attempt in enumerate(self.attempts):
            if attempt.is_measured:
                record = make_measurement(self, attempt, f"run-{index}")
                (directory / f"{attempt.job_id}@run-{index}.json").write_text(json.dumps(record))


def format_sacct(history, attempt):
    state, exit_code = {
        "killed": ("OUT_OF_MEMORY", "0:125"),
        "timeout": ("TIMEOUT", "0:0"),
        "failed": ("FAILED", "1:0"),
        "node_failure": ("NODE_FAIL", "0:0"),
    }.get(attempt.event, ("COMPLETED", "0:0"))
    _, requested_cpus, cpus = SLURM_SITES[history.site]
    size = f"{history.request // GIB}G"
    times = (
        f"{format_timestamp(attempt.start)}|{format_timestamp(attempt.start)}|"
        f"{format_timestamp(attempt.end)}|{HOUR}"
    )
    step, task_count = ("0", 4) if attempt.event == "one_task" else ("batch", 1)
    return (
        f"{attempt.job_id}|{JOB_NAME}|{USER}|main|{state}|{exit_code}|{times}|04:00:00|{cpus}|"
        f"{requested_cpus}|1||{size}|cpu={cpus},mem={size},node=1|\n"
        f"{attempt.job_id}.{step}|{step}|||{state}|{exit_code}|{times}||{cpus}|{cpus}|1|"
        f"{task_count}|||{attempt.reported_peak // MIB}M\n"
    )


def format_lsf(history, attempt):
    outcome = {
        "completed": "Successfully completed.",
        "killed": "TERM_MEMLIMIT: job killed after reaching LSF memory usage limit.",
        "miscounted": "TERM_MEMLIMIT: job killed after reaching LSF memory usage limit.",
        "timeout": "TERM_RUNLIMIT: job killed after reaching LSF run time limit.",
    }.get(attempt.event, "Exited with exit code 1.")
    start, end = (
        time.asctime(time.gmtime(epoch_seconds)) for epoch_seconds in (attempt.start, attempt.end)
    )
    status = "Done" if attempt.event == "completed" else "Exited"
    return (
        "Sender: LSF System <lsfadmin@n01>\n"
        f"Subject: Job {attempt.job_id}: <{JOB_NAME}> in cluster <main> {status}\n\n"
        f"Job <{JOB_NAME}> was submitted from host <login> by user <{USER}> in cluster <main>\n"
        f"Job was executed on host(s) <n01>, in queue <normal>, "
        f"as user <{USER}> in cluster <main>\n"
        f"Started at {start}\nTerminated at {end}\nResults reported at {end}\n\n"
        f"Your job looked like:\n\n{'-' * 60}\n# LSBATCH: User input\n"
        f"{history.format_script()}{'-' * 60}\n\n{outcome}\n\nResource usage summary:\n\n"
        f"    Max Memory :                                 {attempt.reported_peak // MIB} MB\n"
        f"    Total Requested Memory :                     {history.request // MIB}.00 MB\n"
        f"    Run time :                                   {HOUR} sec.\n\n"
    )


def format_torque(history, attempt):
    exit_status = {"completed": 0, "killed": -10, "miscounted": -10, "timeout": -11}.get(
        attempt.event, 1
    )
    cores = SLURM_SITES[history.site][0]
    return (
        f"01/03/2026 12:00:00;E;{attempt.job_id};user={USER} jobname={JOB_NAME} queue=batch "
        f"exec_host=n1/0-{cores - 1} start={attempt.start} end={attempt.end} "
        f"Exit_status={exit_status} "
        f"Resource_List.nodes=1:ppn={cores} Resource_List.mem={history.request // GIB}gb "
        f"Resource_List.walltime=04:00:00 resources_used.walltime=01:00:00 "
        f"resources_used.mem={attempt.reported_peak // MIB}mb "
        f"resources_used.vmem={attempt.reported_peak // MIB + 20}mb\n"
    )


def make_measurement(history, attempt, measurement_id):
    has_ended = attempt.event in ("completed", "failed")
    is_completed = attempt.event == "completed"
    counters = {"anonymous_bytes": attempt.demand, "rss_sum_bytes": attempt.reported_peak}
    return {
        "jobfit_record": 1,
        "id": measurement_id,
        "name": JOB_NAME,
        "user": USER,
        "host": "n1",
        "job": {"scheduler": history.scheduler, "id": str(attempt.job_id)},
        "start": attempt.start + 1,
        "elapsed_seconds": HOUR - 2,
        "coverage": "complete" if has_ended else "unfinished",
        "exit_code": int(not is_completed) if has_ended else None,
        **dict.fromkeys(["peak_bytes", "peak_low_bytes", "peak_high_bytes"], attempt.demand),
        "at_peak": counters,
        "largest": counters,
        "most_processes": 8,
    }


def generate_history(seed):
    """Return at least three completed runs, up to two other events, and an optional final kill."""
    rng = random.Random(seed)
    scheduler = ["slurm", "lsf", "torque"][seed % 3]
    site = rng.choice(list(SLURM_SITES)) if scheduler == "slurm" else "plain"
    request = rng.choice([16, 64, 96, 400]) * GIB
    history = History(scheduler, site, request)
    typical_demand = request * rng.uniform(0.08, 0.2)
    if rng.random() < 0.5:
        # The small nodes can run the job only with reduced headroom.
        history.node_sizes = [int(typical_demand * 1.25 / GIB + 1) * GIB, 2048 * GIB]

    possible_events = ["timeout", "failed", "node_failure"]
    possible_events.append("one_task" if scheduler == "slurm" else "miscounted")
    events = ["completed"] * rng.randrange(3, 13)
    for event in rng.sample(possible_events, rng.randrange(3)):
        events.insert(rng.randrange(len(events)), event)
    events += rng.choice([[], [], ["killed"], ["killed" if scheduler == "slurm" else "miscounted"]])

    measured_fraction = rng.choice([0, 0, 0.5, 1])
    job_id = 100
    for index, event in enumerate(events):
        demand = int(typical_demand * rng.uniform(0.9, 1.1) / MIB) * MIB
        if event in ("timeout", "failed", "node_failure"):
            demand = int(demand * rng.uniform(0.1, 1) / MIB) * MIB
        if event == "killed":
            demand = request
        reported_peak = {"miscounted": request * 4, "one_task": demand // (4 * MIB) * MIB}.get(
            event, demand
        )
        is_measured = event != "one_task" and rng.random() < measured_fraction
        start = START_OF_2026 + index * (HOUR + 20)
        history.attempts.append(Attempt(job_id, start, event, demand, reported_peak, is_measured))
        job_id += event != "node_failure"  # A requeued attempt keeps the job ID.
    return history
