import json
import os
import re
import shutil
import signal
import socket
import subprocess
import time

import pytest
from support.agent import PROXYLESS_OPENER, Agent
from support.dashboard import run_server
from support.polling import wait_until
from support.program import GIB, MIB, ROOT


def start_job(node, job_id, needed_gib, reserved_gib, **process_fields):
    node.set_reservation(job_id, reserved_gib * GIB, name=f"job{job_id}")
    return node.start_process(job_id, needed_gib * GIB, **process_fields)


def read_spool_records(jobfit):
    return [json.loads(file.read_text()) for file in jobfit.store.glob("spool/*/[!.]*.json")]


def test_guard_terminates_job_with_largest_overrun_and_why_reports_it(jobfit, node):
    large_job, small_overrun, victim = (
        start_job(node, 1, 30, 32),
        start_job(node, 2, 5, 4),
        start_job(node, 3, 12, 2),
    )
    daemon = node.start_process(3, MIB, name="slurmstepd", uid=0)
    (jobfit.directory / "errors").touch()
    (node.proc_directory / f"{victim.pid}/fd").mkdir()
    (node.proc_directory / f"{victim.pid}/fd/2").symlink_to(jobfit.directory / "errors")
    agent = Agent(jobfit, node, "--enforce").wait_for_job_count(3)
    oom_score_files = [
        node.proc_directory / f"{child.pid}/oom_score_adj"
        for child in (large_job, small_overrun, victim, daemon)
    ]
    wait_until(
        lambda: (
            [oom_score_file.read_text() for oom_score_file in oom_score_files]
            == ["0\n", "850\n", "1000\n", "0\n"]
        )
    )

    node.set_available_memory(3 * GIB)
    assert victim.wait(20) == -signal.SIGTERM
    node.set_available_memory(15 * GIB)
    node.remove_process(victim.pid)
    wait_until(lambda: "jobfit_jobs_recorded_total 1" in agent.fetch_metrics())
    assert agent.stop_and_read_log().count(" ended job") == 1
    assert [child.poll() for child in (large_job, small_overrun, daemon)] == [None] * 3
    assert oom_score_files[1].read_text() == "0\n"
    assert "ended your job 3" in (jobfit.directory / "errors").read_text()
    assert jobfit.run_json("why", 3)[0]["verdict"] == "out_of_memory"
    assert "12 GiB with 2 GiB reserved" in " ".join(jobfit("why", 3).stdout.split())


def test_dashboard_lists_guard_actions(jobfit, triggered_agent):
    triggered_agent.stop_and_read_log()
    with run_server(jobfit) as server:
        [row] = server.get_json("actions")
        assert server.get_json("actions", user="another") == []
    assert (row["job_id"], row["action"]) == ("2", "would have ended")
    assert "12 GiB with 2 GiB reserved" in row["evidence"]


def get_oom_score_file(node, process):
    return node.proc_directory / f"{process.pid}/oom_score_adj"


def get_state_directory(jobfit):
    return jobfit.directory / f".local/state/jobfit/agent-{socket.gethostname().split('.')[0]}"


def test_restart_after_crash_preserves_peak_and_restores_oom_score_adj(jobfit, node):
    start_job(node, 1, 30, 32)
    child = start_job(node, 2, 12, 2)
    oom_score_file = get_oom_score_file(node, child)
    oom_score_file.write_text("200\n")
    agent = Agent(jobfit, node, "--enforce").wait_for_job_count(2)
    wait_until((get_state_directory(jobfit) / "oom-scores").exists)
    wait_until(lambda: len(read_spool_records(jobfit)) == 2)
    agent.process.kill()
    agent.process.wait()
    assert oom_score_file.read_text() == "1000\n"
    node.write_process(child.pid, 2, GIB)
    agent = Agent(jobfit, node, "--enforce").wait_for_job_count(2)
    wait_until(lambda: oom_score_file.read_text() == "200\n")
    agent.stop_and_read_log()
    assert [row["peak_bytes"] for row in jobfit.run_json("jobs", 2)] == [12 * GIB]


def test_oom_score_adj_that_the_user_set_is_preserved(jobfit, node):
    processes = [start_job(node, 1, 30, 32), start_job(node, 2, 12, 2), node.start_process(2, MIB)]
    files = [get_oom_score_file(node, process) for process in processes]
    for file, value in zip(files, ["1000\n", "0\n", "300\n"], strict=True):
        file.write_text(value)
    agent = Agent(jobfit, node, "--enforce").wait_for_job_count(2)
    wait_until(lambda: [file.read_text() for file in files] == ["1000\n"] * 3)
    agent.stop_and_read_log()
    assert [file.read_text() for file in files] == ["1000\n", "0\n", "300\n"]


def test_hugetlb_pages_do_not_count_as_overrun(jobfit, node):
    hugetlb_job = start_job(node, 1, 2, 8)
    with (node.proc_directory / f"{hugetlb_job.pid}/status").open("a") as status:
        status.write(f"HugetlbPages: {24 * GIB // 1024} kB\n")
    start_job(node, 2, 30, 20)
    agent = Agent(jobfit, node).wait_for_job_count(2)
    node.set_available_memory(100 * MIB)
    assert agent.wait_for_log(r"would have ended job (\d)")[1] == "2"


@pytest.mark.parametrize(("device", "usable_gib"), [("/dev/zram0", 0), ("/dev/sda2", 24)])
def test_free_zram_is_not_available_memory(jobfit, node, device, usable_gib):
    (node.proc_directory / "swaps").write_text(
        f"Filename Type Size Used Priority\n{device} partition {24 * GIB // 1024} 0 100\n"
    )
    node.set_available_memory(GIB, swap_bytes=24 * GIB)
    start_job(node, 1, 1, 2)
    metrics = Agent(jobfit, node).wait_for_job_count(1).fetch_metrics()
    assert f"\njobfit_host_room_bytes {(1 + usable_gib) * GIB}\n" in metrics


def test_guards_use_an_allocation_that_was_raised(jobfit, node):
    jobfit.write_config(
        'guard = {limit_percent = 10, memory = true, cpu = "warn", patience_seconds = 1}'
    )
    memory_job, cpu_job = start_job(node, 1, 1, 2), start_job(node, 2, 1, 2)
    agent = Agent(jobfit, node).wait_for_job_count(2)
    node.set_reservation(1, 8 * GIB)
    squeue_row = node.jobs_directory / "2"
    squeue_row.write_text(squeue_row.read_text().replace("|1|1|N/A|cpu=1", "|1|4|N/A|cpu=4"))
    time.sleep(11)  # An allocation is current for 10 s.
    node.write_process(memory_job.pid, 1, 6 * GIB)
    node.set_load_average(9)
    expected_samples = [
        f'jobfit_job_reserved_bytes{{job_id="1"}} {8 * GIB}',
        'jobfit_job_dedicated_cores{job_id="2"} 4',
    ]
    simulate_cpu_load(
        node, cpu_job, lambda: all(sample in agent.fetch_metrics() for sample in expected_samples)
    )
    assert not re.search("warned|ended", agent.stop_and_read_log())
    assert memory_job.poll() is None


def test_action_counters_start_at_zero(jobfit, node):
    samples = re.findall(r"guard_actions_total\{(.*)\} (\d+)", Agent(jobfit, node).fetch_metrics())
    assert ('cause="shortage",step="end",enforced="true"', "0") in samples
    assert [count for _, count in samples] == ["0"] * 32


@pytest.mark.parametrize("config", ["", "agent.metrics_users = true"])
def test_user_labels_are_opt_in(jobfit, node, config):
    jobfit.write_config(config)
    start_job(node, 1, 1, 2)
    assert ("user=" in Agent(jobfit, node).wait_for_job_count(1).fetch_metrics()) == bool(config)


def test_steps_of_one_job_share_one_scheduler_query(jobfit, node):
    jobfit.install_fake_command("squeue", f"echo query >>queries; {node.squeue_script}")
    agent = Agent(jobfit, node)
    for _ in range(3):
        step = start_job(node, 1, 1, 2)
        agent.wait_for_job_count(1)
        node.remove_process(step.pid)
        agent.wait_for_job_count(0)
    assert (jobfit.directory / "queries").read_text() == "query\n"


def test_unmounted_site_store_is_not_created(jobfit, node):
    jobfit.write_config(f'store = "{jobfit.store}"')
    child = start_job(node, 1, 3, 4)
    agent = Agent(jobfit, node).wait_for_job_count(1)
    node.remove_process(child.pid)
    agent.wait_for_log("cannot access the configured store")
    assert not jobfit.store.exists()


def test_critical_memory_pressure_skips_the_grace_period(jobfit, node):
    jobfit.write_config("guard.grace_seconds = 600")
    start_job(node, 1, 30, 32)
    victim = start_job(node, 2, 12, 2, ignores_sigterm=True)
    agent = Agent(jobfit, node, "--enforce").wait_for_job_count(2)
    node.set_available_memory(3 * GIB)
    agent.wait_for_log("ended job 2")
    node.set_available_memory(GIB)
    assert victim.wait(20) == -signal.SIGKILL


def test_agent_only_observes_by_default_and_recording_replays(jobfit, node):
    start_job(node, 1, 30, 32)
    victim = start_job(node, 2, 12, 2)
    agent = Agent(jobfit, node, "--record", "recording.jsonl").wait_for_job_count(2)
    time.sleep(0.2)
    node.set_available_memory(2 * GIB)
    agent.wait_for_log("would have ended job 2")
    wait_until(lambda: f":{2 * GIB}," in (jobfit.directory / "recording.jsonl").read_text())
    assert agent.stop_and_read_log().count("would have") == 1
    assert victim.poll() is None
    assert (node.proc_directory / f"{victim.pid}/oom_score_adj").read_text() == "0\n"
    assert "would have ended it" in " ".join(jobfit("why", 2).stdout.split())
    assert "would have ended job 2" in jobfit("agent", "--replay", "recording.jsonl").stdout
    jobfit.write_config('guard.floor = "512M"')
    assert jobfit("agent", "--replay", "recording.jsonl").stdout == ""
    (jobfit.directory / "bad").write_text("{}\n")
    assert "bad:1" in jobfit("agent", "--replay", "bad", expected_status=1).stderr


def test_guard_ignores_processes_without_a_significant_overrun(jobfit, node):
    start_job(node, 1, 20, 32)
    start_job(node, 2, 4 + 1 / 1024, 4)
    start_job(node, 3, 10, 0)  # No reservation.
    node.start_process(None, 20 * GIB)  # A daemon.
    node.start_process(
        1, 20 * GIB, cgroup="/user.slice/user-7.slice/job_1"
    )  # A spoofed job cgroup.
    agent = Agent(jobfit, node, "--enforce").wait_for_job_count(2)
    node.set_available_memory(GIB)
    agent.wait_for_log("no job is eligible for termination")
    agent.stop_and_read_log()
    assert [child.poll() for child in node.children[:5]] == [None] * 5


def test_reused_pid_is_not_signalled(jobfit, node):
    start_job(node, 1, 30, 32)
    victim, reused = start_job(node, 2, 12, 2), node.start_process(2, MIB)
    agent = Agent(jobfit, node, "--enforce").wait_for_job_count(2)
    node.write_process(reused.pid, None, MIB, start_ticks=99_950)
    node.set_available_memory(GIB)
    victim.wait(20)
    agent.stop_and_read_log()
    assert reused.poll() is None


def test_memory_limit_terminates_job_above_limit_percent(jobfit, node):
    jobfit.write_config("guard.limit_percent = 25\nguard.memory = true")
    child = start_job(node, 1, 4.9, 4)
    agent = Agent(jobfit, node).wait_for_job_count(1)
    time.sleep(0.3)
    assert child.poll() is None
    node.write_process(child.pid, 1, 5.1 * GIB)
    assert child.wait(20) == -signal.SIGTERM
    agent.wait_for_log("allows 25% more")


def test_buffered_records_survive_a_restart(jobfit, node):
    jobfit.store.touch()
    child = start_job(node, 1, 3, 4)
    agent = Agent(jobfit, node).wait_for_job_count(1)
    node.remove_process(child.pid)
    agent.wait_for_job_count(0).stop_and_read_log()
    jobfit.store.unlink()
    Agent(jobfit, node)
    [record] = wait_until(lambda: read_spool_records(jobfit))
    assert (record["peak_bytes"], record["coverage"]) == (3 * GIB, "complete")
    wait_until(lambda: not list(get_state_directory(jobfit).glob("records/*/*/*")))


@pytest.mark.parametrize("has_local_disk", [True, False])
def test_records_are_buffered_while_store_is_unavailable(jobfit, node, has_local_disk):
    if not has_local_disk:
        (jobfit.directory / ".local").touch()
    jobfit.store.touch()
    child = start_job(node, 1, 3, 4)
    agent = Agent(jobfit, node).wait_for_job_count(1)
    node.remove_process(child.pid)
    agent.wait_for_job_count(0).wait_for_log("records wait")
    assert ("queued in memory" in agent.log_file.read_text()) != has_local_disk
    jobfit.store.unlink()
    [record] = wait_until(lambda: read_spool_records(jobfit))
    assert (record["peak_bytes"], record["coverage"]) == (3 * GIB, "complete")
    [row] = jobfit.run_json("jobs", 1)
    assert (row["peak_bytes"], row["requested_bytes"], row["state"]) == (3 * GIB, 4 * GIB, None)


def test_blocked_scheduler_query_does_not_delay_guard(jobfit, node):
    start_job(node, 1, 30, 32)
    victim = start_job(node, 2, 12, 2)
    agent = Agent(jobfit, node, "--enforce").wait_for_job_count(2)
    os.mkfifo(node.jobs_directory / "3")
    node.start_process(3, GIB)
    wait_until(lambda: 'jobfit_job_needed_bytes{job_id="2"' in agent.fetch_metrics())
    with (node.jobs_directory / "3").open("w"):  # Blocks until squeue opens the FIFO for reading.
        node.set_available_memory(3 * GIB)
        assert victim.wait(20) == -signal.SIGTERM


def simulate_cpu_load(node, child, is_done, **process_fields):
    """Report `child` as using three cores in the fake /proc, until `is_done` returns true."""

    def update_cpu_time():
        node.write_process(
            child.pid,
            None,
            GIB,
            cpu_seconds=(time.monotonic() - node.start_time) * 3,
            **process_fields,
        )
        return is_done()

    wait_until(update_cpu_time)


def test_cpu_guard_warns_then_confines_and_stops_at_configured_action(jobfit, node):
    jobfit.write_config('guard.cpu = "confine"\nguard.patience_seconds = 1')
    idle_job, busy_job = start_job(node, 1, 1, 2), start_job(node, 2, 1, 2)
    node.set_load_average(9)
    agent = Agent(jobfit, node).wait_for_job_count(2)
    simulate_cpu_load(
        node, busy_job, lambda: "would have ended job 2" in agent.log_file.read_text()
    )
    assert re.findall(r"Z (\w+) job (\d)", agent.stop_and_read_log()) == [
        ("warned", "2"),
        ("confined", "2"),
    ]
    assert len(os.sched_getaffinity(busy_job.pid)) == 1
    assert os.sched_getaffinity(idle_job.pid) == os.sched_getaffinity(0)
    assert busy_job.poll() is None


def test_login_rules_terminate_busy_process_and_exempt_editor(jobfit, node):
    jobfit.write_config(
        'login = {cores = 2, memory = "4G", action = "end"}\nguard.patience_seconds = 1'
    )
    editor = node.start_process(None, 8 * GIB, name="vim", uid=4242, start_ticks=1)
    service = node.start_process(None, 8 * GIB, uid=17, start_ticks=1)
    busy = node.start_process(None, GIB, uid=4242, start_ticks=1)
    agent = Agent(jobfit, node)
    simulate_cpu_load(
        node, busy, lambda: os.getpriority(os.PRIO_PROCESS, busy.pid) == 19, uid=4242, start_ticks=1
    )
    simulate_cpu_load(node, busy, busy.poll, uid=4242, start_ticks=1)
    assert busy.returncode == -signal.SIGTERM
    assert f"warned process {busy.pid} (worker)" in agent.stop_and_read_log()
    assert (editor.poll(), service.poll()) == (None, None)


@pytest.mark.parametrize("program", ["sleep", "sh"])
def test_login_rules_match_executable_instead_of_process_name(jobfit, node, program):
    jobfit.write_config('login.memory = "4G"\nguard.patience_seconds = 1')
    processes = [
        node.start_process(None, size_gib * GIB, name="vim", uid=4242, start_ticks=1)
        for size_gib in (8, 6)
    ]
    for process, name in zip(processes, [program, "sleep"], strict=True):
        (node.proc_directory / f"{process.pid}/exe").symlink_to(shutil.which(name))
    expected_victim = processes[program == "sh"]
    assert Agent(jobfit, node).wait_for_log(r"warned process (\d+)")[1] == str(expected_victim.pid)


def test_systemd_unit_allows_pbs_authentication_and_old_systemd():
    lines = (ROOT / "packaging/jobfit-agent.service").read_text().splitlines()
    settings = [line.split("=", 1) for line in lines if "=" in line and not line.startswith("#")]

    def get_values(key):
        return " ".join(value for name, value in settings if name == key).split()

    assert "CAP_NET_BIND_SERVICE" in get_values("CapabilityBoundingSet")
    assert get_values("ProtectHostname") == []
    assert get_values("SystemCallFilter")[0].startswith("~")
    assert not any("@" in name for name in get_values("SystemCallFilter"))


@pytest.mark.parametrize(
    ("cgroup", "expected_job_id"),
    [
        ("/system.slice/slurmstepd.scope/job_7/step_0/user/task_0", "7"),
        ("/lsf/cluster/job.48213[7].1234.1700000000", "48213[7]"),
        ("/torque/99.server", "99.server"),
        ("/pbspro.slice/pbspro-98.server.slice", "98"),
        ("/UGE/97.1", "97.1"),
        ("/pbs_jobs.service/jobid/12.server", "12.server"),
    ],
)
def test_job_id_is_parsed_from_each_cgroup_layout(jobfit, node, cgroup, expected_job_id):
    node.start_process(None, GIB, uid=4242, cgroup=cgroup)
    assert [
        row["job_id"] for row in jobfit.run_json("top", "--proc", node.proc_directory)["jobs"]
    ] == [expected_job_id]


@pytest.fixture
def triggered_agent(jobfit, node):
    """An agent whose guard has triggered, so that it exports every kind of metric."""
    start_job(node, 1, 30, 32)
    start_job(node, 2, 12, 2)
    agent = Agent(jobfit, node).wait_for_job_count(2)
    node.set_available_memory(GIB)
    agent.wait_for_log("would have")
    return agent


@pytest.mark.skipif(not shutil.which("promtool"), reason="Debian's promtool is not installed")
def test_metrics_pass_promtool_check(triggered_agent):
    subprocess.run(
        ["promtool", "check", "metrics"],
        input=triggered_agent.fetch_metrics(),
        text=True,
        check=True,
    )


def test_prometheus_scrapes_metrics(jobfit, node, triggered_agent):
    tool_prefix = subprocess.check_output([ROOT / "dev", "tool", "prometheus"], text=True).strip()
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    target = {
        "job_name": "n",
        "static_configs": [{"targets": [f"127.0.0.1:{triggered_agent.port}"]}],
    }
    config = {"global": {"scrape_interval": "1s"}, "scrape_configs": [target]}
    (jobfit.directory / "prometheus.yml").write_text(json.dumps(config))
    command = [f"{tool_prefix}/bin/prometheus", f"--web.listen-address={address}"]
    node.children.append(subprocess.Popen(command, cwd=jobfit.directory, stderr=subprocess.DEVNULL))

    def query_overruns():
        query = "jobfit_job_needed_bytes-jobfit_job_reserved_bytes%3E0"
        try:
            response = PROXYLESS_OPENER.open(f"http://{address}/api/v1/query?query={query}")
            return json.load(response)["data"]["result"]
        except OSError:
            return None

    [series] = wait_until(query_overruns, 120)
    assert (series["metric"]["job_id"], float(series["value"][1])) == ("2", 10 * GIB)


def test_process_is_tracked_after_dropping_root_privileges(jobfit, node):
    node.set_reservation(1, GIB, uid=4242)
    child = node.start_process(1, GIB, uid=0)
    agent = Agent(jobfit, node)
    time.sleep(0.5)
    node.write_process(child.pid, 1, GIB, uid=4242)
    agent.wait_for_job_count(1)
