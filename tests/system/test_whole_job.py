"""`jobfit measure`, `submit --measure`, and the coverage of a wrapper that is part of a job."""

import json
import shutil
import signal
import subprocess
import time

import pytest
from support.program import JOBFIT, MIB, WORKLOADS

MEASURE_LINE = 'eval "$(jobfit measure --json run.json)"'
# Starts two tasks from a process that is not a descendant of the script, as Slurm's daemon does.
FAKE_SRUN = """
while [ "${1#-}" != "$1" ]; do shift; done
printf '%s\\0' "$@" >launch; read -r _ <launched
"""


@pytest.fixture(autouse=True)
def install_programs(jobfit):
    (jobfit.bin_directory / "jobfit").symlink_to(JOBFIT)
    (jobfit.bin_directory / "workloads").symlink_to(WORKLOADS)
    jobfit.env["TMPDIR"] = str(jobfit.directory)


def make_job_environment(job_id=500):
    return {
        "SLURM_JOB_ID": str(job_id),
        "SLURM_JOB_NAME": "align",
        "SLURM_MEM_PER_NODE": "4096",
        "SLURM_CPUS_ON_NODE": "1",
        "SLURM_JOB_NUM_NODES": "1",
    }


def start_script(jobfit, text, *arguments, shell="bash", job_id=500, **options):
    (jobfit.directory / "job.sh").write_text(text)
    return subprocess.Popen(
        [shutil.which(shell), *(arguments or ["job.sh"])],
        env=jobfit.env | make_job_environment(job_id),
        cwd=jobfit.directory,
        text=True,
        **dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE) | options,
    )


def run_script(jobfit, text, *arguments, input="", **options):
    with start_script(jobfit, text, *arguments, **options) as process:
        stdout, stderr = process.communicate(input, timeout=60)
    return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)


def read_record(jobfit):
    return json.loads((jobfit.directory / "run.json").read_text())


def get_job(jobfit):
    [job] = jobfit.run_json("jobs")
    return job


def test_measure_line_covers_pipeline_and_background_command(jobfit):
    commands = "workloads steady 30 1 &\nworkloads steady 40 1 | workloads steady 50 1\nwait"
    result = run_script(jobfit, f"#!/bin/bash\n{MEASURE_LINE}\n{commands}\n")
    job = get_job(jobfit)
    assert (job["name"], job["coverage"]) == ("align", "complete")
    assert 120 * MIB <= job["peak_bytes"] <= 128 * MIB
    assert result.stderr.count("#SBATCH --mem") == 1


@pytest.mark.parametrize("shell", ["bash", "dash"])
@pytest.mark.parametrize("prologue", ["", "echo once; shift; cd bin; cd .."])
def test_measure_line_keeps_arguments_state_traps_and_status(jobfit, shell, prologue):
    text = f"""set -eu
greeting="it's
two lines"
greet() {{ echo "$greeting"; }}
trap 'echo trap $?' EXIT
{prologue}
{MEASURE_LINE}
greet; printf '<%s>' "$0" "$@"; read -r line; echo "$line"
(exit 7)
echo unreachable
"""
    arguments = ("job.sh", "a", "b c", "", "$d'")
    options = {"shell": shell, "input": "input\n"}
    expected = run_script(jobfit, text.replace(MEASURE_LINE, ""), *arguments, **options)
    actual = run_script(jobfit, text, *arguments, **options)
    assert (actual.returncode, actual.stdout) == (7, expected.stdout)
    record = read_record(jobfit)
    assert (record["exit_code"], record["coverage"]) == (7, "complete")
    assert not list(jobfit.directory.glob("jobfit-*"))


def test_measure_line_continues_a_piped_script(jobfit):
    text = (
        f'size=40; echo once\n{MEASURE_LINE}\nworkloads steady $size 0.2 >&2\necho "$1"; exit 3\n'
    )
    result = run_script(jobfit, "", "-s", "argument", input=text)
    assert (result.returncode, result.stdout) == (3, "once\nargument\n")
    assert 40 * MIB <= read_record(jobfit)["peak_bytes"] <= 45 * MIB


@pytest.mark.parametrize(
    "text",
    [
        f"echo once\nif true; then\n{MEASURE_LINE}\nfi\necho end",
        f"echo once\ntrue &\n{MEASURE_LINE}\nwait $! && echo end",
    ],
)
def test_script_that_cannot_continue_in_a_new_shell_runs_unmeasured(jobfit, text):
    result = run_script(jobfit, text)
    assert (result.returncode, result.stdout) == (0, "once\nend\n")
    assert "the script is not measured" in result.stderr


def test_signal_to_the_job_reaches_the_trap_of_a_measured_script(jobfit):
    text = f"{MEASURE_LINE}\ntrap 'exit 9' USR1\necho ready\nwhile :; do sleep 0.05; done"
    with start_script(jobfit, text) as process:
        assert process.stdout.readline() == "ready\n"
        process.send_signal(signal.SIGUSR1)
        assert process.wait(60) == 9


@pytest.mark.parametrize(
    "text",
    [
        f"{MEASURE_LINE}\nworkloads steady 60 0.1\nsleep 0.2\nsrun -n2 workloads steady 40 1",
        "jobfit run --json run.json -- srun -n2 workloads steady 40 1",
    ],
)
def test_tasks_of_srun_are_measured(jobfit, text):
    jobfit.install_fake_command("srun", FAKE_SRUN)
    subprocess.run(["mkfifo", "launch", "launched"], cwd=jobfit.directory, check=True)
    step = make_job_environment() | {"SLURM_STEP_ID": "0", "SLURM_STEP_NUM_TASKS": "2"}
    with start_script(jobfit, text) as script:
        command = (jobfit.directory / "launch").read_text().split("\0")[:-1]
        tasks = [
            subprocess.Popen(command, env=jobfit.env | step | {"SLURM_PROCID": rank})
            for rank in "01"
        ]
        assert [task.wait() for task in tasks] == [0, 0]
        (jobfit.directory / "launched").write_text("\n")
        assert script.wait(60) == 0
    for result in (read_record(jobfit), get_job(jobfit)):
        assert result["coverage"] == "complete"
        assert 80 * MIB <= result["peak_bytes"] <= 88 * MIB
    assert sum(holder["needed_bytes"] for holder in read_record(jobfit)["holders"]) <= 88 * MIB


@pytest.mark.parametrize("option", ["--multi-prog", "--container-image=a", "--site-option"])
def test_launch_with_an_unsupported_option_is_unchanged_and_partial(jobfit, option):
    jobfit.install_fake_command("srun", 'echo "$@"')
    result = run_script(jobfit, f"jobfit run --json run.json -- srun {option} true")
    assert result.stdout == f"{option} true\n"
    assert read_record(jobfit)["coverage_gaps"] == ["unmeasured_launcher"]


@pytest.mark.parametrize(
    "commands",
    [
        "jobfit run -- echo | workloads steady 4 0.1",
        "workloads steady 4 0.1 &\njobfit run -- true\nwait",
        "jobfit run -- true\nworkloads steady 4 0.1",
    ],
)
def test_partly_measured_script_keeps_its_request(jobfit, commands):
    text = f"#!/bin/bash\n#SBATCH --job-name=align --mem=4G\n{commands}\n"
    for job_id in (501, 502, 503):
        assert "#SBATCH --mem=4G" in run_script(jobfit, text, job_id=job_id).stderr
    assert {job["coverage"] for job in jobfit.run_json("jobs")} == {"partial"}
    assert "--mem" not in jobfit("submit", "--scheduler", "slurm", "--dry-run", "job.sh").stdout
    findings = jobfit.run_json("lint", "job.sh", expected_status=1)
    assert [finding["code"] for finding in findings] == ["partly_measured"]


@pytest.mark.parametrize("separator", [";", "&"])
def test_wrapper_that_replaces_the_shell_accounts_for_earlier_commands(jobfit, separator):
    command = f"workloads steady 50 0.3 {separator} exec jobfit run --json run.json -- true"
    run_script(jobfit, "", "-c", command)
    assert read_record(jobfit)["coverage_gaps"] == ["job_script"]


def test_wrapped_commands_give_one_directive_for_their_maximum(jobfit):
    text = "cd .\njobfit run -- workloads steady 100 0.2 | cat\njobfit run -- true\necho done\n"
    directives = [line for line in run_script(jobfit, text).stderr.splitlines() if "SBATCH" in line]
    assert get_job(jobfit)["coverage"] == "complete"
    assert directives == ["  " + jobfit.run_json("why", "500")[0]["advice"]["directive"]]


@pytest.mark.parametrize(
    ("command", "gap"),
    [
        ("jobfit run --json run.json -- sleep 0.2 | sort", "pipeline_stage"),
        ("jobfit run --json run.json -- sh -c 'workloads steady 4 2 >&- 2>&- &'", "running_orphan"),
    ],
)
def test_unmeasured_process_gives_partial_coverage_outside_a_job(jobfit, command, gap):
    run_script(jobfit, f"unset SLURM_JOB_ID\n{command}\n")
    record = read_record(jobfit)
    assert (record["coverage"], record["coverage_gaps"]) == ("partial", [gap])


def test_submit_measure_leaves_the_file_and_keeps_its_name_and_arguments(jobfit):
    text = '#!/bin/bash\n#SBATCH --mem=4G\necho "${0##*/} $1"\nworkloads steady 40 0.2 >&2\n'
    (jobfit.directory / "job.sh").write_text(text)
    jobfit.install_fake_command("sbatch", 'SLURM_JOB_ID=500 bash "$@"')
    jobfit.install_fake_command("sacct", "true")
    assert jobfit("submit", "--measure", "job.sh", "a b").stdout == "job.sh a b\n"
    assert (jobfit.directory / "job.sh").read_text() == text
    job = get_job(jobfit)
    assert job["coverage"] == "complete"
    assert 40 * MIB <= job["peak_bytes"] <= 45 * MIB


def test_failure_under_ulimit_names_the_limit_and_is_not_advised_less(jobfit):
    command = "jobfit run --json run.json -- workloads steady 600 0.1"
    run_script(jobfit, f"ulimit -v 409600\n{command}\nunset SLURM_JOB_ID\n{command}")
    assert read_record(jobfit)["advice"]["requested_bytes"] >= 400 * MIB
    findings = jobfit.run_json("why", "500")[0]["findings"]
    assert "address_space_limit" in [finding["code"] for finding in findings]


def test_record_is_named_by_the_script_and_has_no_other_argument(jobfit):
    (jobfit.directory / "train.sh").touch()
    jobfit("run", "--json", "run.json", "--", "bash", "-e", "./train.sh", "secret")
    assert read_record(jobfit)["name"] == "bash train.sh"
    assert "secret" not in (jobfit.directory / "run.json").read_text()


def test_explicit_name_wins_over_the_accounting_record(jobfit):
    run_script(jobfit, "jobfit run --name rnaseq.sort -- true")
    start = time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime())
    (jobfit.directory / "dump.txt").write_text(
        f"JobID|JobName|State|Start|End|ReqMem\n500|1f3a|COMPLETED|{start}|{start}|4G\n"
    )
    jobfit("ingest", "dump.txt")
    job = get_job(jobfit)
    assert (job["name"], job["state"]) == ("rnaseq.sort", "COMPLETED")
