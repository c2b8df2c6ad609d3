"""How often `jobfit run` gets the true peak, beside other jobs that keep allocating memory.

WORKLOAD_NAMES (a list of words) and RUN_COUNT in the environment select a part of the benchmark.
"""

import json
import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from bench.timing import JOBFIT, WORKLOADS, Command, make_temporary_directory, print_table

KIB = 1 << 10
DURATION_SECONDS = 2
NEIGHBOR_COUNT = 2
# Runs its arguments with a /dev/shm of their own, as `apptainer --contain` does.
PRIVATE_TMPFS: Command = [
    *("unshare", "--map-root-user", "--mount", "sh", "-c"),
    'mount -t tmpfs tmpfs /dev/shm && exec "$0" "$@"',
]


@dataclass
class Outcome:
    ratio: float
    width: float  # Of the interval, relative to the true peak.
    is_contained: bool


@contextmanager
def run_neighbors() -> Iterator[None]:
    command: Command = [WORKLOADS, "neighbor", "128", "0.1"]
    neighbors = [
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL)
        for _ in range(NEIGHBOR_COUNT)
    ]
    try:
        yield
    finally:
        for neighbor in neighbors:
            neighbor.communicate()
    if any(neighbor.returncode for neighbor in neighbors):
        raise RuntimeError("a neighbor failed, so the host was not busy")


def measure_outcome(name: str, work_directory: Path) -> Outcome:
    program: Command = (
        [*PRIVATE_TMPFS, WORKLOADS, "tmpfs_many"] if name == "private_tmpfs" else [WORKLOADS, name]
    )
    size_mib = 1024 if name == "idle_200" else 256
    command: Command = [JOBFIT, "run", "-q", "--store", "store", "--json", "out.json", "--"]
    output = subprocess.check_output(
        [*command, *program, str(size_mib), str(DURATION_SECONDS)],
        cwd=work_directory,
        env=os.environ | {"TMPDIR": str(work_directory)},
    )
    true_peak = json.loads(output)["true_peak_bytes"]
    record = json.loads((work_directory / "out.json").read_text())
    lower_bound, upper_bound = record["peak_low_bytes"], record["peak_high_bytes"]
    # The true peak leaves out the C++ runtime's private pages, which jobfit rightly counts.
    runtime_bytes = (1024 + 64 * record["most_processes"]) * KIB
    return Outcome(
        ratio=record["peak_bytes"] / true_peak,
        width=(upper_bound - lower_bound) / true_peak,
        is_contained=lower_bound - runtime_bytes <= true_peak <= upper_bound,
    )


def summarize_outcomes(label: str, outcomes: list[Outcome]) -> list[str]:
    ratios = [outcome.ratio for outcome in outcomes]
    widths = sorted(outcome.width for outcome in outcomes)
    return [
        label,
        f"{sum(outcome.is_contained for outcome in outcomes)}/{len(outcomes)}",
        f"{sum(abs(ratio - 1) <= 0.02 for ratio in ratios)}/{len(outcomes)}",
        f"{min(ratios):.3f} to {max(ratios):.3f}",
        f"{widths[len(widths) // 2]:.1%}",
    ]


def generate_rows(names: list[str], run_count: int, work_directory: Path) -> Iterator[list[str]]:
    all_outcomes = []
    for name in names:
        outcomes = [measure_outcome(name, work_directory) for _ in range(run_count)]
        all_outcomes += outcomes
        yield summarize_outcomes(f"`{name}`", outcomes)
    yield summarize_outcomes("All", all_outcomes)


def main() -> None:
    all_names = subprocess.check_output([WORKLOADS, "--list"], text=True) + "private_tmpfs"
    names = os.environ.get("WORKLOAD_NAMES", all_names).split()
    run_count = int(os.environ.get("RUN_COUNT", "20"))
    with make_temporary_directory() as work_directory, run_neighbors():
        print_table(
            ["Workload", "Interval contains truth", "Within 2%", "Peak / truth", "Median width"],
            generate_rows(names, run_count, work_directory),
        )
