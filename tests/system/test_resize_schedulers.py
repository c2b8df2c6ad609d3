"""`resize` on the listings of LSF, Torque, PBS Pro and Grid Engine, with fake commands."""

import getpass
import os
import re
import time

import pytest
from support.history import ingest_history
from support.program import GIB, ROOT

USER = getpass.getuser()
SUBMIT_TIME = time.strftime("%a %b %d %H:%M:%S %Y", time.gmtime(time.time() - 600))

BJOBS_JOB = """
Job <7[{index}]>, Job Name <align[{index}]>, User <{user}>, Project <default>, Status <{status}>, \
Queue <normal>, Command <#!/bin/bash;./align>
{submit}: Submitted from host <node1>, CWD <$HOME>, 2 Task(s), Requested Resources \
<span[hosts=1] rusage[mem=8192]>;

 MEMLIMIT
 8388608 K
"""
QSTAT_JOB = """Job Id: {id}.node1
    Job_Name = {name}
    Job_Owner = {user}@node1
    job_state = {state}
    queue = batch
    ctime = {submit}
    Join_Path = oe
    Variable_List = PBS_O_QUEUE=batch,PBS_O_WORK
\tDIR={directory}
    {attributes}

"""
QSTAT_XML = f"""<?xml version='1.0'?>
<job_info><queue_info></queue_info><job_info><job_list state="pending">
<JB_job_number>7</JB_job_number><JB_name>align</JB_name><JB_owner>{USER}</JB_owner>
<state>qw</state><JB_submission_time>{time.strftime("%FT%T", time.gmtime())}</JB_submission_time>
<tasks>3-6:1</tasks><hard_request name="mem_free">8G</hard_request>
<hard_request name="h_rt">600</hard_request></job_list></job_info></job_info>
"""


def write_lsf_queue(jobfit):
    listing = "".join(
        BJOBS_JOB.format(index=index, status=status, user=USER, submit=SUBMIT_TIME)
        for index, status in enumerate(["USUSP", "PEND", "PEND", "PSUSP"], 1)
    )
    jobfit.install_fake_command("bjobs", "case $* in *-UF*) cat queue ;; esac")
    return listing


def format_pbs_jobs(jobfit, jobs):
    jobfit.install_fake_command("qselect", "echo '7[].node1'")
    jobfit.install_fake_command("qstat", "cat queue")
    return "".join(
        QSTAT_JOB.format(
            id=job_id,
            name=name,
            state=state,
            attributes="\n    ".join(attributes),
            user=USER,
            submit=SUBMIT_TIME,
            directory=jobfit.directory,
        )
        for job_id, name, state, attributes in jobs
    )


def write_torque_queue(jobfit):
    attributes = ["Resource_List.mem = 8gb", "submit_args = -t 1-3 job.sh"]
    return format_pbs_jobs(
        jobfit,
        [(f"7[{i}]", f"align-{i}", "Q", [*attributes, f"job_array_id = {i}"]) for i in (2, 3)],
    )


def write_pbs_pro_queue(jobfit):
    attributes = ["Resource_List.mem = 8gb", "Resource_List.select = 1:ncpus=1:mem=8gb"]
    parent = [*attributes, "Submit_arguments = job.sh", "array_indices_remaining = 2-3"]
    return format_pbs_jobs(
        jobfit, [("7[]", "align", "B", parent), ("7[2]", "align", "Q", attributes)]
    )


def write_gridengine_queue(jobfit):
    record = f"=\nexec_file: job_scripts/7\nsge_o_workdir: {jobfit.directory}\nscript_file: job.sh"
    jobfit.install_fake_command(
        "qstat", f"case $1 in -xml) cat queue ;; *) echo '{record}' ;; esac"
    )
    return QSTAT_XML


def run_resize(jobfit, scheduler, script_age_seconds):
    """Return the commands that change a job."""
    jobfit.write_config(f"site.scheduler = '{scheduler}'\nlsf.unit = 'MB'")
    ingest_history(jobfit, request=8 * GIB, first_job_id=100)
    (jobfit.directory / "queue").write_text(globals()[f"write_{scheduler}_queue"](jobfit))
    script = jobfit.directory / "job.sh"
    script.write_text("#!/bin/sh\n./align\n")
    os.utime(script, (0, time.time() - script_age_seconds))
    calls = jobfit.directory / "calls"
    calls.touch()
    for command in ("bmod", "qalter"):
        jobfit.install_fake_command(command, f'echo "{command} $*" >>calls')
    jobfit("resize")
    return calls.read_text()


@pytest.mark.parametrize(
    ("scheduler", "expected_pattern"),
    [
        ("lsf", r"bmod -n 2 -R span\[hosts=1\] rusage\[mem=\d+[MG]B\] -M \d+[MG]B 7\[2-4\]"),
        ("torque", r"qalter -j oe -l mem=\d+[mg]b 7\[2\].node1 7\[3\].node1"),
        ("pbs_pro", r"qalter -j oe -l select=1:ncpus=1:mem=\d+[mg]b 7\[\].node1"),
        ("gridengine", r"qalter -l h_rt=600,mem_free=\d+[MG] 7"),
    ],
)
def test_one_command_changes_waiting_elements(jobfit, scheduler, expected_pattern):
    assert re.fullmatch(expected_pattern + "\n", run_resize(jobfit, scheduler, 3600))


@pytest.mark.parametrize("scheduler", ["torque", "gridengine"])
def test_request_is_not_lowered_if_script_changed_after_submission(jobfit, scheduler):
    assert run_resize(jobfit, scheduler, -60) == ""


@pytest.mark.parametrize(
    ("scheduler", "file_name", "expected_ids"),
    [
        ("gridengine", "gridengine-qstat.xml", ["1", "2", "3"]),
        ("torque", "torque-qstat.txt", ["0[5].node1", "2.node1"]),
    ],
)
def test_captured_listing_has_its_waiting_jobs(jobfit, scheduler, file_name, expected_ids):
    listing = (ROOT / "tests/captures/queues" / file_name).read_text()
    (jobfit.directory / "queue").write_text(listing.replace("tester", USER))
    jobfit.write_config(f"site.scheduler = '{scheduler}'")
    jobfit.install_fake_command("qselect", "echo 2.node1")
    jobfit.install_fake_command("qstat", "cat queue")
    messages = jobfit("resize", "--dry-run").stderr
    assert re.findall(r"Job (\S+) is unchanged", messages) == expected_ids


def run_lsf_job(jobfit, status, last_event, peak_mib):
    """Return the commands of `resize --retry 1` for a started job of 8 GiB."""
    jobfit.write_config("site.scheduler = 'lsf'\nlsf.unit = 'MB'")
    ingest_history(jobfit, request=8 * GIB, first_job_id=100)
    (jobfit.directory / "queue").write_text(
        f"""
Job <7>, Job Name <align>, User <{USER}>, Project <default>, Status <{status}>, Queue <normal>, \
Command <./align>
{SUBMIT_TIME}: Submitted from host <node1>, CWD <$HOME>, Requested Resources <rusage[mem=8192]>;

 MEMLIMIT
 8388608 K
{SUBMIT_TIME}: Started on <node1>, Execution Home </home>, Execution CWD </home>;
{time.strftime("%a %b %d %H:%M:%S %Y", time.gmtime())}: {last_event}

 MEMORY USAGE:
 MAX MEM: {peak_mib} Mbytes;  AVG MEM: 500 Mbytes
"""
    )
    jobfit.install_fake_command("bjobs", "cat queue")
    calls = jobfit.directory / "calls"
    calls.touch()
    for command in ("bmod", "brequeue", "bresume"):
        jobfit.install_fake_command(command, f'echo "{command} $*" >>calls')
    jobfit("resize", "--retry", 1)
    return calls.read_text()


@pytest.mark.parametrize(
    ("peak_mib", "expected_pattern"), [(600, r"bmod -R rusage\[mem=\w+\] 7\n"), (7000, "")]
)
def test_running_lsf_job_releases_only_unused_reservation(jobfit, peak_mib, expected_pattern):
    calls = run_lsf_job(jobfit, "RUN", "Resource usage collected.", peak_mib)
    assert re.fullmatch(expected_pattern, calls)


def test_killed_lsf_job_is_requeued_in_place(jobfit):
    event = "Completed <exit>; TERM_MEMLIMIT: job killed after reaching LSF memory usage limit."
    calls = run_lsf_job(jobfit, "EXIT", event, 8192)
    assert re.fullmatch(r"brequeue -H -e 7\nbmod -n 1 -R \S+ -M \w+ 7\nbresume 7\n", calls)


def test_blocked_lsf_dependent_is_reset_after_requeue(jobfit):
    event = "Completed <exit>; TERM_MEMLIMIT: job killed after reaching LSF memory usage limit."
    run_lsf_job(jobfit, "EXIT", event, 8192)
    queue = jobfit.directory / "queue"
    requeued_job = queue.read_text().replace("<EXIT>", "<PEND>").partition(f"{SUBMIT_TIME}: Sta")[0]
    for reason, expected_calls in [
        ("Job dependency condition not satisfied", ""),
        ("Dependency condition invalid or never satisfied", "bmod -w done(7) 8\n"),
    ]:
        queue.write_text(
            f"""{requeued_job}
Job <8>, Job Name <merge>, User <{USER}>, Status <PEND>, Queue <normal>, Command <./merge>
{SUBMIT_TIME}: Submitted from host <node1>, CWD <$HOME>, Dependency Condition <done(7)>;
 PENDING REASONS:
 {reason}: 1 host;
"""
        )
        (jobfit.directory / "calls").write_text("")
        jobfit("resize", "--retry", 1)
        calls = (jobfit.directory / "calls").read_text().splitlines(keepends=True)
        assert "".join(call for call in calls if " -w " in call) == expected_calls
