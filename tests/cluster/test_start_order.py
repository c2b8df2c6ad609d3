"""The start order of `backtest`'s queue simulator, compared with that of a current Slurm."""

import csv

import pytest
from support.guest import run_in_cluster

pytestmark = pytest.mark.xdist_group("cluster")

# In order of submission.
JOBS = {
    "first_node": "-N 1 -c 6 --mem=200 -t 200",
    "second_node": "-N 1 -c 4 --mem=800 -t 100",
    # The second node has the cores, but not the memory. It is reserved from minute 100.
    "reserving": "-N 1 -c 4 --mem=400 -t 300",
    "too_long_to_backfill": "-N 1 -c 4 --mem=100 -t 150",
    "backfills_unreserved_node": "-N 1 -c 2 --mem=600 -t 120",
    "backfills_reserved_node": "-N 1 -c 2 --mem=100 -t 30",
    "both_nodes": "-N 2 -c 2 --mem=700 -t 300",
    "backfills_after_memory_is_freed": "-N 1 -c 2 --mem=500 -t 20",
    "waits_for_cores": "-N 1 -c 6 --mem=100 -t 600",
}
END_ORDER = [
    "backfills_reserved_node",
    "backfills_unreserved_node",
    "second_node",
    "backfills_after_memory_is_freed,first_node",
    "reserving",
    "too_long_to_backfill,both_nodes,waits_for_cores",
]


def test_simulated_start_order_equals_that_of_slurm(jobfit, tmp_path_factory):
    directory = tmp_path_factory.mktemp("cluster")
    (directory / "jobs.tsv").write_text("".join(f"{name}\t{JOBS[name]}\n" for name in JOBS))
    (directory / "end_order").write_text("\n".join(END_ORDER) + "\n")
    run_in_cluster("../cluster/start_order.sh", directory, "--memory", "3072", timeout=900)
    log, schedule = directory / "sacct.txt", directory / "schedule.csv"
    records = list(csv.DictReader(log.read_text().splitlines(), delimiter="|"))
    names = {record["JobID"]: record["JobName"] for record in records}
    slurm_order = [record["JobName"] for record in sorted(records, key=lambda row: row["Start"])]
    assert sorted(slurm_order) == sorted(JOBS)
    assert slurm_order != list(JOBS)

    jobfit("backtest", log, "--nodes", "2x8x1G", "--schedule", schedule)
    attempts = csv.DictReader(schedule.read_text().splitlines())
    assert [names[row["job_id"]] for row in attempts if row["mode"] == "requested"] == slurm_order
