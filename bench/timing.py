"""Shared benchmark utilities: program paths, timing and table output."""

import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
JOBFIT = ROOT / "build/bin/jobfit"
WORKLOADS = ROOT / "build/tests/workloads"

type Command = Sequence[str | Path]


@dataclass
class CommandCost:
    wall_seconds: float
    cpu_seconds: float


def find_peer_program(program: str) -> Path:
    """Return the path of `program` from tools/peers.yml, which is installed on first use."""
    prefix = subprocess.check_output([ROOT / "dev", "tool", "peers"], text=True).strip()
    return Path(prefix) / "bin" / program


@contextmanager
def make_temporary_directory(parent: Path = ROOT / "build") -> Iterator[Path]:
    with tempfile.TemporaryDirectory(dir=parent, prefix="bench-") as directory:
        yield Path(directory)


def measure_cost(
    command: Command, env: Mapping[str, str] | None = None, cwd: Path | None = None
) -> CommandCost:
    """Run `command` once and discard its output. Raise CalledProcessError if it fails."""
    devnull = subprocess.DEVNULL
    start = time.perf_counter()
    process = subprocess.Popen(
        command,
        env={**os.environ, **(env or {})},
        cwd=cwd,
        stdin=devnull,
        stdout=devnull,
        stderr=devnull,
    )
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != 0:
        raise subprocess.CalledProcessError(process.returncode, command)
    return CommandCost(time.perf_counter() - start, usage.ru_utime + usage.ru_stime)


def measure_median_cost(
    command: Command, run_count: int, env: Mapping[str, str] | None = None, cwd: Path | None = None
) -> CommandCost:
    costs = [measure_cost(command, env, cwd) for _ in range(run_count)]
    return CommandCost(
        statistics.median(cost.wall_seconds for cost in costs),
        statistics.median(cost.cpu_seconds for cost in costs),
    )


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table, ready for docs/performance.md."""
    print("|" + "|".join(header) + "|")
    print("|---" + "|--:" * (len(header) - 1) + "|")
    for row in rows:
        print("|" + "|".join(map(str, row)) + "|", flush=True)
    print()


def read_resident_mib(pid: int) -> float:
    fields = dict(line.split(":") for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    return int(fields["VmRSS"].split()[0]) / 1024


def read_cpu_seconds(pid: int) -> float:
    """Read the clock_getcpuclockid(3) clock of `pid`, which includes exited threads."""
    return time.clock_gettime(~pid << 3 | 2)
