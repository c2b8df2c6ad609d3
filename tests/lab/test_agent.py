import json

import pytest
from support.guest import run_in_guest
from support.memory_pressure import run_oom_trials
from support.program import MIB


@pytest.mark.parametrize(("cgroup_version", "swap_mib"), [("v1", 96), ("v2", 0)])
def test_guard_terminates_overrunning_job_before_kernel_oom_kill(
    tmp_path, cgroup_version, swap_mib
):
    results = run_oom_trials(tmp_path, cgroup_version, swap_mib, ["jobfit"], run_count=2)
    log = (tmp_path / "agent.log").read_text()
    assert [(result.has_wrong_victim, result.kernel_kill_count) for result in results] == [
        (False, 0)
    ] * 2, log
    records = [json.loads(file.read_text()) for file in tmp_path.glob("store/spool/0/*.json")]
    assert [record["name"] for record in records if record["actions"]] == ["overrun"] * 2
    for record in records:
        if record["name"] in ("cache", "forks"):
            assert record["peak_bytes"] < record["job"]["requested_bytes"]


def test_guard_terminates_overrunning_job_on_slurm_without_cgroups(tmp_path):
    output_directory = run_in_guest("agent.sh", tmp_path, "--slurm", "linux", "--memory", "1024")
    assert (output_directory / "within_request.state").read_text().strip() == "RUNNING"
    assert (output_directory / "oom_kill_count").read_text().split() == ["oom_kill", "0"]
    assert "jobfit on node1 ended your job 2" in (output_directory / "overrun.out").read_text()
    [explanation] = json.loads((output_directory / "why.json").read_text())
    assert explanation["verdict"] == "out_of_memory"
    assert "guard" in (output_directory / "why.txt").read_text()
    [site_copy] = output_directory.glob("store/spool/0/2@*.json")
    assert json.loads(site_copy.read_text())["user"] == "tester"
    [job] = json.loads((output_directory / "top.json").read_text())["jobs"]
    assert job["needed_bytes"] == pytest.approx(job["reserved_bytes"] - 16 * MIB, rel=0.02)


def test_agent_records_grid_engine_job_and_array_task(tmp_path):
    output_directory = run_in_guest("agent_gridengine.sh", tmp_path, "--gridengine", timeout=300)
    records = {
        record["name"]: record
        for record in (json.loads(file.read_text()) for file in output_directory.glob("*.json"))
    }
    for name, request_mib, peak_mib in [("single", 512, 64), ("array", 256, 32)]:
        assert records[name]["job"]["requested_bytes"] == request_mib * MIB
        assert records[name]["peak_bytes"] == pytest.approx(peak_mib * MIB, abs=4 * MIB)
    assert records["array"]["job"]["id"].endswith(".3")
