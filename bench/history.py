"""Ingest speed compared with the DuckDB shell, and query speed on ten million jobs."""

import os
import random
import shutil
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from bench import logs
from bench.timing import (
    JOBFIT,
    ROOT,
    Command,
    find_peer_program,
    make_temporary_directory,
    measure_cost,
    measure_median_cost,
    print_table,
)

INPUT_DIRECTORY = ROOT / "bench/inputs"
DUMP_PATH = ROOT / "build/bench-inputs/sacct.txt"
MILLION = 1_000_000
JOBS_PER_DAY = 10 * MILLION // 365


@dataclass
class ResourceUsage:
    wall_seconds: float
    cpu_seconds: float
    peak_mib: int


def measure_usage(
    command: Command, work_directory: Path, stdin_chunks: Iterable[bytes] = ()
) -> ResourceUsage:
    start = time.perf_counter()
    process = subprocess.Popen(
        command, cwd=work_directory, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL
    )
    assert process.stdin
    with process.stdin as pipe:
        pipe.writelines(stdin_chunks)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != 0:
        raise subprocess.CalledProcessError(process.returncode, command)
    return ResourceUsage(
        time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss // 1024
    )


def find_best_usage(usages: list[ResourceUsage]) -> ResourceUsage:
    return ResourceUsage(
        min(usage.wall_seconds for usage in usages),
        min(usage.cpu_seconds for usage in usages),
        min(usage.peak_mib for usage in usages),
    )


def make_dump() -> None:
    DUMP_PATH.parent.mkdir(exist_ok=True)
    with DUMP_PATH.with_suffix(".part").open("w") as part:
        subprocess.run(
            [sys.executable, INPUT_DIRECTORY / "make_sacct.py", str(MILLION)],
            stdout=part,
            check=True,
        )
    DUMP_PATH.with_suffix(".part").rename(DUMP_PATH)


def measure_first_ingest(log: Path, work_directory: Path) -> ResourceUsage:
    shutil.rmtree(work_directory / "store", ignore_errors=True)
    return measure_usage([JOBFIT, "ingest", log, "--store", "store"], work_directory)


def sum_file_sizes(directory: Path, pattern: str) -> int:
    return sum(file.stat().st_size for file in directory.glob(pattern) if file.is_file())


def compare_with_duckdb(work_directory: Path) -> ResourceUsage:
    """Return the usage of an ingest of a million jobs."""

    def make_row(
        name: str, log: Path, usages: list[ResourceUsage], output_pattern: str, job_count: int
    ) -> list[object]:
        best = find_best_usage(usages)
        mb_per_cpu_second = log.stat().st_size / 1e6 / best.cpu_seconds
        bytes_per_job = sum_file_sizes(work_directory, output_pattern) / job_count
        return [
            name,
            f"{best.wall_seconds:.2f}",
            f"{best.cpu_seconds:.2f}",
            f"{mb_per_cpu_second:.0f}",
            best.peak_mib,
            f"{bytes_per_job:.0f}",
        ]

    (work_directory / "sacct.txt").symlink_to(DUMP_PATH)
    duckdb_command: Command = [
        find_peer_program("duckdb"),
        "-f",
        INPUT_DIRECTORY / "fold_sacct.sql",
    ]
    duckdb_usages = [measure_usage(duckdb_command, work_directory) for _ in range(2)]
    jobfit_usages = [measure_first_ingest(DUMP_PATH, work_directory) for _ in range(2)]
    rows = [
        make_row("DuckDB shell, `sacct -P`", DUMP_PATH, duckdb_usages, "jobs.parquet", MILLION),
        make_row("jobfit, `sacct -P`", DUMP_PATH, jobfit_usages, "store/**/*", MILLION),
    ]
    for name, format_record in [
        ("`lsb.acct`", logs.format_lsb_acct),
        ("PBS log", logs.format_pbs_accounting),
    ]:
        log, rng, job_count = work_directory / "log", random.Random(1), 200_000
        with log.open("w") as file:
            file.writelines(
                format_record(logs.make_random_job(index, rng)) for index in range(job_count)
            )
        usages = [measure_first_ingest(log, work_directory)]
        rows.append(make_row(f"jobfit, {name}", log, usages, "store/**/*", job_count))
    print_table(
        ["Ingest", "Seconds", "CPU seconds", "MB a CPU second", "Peak MiB", "Bytes a job"], rows
    )
    usage, baseline = find_best_usage(jobfit_usages), find_best_usage(duckdb_usages)
    print(
        f"On {os.process_cpu_count()} cores, jobfit takes "
        f"{usage.cpu_seconds / baseline.cpu_seconds:.2f} of the DuckDB shell's CPU time and "
        f"{usage.wall_seconds / baseline.wall_seconds:.2f} of its wall time.\n"
    )
    return usage


def read_renumbered_dump(
    id_prefix: int, start_index: int = 0, end_index: int = MILLION
) -> Iterator[bytes]:
    """Yield jobs [start_index, end_index), with the leading 1 of each id set to `id_prefix`."""
    with DUMP_PATH.open("rb") as dump:
        yield dump.readline()
        for _ in range(start_index * 3):
            dump.readline()
        remaining_line_count = (end_index - start_index) * 3
        while remaining_line_count > 0 and (lines := dump.readlines(2**20)[:remaining_line_count]):
            remaining_line_count -= len(lines)
            yield b"".join([b"\n", *lines]).replace(b"\n1", b"\n%d" % id_prefix)[1:]


def measure_large_store(work_directory: Path, million_usage: ResourceUsage) -> None:
    store_options: Command = ["--store", work_directory / "large"]
    last_day_index = MILLION - JOBS_PER_DAY
    parts = [
        read_renumbered_dump(id_prefix, end_index=last_day_index if id_prefix == 10 else MILLION)
        for id_prefix in range(1, 11)
    ]
    bulk_usage = measure_usage(
        [JOBFIT, "ingest", "-", *store_options],
        work_directory,
        (chunk for part in parts for chunk in part),
    )
    (work_directory / "day").write_bytes(
        b"".join(read_renumbered_dump(10, start_index=last_day_index))
    )
    last_day_usage = measure_usage([JOBFIT, "ingest", "day", *store_options], work_directory)
    print_table(
        ["Ingest", "Seconds", "CPU seconds", "Peak MiB"],
        [
            [name, f"{usage.wall_seconds:.2f}", f"{usage.cpu_seconds:.2f}", usage.peak_mib]
            for name, usage in [
                ("A million jobs", million_usage),
                ("Ten million but for a day, from a pipe", bulk_usage),
                (f"That day, {JOBS_PER_DAY:,} jobs", last_day_usage),
            ]
        ],
    )
    rows: list[list[object]] = []
    for arguments in [
        "why 5500000",
        "report",
        "report --since 2026-12-01 --until 2027-01-01 --compare",
        "report --by user --json",
        "report --by host --json",
        "report --by account --per month --json",
        "report --by user --per day --csv",
    ]:
        command: Command = [JOBFIT, *arguments.split(), *store_options]
        first_cost = measure_cost(command, {"PATH": ""})  # It may save daily totals.
        cost = measure_median_cost(command, 3, {"PATH": ""})
        rows.append(
            [
                f"`{arguments}`",
                f"{cost.wall_seconds:.3f}",
                f"{cost.cpu_seconds:.3f}",
                f"{first_cost.wall_seconds:.3f}",
            ]
        )
    print_table(["Ten million jobs in a year", "Seconds", "CPU seconds", "First run"], rows)


def main() -> None:
    if not DUMP_PATH.exists():
        make_dump()
    with make_temporary_directory() as work_directory:
        million_usage = compare_with_duckdb(work_directory)
        measure_large_store(work_directory, million_usage)
