"""Take-over that lowers the reservation and keeps the owner's request as the limit."""

import getpass
import json
import os
import re
import signal
import socket
import time
from pathlib import Path

import pytest
from support.agent import Agent
from support.fake_slurm import FakeSlurm
from support.history import ingest_history
from support.hooks import LSF_PARAMETERS, run_esub, run_hook, run_queuejob_hook
from support.polling import wait_until
from support.program import GIB, MIB

PERMISSIVE_SLURM = "TaskPlugin=task/cgroup\nSelectTypeParameters=CR_Core_Memory\n"
KEPT_MARK = rf"JOBFIT_SIZED=\d+:{32 * GIB}::{32 * GIB}"
TORQUE_SCRIPT = "#!/bin/sh\n#PBS -N align\n#PBS -l nodes=1:ppn=1,mem=32gb\n./align\n"


def configure_site(jobfit, scheduler="slurm", keep_limit="true", slurm_conf=""):
    jobfit.write_config(
        f"store = '{jobfit.store}'\nsite.scheduler = '{scheduler}'\nhook.mode = 'take_over'\n"
        f"hook.keep_limit = {keep_limit}\n"
    )
    jobfit.env["SLURM_CONF"] = str(jobfit.directory / "slurm.conf")
    (jobfit.directory / "slurm.conf").write_text(PERMISSIVE_SLURM + slurm_conf)
    jobfit.store.mkdir(exist_ok=True)


def write_guard_report(jobfit, state="ready", age_seconds=0):
    file = jobfit.store / "guards" / state / "node1"
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text("Fix this node." if state == "blocked" else "")
    os.utime(file, (time.time() - age_seconds,) * 2)


@pytest.fixture
def site(jobfit):
    ingest_history(jobfit)
    configure_site(jobfit)
    write_guard_report(jobfit)
    return jobfit


def review_sbatch(site, *options, command="./align"):
    arguments = ["-J", "align", "--mem=32G", *options, *(["--wrap", command] if command else [])]
    return site("hook", "options", "--scheduler", "slurm", "--", *arguments).stdout


def test_slurm_hook_lowers_the_reservation_and_appends_the_limit_to_the_comment(site):
    response = review_sbatch(site, "--comment", "rule a")
    assert 1024 <= int(re.search(r"set --mem (\d+)M\n", response)[1]) < 4096
    assert re.search(rf"\nset --comment rule a {KEPT_MARK}\n", response)
    assert "may still use all of it" in response


@pytest.mark.parametrize(
    ("options", "command", "expected_reason"),
    [
        (["--no-requeue"], "./align", "cannot be requeued"),
        ([], "./align --memory-mb $SLURM_MEM_PER_NODE", "reads its memory request"),
        (["--comment", "two\nlines"], "./align", "control character"),
        ([], None, "cannot read its script"),
    ],
)
def test_slurm_hook_lowers_nothing_if_the_limit_cannot_be_kept(
    site, options, command, expected_reason
):
    response = review_sbatch(site, *options, command=command)
    assert "\nset " not in response
    assert expected_reason in response


def test_hook_and_suggest_find_the_history_by_the_name_in_the_script(site):
    script = "#!/bin/sh\n#SBATCH -J other --mem=32G\njobfit run --name align -- ./align\n"
    (site.directory / "job.sh").write_text(script)
    response = site("hook", "options", "--scheduler", "slurm", "--", "job.sh").stdout
    assert "of this name" in response
    assert site.run_json("suggest", "job.sh")["similar_jobs"] > 0


def test_opt_out_variable_may_be_in_an_option(site):
    assert "\nset " not in review_sbatch(site, "--export=ALL,JOBFIT_KEEP=1")


def test_request_that_is_too_small_is_still_raised(site):
    response = review_sbatch(site, "--mem=512M")
    assert re.search(rf"set --mem \d+[MG]\nmark JOBFIT_SIZED=\d+:{512 * MIB}:\n", response)


@pytest.mark.parametrize(
    ("fault", "expected_fix"),
    [
        ("undeclared", "hook.keep_limit = true"),
        ("no agent", "Run `jobfit agent`"),
        ("blocked node", "Fix this node."),
        ("ConstrainRAMSpace=yes", "ConstrainRAMSpace=no"),
        ("ConstrainSwapSpace=yes", "ConstrainSwapSpace=no"),
        ("JobAcctGatherParams=UsePss,OverMemoryKill", "Remove OverMemoryKill"),
        ("VSizeFactor=110", "VSizeFactor=0"),
        ("JobRequeue=0", "JobRequeue=1"),
    ],
)
def test_site_that_does_not_qualify_keeps_no_limit_and_doctor_says_why(site, fault, expected_fix):
    configure_site(
        site,
        keep_limit="false" if fault == "undeclared" else "true",
        slurm_conf=fault if "=" in fault else "",
    )
    write_guard_report(site, age_seconds=3600 if fault == "no agent" else 0)
    if fault == "blocked node":
        write_guard_report(site, "blocked")
    assert re.search(rf"\nmark JOBFIT_SIZED=\d+:{32 * GIB}:\n", review_sbatch(site))
    [change] = site.run_json("doctor")["kept_limit"]["changes"]
    assert expected_fix in change["fix"]


def test_doctor_does_not_ask_a_qualified_site_to_enforce_memory(site):
    report = site.run_json("doctor")
    assert report["kept_limit"]["active"]
    assert "site_not_enforced" not in {finding["code"] for finding in report["findings"]}


def test_resize_writes_the_kept_limit_to_the_comment_and_the_submission_note(site):
    slurm = FakeSlurm(site.directory, getpass.getuser())
    slurm.install(site)
    slurm.add_jobs("70_[1-20]")
    slurm.end_jobs("70_[1-8]", "COMPLETED", 1024)
    site("resize")
    assert slurm.get_changes()[0].endswith(f":{8 * GIB}::{8 * GIB}")
    [note] = site.store.glob("spool/*/70@submitted.note")
    assert json.loads(note.read_text())["limit_bytes"] == 8 * GIB


def test_table_with_kept_limits_has_a_version_of_its_own(site):
    site("hook", "table", "tables")
    table = (site.directory / f"tables/{os.getuid()}").read_text()
    assert table.startswith("jobfit table 2\n")
    assert 1024 <= int(re.search(r" 1 32768 (\d+) .*may still use all of it", table)[1]) < 4096


@pytest.mark.parametrize("limit", ["", f"LSB_SUB_RLIMIT_RSS={40 * MIB}\n"])
def test_esub_changes_only_rusage(site, limit):
    changes = run_esub(site, LSF_PARAMETERS + limit)[1]
    assert re.fullmatch(r'LSB_SUB_RES_REQ="select\[avx\] rusage\[mem=\d{4}MB\]"\n', changes)
    assert run_esub(site, LSF_PARAMETERS + limit + "LSB_SUB_RERUNNABLE=N\n")[1] == ""


def test_torque_filter_passes_the_limit_in_a_variable(site):
    script = run_hook(site, "pbs/torque-filter", input=TORQUE_SCRIPT).stdout
    assert re.search(rf"mem=\d{{4}}mb\n#PBS -v {KEPT_MARK}\n", script)
    for options in (["-r", "n"], ["-v", "A=1"]):
        assert (
            run_hook(site, "pbs/torque-filter", *options, input=TORQUE_SCRIPT).stdout
            == TORQUE_SCRIPT
        )


def test_pbs_pro_hook_lowers_only_a_rerunnable_job(site, monkeypatch):
    job, _ = run_queuejob_hook(site, monkeypatch, "1:ncpus=1:mem=32gb")
    assert re.fullmatch(r"1:ncpus=1:mem=\d{4}mb", job.Resource_List["select"])
    assert job.Variable_List["JOBFIT_SIZED"].endswith(f":{32 * GIB}::{32 * GIB}")
    job, _ = run_queuejob_hook(site, monkeypatch, "1:ncpus=1:mem=32gb", rerunnable=False)
    assert job.Resource_List["select"] == "1:ncpus=1:mem=32gb"


def format_mark(reserved_gib, request_gib):
    return f"JOBFIT_SIZED={reserved_gib * GIB}:{request_gib * GIB}::{request_gib * GIB}"


def start_lowered_job(node, job_id, needed_gib, reserved_gib, request_gib):
    comment = f"a|b {format_mark(reserved_gib, request_gib)}"
    node.set_reservation(job_id, reserved_gib * GIB, comment=comment)
    return node.start_process(job_id, needed_gib * GIB)


def install_recording_commands(jobfit, *names, script=""):
    """Install commands that log their arguments, then run `script`. Return the log's path."""
    log_file = jobfit.directory / "commands.log"
    log_file.touch()
    for name in names:
        jobfit.install_fake_command(name, f'echo "{name} $*" >>{log_file}\n{script}')
    return log_file


def start_shortage(jobfit, node):
    """Return the agent, job 2, which is furthest over its reservation, and its neighbour."""
    neighbor = start_lowered_job(node, 1, 30, 28, 32)
    victim = start_lowered_job(node, 2, 12, 2, 16)
    (jobfit.directory / "errors").touch()
    (node.proc_directory / f"{victim.pid}/fd").mkdir()
    (node.proc_directory / f"{victim.pid}/fd/2").symlink_to(jobfit.directory / "errors")
    agent = Agent(jobfit, node).wait_for_job_count(2)
    assert (neighbor.poll(), victim.poll()) == (None, None)
    node.set_available_memory(3 * GIB)
    return agent, victim, neighbor


def end_shortage(node, victim):
    assert victim.wait(20) in (-signal.SIGTERM, -signal.SIGKILL)
    node.set_available_memory(15 * GIB)
    node.remove_process(victim.pid)


def test_job_ended_within_its_request_is_requeued_explained_and_counted(jobfit, node):
    configure_site(jobfit)
    log_file = install_recording_commands(jobfit, "scontrol")
    agent, victim, neighbor = start_shortage(jobfit, node)
    end_shortage(node, victim)
    wait_until(lambda: "\njobfit_requeues_total 1\n" in agent.fetch_metrics())
    wait_until(lambda: "jobfit_jobs_recorded_total 1" in agent.fetch_metrics())
    assert 'cause="lowered_reservation",step="end",enforced="true"} 1' in agent.fetch_metrics()
    assert (jobfit.store / "guards/ready" / socket.gethostname().split(".")[0]).exists()
    agent.stop_and_read_log()
    assert not list(jobfit.store.glob("guards/ready/*"))
    assert neighbor.poll() is None
    assert re.search(
        r"requeuehold 2\n.* update .*MinMemoryNode=16384 .*jobfit:keep\n.* release 2\n",
        log_file.read_text(),
    )
    assert "jobfit's mistake" in (jobfit.directory / "errors").read_text()
    [job] = jobfit.run_json("jobs", 2)
    sizes = [job[f"{key}_bytes"] for key in ("requested", "limit")]
    assert sizes == [2 * GIB, 16 * GIB]
    assert jobfit.run_json("why", 2)[0]["verdict"] == "host_out_of_memory"
    assert "keep your request of 16 GiB" in " ".join(jobfit("why", 2).stdout.split())


def test_script_is_stopped_until_the_requeue_and_a_refusal_is_reported(jobfit, node):
    configure_site(jobfit)
    refuse = (
        "case $1 in requeue*) until [ -e answer ]; do sleep 0.05; done; echo no >&2; exit 1; esac"
    )
    install_recording_commands(jobfit, "scontrol", script=refuse)
    agent, victim, _ = start_shortage(jobfit, node)
    wait_until(lambda: ") T " in Path(f"/proc/{victim.pid}/stat").read_text())
    (jobfit.directory / "answer").touch()
    end_shortage(node, victim)
    wait_until(lambda: "submit it again" in (jobfit.directory / "errors").read_text())
    assert "\njobfit_requeue_failures_total 1\n" in agent.fetch_metrics()


def test_restarted_agent_releases_a_job_that_a_crash_left_held(jobfit, node):
    configure_site(jobfit)
    crash = "if [ $1 = update ] && [ ! -e crashed ]; then : >crashed; kill -KILL $PPID; fi"
    log_file = install_recording_commands(jobfit, "scontrol", script=crash)
    agent, _, _ = start_shortage(jobfit, node)
    assert agent.process.wait(20) == -signal.SIGKILL
    node.set_available_memory(40 * GIB)
    Agent(jobfit, node)
    wait_until(lambda: "release 2" in log_file.read_text())
    assert log_file.read_text().count("requeuehold") == 1


def test_agent_ends_jobs_above_their_owners_requests_or_the_partitions_maximum(jobfit, node):
    configure_site(jobfit)
    partition = "[ $2 != partition ] || echo 'QoS=N/A MaxMemPerNode=10240'"
    log_file = install_recording_commands(jobfit, "scontrol", script=partition)
    within_request = start_lowered_job(node, 1, 7, 2, 8)
    node.set_reservation(4, 2 * GIB)
    overrunning = [
        start_lowered_job(node, 2, 9, 2, 8),
        start_lowered_job(node, 3, 11, 2, 500),
        node.start_process(4, 3 * GIB),
    ]
    agent = Agent(jobfit, node)

    def remove_ended_processes():
        for process in [process for process in overrunning if process.poll() is not None]:
            node.remove_process(process.pid)
            overrunning.remove(process)
        return not overrunning

    wait_until(remove_ended_processes)
    assert "11 GiB with 10 GiB requested" in agent.stop_and_read_log()
    assert within_request.poll() is None
    assert "requeue" not in log_file.read_text()
    assert jobfit.run_json("why", 2)[0]["verdict"] == "out_of_memory"
    top = jobfit("top", "--proc", node.proc_directory).stdout
    assert re.search(r"7 GiB +2 GiB +0\.0", top), "nothing is listed under OVER"


def test_job_whose_comment_was_replaced_keeps_the_limit_in_its_submission_note(jobfit, node):
    configure_site(jobfit)
    log_file = install_recording_commands(jobfit, "scontrol")
    jobfit.env["JOBFIT_SIZED"] = format_mark(2, 16).partition("=")[2]
    jobfit("hook", "submitted", 2)
    del jobfit.env["JOBFIT_SIZED"]
    neighbor = start_lowered_job(node, 1, 30, 28, 32)
    node.set_reservation(2, 2 * GIB, comment="new text")
    victim = node.start_process(2, 12 * GIB)
    agent = Agent(jobfit, node).wait_for_job_count(2)
    wait_until(lambda: 'jobfit_job_kept_limit_bytes{job_id="2"}' in agent.fetch_metrics())
    assert victim.poll() is None
    node.set_available_memory(3 * GIB)
    end_shortage(node, victim)
    agent.wait_for_log("requeued job 2")
    assert neighbor.poll() is None
    assert "MinMemoryNode=16384 Comment=new text JOBFIT_SIZED=" in log_file.read_text()


def test_mark_is_ignored_unless_the_site_keeps_limits(jobfit, node):
    jobfit.write_config("guard = {memory = true, limit_percent = 10}")
    process = start_lowered_job(node, 1, 7, 2, 8)
    Agent(jobfit, node)
    assert process.wait(20) == -signal.SIGTERM


def test_agent_leaves_limits_to_a_scheduler_that_enforces_them(jobfit, node):
    configure_site(jobfit, slurm_conf="ConstrainRAMSpace=yes")
    node.set_reservation(1, 2 * GIB)
    process = node.start_process(1, 3 * GIB)
    agent = Agent(jobfit, node).wait_for_job_count(1)
    agent.wait_for_log("does not qualify")
    agent.stop_and_read_log()
    assert process.poll() is None
    [report] = jobfit.store.glob("guards/*/*")
    assert report.parent.name == "blocked"
    assert "ConstrainRAMSpace=no" in report.read_text()


QSTAT_LISTING = """Job Id: {id}.server
    Job_Name = align
    Job_Owner = {user}@login
    job_state = R
    queue = batch
    Resource_List.mem = 2gb
    Resource_List.ncpus = 1
    Resource_List.nodect = 1
    Resource_List.select = 1:ncpus=1:mem=2gb:
\tngpus=1
"""
BJOBS_LISTING = """
Job <{id}>, Job Name <align>, User <{user}>, Project <default>, Status <RUN>, Queue <normal>, \
Command <./align>
Thu Jan  7 20:56:47: Submitted from host <login>, CWD <$HOME>, Requested Resources \
<select[tmp>5] rusage[mem=2048]>;
Thu Jan  7 20:56:48: Started on <node1>;
"""


@pytest.mark.parametrize(
    ("scheduler", "listing", "cgroup", "expected_commands"),
    [
        (
            "pbs_pro",
            QSTAT_LISTING,
            "/pbs_jobs.service/jobid/{id}.server",
            r"(?s)qrerun 2.*qalter -l select=1:ncpus=1:mem=16gb:ngpus=1 2.*qrls",
        ),
        (
            "lsf",
            BJOBS_LISTING,
            "/lsf/cluster/job.{id}.1234.1700000000",
            r"(?s)brequeue .*bmod -R select\[tmp>5\] rusage\[mem=16GB\] 2.*bresume",
        ),
    ],
    ids=["pbs_pro", "lsf"],
)
def test_requeue_repeats_the_jobs_other_resources(
    jobfit, node, scheduler, listing, cgroup, expected_commands
):
    configure_site(jobfit, scheduler)
    commands = ("qhold", "qrerun", "qalter", "qrls", "brequeue", "bmod", "bresume")
    log_file = install_recording_commands(jobfit, *commands)
    print_listing = 'for id; do :; done; case $id in [12]*) cat "listing-${id%.server}"; esac'
    for name in ("qstat", "bjobs"):
        jobfit.install_fake_command(name, print_listing)
    processes = []
    for job_id, needed_gib in ((1, 1), (2, 12)):
        text = listing.format(id=job_id, user=getpass.getuser())
        (jobfit.directory / f"listing-{job_id}").write_text(text)
        process = node.start_process(None, needed_gib * GIB, cgroup=cgroup.format(id=job_id))
        (node.proc_directory / f"{process.pid}/environ").write_text(f"A=1\0{format_mark(2, 16)}\0")
        processes.append(process)
    node.set_available_memory(8 * GIB)
    agent = Agent(jobfit, node).wait_for_job_count(2)
    node.set_available_memory(3 * GIB)
    end_shortage(node, processes[1])
    agent.wait_for_log("requeued job 2")
    assert re.search(expected_commands, log_file.read_text())
