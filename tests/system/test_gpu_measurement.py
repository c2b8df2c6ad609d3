"""GPU measurement by run, watch, top and the agent, against the stand-in for NVML."""

import json
import os
import resource
import signal
import subprocess
from pathlib import Path

import pytest
from support.accounting import run_query
from support.fake_gpus import FakeGpus
from support.polling import wait_until
from support.program import GIB, MIB

A100 = "gpu 40960 {} 0"
DRIVER_NOT_LOADED, GPU_IS_LOST, NO_PERMISSION, NOT_SUPPORTED = 9, 15, 4, 3


@pytest.fixture
def gpus(jobfit):
    return FakeGpus(jobfit)


def make_job_env(gpu_count):
    return {
        "SLURM_JOB_ID": "77",
        "SLURM_JOB_NUM_NODES": "1",
        "SLURM_GPUS_ON_NODE": str(gpu_count),
    }


def run_command(jobfit, command, **options):
    """Return the result of `run --json`, its findings by code, and its summary on one line."""
    summary = jobfit("run", "--json", "out.json", "--", *command, **options).stderr
    result = json.loads((jobfit.directory / "out.json").read_text())
    findings = {finding["code"]: finding for finding in result["findings"]}
    return result, findings, " ".join(summary.split())


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def test_job_that_uses_one_of_its_gpus_is_measured_and_all_commands_agree(jobfit, gpus):
    gpus.set_state(A100.format(80), A100.format(0), A100.format(95), "process 2 compute 1 9000 95")
    steps = ["process 0 compute PID 6000 80; process 0 graphics PID 6000 0"]
    steps += ["process 0 compute PID 2000 80", 1]
    result, findings, summary = run_command(jobfit, gpus.make_command(*steps), env=make_job_env(2))
    [device] = result["gpu"]["devices"]
    assert (device["index"], device["memory_bytes"], device["shared"]) == (0, 40 * GIB, False)
    assert device["utilization"] == pytest.approx(0.8)
    assert findings["idle_gpus"]["message"] == "It used only 1 of its 2 GPUs."
    assert "GPU 0 5.9 GiB of 40 GiB; 80% busy" in summary
    assert result["most_processes"] == 1

    expected = {"gpus": 2, "gpu_peak_bytes": 6000 * MIB, "unused_gpus": 1}
    expected["gpu_utilization"] = pytest.approx(
        0.4 * device["held_seconds"] / result["elapsed_seconds"], abs=0.01
    )
    [listed] = jobfit.run_json("jobs", "out.json")
    [explained] = jobfit.run_json("why", 77)
    [stored] = jobfit.run_json("sql", "SELECT * FROM jobs")
    for row in (result, listed, explained, stored):
        assert {key: row[key] for key in expected} == expected
    assert findings["idle_gpus"] in explained["findings"]
    assert not any(map(is_running, gpus.list_probe_pids()))


def test_job_that_never_uses_its_gpu_has_a_known_zero(jobfit, gpus):
    gpus.set_state(A100.format(0))
    command = f"until grep -q GetComputeRunning {gpus.calls_file}; do sleep 0.1; done; sleep 1"
    env = {"LSB_JOBID": "5", "CUDA_VISIBLE_DEVICES": "0"}
    result, findings, _ = run_command(jobfit, ["sh", "-c", command], env=env)
    assert (result["gpus"], result["gpu_peak_bytes"], result["gpu_utilization"]) == (1, 0, 0)
    assert findings["idle_gpus"]["message"] == "It never used its GPU."


@pytest.mark.parametrize(
    ("extra_line", "expected_utilization"),
    [("", 0.2), (f"fail GetProcessUtilization -1 {NOT_SUPPORTED}", None)],
)
def test_shared_gpu_counts_only_own_processes(jobfit, gpus, extra_line, expected_utilization):
    gpus.set_state(A100.format(90), "process 0 compute 1 30000 70", "growing 40", extra_line)
    command = gpus.make_command("process 0 compute PID 1000 20", 2.5)
    result, findings, _ = run_command(jobfit, command)
    [device] = result["gpu"]["devices"]
    assert (device["peak_bytes"], device["shared"]) == (1000 * MIB, True)
    assert device["utilization"] == pytest.approx(expected_utilization)
    assert "gpu_input_bound" not in findings


def test_mig_slice_has_memory_but_unknown_utilization(jobfit, gpus):
    forbidden_gpu = [A100.format(0), f"fail GetHandleByIndex 1 {NO_PERMISSION}"]
    gpus.set_state(A100.format(0), "slice 4864", "slice 19968", *forbidden_gpu)
    command = gpus.make_command("process 2 compute PID 3000 0")
    result, findings, summary = run_command(jobfit, command, env=make_job_env(1))
    assert (result["gpu_peak_bytes"], result["unused_gpus"]) == (3000 * MIB, 0)
    assert result["gpu_utilization"] is None
    assert "GPU 0 slice 2.9 GiB of 19.5 GiB; utilisation unknown" in summary
    assert "idle_gpus" not in findings


def test_unavailable_process_memory_is_unknown(jobfit, gpus):
    gpus.set_state(A100.format(50))
    result, _, _ = run_command(jobfit, gpus.make_command("process 0 compute PID -1 50"))
    assert result["gpu_peak_bytes"] is None
    assert result["gpu"]["devices"][0]["utilization"] == pytest.approx(0.5)


@pytest.mark.parametrize(
    ("line", "expected_error"),
    [
        (f"fail nvmlInit -1 {DRIVER_NOT_LOADED}", "NVML cannot start: Driver Not Loaded"),
        (f"fail GetHandleByIndex -1 {GPU_IS_LOST}", "NVML cannot list the GPUs: GPU is lost"),
        (f"fail GetComputeRunning -1 {GPU_IS_LOST}", "the processes of GPU 0: GPU is lost"),
        ("crash GetUtilizationRates", "the process that loaded NVML has crashed"),
        ("hang nvmlInit", "timed out after 0.3 s while waiting for NVML"),
    ],
)
def test_nvml_failure_leaves_usage_unknown_and_command_unharmed(jobfit, gpus, line, expected_error):
    gpus.set_state(A100.format(0), line)
    if "hang" in line:
        gpus.write_config("timeout_seconds = 0.3")
    spool = jobfit.store / "spool"
    command = f"until grep -rqs '{expected_error}' {spool}; do sleep 0.1; done; echo done; exit 3"
    result, findings, summary = run_command(
        jobfit, ["sh", "-c", command], env=make_job_env(1), expected_status=3
    )
    assert (result["gpu_peak_bytes"], result["gpu_utilization"]) == (None, None)
    assert "GPU memory unknown" in summary
    assert expected_error in summary
    assert "idle_gpus" not in findings


def test_hung_call_does_not_delay_exit_and_keeps_peak_as_lower_bound(jobfit, gpus):
    gpus.write_config("timeout_seconds = 600")
    gpus.set_state(A100.format(60))
    command = gpus.make_command("process 0 compute PID 500 60", "hang GetComputeRunning", 3)
    result, findings, summary = run_command(jobfit, command, env=make_job_env(2), timeout=60)
    assert (result["gpu_peak_bytes"], result["unused_gpus"]) == (500 * MIB, None)
    assert "at least" in summary
    assert "idle_gpus" not in findings
    wait_until(lambda: not any(map(is_running, gpus.list_probe_pids())))


def test_nvml_is_not_loaded_without_need(jobfit, gpus):
    gpus.set_state(A100.format(0))
    result, _, summary = run_command(jobfit, ["sleep", 0.3])
    assert result["gpu"] == {"devices": [], "complete": True, "error": None}
    gpus.write_config("measure = false")
    assert run_command(jobfit, ["sleep", 0.1], env=make_job_env(1))[0]["gpu"] is None
    assert "GPU" not in summary
    assert gpus.list_probe_pids() == set()


@pytest.mark.footprint
def test_missing_library_under_address_space_limit_does_not_harm_command(jobfit):
    jobfit.write_config('[gpu]\nlibrary = "/nonexistent/libnvidia-ml.so.1"')
    command = f"until grep -rqs 'NVML' {jobfit.store}; do sleep 0.1; done"
    result, _, _ = run_command(
        jobfit,
        ["sh", "-c", command],
        env=make_job_env(1),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (200 * MIB, 200 * MIB)),
    )
    assert result["gpu"]["error"].startswith("cannot load NVML: /nonexistent/libnvidia-ml.so.1")


def test_probe_dies_with_killed_wrapper(jobfit, gpus):
    gpus.set_state("hang nvmlInit")
    wrapper = jobfit.start_process("run", "--", "sleep", 600, env=make_job_env(1))
    [probe_pid] = wait_until(gpus.list_probe_pids)
    assert "stand_in" not in Path(f"/proc/{wrapper.pid}/maps").read_text()
    wrapper.kill()
    assert wrapper.wait() == -signal.SIGKILL
    wait_until(lambda: not is_running(probe_pid))


def test_watch_shows_gpu_of_process(jobfit, gpus):
    gpus.set_state(A100.format(70))
    command = gpus.make_command("process 0 compute PID 2048 70", 600)
    with subprocess.Popen(command, cwd=jobfit.directory, env=jobfit.env) as program:
        try:
            wait_until(lambda: "process" in gpus.state_file.read_text())
            arguments = ("watch", "--line", "--pid", program.pid)
            assert "0.7 of 1 GPU, 2 GiB of GPU memory" in jobfit(*arguments).stdout
        finally:
            program.kill()


def start_gpu_job(node, job_id, gpu_count):
    tres = f"cpu=1,mem=4G,gres/gpu={gpu_count}"
    line = f"{job_id}|{job_id}|{os.getuid()}|1|1|N/A|{tres}|gpu|a|lab|train|\n"
    (node.jobs_directory / str(job_id)).write_text(line)
    return node.start_process(job_id, GIB, start_ticks=100_000)


def test_top_shows_gpus_of_each_job(jobfit, node, gpus):
    busy, _ = start_gpu_job(node, 1, 2), start_gpu_job(node, 2, 1)
    node.set_reservation(3, GIB)
    node.start_process(3, GIB)
    gpus.set_state(A100.format(90), A100.format(0), f"process 0 compute {busy.pid} 4096 90")
    jobs = jobfit.run_json("top", "--proc", node.proc_directory)["jobs"]
    assert {job["job_id"]: (job["gpus"], job["gpu_bytes"], job["busy_gpus"]) for job in jobs} == {
        "1": (2, 4 * GIB, 0.9),
        "2": (1, 0, 0),
        "3": (None, None, None),
    }
    screen = jobfit("top", "--once", "--proc", node.proc_directory).stdout
    assert "4 GiB 0.9 of 2" in " ".join(screen.split())


def test_agent_warns_once_of_idle_gpu_and_records_usage(jobfit, node, gpus):
    gpus.write_config('[guard]\ngpu = "warn"\ngpu_idle_seconds = 1')
    busy, idle, mig = (start_gpu_job(node, job_id, 1) for job_id in (1, 2, 3))
    devices = [A100.format(90), A100.format(0), A100.format(0), "slice 4864"]
    processes = [f"0 compute {busy.pid} 4096 90", f"1 compute {idle.pid} 512 0"]
    processes.append(f"3 compute {mig.pid} 100 0")
    gpus.set_state(*devices, *(f"process {line}" for line in processes))
    error_file, log_file = jobfit.directory / "errors", jobfit.directory / "log"
    error_file.touch()
    (node.proc_directory / f"{idle.pid}/fd").mkdir()
    (node.proc_directory / f"{idle.pid}/fd/2").symlink_to(error_file)
    with log_file.open("w") as log:
        agent = jobfit.start_process("agent", "--proc", node.proc_directory, stderr=log)
    node.children.append(agent)
    wait_until(lambda: "warned your job 2. Its GPU has been idle" in error_file.read_text())
    for process in (busy, idle, mig):
        node.remove_process(process.pid)
    wait_until(lambda: not any(map(is_running, gpus.list_probe_pids())))
    agent.terminate()
    assert agent.wait(20) == 0
    assert log_file.read_text().count("(idle_gpu)") == 1
    assert run_query(
        jobfit, "SELECT gpus, gpu_peak_bytes, guard_action FROM jobs ORDER BY job_id"
    ) == [
        (1, 4 * GIB, None),
        (1, 512 * MIB, "warned"),
        (1, 100 * MIB, None),
    ]
