"""The hooks and `submit --retry` on real Slurm."""

import re

import pytest
from support.guest import run_in_cluster, run_in_guest
from support.history import format_trace
from support.program import MIB


@pytest.fixture(scope="module", params=["polling", "cluster"])
def site(request):
    return request.param


@pytest.fixture(scope="module")
def hook_results(site, tmp_path_factory):
    output_directory = tmp_path_factory.mktemp(site)
    (output_directory / "history.csv").write_text(
        format_trace([100 * MIB] * 20, user="tester", request=1100 * MIB)
    )
    if site == "cluster":
        return run_in_cluster("hooks.sh", output_directory)
    return run_in_guest("hooks.sh", output_directory, "--slurm", "linux")


def read_job_fields(output_directory, label):
    return dict(re.findall(r"(\w+)=(\S*)", (output_directory / f"{label}.job").read_text()))


def read_request_mib(output_directory, label):
    fields = read_job_fields(output_directory, label)
    size = fields.get("MinMemoryNode") or fields["MinMemoryCPU"]
    return float(size[:-1]) * (1024 if size.endswith("G") else 1)


@pytest.mark.parametrize("label", ["filter", "filter-per-core", "table", "table-per-core"])
def test_hook_rewrites_oversized_request(hook_results, label):
    assert 100 < read_request_mib(hook_results, label) < 250
    assert ("MinMemoryCPU" in read_job_fields(hook_results, label)) == label.endswith("per-core")
    assert f":{1100 * MIB}:" in read_job_fields(hook_results, label)["Comment"]
    assert "asked for 1.1 GiB" in (hook_results / f"{label}.stderr").read_text()


@pytest.mark.parametrize("label", ["filter-kept", "table-kept", "broken", "broken-table"])
def test_request_is_unchanged_on_opt_out_or_hook_failure(hook_results, label):
    assert read_request_mib(hook_results, label) == 1100


def test_request_of_piped_script_is_not_lowered(hook_results):
    assert read_request_mib(hook_results, "filter-piped") == 1100
    assert "cannot read its script" in (hook_results / "filter-piped.stderr").read_text()


def test_take_over_mode_does_not_cause_oom_kill_of_forking_job(site, hook_results):
    assert read_job_fields(hook_results, "fork-taken-over")["JobState"] == "COMPLETED"
    enforced_mib = 17 * 16 if site == "polling" else 16
    assert enforced_mib < read_request_mib(hook_results, "fork-taken-over") < 1000


def test_retry_requeues_oom_killed_job_with_larger_request(tmp_path):
    output_directory = run_in_guest("retry.sh", tmp_path, "--slurm", "cgroup")
    assert (output_directory / "status").read_text() == "0\n", (
        output_directory / "submit.stderr"
    ).read_text()
    assert (output_directory / "sacct").read_text().split() == [
        "REQUEUED|96M",
        "COMPLETED|192M",
    ]
    assert (output_directory / "stored_job_count").read_text().split()[-1] == "2"
    [output_file] = output_directory.glob("slurm-*.out")
    *_, killed, completed = output_file.read_text().split("\njobfit:")
    assert "ran out of memory" in killed
    assert "#SBATCH --mem=" in killed
    assert "out of memory" not in completed
