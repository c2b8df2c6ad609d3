"""`why` on output files that end with a program's memory error."""

import random

from bench import logs
from bench.readers import measure_min_cost
from bench.timing import JOBFIT, make_temporary_directory, print_table

ERROR_LINE = 'Exception in thread "main" java.lang.OutOfMemoryError: Java heap space\n'
SIZES_BYTES = {"100 kB": 100_000, "500 MB": 500_000_000}


def main() -> None:
    rng = random.Random(3)
    block = "".join(
        logs.format_program_output(logs.make_random_job(index, rng)) for index in range(1000)
    )
    rows = []
    with make_temporary_directory() as work_directory:
        path = work_directory / "job.err"
        for label, size in SIZES_BYTES.items():
            with path.open("w") as file:
                file.writelines([block] * max(size // len(block), 1) + [ERROR_LINE])
            seconds = measure_min_cost([JOBFIT, "why", path], work_directory, 5).cpu_seconds
            rows.append([label, round(seconds * 1000), round(path.stat().st_size / 1e6 / seconds)])
    print_table(["`jobfit why` on output of", "CPU, ms", "MB/s"], rows)
