"""`submit` with fake scheduler commands. tests/lab runs it on real Slurm."""

import getpass
import re
import subprocess
import time

import pytest
from support.history import format_trace, ingest_history
from support.polling import wait_until
from support.program import GIB, MIB

# Appends its arguments to `calls`; the line number is the job ID. The fake sacct prints `states`.
SBATCH_SCRIPT = 'echo "$*" >>calls; echo "Submitted batch job $(grep -c "" calls)"'
SACCT_HEADER = "JobID|User|JobName|State|ExitCode|Start|End|AllocCPUS|ReqMem|MaxRSS\n"


@pytest.fixture
def slurm(jobfit):
    jobfit.write_config("submit.poll_seconds = 0.02\nnodes.sizes = ['memory=12G usable=10G']")
    jobfit.install_fake_command("sbatch", SBATCH_SCRIPT)
    jobfit.install_fake_command("sacct", "cat states")
    jobfit.install_fake_command("scontrol", "exit 1")
    jobfit.install_fake_command("sstat", "exit 1")
    (jobfit.directory / "job.sh").write_text("#!/bin/sh\n#SBATCH -J align --mem=2G\n./align\n")
    return jobfit


def write_job_states(jobfit, states):
    rows = ""
    for job_id, state in states.items():
        times = "2027-01-01T10:00:00|" + ("" if state == "RUNNING" else "2027-01-01T11:00:00")
        exit_code = "1:0" if state == "FAILED" else "0:0"
        rows += f"{job_id}|{getpass.getuser()}|align|{state}|{exit_code}|{times}|1|2G|1G\n"
    (jobfit.directory / "states.tmp").write_text(SACCT_HEADER + rows)
    (jobfit.directory / "states.tmp").replace(jobfit.directory / "states")


def read_submit_calls(jobfit):
    path = jobfit.directory / "calls"
    return path.read_text().splitlines() if path.exists() else []


def test_submit_applies_suggestion_without_modifying_script(slurm):
    ingest_history(slurm, request=2 * GIB, first_job_id=100)
    script = (slurm.directory / "job.sh").read_text()
    dry_run_output = slurm("submit", "--dry-run", "-p", "long", "job.sh", "two words").stdout
    assert re.fullmatch(r"sbatch -p long --mem=1\d{3}M job.sh 'two words'\n", dry_run_output)
    slurm("submit", "job.sh", "--dry-run", expected_status=2)
    assert read_submit_calls(slurm) == []
    assert slurm("submit", "job.sh").stdout == "Submitted batch job 1\n"
    assert re.fullmatch(r"--mem=1\d{3}M job.sh", read_submit_calls(slurm)[0])
    assert (slurm.directory / "job.sh").read_text() == script


def test_record_stores_input_size_and_original_request(slurm):
    ingest_history(slurm, request=2 * GIB, first_job_id=100)
    (slurm.directory / "data").write_bytes(bytes(1234))
    slurm("submit", "--input", "data", "job.sh")
    write_job_states(slurm, {1: "COMPLETED"})
    slurm("ingest", "states")
    suggestion = slurm.run_json("suggest", "1")
    assert (suggestion["input_bytes"], suggestion["original_requested_bytes"]) == (1234, 2 * GIB)


@pytest.mark.parametrize(
    ("program", "directives", "expected_pattern"),
    [
        ("bsub", '#BSUB -J align -R "rusage[mem=32GB]"', r"-R rusage\[mem=1\d+MB\] -M 1\d+MB"),
        (
            "qsub",
            "#PBS -N align -l select=1:ncpus=1:mem=32gb",
            r"-l select=1:ncpus=1:mem=1\d+mb -v ",
        ),
        ("qsub", "#PBS -N align -l nodes=1:ppn=1,mem=32gb", r"-l mem=1\d+mb -v JOBFIT_SIZED="),
    ],
)
def test_script_is_piped_to_bsub_and_qsub(jobfit, program, directives, expected_pattern):
    ingest_history(jobfit)
    jobfit.install_fake_command(program, 'echo "$*" >calls; cat >script; echo 5.server')
    script = f"#!/bin/sh\n{directives}\n./align\n"
    jobfit("submit", input=script)
    assert re.match(expected_pattern, read_submit_calls(jobfit)[0])
    assert (jobfit.directory / "script").read_text() == script


def test_rule_in_lint_refuse_blocks_submission(slurm):
    slurm.write_config("lint.refuse = ['no_memory']")
    assert (
        "no_memory"
        in slurm("submit", input="#!/bin/sh\n#SBATCH -J a\ntrue\n", expected_status=1).stderr
    )
    assert read_submit_calls(slurm) == []


def test_oom_kills_are_retried_up_to_largest_node_size(slurm):
    write_job_states(slurm, dict.fromkeys(range(1, 9), "OUT_OF_MEMORY"))
    assert "no node accepts a request above" in " ".join(
        slurm("submit", "--retry", 9, "job.sh", expected_status=1).stderr.split()
    )
    assert read_submit_calls(slurm) == [
        "job.sh",
        "--mem=4G job.sh",
        "--mem=8G job.sh",
        "--mem=10G job.sh",
    ]


@pytest.mark.parametrize("state", ["FAILED", "TIMEOUT", "CANCELLED by 5", "NODE_FAIL"])
def test_other_failures_are_not_retried(slurm, state):
    write_job_states(slurm, {1: state})
    slurm("submit", "--retry", 3, "job.sh", expected_status=1)
    assert len(read_submit_calls(slurm)) == 1


def test_only_oom_killed_array_element_is_retried(slurm):
    write_job_states(
        slurm, {"1_1": "COMPLETED", "1_2": "OUT_OF_MEMORY", "1_3": "COMPLETED", "2_2": "COMPLETED"}
    )
    result = slurm("submit", "--retry", 1, "--array=1-3", "job.sh")
    assert read_submit_calls(slurm) == ["--array=1-3 job.sh", "--array=2 --mem=4G job.sh"]
    assert result.stderr.endswith("3 of the array's 3 jobs completed.\n")


@pytest.mark.parametrize("has_failed_run", [False, True])
def test_first_retry_does_not_follow_unrelated_jobs(slurm, has_failed_run):
    if has_failed_run:
        trace = format_trace([MIB], request=2 * GIB, first_job_id=50)
        slurm("ingest", "-", input=trace.replace("COMPLETED", "FAILED"))
    for index, name in enumerate(["call", "merge", "plot", "sort"]):
        runs = [GIB // 8, GIB // 2, GIB]
        ingest_history(slurm, runs, name=name, request=2 * GIB, first_job_id=100 + 10 * index)
    write_job_states(slurm, {1: "OUT_OF_MEMORY", 2: "COMPLETED"})
    slurm("submit", "--retry", 1, "job.sh")
    assert read_submit_calls(slurm)[1] == "--mem=4G job.sh"


def test_request_is_not_reduced_by_a_few_percent(slurm):
    ingest_history(slurm, request=2 * GIB, first_job_id=100)
    predicted_mib = slurm.run_json("suggest", "job.sh")["requested_bytes"] // MIB
    for extra_mib in (10, 30, 50):
        option = f"--mem={predicted_mib + extra_mib}M"
        result = slurm("submit", "--dry-run", option, "job.sh")
        assert result.stdout == f"sbatch {option} job.sh\n"


@pytest.mark.parametrize(
    "sbatch_script", [SBATCH_SCRIPT, SBATCH_SCRIPT.replace("; ", "; sleep 0.5; ")]
)
def test_oom_kill_is_retried_once_across_restart(slurm, sbatch_script):
    slurm.write_config("submit.poll_seconds = 0.3")
    slurm.install_fake_command("sbatch", sbatch_script)
    write_job_states(slurm, {1: "OUT_OF_MEMORY", 2: "RUNNING"})
    with slurm.start_process(
        "submit", "--retry", 3, "job.sh", stdout=subprocess.DEVNULL
    ) as first_process:
        try:
            wait_until(lambda: len(read_submit_calls(slurm)) == 2)
            assert "another" in slurm("submit", "--retry", 3, "job.sh", expected_status=1).stderr
        finally:
            first_process.kill()
    write_job_states(slurm, {1: "OUT_OF_MEMORY", 2: "COMPLETED"})
    assert "following job 2" in slurm("submit", "--retry", 3, "job.sh").stderr
    assert read_submit_calls(slurm) == ["job.sh", "--mem=4G job.sh"]


@pytest.mark.parametrize(
    "other_job",
    ["west|someone|{now}", "east|someone|{now}", "west|{user}|{now}", "east|{user}|1700000000"],
    ids=["another cluster and user", "another user", "another cluster", "a reused ID"],
)
@pytest.mark.parametrize("is_submitted_job_killed", [False, True])
def test_retry_ignores_other_jobs_with_same_id(slurm, other_job, is_submitted_job_killed):
    slurm.install_fake_command("sbatch", SBATCH_SCRIPT[:-1] + ' on cluster east"')
    slurm.install_fake_command("sacct", 'echo "$*" >queries; cat states')
    values = {"user": getpass.getuser(), "now": int(time.time())}
    states = ["COMPLETED", "OUT_OF_MEMORY"][:: -1 if is_submitted_job_killed else 1]
    rows = [f"1|east|{{user}}|{{now}}|{states[0]}", f"1|{other_job}|{states[1]}"]
    text = "".join(f"{row.format(**values)}|2G\n" for row in rows)
    (slurm.directory / "states").write_text("JobID|Cluster|User|Submit|State|ReqMem\n" + text)
    slurm(
        "submit", "--retry", 0, "-M", "east", "job.sh", expected_status=int(is_submitted_job_killed)
    )
    assert "--clusters=east" in (slurm.directory / "queries").read_text()


def test_retry_divides_mem_per_cpu_by_allocated_cpus(slurm):
    rows = "1|OUT_OF_MEMORY|1|2|2G|cpu=2,mem=4G\n2|COMPLETED|1|2|4G|cpu=2,mem=8G\n"
    (slurm.directory / "states").write_text(
        "JobID|State|ReqCPUS|AllocCPUS|ReqMem|AllocTRES\n" + rows
    )
    slurm("submit", "--retry", 1, input="#!/bin/sh\n#SBATCH --mem-per-cpu=2G\n./align\n")
    assert read_submit_calls(slurm) == ["", "--mem-per-cpu=4G"]
