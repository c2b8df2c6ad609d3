"""The dashboard's API latency at 10 million jobs, with one and with 50 concurrent clients."""

import contextlib
import json
import os
import random
import statistics
import subprocess
import time
import urllib.request
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from bench.timing import JOBFIT, ROOT, print_table, read_cpu_seconds, read_resident_mib

JOB_COUNT, CLIENT_COUNT, DURATION_SECONDS = 10_000_000, 50, 60
STORE = ROOT / "build/bench-serve-store"
ENV = {
    "JOBFIT_STORE": str(STORE),
    "JOBFIT_CONFIG": os.devnull,
    "SLURM_CONF": os.devnull,
    "TZ": "UTC",
}

# A year of `sacct -P`: 2,000 users, of whom a few run most jobs, with 40 names each, on 900 hosts.
DUMP_SQL = f"""
SELECT concat_ws('|', i + 1000000, 'task_' || hash(i, 1) % 40, 'u' || u, 'lab' || u % 120,
  CASE WHEN hash(i, 2) % 50 = 0 THEN 'OUT_OF_MEMORY' ELSE 'COMPLETED' END,
  strftime(make_timestamp((ended - elapsed) * 1000000), '%Y-%m-%dT%H:%M:%S'),
  strftime(make_timestamp(ended * 1000000), '%Y-%m-%dT%H:%M:%S'), elapsed, 4, 1,
  'n' || hash(i, 3) % 900, gib || 'G', (hash(i, 4) % (gib * 400000) + 1024) || 'K', '01:00:00')
  AS "JobID|JobName|User|Account|State|Start|End|ElapsedRaw|AllocCPUS|NNodes|NodeList|ReqMem|\
MaxRSS|TotalCPU"
FROM (SELECT i, 1767225600 + i * 31536000 // {JOB_COUNT} AS ended,
        CAST(hash(i, 5) % 14400 + 60 AS BIGINT) AS elapsed,
        CAST(pow(2000, hash(i, 6) % 10000 / 10000) AS BIGINT) AS u, 4 << (u % 6) AS gib
      FROM range({JOB_COUNT}) AS jobs(i))"""


def make_store() -> None:
    completion_marker = STORE / "complete"
    if completion_marker.exists():
        return
    dump = ROOT / "build/bench-serve-dump.txt"
    with dump.open("w") as file:
        subprocess.run([JOBFIT, "sql", "--csv", DUMP_SQL], env=ENV, stdout=file, check=True)
    subprocess.run([JOBFIT, "ingest", dump], env=ENV, capture_output=True, check=True)
    dump.unlink()
    completion_marker.touch()


@contextlib.contextmanager
def run_server() -> Iterator[tuple[str, int]]:
    """Yield a URL template with {} for the route, and the server's PID."""
    command = [str(JOBFIT), "serve", "--port", "0"]
    devnull, pipe = subprocess.DEVNULL, subprocess.PIPE
    with subprocess.Popen(command, env=ENV, stdout=pipe, stderr=devnull, text=True) as server:
        try:
            assert server.stdout
            yield server.stdout.readline().strip().replace("?", "api/{}&"), server.pid
        finally:
            server.terminate()


def load_page(url_template: str, routes: list[str]) -> float:
    """Request `routes` concurrently, as a browser does, and return the elapsed seconds."""
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    start = time.perf_counter()
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda route: opener.open(url_template.format(route)).read(), routes))
    return time.perf_counter() - start


def make_page_routes(days: str, user_index: int, job_id: int) -> dict[str, list[str]]:
    def make_overview_routes(filters: str) -> list[str]:
        return [f"rollup?days={days}{filters}", f"changes?days={days}{filters}"]

    def make_list_routes(parameters: str) -> list[str]:
        return [f"jobs?{parameters}&limit=26", f"job_summary?{parameters}"]

    name_filter = f"&user=u{user_index}&name=task_7"
    own_jobs = f"days={days}&user=u{user_index}"
    return {
        "Overview": make_overview_routes(""),
        "Account": make_overview_routes(f"&account=lab{user_index % 120}"),
        "User": make_overview_routes(f"&user=u{user_index}"),
        "Job name": [
            *make_overview_routes(name_filter),
            *make_list_routes(f"days={days}{name_filter}"),
        ],
        "My jobs": [
            f"failures?{own_jobs}",
            f"job_summary?{own_jobs}&only=failed",
            *make_list_routes(own_jobs),
        ],
        "Jobs": make_list_routes(f"days={days}"),
        "Search": make_list_routes(f"q={job_id}"),
        "Job": [f"job?id={job_id}"],
        "Did it help?": [f"impact?days={days}"],
        "Hosts": [f"rollup?days={days}&by=host", f"actions?days={days}"],
    }


def simulate_client(url_template: str, seed: int) -> list[float | None]:
    """Load random pages without a pause. Return each latency, or None for an error."""
    rng, deadline = random.Random(seed), time.monotonic() + DURATION_SECONDS
    latencies: list[float | None] = []
    while time.monotonic() < deadline:
        choices = make_page_routes(
            "30", rng.randrange(1, 2000), 1_000_000 + rng.randrange(JOB_COUNT)
        )
        try:
            latencies.append(load_page(url_template, rng.choice(list(choices.values()))))
        except OSError:
            latencies.append(None)
    return latencies


def time_pages(url_template: str, pid: int) -> None:
    def measure_page(routes: list[str]) -> str:
        start_cpu_seconds, wall_seconds = read_cpu_seconds(pid), load_page(url_template, routes)
        cpu_ms = (read_cpu_seconds(pid) - start_cpu_seconds) * 1000
        return f"{wall_seconds * 1000:,.0f} ms ({cpu_ms:,.0f})"

    start, cpu_seconds = time.perf_counter(), -1.0
    # The server goes idle when it has computed its summaries.
    while cpu_seconds < (cpu_seconds := read_cpu_seconds(pid)):
        time.sleep(0.25)
    print(
        f"Ready after {time.perf_counter() - start:.1f} s, in {read_resident_mib(pid):.0f} MiB.\n"
    )
    load_page(url_template, ["jobs?limit=1"])
    periods = [
        make_page_routes("30", 1, 10_900_000),
        make_page_routes("90", 2, 9_000_000),
        make_page_routes("all", 1, 5_000_000),
    ]
    print_table(
        ["Page, with CPU time in brackets", "30 days", "90 days", "All time"],
        ([name, *(measure_page(period[name]) for period in periods)] for name in periods[0]),
    )


def time_predictor_page(url_template: str) -> None:
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    start = time.perf_counter()
    while not json.load(opener.open(url_template.format("predictor?days=all")))["current"]:
        time.sleep(0.25)
    backtest_seconds = time.perf_counter() - start
    page_ms = load_page(url_template, ["predictor?days=all"]) * 1000
    print(f"Predictor: {page_ms:.0f} ms, after a background run of {backtest_seconds:.1f} s.\n")


def main() -> None:
    make_store()
    with run_server() as (url_template, pid), ThreadPoolExecutor(CLIENT_COUNT) as clients:
        time_pages(url_template, pid)
        time_predictor_page(url_template)
        by_client = clients.map(simulate_client, [url_template] * CLIENT_COUNT, range(CLIENT_COUNT))
        results = [latency for latencies in by_client for latency in latencies]
        resident_mib = read_resident_mib(pid)
    latencies = [seconds for seconds in results if seconds is not None]
    median, maximum = (
        f"{seconds * 1000:.0f} ms" for seconds in (statistics.median(latencies), max(latencies))
    )
    error_count = len(results) - len(latencies)
    row = [CLIENT_COUNT, DURATION_SECONDS, len(results), error_count, median, maximum]
    header = ["Clients", "Seconds", "Pages", "Errors", "Median", "Slowest", "MiB"]
    print_table(header, [[*row, round(resident_mib)]])
