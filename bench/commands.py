"""Latency of each command, for several shapes of history, at two sizes a factor of ten apart."""

import getpass
import gzip
import json
import os
import random
import shlex
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from bench.timing import (
    JOBFIT,
    CommandCost,
    make_temporary_directory,
    measure_cost,
    measure_median_cost,
    print_table,
)

JOB_COUNTS = (10_000, 100_000)
FIRST_JOB_ID = 1000
JOBS_PER_FILE = 10  # The job count divided by the count of output files or spool records.
HEADER = "JobID|JobName|User|Account|State|Start|End|ElapsedRaw|AllocCPUS|NodeList|ReqMem|MaxRSS\n"

# These run on every shape.
SHAPE_COMMANDS = [
    "jobs log",
    "jobs log --json",
    "jobs log --summary",
    "jobs",
    "jobs 1000 1001",
    "why log",
    "why log --json",
    "why",
    "why 1000",
    "why outputs",
    "suggest job.sh",
    "hook options --scheduler slurm -- job.sh",
    "report",
    "digest",
]
OTHER_COMMANDS = [
    "jobs log --csv",
    "jobs log --summary --csv",
    "jobs log --sort waste --top 20",
    "why log --html page",
    "why 1000 --json",
    "why 1000 --html page",
    "lint job.sh",
    "lint job.sh --json",
    "suggest job.sh --json",
    "submit --dry-run job.sh",
    "estimate --grid 1000x1000x200",
    "doctor",
    "backtest",
    "ingest log",
    "report --json",
    "report --csv",
    "report --html page",
    "sql 'SELECT name, max(peak_bytes) FROM jobs GROUP BY 1'",
    "sql --json 'SELECT * FROM jobs'",
    "sql --csv 'SELECT * FROM jobs'",
    "top --once",
]


@dataclass
class Job:
    index: int
    user_index: int  # 1 is the current user, who has the most jobs.
    kind: int


@dataclass
class Shape:
    label: str
    get_id: Callable[[Job], str] = lambda job: str(FIRST_JOB_ID + job.index)
    get_user_index: Callable[[Job], int] = lambda job: job.user_index
    get_name: Callable[[Job], str] = lambda job: "step" + "abcdefgh"[job.kind]
    has_spool: bool = False
    is_compressed: bool = False


def encode_as_letters(number: int) -> str:
    """Return a distinct name pattern for each `number`. Names that differ in digits share one."""
    return "".join("ghijklmnop"[int(digit)] for digit in str(number))


TYPICAL_SHAPE = Shape("200 users")
OTHER_SHAPES = [
    Shape("A user for 5 jobs", get_user_index=lambda job: 1 + job.index // 5),
    Shape(
        "One array",
        get_id=lambda job: f"{FIRST_JOB_ID}_{job.index}" if job.index else str(FIRST_JOB_ID + 1),
        get_user_index=lambda _: 1,
        get_name=lambda _: "stepg",
    ),
    Shape("One name", get_user_index=lambda _: 1, get_name=lambda _: "stepg"),
    Shape("All names differ", get_name=lambda job: encode_as_letters(job.index)),
    Shape(f"A spool record for {JOBS_PER_FILE} jobs", has_spool=True),
    Shape("gzip", is_compressed=True),
]


def generate_sacct_log(job_count: int, shape: Shape) -> Iterator[str]:
    """Yield 60 days of jobs."""
    rng, now, current_login = random.Random(job_count), time.time(), getpass.getuser()
    yield HEADER
    for index in range(job_count):
        job = Job(index, user_index=int(200 ** rng.random()), kind=rng.randrange(8))
        user_index = shape.get_user_index(job)
        login = current_login if user_index == 1 else f"u{user_index}"
        elapsed, end = rng.randrange(60, 30_000), now - 60 * 86400 * (1 - index / job_count)
        times = "|".join(time.strftime("%FT%T", time.localtime(t)) for t in (end - elapsed, end))
        peak_mib = min(int(rng.lognormvariate(6 + job.kind / 2, 0.3)), 32768)
        state = "OUT_OF_MEMORY" if peak_mib == 32768 else "COMPLETED"
        yield (
            f"{shape.get_id(job)}|{shape.get_name(job)}|{login}|lab{user_index % 12}"
            f"|{state}|{times}|{elapsed}|4|n{rng.randrange(99)}|32G|{peak_mib}M\n"
        )


def write_spool(store: Path, job_ids: Sequence[int], env: Mapping[str, str]) -> None:
    """Write a copy of one real record for each of `job_ids`."""
    command = [str(JOBFIT), "run", "--name", "stepg", "--", "/bin/sleep", "0.1"]
    measure_cost(command, {**env, "SLURM_JOB_ID": str(job_ids[0])})
    [path] = store.glob("spool/*/*.json")
    record = json.loads(path.read_text())
    for job_id in job_ids[1:]:
        record["id"], record["job"]["id"] = f"run-{job_id:012x}", str(job_id)
        path.with_name(f"{job_id}@{record['id']}.json").write_text(json.dumps(record))


def write_inputs(directory: Path, job_count: int, shape: Shape) -> dict[str, str]:
    """Write the files and the store that the commands read, and return their environment."""
    log = "".join(generate_sacct_log(job_count, shape)).encode()
    (directory / "log").write_bytes(gzip.compress(log, 6) if shape.is_compressed else log)
    (directory / "job.sh").write_text("#!/bin/sh\n#SBATCH -J stepg -c 4 --mem=32G\n./app\n")
    (directory / "outputs").mkdir()
    for index in range(job_count // JOBS_PER_FILE):
        (directory / f"outputs/train-{index}.err").write_text("MemoryError\n")
    env = {"PATH": str(directory), "SLURM_CONF": os.devnull, "JOBFIT_CONFIG": os.devnull}
    env["JOBFIT_STORE"] = str(directory / "store")
    measure_cost([JOBFIT, "ingest", "log"], env, directory)
    if shape.has_spool:
        first_id = FIRST_JOB_ID + job_count
        write_spool(
            directory / "store", range(first_id, first_id + job_count // JOBS_PER_FILE), env
        )
    return env


def measure_commands(commands: Sequence[str], job_count: int, shape: Shape) -> list[CommandCost]:
    costs = []
    with make_temporary_directory() as directory:
        env = write_inputs(directory, job_count, shape)
        for arguments in commands:
            command = [str(JOBFIT), *shlex.split(arguments)]
            cost = measure_cost(command, env, directory)
            is_slow = cost.wall_seconds > 1
            costs.append(cost if is_slow else measure_median_cost(command, 3, env, directory))
    return costs


def format_milliseconds(cost: CommandCost) -> str:
    return f"{cost.wall_seconds * 1000:,.0f}"


def print_typical_table() -> None:
    commands = SHAPE_COMMANDS + OTHER_COMMANDS
    small_costs, large_costs = (
        measure_commands(commands, count, TYPICAL_SHAPE) for count in JOB_COUNTS
    )
    print_table(
        ["Command", *(f"{count:,} jobs, ms" for count in JOB_COUNTS), "CPU, ms"],
        (
            [
                f"`{arguments}`",
                format_milliseconds(small),
                format_milliseconds(large),
                f"{large.cpu_seconds * 1000:,.0f}",
            ]
            for arguments, small, large in zip(commands, small_costs, large_costs, strict=True)
        ),
    )


def print_shape_table() -> None:
    columns = []
    for shape in OTHER_SHAPES:
        costs = (measure_commands(SHAPE_COMMANDS, count, shape) for count in JOB_COUNTS)
        columns.append(
            [" / ".join(map(format_milliseconds, pair)) for pair in zip(*costs, strict=True)]
        )
    sizes = " / ".join(f"{count:,}" for count in JOB_COUNTS)
    print_table(
        [f"ms for {sizes} jobs", *(shape.label for shape in OTHER_SHAPES)],
        zip((f"`{arguments}`" for arguments in SHAPE_COMMANDS), *columns, strict=True),
    )


def main() -> None:
    print_typical_table()
    print_shape_table()
