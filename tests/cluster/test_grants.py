"""The requests that jobfit gives, submitted to a current Slurm on three nodes."""

import random
import re

import pytest

pytestmark = pytest.mark.xdist_group("cluster")

# The options of each case, and its first memory request, which is granted 500 MiB or more.
CASES = {
    "plain": ("-w plain -c 2", "--mem=800"),
    "plain_per_cpu": ("-w plain -c 3", "--mem-per-cpu=300"),
    "threads": ("-w threads -c 1", "--mem=800"),
    "threads_per_cpu": ("-w threads -c 1", "--mem-per-cpu=400"),
    "one_thread_per_cpu": ("-w threads -c 2 --hint=nomultithread", "--mem-per-cpu=400"),
    "capped": ("-p capped -c 1", "--mem=500"),
    "capped_per_cpu": ("-p capped -c 8", "--mem-per-cpu=64"),
    "whole": ("-p whole -c 1", "--mem=800"),
    "whole_per_cpu": ("-p whole -c 1", "--mem-per-cpu=100"),
    "per_gpu": ("--gpus=2", "--mem-per-gpu=400"),
    "two_nodes": ("-N 2 -w threads,gpu", "--mem=800"),
}
DEMAND_MIB = dict(zip(CASES, random.Random(1).sample(range(60, 200), len(CASES)), strict=True))


@pytest.fixture(scope="module")
def output_directory(request, run_installed, tmp_path_factory):
    """Run the cases that the selected tests need."""
    items = [item for item in request.session.items if item.path == request.path]
    names = {item.callspec.params["name"] for item in items}
    directory = tmp_path_factory.mktemp("cluster")
    with (directory / "cases.tsv").open("w") as file:
        for name in sorted(names):
            options, memory_option = CASES[name]
            launcher = "srun " if name == "two_nodes" else ""
            command = f"{launcher}jobfit run -- workloads steady {DEMAND_MIB[name]} 2"
            print(name, options, memory_option, command, sep="\t", file=file)
    return run_installed("grants.sh", directory)


def read_granted_mib(output_directory, name, interface):
    """Assert that the job completed, and return its allocation for each node."""
    state, allocation = (output_directory / f"{name}.{interface}").read_text().split("|")
    assert state == "COMPLETED"
    size, unit, node_count = re.search(r"mem=([\d.]+)([MG]),node=(\d+)", allocation).groups()
    return float(size) * (1024 if unit == "G" else 1) / int(node_count)


@pytest.mark.parametrize("name", CASES)
def test_directive_is_granted_the_demand_and_little_more(output_directory, name):
    demand_mib = DEMAND_MIB[name]
    assert demand_mib <= read_granted_mib(output_directory, name, "why") <= demand_mib * 1.3 + 32


@pytest.mark.parametrize("name", CASES)
def test_submit_is_granted_the_demand_and_little_more(output_directory, name):
    granted_mib = read_granted_mib(output_directory, name, "submit")
    if name == "two_nodes":
        assert granted_mib == read_granted_mib(output_directory, name, "original")
    else:
        # Three runs leave a margin for uncertainty.
        assert DEMAND_MIB[name] <= granted_mib <= DEMAND_MIB[name] * 2 + 32
