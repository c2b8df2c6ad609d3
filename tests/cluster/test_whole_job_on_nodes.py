"""A job with a pipeline and a two-node step, measured by an ordinary user on a current Slurm."""

import json

import pytest
from support.program import MIB

pytestmark = pytest.mark.xdist_group("cluster")

# The pipeline holds 100 + 120 MiB on the first node. Then the tasks hold 80 MiB there, and 180 MiB
# on the second. The margin is for the shell and srun.
TOTAL_MIB = 260
NODE_MIB = {"plain": 220, "threads": 180}
MARGIN_MIB = 10


@pytest.fixture(scope="module")
def output_directory(run_installed, tmp_path_factory):
    directory = tmp_path_factory.mktemp("whole_job")
    run_installed("whole_job.sh", directory)
    return directory


@pytest.mark.parametrize("name", ["line", "submit"])
def test_job_has_its_true_total(output_directory, name):
    [job] = json.loads((output_directory / f"{name}.jobs.json").read_text())
    assert (job["name"], job["state"], job["coverage"]) == (f"{name}.sh", "COMPLETED", "complete")
    assert TOTAL_MIB <= job["peak_bytes"] / MIB <= TOTAL_MIB + MARGIN_MIB


def test_each_node_has_its_true_peak(output_directory):
    hosts = json.loads((output_directory / "line.json").read_text())["all_ranks"]["hosts"]
    assert {host["host"] for host in hosts} == set(NODE_MIB)
    for host in hosts:
        assert 0 <= host["peak_bytes"] / MIB - NODE_MIB[host["host"]] <= MARGIN_MIB
