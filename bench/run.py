"""The overhead of `jobfit run`, compared with prmon."""

import json
import os
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from bench.timing import (
    JOBFIT,
    WORKLOADS,
    Command,
    find_peer_program,
    make_temporary_directory,
    measure_cost,
    print_table,
)

DURATION_SECONDS = 20
WORKLOAD_SIZES_MIB = [("steady", 2048), ("fork_cow", 1024), ("idle_200", 256), ("fork_churn", 256)]


@dataclass
class Overhead:
    cpu_seconds: float
    resident_kib: int
    address_space_kib: int


def measure_overhead(monitor: Command, workload: Command, work_directory: Path) -> Overhead:
    """CPU time is that of the whole process tree, minus the time that `workload` reports."""
    env = os.environ | {"JOBFIT_STORE": str(work_directory / "store")}
    process = subprocess.Popen(
        [*monitor, "--", *workload],
        cwd=work_directory,
        env=env,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    )
    time.sleep(DURATION_SECONDS)
    lines = Path(f"/proc/{process.pid}/status").read_text().splitlines()
    status = {line.split()[0]: line.split()[-2] for line in lines if line.startswith("Vm")}
    assert process.stdout is not None
    [workload_report] = [
        json.loads(line) for line in process.stdout if line.startswith(b'{"scenario"')
    ]
    _, _, usage = os.wait4(process.pid, 0)
    process.returncode = 0
    monitor_cpu_seconds = usage.ru_utime + usage.ru_stime - workload_report["cpu_seconds"]
    return Overhead(monitor_cpu_seconds, int(status["VmHWM:"]), int(status["VmPeak:"]))


def print_overhead(work_directory: Path) -> None:
    rows = []
    for name, size_mib in WORKLOAD_SIZES_MIB:
        workload: Command = [WORKLOADS, name, str(size_mib), str(DURATION_SECONDS)]
        jobfit_overhead = measure_overhead([JOBFIT, "run"], workload, work_directory)
        prmon_overhead = measure_overhead(
            [find_peer_program("prmon"), "-i", "0"], workload, work_directory
        )
        rows.append(
            [
                f"`{name} {size_mib}`",
                f"{jobfit_overhead.cpu_seconds * 1000:.0f} ms",
                f"{prmon_overhead.cpu_seconds * 1000:.0f} ms",
                f"1/{prmon_overhead.cpu_seconds / jobfit_overhead.cpu_seconds:.1f}",
                f"{jobfit_overhead.resident_kib / 1024:.1f} MiB",
                f"{prmon_overhead.resident_kib / 1024:.1f} MiB",
                f"{jobfit_overhead.address_space_kib / 1024:.1f} MiB",
            ]
        )
    header = ["Workload", "jobfit CPU", "prmon CPU", "Ratio", "jobfit RSS", "prmon RSS"]
    print_table([*header, "jobfit address space"], rows)


def print_startup_time(work_directory: Path) -> None:
    def measure_min_seconds(command: Command) -> float:
        env = {"JOBFIT_STORE": str(work_directory / "store")}
        return min(measure_cost(command, env, work_directory).wall_seconds for _ in range(21))

    baseline_seconds = measure_min_seconds(["true"])
    monitors: dict[str, Command] = {
        "jobfit": [JOBFIT, "run"],
        "prmon": [find_peer_program("prmon"), "-i", "0"],
    }
    rows = []
    for name, monitor in monitors.items():
        added_seconds = measure_min_seconds([*monitor, "--", "true"]) - baseline_seconds
        rows.append([name, f"{added_seconds * 1000:.1f} ms"])
    print_table(["Monitor", "Added to `true`"], rows)


def main() -> None:
    with make_temporary_directory() as work_directory:
        print_startup_time(work_directory)
        print_overhead(work_directory)
