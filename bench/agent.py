"""The agent's kill latency, CPU overhead and memory growth."""

import os
import random
import shutil
import socket
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection
from pathlib import Path

from bench.timing import (
    JOBFIT,
    ROOT,
    make_temporary_directory,
    print_table,
    read_cpu_seconds,
    read_resident_mib,
)

sys.path.append(str(ROOT / "tests"))
from support.fake_node import FakeNode  # type: ignore[import-not-found]
from support.fake_step_daemon import FakeStepDaemon  # type: ignore[import-not-found]

GIB = 2**30


@contextmanager
def run_agent(work_directory: Path, node: FakeNode, *options: str | Path) -> Iterator[int]:
    """Run an agent whose only scheduler is the fake squeue of `node`, and yield its PID."""
    (work_directory / "squeue").write_text(f"#!/bin/sh\n{node.squeue_script}\n")
    (work_directory / "squeue").chmod(0o755)
    env = {
        "PATH": str(work_directory),
        "HOME": str(work_directory),
        "JOBFIT_STORE": str(work_directory / "store"),
        "JOBFIT_CONFIG": os.devnull,
    }
    process = subprocess.Popen([JOBFIT, "agent", *options], env=env, stderr=subprocess.DEVNULL)
    try:
        yield process.pid
    finally:
        process.terminate()
        process.wait()
        node.close()


def wait_for_metric(port: int, expected_line: str) -> None:
    while True:
        with suppress(ConnectionError), closing(HTTPConnection("127.0.0.1", port)) as connection:
            connection.request("GET", "/metrics")
            if f"\n{expected_line}\n".encode() in connection.getresponse().read():
                return
        time.sleep(0.05)


def measure_kill_latency(work_directory: Path) -> None:
    """Drop available memory from 40 GiB to 0: the worst case, as idle hosts are polled least."""
    node = FakeNode(work_directory)
    node.set_reservation(1, 32 * GIB)
    node.start_process(1, 30 * GIB)
    latencies_ms = []
    with run_agent(work_directory, node, "--enforce", "--proc", node.proc_directory):
        for job in range(2, 22):
            node.set_reservation(job, GIB)
            child = node.start_process(job, 20 * GIB)
            while (
                node.proc_directory / f"{child.pid}/oom_score_adj"
            ).read_text().strip() != "1000":
                time.sleep(0.02)
            time.sleep(0.3 + random.random() / 10)
            node.set_available_memory(0)
            start = time.perf_counter()
            child.wait()
            latencies_ms.append((time.perf_counter() - start) * 1000)
            node.set_available_memory(40 * GIB)
            node.remove_process(child.pid)
    row = ["20 trials", f"{statistics.median(latencies_ms):.0f} ms", f"{max(latencies_ms):.0f} ms"]
    print_table(["From low memory to the victim's exit", "Median", "Worst"], [row])


def measure_overhead(work_directory: Path) -> None:
    """Uses real processes. Each job's leader wakes twice a second, and the others sleep."""
    node, step_daemon = FakeNode(work_directory), FakeStepDaemon(work_directory)
    script = "for i in {1..19}; do sleep 600 & done; while :; do read -t 0.5 <>$0; done"
    os.mkfifo(work_directory / "idle-fifo")
    try:
        for job in range(100):
            node.set_reservation(job, GIB)
            step_daemon.start_step(job, "bash", "-c", script, work_directory / "idle-fifo")
        with run_agent(work_directory, node) as pid:
            time.sleep(15)  # Warm-up: the agent samples each new process several times.
            start_cpu_seconds = read_cpu_seconds(pid)
            time.sleep(45)
            row = [
                "100 jobs, 2,000 processes",
                f"{(read_cpu_seconds(pid) - start_cpu_seconds) / 45:.2%}",
            ]
            print_table(
                ["Load", "Of a core", "Resident"], [[*row, f"{read_resident_mib(pid):.1f} MiB"]]
            )
    finally:
        step_daemon.close()


def measure_memory_growth(
    work_directory: Path, batch_size: int = 2000, job_count: int = 100_000
) -> None:
    """Uses jobs with nonexistent PIDs, from a scheduler that cannot be queried."""
    node = FakeNode(work_directory)
    template_proc = work_directory / "template-proc"
    for job in range(batch_size * 2):
        node.write_process(job + 2, None, GIB, uid=4242, cgroup=f"/torque/{job + 1}.server")
    node.proc_directory.rename(template_proc)
    node.proc_directory.mkdir()
    for name in ("meminfo", "uptime"):
        shutil.copy(template_proc / name, node.proc_directory)
    spool = work_directory / f"store/spool/{os.getuid()}"
    spool.mkdir(parents=True)
    rows, record_count = [], 0
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with run_agent(
        work_directory, node, "--proc", node.proc_directory, "--metrics", str(port)
    ) as pid:
        for first_job in range(0, job_count, batch_size):
            links = [
                node.proc_directory / str(5_000_000 + job)
                for job in range(first_job, first_job + batch_size)
            ]
            for job, link in enumerate(links, first_job):
                link.symlink_to(template_proc / str(job % (batch_size * 2) + 2))
            wait_for_metric(port, f"jobfit_jobs {batch_size}")
            for link in links:
                link.unlink()
            wait_for_metric(port, f"jobfit_jobs_recorded_total {first_job + batch_size}")
            wait_for_metric(port, "jobfit_records_waiting_bytes 0")
            for record in spool.glob("[!.]*.json"):
                record.unlink()
                record_count += 1
            if (first_job + batch_size) % (job_count // 5) == 0:
                rows.append(
                    [
                        f"{first_job + batch_size:,}",
                        f"{record_count:,}",
                        f"{read_resident_mib(pid):.1f} MiB",
                    ]
                )
    print_table([f"Jobs, {batch_size:,} at a time", "Records written", "Resident"], rows)


def main() -> None:
    for run_benchmark in (measure_kill_latency, measure_overhead):
        with make_temporary_directory() as work_directory:
            run_benchmark(work_directory)
    with make_temporary_directory(Path("/dev/shm")) as work_directory:
        measure_memory_growth(work_directory)
