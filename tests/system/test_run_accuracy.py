"""`run` against workloads whose peak is known by construction."""

import json
import os
import resource
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path

import pytest
from support.program import JOBFIT, KIB, MIB, WORKLOADS

# Only the interval is checked for peaks that the counters do not determine. Two need a sample to
# fall on them, and a pipeline's writes could have made the tmpfs files of a concurrent test.
UNOBSERVABLE_WORKLOADS = {"brief_forks", "masked_spike", "pipeline"}
SHAPE_FINDINGS = {"leak": {"leak"}, "spike": {"spike"}, "joint_spike": {"spike"}}
NON_LEAKING_WORKLOADS = {
    "steady",
    "sawtooth",
    "plateau",
    "fork_dirty",
    "fork_churn",
    "spike",
    "threads",
}


def measure_command(jobfit, *command, options=(), **run_options):
    result = jobfit("run", "--json", "out.json", *options, "--", *command, **run_options)
    return json.loads((jobfit.directory / "out.json").read_text()), result


def measure_workload(jobfit, name, mebibytes=256, seconds=1, **run_options):
    record, result = measure_command(jobfit, WORKLOADS, name, mebibytes, seconds, **run_options)
    return record, json.loads(result.stdout)


def get_finding_codes(record):
    return {finding["code"] for finding in record["findings"]}


def get_max_sample_gap(record):
    times = [0, *(row[0] for row in record["timeline"]["rows"])]
    return max(later - earlier for earlier, later in pairwise(times))


def assert_interval_contains(record, true_peak):
    # The true peak leaves out the private pages of the workload's runtime.
    runtime_bytes = MIB + 64 * KIB * record["most_processes"]
    assert record["peak_low_bytes"] - runtime_bytes <= true_peak <= record["peak_high_bytes"]
    assert record["peak_low_bytes"] <= record["peak_bytes"] <= record["peak_high_bytes"]


@pytest.fixture
def busy_neighbor():
    """Another job, which allocates and frees shared memory and huge pages."""
    command = [WORKLOADS, "neighbor", "128", "0.1"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as neighbor:
        yield
    assert neighbor.returncode == 0


@pytest.mark.parametrize("name", subprocess.check_output([WORKLOADS, "--list"], text=True).split())
def test_peak_is_within_two_percent(jobfit, name):
    size_mib = 1024 if name == "idle_200" else 256
    seconds = 2 if name in {*SHAPE_FINDINGS, "sawtooth", "plateau"} else 0.8
    record, ground_truth = measure_workload(jobfit, name, size_mib, seconds)
    assert_interval_contains(record, ground_truth["true_peak_bytes"])
    if record["coverage"] == "partial" and get_max_sample_gap(record) > 0.4:
        pytest.skip("the host starved the sampler, and the record says so")
    if name not in UNOBSERVABLE_WORKLOADS:
        assert record["peak_bytes"] == pytest.approx(ground_truth["true_peak_bytes"], rel=0.02)
    assert record["cpu_seconds"] == pytest.approx(ground_truth["cpu_seconds"], rel=0.1, abs=0.1)
    assert record["coverage"] == "complete"
    if name in NON_LEAKING_WORKLOADS:
        assert "leak" not in get_finding_codes(record)
    if name == "leak":
        assert "leak" in get_finding_codes(record)


def test_shared_memory_that_another_job_frees_is_not_subtracted(jobfit):
    with tempfile.TemporaryFile(dir="/dev/shm") as other_file:
        os.posix_fallocate(other_file.fileno(), 0, 192 * MIB)
        script = f"echo; read line; exec {WORKLOADS} staged_file 256 1"
        process = jobfit.start_process(
            *("run", "-q", "--json", "out.json", "--", "sh", "-c", script),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        process.stdout.readline()
    process.communicate(b"\n")
    record = json.loads((jobfit.directory / "out.json").read_text())
    assert record["peak_bytes"] == pytest.approx(256 * MIB, rel=0.02)


def test_preexisting_tmpfs_file_is_not_counted(jobfit, busy_neighbor):
    with tempfile.NamedTemporaryFile(dir="/dev/shm") as file:
        os.posix_fallocate(file.fileno(), 0, 64 * MIB)
        time.sleep(0.05)  # File times come from a coarse clock.
        script = f"exec 3>>{file.name}; for i in 1 2 3 4 5; do sleep 0.1; done"
        record, _ = measure_command(jobfit, "sh", "-c", script)
    assert record["peak_bytes"] < 4 * MIB


def test_huge_pages_of_another_job_do_not_make_a_mapped_file_exceed_the_limit(
    jobfit, busy_neighbor
):
    record, result = measure_command(
        jobfit, WORKLOADS, "large_folios", 128, 2, options=("--limit", "100M")
    )
    assert_interval_contains(record, json.loads(result.stdout)["true_peak_bytes"])


def test_private_tmpfs_of_a_container_is_counted(jobfit):
    unshare = [shutil.which("unshare"), "--map-root-user", "--mount"]
    mount = f"{shutil.which('mount')} -t tmpfs tmpfs /dev/shm"
    if subprocess.run([*unshare, "sh", "-c", mount], check=False).returncode != 0:
        pytest.skip("requires user namespaces")
    script = f"{mount} && exec {WORKLOADS} tmpfs_many 256 0.8"
    record, _ = measure_command(jobfit, *unshare, "sh", "-c", script)
    assert record["peak_bytes"] == pytest.approx(256 * MIB, rel=0.02)
    assert_interval_contains(record, 256 * MIB)


def test_stopped_wrapper_reports_partial_coverage_and_a_wide_interval(jobfit):
    script = f"sleep 0.2; echo; read line; {WORKLOADS} joint_exit 128 0.8; read line; true"
    process = jobfit.start_process(
        *("run", "-q", "--json", "out.json", "--", "sh", "-c", script),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        bufsize=0,
    )
    process.stdout.readline()
    process.send_signal(signal.SIGSTOP)
    process.stdin.write(b"\n")
    true_peak = json.loads(process.stdout.readline())["true_peak_bytes"]
    process.send_signal(signal.SIGCONT)
    process.communicate()
    record = json.loads((jobfit.directory / "out.json").read_text())
    assert record["coverage"] == "partial"
    assert_interval_contains(record, true_peak)


@pytest.mark.footprint
def test_peak_counts_copy_on_write_pages_once(jobfit):
    record, _ = measure_workload(jobfit, "fork_cow", 64)
    assert record["largest"]["rss_sum_bytes"] == pytest.approx(17 * 64 * MIB, rel=0.05)
    assert record["holders"][0] | {"needed_bytes": 0} == {
        "name": "workloads",
        "processes": 17,
        "needed_bytes": 0,
    }
    assert get_finding_codes(record) == {"shared_pages"}


def test_cache_shared_memory_and_address_space_are_reported_separately(jobfit):
    record, _ = measure_workload(jobfit, "mmap_file", 64, 0.5)
    assert record["largest"]["cache_bytes"] == pytest.approx(128 * MIB, rel=0.05)
    assert "page_cache" in get_finding_codes(record)
    record, _ = measure_workload(jobfit, "posix_shm", 64, 0.5)
    assert record["at_peak"]["shared_bytes"] == pytest.approx(64 * MIB, rel=0.02)
    record, _ = measure_workload(jobfit, "reserve", 16, 0.3)
    assert record["largest"]["address_space_bytes"] == pytest.approx(257 * 16 * MIB, rel=0.02)


def test_short_peak_gives_spike_finding(jobfit):
    record, _ = measure_workload(jobfit, "spike", 64, 3)
    assert get_finding_codes(record) == {"spike"}


@pytest.mark.footprint
def test_command_that_exits_before_first_sample_is_measured(jobfit):
    record, _ = measure_command(jobfit, "true")
    assert 0 < record["peak_bytes"] < 2 * MIB
    assert (record["state"], record["exit_code"]) == ("COMPLETED", 0)


def test_io_counters_include_only_the_command(jobfit):
    record, _ = measure_command(
        jobfit, "sh", "-c", "dd if=/dev/zero of=/dev/null bs=1M count=40; sleep 0.5"
    )
    assert record["read_bytes"] == pytest.approx(40 * MIB, abs=100_000)
    assert record["written_bytes"] == pytest.approx(40 * MIB, abs=1000)


def test_io_before_exec_of_wrapper_is_excluded(jobfit):
    script = f"dd if=/dev/zero of=/dev/null bs=1M count=40; exec {JOBFIT} run --json out.json true"
    subprocess.run(["sh", "-c", script], env=jobfit.env, cwd=jobfit.directory, check=True)
    assert json.loads((jobfit.directory / "out.json").read_text())["read_bytes"] < MIB


def test_tmpfs_file_of_unrelated_process_is_not_counted(jobfit):
    process = jobfit.start_process(
        "run", "-q", "--json", "out.json", "--", "cat", stdin=subprocess.PIPE
    )
    subprocess.run([WORKLOADS, "tmpfs_file", "64", "0.5"], check=True, capture_output=True)
    process.communicate(b"")
    assert json.loads((jobfit.directory / "out.json").read_text())["peak_bytes"] < 2 * MIB


def test_two_thousand_processes_are_measured_with_1024_descriptors(jobfit):
    if resource.getrlimit(resource.RLIMIT_NPROC)[0] in range(3000):
        pytest.skip("RLIMIT_NPROC (ulimit -u) is below 3000")

    def limit_open_files():
        resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024))

    record, ground_truth = measure_workload(
        jobfit, "idle_2000", 1000, 2, preexec_fn=limit_open_files
    )
    assert record["most_processes"] == 2001
    # Each process also holds about 40 KiB of private runtime pages.
    assert 0.99 < record["peak_bytes"] / ground_truth["true_peak_bytes"] < 1.12


def test_python_pool_counts_inherited_data_once(jobfit):
    script = """
import multiprocessing, time
data = b"x" * (200 << 20)
def work(_):
    private = b"y" * (25 << 20)
    barrier.wait()
    time.sleep(0.5)
    return len(private) + data.count(b"z")
context = multiprocessing.get_context("fork")
barrier = context.Barrier(4)
with context.Pool(4) as pool:
    pool.map(work, range(4), chunksize=1)
"""
    record, _ = measure_command(jobfit, sys.executable, "-c", script)
    assert 300 * MIB < record["peak_bytes"] < 330 * MIB
    assert record["largest"]["rss_sum_bytes"] > 1100 * MIB


def test_peak_is_accurate_for_unprivileged_user():
    if os.geteuid() != 0:
        pytest.skip("requires root; the other tests already run unprivileged")
    with tempfile.TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        directory.chmod(0o777)
        programs = [shutil.copy(program, directory) for program in (JOBFIT, WORKLOADS)]
        for scenario in ("fork_dirty", "shared_slices", "not_dumpable"):
            command = [programs[0], "run", "--json", "out.json", "--", programs[1], scenario]
            output = subprocess.check_output(
                [*command, "256", "1"],
                cwd=directory,
                env={"HOME": directory_name},
                user=65534,
                group=65534,
            )
            peak = json.loads((directory / "out.json").read_text())["peak_bytes"]
            assert peak == pytest.approx(json.loads(output)["true_peak_bytes"], rel=0.02), scenario
