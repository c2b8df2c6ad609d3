"""`watch`, `top` and an observing `agent`, on real processes."""

import json
import os
import re
import shutil
import signal
import subprocess

import pytest
from support.accounting import format_job, write_dump
from support.fake_step_daemon import FakeStepDaemon
from support.polling import wait_until
from support.program import GIB, JOBFIT, MIB, ROOT, WORKLOADS

JOB_ID = 7_000_000 + os.getpid()  # Above any PID, and unique among concurrent test runs.


@pytest.fixture
def step_daemon(jobfit):
    step_daemon = FakeStepDaemon(jobfit.directory)
    yield step_daemon
    step_daemon.close()


class TmuxTerminal:
    def __init__(self, jobfit):
        self.command = [shutil.which("tmux"), "-u", "-f", os.devnull, "-L", "test"]
        self.env = jobfit.env | {
            "TMUX_TMPDIR": str(jobfit.directory),
            "SHELL": shutil.which("bash"),
        }

    def __call__(self, *arguments, check=True):
        command = [*self.command, *map(str, arguments)]
        return subprocess.run(
            command, env=self.env, capture_output=True, text=True, check=check
        ).stdout

    def start_session(self, *command):
        self("new-session", "-d", "-x", 80, "-y", 24, *command)

    def wait_for_screen(self, pattern):
        def capture_matching_lines():
            text = self("capture-pane", "-p")
            return re.search(pattern, text, re.MULTILINE) and text.splitlines()

        return wait_until(capture_matching_lines, 60)


@pytest.fixture
def terminal(jobfit):
    terminal = TmuxTerminal(jobfit)
    yield terminal
    terminal("kill-server", check=False)


def test_watch_plots_growing_job_and_redraws_on_resize(node, step_daemon, terminal):
    node.set_reservation(JOB_ID, 512 * MIB, name="align\x1b[2J")
    step_daemon.start_step(JOB_ID, WORKLOADS, "leak", 256, 64)
    terminal.start_session(JOBFIT, "watch", JOB_ID)
    lines = terminal.wait_for_screen(r"It reaches its request in about [\d.]+ (s|min)")
    assert lines[0].startswith(f"Job {JOB_ID} (align")
    assert any(re.fullmatch(r" *512 MiB │╌+ request", line) for line in lines)
    assert "workloads" in lines[-1]
    terminal("resize-window", "-x", 120, "-y", 40)
    assert "workloads" in terminal.wait_for_screen(r"^.{113}q quits(\n.*){38}\n.*workloads")[-1]
    terminal("resize-window", "-x", 30, "-y", 6)
    terminal.wait_for_screen(r"^.{23}q quits")
    terminal("send-keys", "q")
    wait_until(lambda: not terminal("list-sessions", check=False))


def test_top_sorts_largest_overrun_first(jobfit, node, terminal):
    for job_id in range(1, 31):
        node.set_reservation(job_id, GIB)
        node.start_process(job_id, (3 if job_id == 17 else 0.5) * GIB)
    node.set_load_average(9)
    terminal.start_session(JOBFIT, "top", "--proc", node.proc_directory)
    lines = terminal.wait_for_screen(r"^JOB .*\n17 .* 3 GiB +1 GiB +2 GiB")
    assert "9.0 on 4 cores, overloaded" in lines[2]
    assert lines[-2].startswith("USER") and lines[-4].endswith("more")
    terminal("resize-window", "-x", 100, "-y", 40)
    assert not any("more" in line for line in terminal.wait_for_screen(r"^30 "))
    assert len(jobfit("top", "--proc", node.proc_directory).stdout.splitlines()) == 38


def test_top_notes_jobs_whose_reservation_is_unreported(jobfit, node):
    node.start_process(17, GIB, uid=4242)
    jobfit.install_fake_command("squeue", "exit 1")
    note = "has not reported the reservation of 1 job"
    assert note in jobfit("top", "--once", "--proc", node.proc_directory).stdout
    assert note in jobfit("top", "--json", "--proc", node.proc_directory).stderr


def test_line_mode_reports_current_job_and_counts_shared_pages_once(jobfit, node, step_daemon):
    node.set_reservation(JOB_ID, GIB)
    step_daemon.start_step(JOB_ID, WORKLOADS, "fork_cow", 64, 60)
    line_pattern = r"6[4-9][\d.]* MiB of 1 GiB, peak 6[4-9][\d.]* MiB, [\d.]+ of 1 cores\n"
    env = {"SLURM_JOB_ID": str(JOB_ID)}
    wait_until(lambda: re.fullmatch(line_pattern, jobfit("watch", "--line", env=env).stdout))
    assert "not running inside a job" in jobfit("watch", expected_status=1).stderr


def test_line_mode_caches_allocation_of_local_job(jobfit, node, step_daemon):
    query_log = jobfit.directory / "queries"
    jobfit.install_fake_command("squeue", f"echo query >>{query_log}; {node.squeue_script}")
    node.set_reservation(JOB_ID, GIB)
    step_daemon.start_step(JOB_ID, "sleep", 60)

    def has_request():
        return "of 1 GiB" in jobfit("watch", "--line", JOB_ID, expected_status=None).stdout

    wait_until(has_request)
    queries = query_log.read_text()
    assert has_request()
    assert query_log.read_text() == queries


def test_line_mode_caches_summary_of_remote_job_until_it_expires(jobfit):
    row = format_job(JOB_ID, request="4G", peak="1G")
    write_dump(jobfit.directory / "dump", row)
    jobfit.install_fake_command("sbatch", "exit 1")
    jobfit.install_fake_command("sacct", "echo query >>queries; cat dump")
    line = jobfit("watch", "--line", JOB_ID).stdout
    assert line == "peak 1 GiB of 4 GiB, ended\n"
    (jobfit.directory / "queries").unlink()
    assert jobfit("watch", "--line", JOB_ID).stdout == line
    assert not (jobfit.directory / "queries").exists()
    for entry in jobfit.directory.glob(".cache/jobfit/responses/*"):
        os.utime(entry, (0, 0))
    assert jobfit("watch", "--line", JOB_ID).stdout == line
    assert (jobfit.directory / "queries").exists()


def test_watch_without_tty_prints_lines_until_process_exits(jobfit):
    with subprocess.Popen([WORKLOADS, "steady", "32", "60"]) as child:
        with jobfit.start_process(
            "watch", child.pid, "--every", 0.2, stdout=subprocess.PIPE, text=True
        ) as watch:
            next(line for line in watch.stdout if "peak 32" in line)
            child.kill()
            assert watch.stdout.readlines()[-1].endswith("MiB, ended\n")
        assert watch.returncode == 0


def test_remote_job_is_watched_through_spool_records(jobfit, terminal):
    env = {"SLURM_JOB_ID": str(JOB_ID), "SLURM_MEM_PER_NODE": "256", "SLURM_JOB_NUM_NODES": "2"}
    jobfit("run", "-q", "--", WORKLOADS, "steady", 32, 0.5, env=env)
    [file] = jobfit.store.glob("spool/*/*.json")
    for host in ("n1", "n2"):
        running_fields = {"id": host, "host": host, "exit_code": None, "coverage": "unfinished"}
        file.with_name(f"{JOB_ID}@{host}.json").write_text(
            json.dumps(json.loads(file.read_text()) | running_fields)
        )
    file.unlink()
    terminal.start_session(JOBFIT, "watch", JOB_ID)
    assert "512 MiB request" in terminal.wait_for_screen(r"^n1 +32.*\nn2 +32")[2]


def test_profile_script_opens_watch_pane_in_interactive_job(jobfit, node, step_daemon, terminal):
    node.set_reservation(JOB_ID, GIB)
    step_daemon.start_step(JOB_ID, "sleep", 60)
    (jobfit.bin_directory / "jobfit").symlink_to(JOBFIT)
    (jobfit.bin_directory / "tmux").symlink_to(shutil.which("tmux"))
    profile = ROOT / "packaging/jobfit-watch.sh"
    terminal.start_session(
        "env", "-u", "TMUX", f"SLURM_JOB_ID={JOB_ID}", "bash", "--rcfile", profile
    )
    terminal.wait_for_screen(f"^Job {JOB_ID}")
    terminal("send-keys", "exit", "Enter")
    wait_until(lambda: not terminal("list-sessions", check=False))


@pytest.mark.footprint
def test_agent_records_short_job_without_double_counting_nested_run(jobfit, node, step_daemon):
    node.set_reservation(JOB_ID, GIB)
    agent = jobfit.start_process("agent", stderr=subprocess.PIPE)
    node.children.append(agent)
    next(line for line in agent.stderr if b"only observes" in line)
    env_assignments = [f"{name}={value}" for name, value in jobfit.env.items()] + [
        f"SLURM_JOB_ID={JOB_ID}"
    ]
    step_daemon.start_step(
        JOB_ID, "env", *env_assignments, JOBFIT, "run", "-q", "--", WORKLOADS, "fork_cow", 64, 2
    ).wait()
    [file] = wait_until(lambda: list(jobfit.store.glob(f"spool/*/{JOB_ID}@agent*")))
    wait_until(lambda: json.loads(file.read_text())["coverage"] == "complete")
    assert json.loads(file.read_text())["peak_bytes"] == pytest.approx(64 * MIB, rel=0.1)
    [row] = jobfit.run_json("jobs", JOB_ID)
    assert (row["state"], row["peak_bytes"]) == ("COMPLETED", pytest.approx(64 * MIB, rel=0.1))
    agent.stderr.close()


def test_watch_lists_and_marks_the_stages_of_a_script(terminal):
    script = f"sleep 600 | {WORKLOADS} steady 64 600; true"
    process = subprocess.Popen(["bash", "-c", script], start_new_session=True)
    try:
        terminal.start_session(JOBFIT, "watch", "--pid", process.pid)
        # The marks appear once the chart has two points.
        lines = terminal.wait_for_screen(r"^Stages +[AB][\s\S]*^[AB] workloads +6\d\.\d MiB")
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()
    assert any(re.match(r"[AB] sleep ", line) for line in lines)
