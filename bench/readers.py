"""Log parsing throughput, and `jobs` and `why` on job output files compared with grep."""

import json
import random
from pathlib import Path

from bench import logs
from bench.timing import (
    JOBFIT,
    Command,
    CommandCost,
    make_temporary_directory,
    measure_cost,
    print_table,
)

LOG_SIZE_BYTES = 200_000_000
FILE_COUNT = 10_000


def measure_min_cost(command: Command, work_directory: Path, run_count: int) -> CommandCost:
    env = {"JOBFIT_STORE": str(work_directory / "store"), "TZ": "Europe/Zurich"}
    costs = [measure_cost(command, env, work_directory) for _ in range(run_count)]
    return CommandCost(
        min(cost.wall_seconds for cost in costs), min(cost.cpu_seconds for cost in costs)
    )


def measure_peak_mib(command: Command, work_directory: Path) -> int:
    measure_min_cost([JOBFIT, "run", "--json", "run.json", "--", *command], work_directory, 1)
    return round(int(json.loads((work_directory / "run.json").read_text())["peak_bytes"]) / 2**20)


def measure_bulk_logs(work_directory: Path) -> None:
    log, rows = work_directory / "log", []
    for name, format_record, header in [
        ("`sacct -P`", logs.format_sacct, logs.SACCT_HEADER),
        ("`lsb.acct`", logs.format_lsb_acct, ""),
        ("PBS accounting log", logs.format_pbs_accounting, ""),
        ("Grid Engine accounting", logs.format_gridengine_accounting, ""),
        ("A report under program output", logs.format_program_output, ""),
    ]:
        logs.write_log(log, format_record, LOG_SIZE_BYTES, header)
        if format_record is logs.format_program_output:
            with log.open("a") as file:
                file.write(logs.format_lsf_report(logs.make_random_job(0, random.Random(1))))
        # With --top, every job is read and only one is printed.
        commands: list[Command] = [
            [JOBFIT, "jobs", "--json", log, *options] for options in (["--top", "1"], [])
        ]
        rates = [
            log.stat().st_size / 1e6 / measure_min_cost(command, work_directory, 2).cpu_seconds
            for command in commands
        ]
        rows.append([name, *map(round, rates), measure_peak_mib(commands[0], work_directory)])
    log.unlink()
    print_table(["200 MB of", "Read, MB/s", "Read and printed as JSON, MB/s", "Peak, MiB"], rows)


def measure_output_files(work_directory: Path) -> None:
    rng = random.Random(2)
    file_names = [f"stdout.{index}" for index in range(FILE_COUNT)]
    for index, name in enumerate(file_names):
        job = logs.make_random_job(index, rng)
        output = logs.format_program_output(job) * rng.randrange(100)
        (work_directory / name).write_text(output + logs.format_lsf_report(job))
    # GNU grep stops at its first match if stdout is /dev/null, so redirect stdout to a file.
    grep_command = ["sh", "-c", 'exec grep "$@" >matches', "sh", "Max Memory"]
    commands: dict[str, Command] = {
        '`grep "Max Memory"`': [*grep_command, *file_names],
        "`jobfit jobs`": [JOBFIT, "jobs", *file_names],
        "`jobfit jobs --json`": [JOBFIT, "jobs", "--json", *file_names],
        "`jobfit why`, on one of them": [JOBFIT, "why", file_names[0]],
    }
    rows = []
    for name, command in commands.items():
        cost = measure_min_cost(command, work_directory, 9)
        rows.append([name, round(cost.wall_seconds * 1000), round(cost.cpu_seconds * 1000)])
    print_table([f"{FILE_COUNT:,} LSF output files", "Time, ms", "CPU, ms"], rows)


def main() -> None:
    with make_temporary_directory() as work_directory:
        measure_bulk_logs(work_directory)
        measure_output_files(work_directory)
