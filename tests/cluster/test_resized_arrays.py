"""`resize`, `submit --probe`, `top --cluster` and the epilogue on a current Slurm."""

import csv
import json
from collections import Counter

import pytest
from support.guest import run_in_cluster
from support.program import MIB

pytestmark = pytest.mark.xdist_group("cluster")


@pytest.fixture(scope="module")
def output_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("resize")
    return run_in_cluster("../cluster/resize.sh", directory, "--memory", "3072")


def read_attempts(output_directory, name):
    with (output_directory / f"{name}.sacct").open() as file:
        return list(csv.DictReader(file, delimiter="|"))


def get_request_mib(attempt):
    return int(attempt["ReqMem"].removesuffix("M"))


def compute_makespan(attempts):
    return max(int(row["End"]) for row in attempts) - min(int(row["Submit"]) for row in attempts)


def test_oversized_array_finishes_sooner_with_half_the_memory(output_directory):
    baseline = read_attempts(output_directory, "baseline")
    resized = read_attempts(output_directory, "oversized")
    assert [attempt["State"] for attempt in resized] == ["COMPLETED"] * 40
    assert sum(map(get_request_mib, resized)) <= sum(map(get_request_mib, baseline)) / 2
    assert compute_makespan(resized) < compute_makespan(baseline)


def test_why_shows_change_and_original_request(output_directory):
    [job] = json.loads((output_directory / "oversized.why.json").read_text())
    assert job["original_requested_bytes"] == 480 * MIB
    assert job["request_changes"][-1]["requested_bytes"] == job["requested_bytes"] < 240 * MIB


def test_undersized_array_loses_only_started_elements(output_directory):
    attempts = read_attempts(output_directory, "undersized")
    first_change = json.loads((output_directory / "undersized.changes").read_text().splitlines()[0])
    killed = [attempt for attempt in attempts if attempt["State"] != "COMPLETED"]
    assert 0 < len(killed) < 20
    assert all(get_request_mib(attempt) == 40 for attempt in killed)
    assert first_change["previous_requested_bytes"] == 40 * MIB
    completed = Counter(row["JobID"] for row in attempts if row["State"] == "COMPLETED")
    assert list(completed.values()) == [1] * 40


def test_dependent_runs_after_last_requeued_element(output_directory):
    [dependent] = read_attempts(output_directory, "dependent")
    assert dependent["State"] == "COMPLETED"
    ends = [int(attempt["End"]) for attempt in read_attempts(output_directory, "undersized")]
    assert int(dependent["Start"]) >= max(ends)


def test_probe_sizes_all_other_elements(output_directory):
    attempts = read_attempts(output_directory, "probed")
    assert [attempt["State"] for attempt in attempts] == ["COMPLETED"] * 12
    for attempt in attempts:
        is_probe = int(attempt["JobID"].split("_")[1]) <= 4
        assert get_request_mib(attempt) == 480 if is_probe else get_request_mib(attempt) < 480


def test_array_runs_with_own_request_if_jobfit_dies_during_probe(output_directory):
    attempts = read_attempts(output_directory, "abandoned")
    assert [(row["State"], row["ReqMem"]) for row in attempts] == [("COMPLETED", "100M")] * 3


def test_cluster_view_has_running_job_without_an_agent(output_directory):
    view = json.loads((output_directory / "listed.json").read_text())
    [job] = view["jobs"]
    assert (job["name"], job["source"], job["reserved_bytes"]) == ("listed", "scheduler", 200 * MIB)
    assert 0 < job["needed_bytes"] < 70 * MIB
    assert [node["host"] for node in view["nodes"]] == ["plain"]


def test_epilogue_requeues_before_dependent_is_cancelled(output_directory):
    attempts = sorted(
        read_attempts(output_directory, "epilogue"), key=lambda row: int(row["JobID"])
    )
    # The job, its retry, its dependent, and a job with --no-requeue.
    expected_states = ["OUT_OF_MEMORY", "COMPLETED", "COMPLETED", "OUT_OF_MEMORY"]
    assert [attempt["State"] for attempt in attempts] == expected_states
    retry = json.loads((output_directory / "epilogue.why.json").read_text())[-1]
    assert [change["kind"] for change in retry["request_changes"]] == ["requeue"]
