"""The time that `backtest` takes to simulate a million jobs in every mode."""

import random
from collections.abc import Iterator

from bench.timing import JOBFIT, make_temporary_directory, measure_cost, print_table

HEADER = "job_id,user,name,submit,start,end,cores,requested_seconds,requested_bytes,peak_bytes\n"
JOB_COUNT = 1_000_000
NODES = "256x64x256G"


def generate_rows(max_array_size: int) -> Iterator[str]:
    """Yield jobs of 500 users that reserve about 85% of the memory of NODES."""
    rng = random.Random(1)
    job_id, submit_time = 0, 1.7e9
    while job_id < JOB_COUNT:
        user, kind = int(rng.paretovariate(0.6) - 1) % 500, rng.randrange(12)
        size = min(int(rng.paretovariate(0.8)), max_array_size, JOB_COUNT - job_id)
        submit_time += rng.expovariate(1 / 2.6) * size
        start, request = int(submit_time), 2 ** (34 + kind % 3)
        for _ in range(size):
            job_id += 1
            peak = int(request * (1 + kind) / 24 * rng.lognormvariate(0, 0.2))
            times = f"{start},{start},{start + rng.randrange(60, 7800)}"
            resources = f"{2 ** (kind % 4)},{7200 * (2 + kind)},{request},{peak}"
            yield f"{job_id},user{user},step_{chr(97 + kind)},{times},{resources}\n"


def measure_rows() -> Iterator[list[str]]:
    with make_temporary_directory() as directory:
        trace, config = directory / "trace.csv", directory / "config.toml"
        config.touch()
        for label, max_array_size in (("Arrays of up to 20,000", 20_000), ("No arrays", 1)):
            trace.write_text(HEADER + "".join(generate_rows(max_array_size)))
            for decision_time in ("submit", "start"):
                cost = measure_cost(
                    [JOBFIT, "backtest", trace, "--nodes", NODES, "--decide-at", decision_time],
                    {"JOBFIT_CONFIG": str(config)},
                )
                seconds = (cost.wall_seconds, cost.cpu_seconds)
                yield [f"{label}, sized at {decision_time}", *(f"{x:.0f} s" for x in seconds)]


def main() -> None:
    print_table([f"{JOB_COUNT:,} jobs on {NODES}", "Wall time", "CPU time"], measure_rows())
