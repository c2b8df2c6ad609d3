"""Hook latency with a million jobs of history, and backtest throughput."""

import getpass
import random
from pathlib import Path

from bench.timing import (
    JOBFIT,
    make_temporary_directory,
    measure_cost,
    measure_median_cost,
    print_table,
)

HEADER = "job_id,user,name,submit,start,end,cores,input_bytes,requested_bytes,peak_bytes\n"


def write_trace(path: Path, job_count: int, has_input_sizes: bool) -> None:
    """Write jobs of 500 users with 12 job names each. The current user has the most jobs."""
    rng = random.Random(1)
    users = [getpass.getuser(), *(f"user{number}" for number in range(499))]
    with path.open("w") as file:
        file.write(HEADER)
        for job_id in range(job_count):
            user = users[int(rng.paretovariate(0.6) - 1) % len(users)]
            kind, input_bytes = rng.randrange(12), rng.lognormvariate(20, 1)
            start = 1_700_000_000 + job_id * 30
            times = f"{start},{start},{start + rng.randrange(60, 7200)}"
            peak_bytes = int((1 + kind) * input_bytes**0.5 * 3e4 * rng.lognormvariate(0, 0.1))
            sizes = f"{int(input_bytes) if has_input_sizes else ''},{2**35},{peak_bytes}"
            file.write(f"{job_id},{user},step_{chr(97 + kind)},{times},4,{sizes}\n")


def main() -> None:
    with make_temporary_directory() as work_directory:
        trace, config = work_directory / "trace.csv", work_directory / "config.toml"
        config.write_text("hook.mode = 'take_over'\n")
        env = {"JOBFIT_STORE": str(work_directory / "store"), "JOBFIT_CONFIG": str(config)}
        write_trace(trace, 1_000_000, has_input_sizes=True)
        measure_cost([JOBFIT, "ingest", trace], env)
        script = work_directory / "job.sh"
        script.write_text("#!/bin/sh\n#SBATCH -J step_c -c 4 --mem=32G\n./step\n")
        commands: dict[str, list[str | Path]] = {
            "Submission hook": [JOBFIT, "hook", "options", "--scheduler", "slurm", "--", script],
            "`suggest SCRIPT`": [JOBFIT, "suggest", script],
        }
        costs = {
            label: measure_median_cost(command, 50, env) for label, command in commands.items()
        }
        print_table(
            ["With a million jobs of history", "Wall time", "CPU time"],
            (
                [label, f"{cost.wall_seconds * 1000:.1f} ms", f"{cost.cpu_seconds * 1000:.1f} ms"]
                for label, cost in costs.items()
            ),
        )

        rows = []
        for job_count, has_input_sizes in (
            (20_000, False),
            (200_000, False),
            (20_000, True),
            (200_000, True),
        ):
            write_trace(trace, job_count, has_input_sizes)
            seconds = measure_cost([JOBFIT, "backtest", trace], env).cpu_seconds
            label = f"{job_count:,} jobs, {'with' if has_input_sizes else 'without'} input sizes"
            rows.append([label, f"{job_count / seconds:,.0f}"])
        print_table(["`backtest`", "Jobs a CPU-second"], rows)
