import json

import pytest
from support.guest import run_in_guest
from support.program import MIB


@pytest.fixture(scope="module")
def output_directory(tmp_path_factory):
    return run_in_guest("kernel.sh", tmp_path_factory.mktemp("kernel"), "--swap", "256")


@pytest.mark.parametrize(
    "name", ["swapped", "threads", "fork_dirty", "not_dumpable", "hugetlb", "hidden_parent"]
)
def test_peak_is_accurate_for_unprivileged_user(output_directory, name):
    record = json.loads((output_directory / f"{name}.json").read_text())
    ground_truth = json.loads((output_directory / f"{name}.truth").read_text())
    assert record["peak_bytes"] == pytest.approx(ground_truth["true_peak_bytes"], rel=0.02)
    assert record["coverage"] == "complete"


def test_memory_of_a_hidden_process_makes_coverage_partial(output_directory):
    record = json.loads((output_directory / "steady_hidden.json").read_text())
    assert record["coverage"] == "partial"
    assert record["peak_high_bytes"] >= 128 * MIB


def test_swap_usage_is_reported_separately(output_directory):
    record = json.loads((output_directory / "swapped.json").read_text())
    assert record["largest"]["swap_bytes"] == pytest.approx(80 * MIB, rel=0.05)
    assert "swapped" in [finding["code"] for finding in record["findings"]]


@pytest.mark.parametrize(
    ("store", "expected_error"),
    [("full", "No space left"), ("read-only", "Read-only"), ("frozen", "timed out")],
)
def test_store_failure_does_not_affect_the_command(output_directory, store, expected_error):
    # The store's file system is unfrozen only after `run` has exited and closed its output.
    assert (output_directory / f"{store}.status").read_text().strip() == "3"
    output = (output_directory / f"{store}.out").read_text()
    assert output.startswith("ran\n")
    assert expected_error in output
