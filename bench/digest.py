"""`digest` for few and for many recipients."""

import os
import time
from collections.abc import Iterator

from bench.timing import (
    JOBFIT,
    make_temporary_directory,
    measure_cost,
    measure_median_cost,
    print_table,
)

JOB_COUNT = 100_000
USER_COUNTS = (200, 2_000, 20_000)
HEADER = "job_id,user,name,start,end,requested_bytes,peak_bytes,state\n"


def generate_trace(user_count: int) -> Iterator[str]:
    """Yield five days of jobs that waste most of their memory. One in 50 is killed."""
    now = int(time.time())
    yield HEADER
    for index in range(JOB_COUNT):
        end = now - 5 * 86400 * (JOB_COUNT - index) // JOB_COUNT
        run_index, user_index = divmod(index, user_count)
        name = "step" + "abcdefgh"[run_index // 5 % 8]
        is_killed = index % 51 == 0
        request, peak = (2**30, 2**30) if is_killed else (2**38, 2**31 + index % 97 * 2**20)
        state = "OUT_OF_MEMORY" if is_killed else "COMPLETED"
        yield f"{index + 1},u{user_index},{name},{end - 14400},{end},{request},{peak},{state}\n"


def main() -> None:
    rows = []
    for user_count in USER_COUNTS:
        with make_temporary_directory() as directory:
            (directory / "trace.csv").write_text("".join(generate_trace(user_count)))
            (directory / "config.toml").write_text('mail.domain = "example.org"\n')
            env = {
                "PATH": str(directory),
                "SLURM_CONF": os.devnull,
                "JOBFIT_CONFIG": str(directory / "config.toml"),
                "JOBFIT_STORE": str(directory / "store"),
            }
            measure_cost([JOBFIT, "ingest", "trace.csv"], env, directory)
            cost = measure_median_cost([JOBFIT, "digest"], 3, env, directory)
        milliseconds = (cost.wall_seconds * 1000, cost.cpu_seconds * 1000)
        rows.append([f"{user_count:,}", *(f"{value:,.0f}" for value in milliseconds)])
    print_table([f"`digest` of {JOB_COUNT:,} jobs: recipients", "Wall, ms", "CPU, ms"], rows)
