"""Take-over that lowers reservations and keeps limits, on a current Slurm with the agent."""

import json
import re

import pytest
from support.guest import run_in_cluster
from support.history import TRACE_HEADER, format_trace
from support.program import MIB

pytestmark = pytest.mark.xdist_group("cluster")

REQUEST = 500 * MIB
JOB_NAMES = ("array", "above", "overrun", "neighbor", "victim", "held")


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    output_directory = tmp_path_factory.mktemp("kept_limit")
    traces = (
        format_trace([100 * MIB] * 20, "tester", name, REQUEST, first_job_id=1000 + index * 20)
        for index, name in enumerate(JOB_NAMES)
    )
    (output_directory / "history.csv").write_text(
        TRACE_HEADER + "".join(trace.removeprefix(TRACE_HEADER) for trace in traces)
    )
    return run_in_cluster("../cluster/kept_limit.sh", output_directory, "--memory", "2048")


def read_attempts(results, name):
    """Return the state and the request in MiB of each attempt that sacct lists."""
    rows = re.findall(r"(?m)^(\w+).*\|(\d+)M", (results / f"{name}.sacct").read_text())
    return [(state, int(request_mib)) for state, request_mib in rows]


def read_json(results, name):
    return json.loads((results / f"{name}.json").read_text())


def read_request_mib(results, name):
    return int(re.search(r"MinMemoryNode=(\d+)M", (results / f"{name}.job").read_text())[1])


def test_doctor_names_the_settings_to_change(results):
    fixes = [
        change["fix"] for change in read_json(results, "doctor-before")["kept_limit"]["changes"]
    ]
    assert "Set ConstrainRAMSpace=no in cgroup.conf." in fixes
    assert "Set ConstrainSwapSpace=no in cgroup.conf." in fixes
    assert "keeps limits is on" in (results / "doctor.txt").read_text()


def test_more_jobs_run_at_once(results):
    assert int((results / "running-before").read_text()) == 2
    assert int((results / "running-after").read_text()) == 4


def test_job_above_its_reservation_completes_without_blame(results):
    [(state, request_mib)] = read_attempts(results, "above")
    assert state == "COMPLETED"
    assert request_mib < 300
    [job] = read_json(results, "above.jobs")
    assert job["limit_bytes"] == REQUEST
    assert "from your 500 MiB" in (results / "above.why.txt").read_text()
    assert job["requested_bytes"] == request_mib * MIB < job["peak_bytes"]
    assert "under_requested" not in (results / "above.why.json").read_text()
    output = " ".join((results / "above.out").read_text().split())
    assert "of the 500 MiB requested" in output
    assert "asked for only" not in output


def test_job_above_its_owners_request_is_ended_and_not_requeued(results):
    assert [state for state, _ in read_attempts(results, "overrun")] == ["FAILED"]
    assert read_json(results, "overrun.why")[0]["verdict"] == "out_of_memory"


def test_claimed_limit_is_capped_by_the_qos(results):
    metrics = (results / "forged.metrics").read_text()
    assert float(re.search(r"kept_limit_bytes\{.*\} (\S+)", metrics)[1]) == 600 * MIB


def test_worst_overuser_is_requeued_with_its_request_and_completes(results):
    (first_state, first_mib), last_attempt = read_attempts(results, "victim")
    assert (first_state, last_attempt) == ("REQUEUED", ("COMPLETED", 500))
    assert first_mib < 300
    assert re.search(r"Comment=my\|note \S+ jobfit:keep", (results / "victim.job").read_text())
    for name in ("within", "neighbor", "dependent"):
        assert [state for state, _ in read_attempts(results, name)] == ["COMPLETED"]
    assert (results / "oom_kill_count").read_text() == "oom_kill 0\n"


def test_requeue_is_explained_and_counted(results):
    verdicts = [attempt["verdict"] for attempt in read_json(results, "victim.why")]
    assert "host_out_of_memory" in verdicts
    assert "out_of_memory" not in verdicts
    # The lab's agent cannot write to a job's output, which is in a node's mount namespace.
    assert "jobfit had reserved only" in " ".join((results / "victim.why.txt").read_text().split())
    assert "\njobfit_requeues_total 1\n" in (results / "final.metrics").read_text()


def test_job_submit_plugin_keeps_the_limit_in_the_comment(results):
    assert read_request_mib(results, "table") < 300
    for name, comment in (("table", "note"), ("table-modified", "other")):
        pattern = rf"Comment={comment} JOBFIT_SIZED=\d+:{REQUEST}::{REQUEST} "
        assert re.search(pattern, (results / f"{name}.job").read_text())


@pytest.mark.parametrize("name", ["filter-no-requeue", "table-no-requeue"])
def test_job_that_cannot_be_requeued_is_not_lowered(results, name):
    assert read_request_mib(results, name) == 500
