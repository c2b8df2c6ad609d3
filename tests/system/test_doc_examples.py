"""Runs each `jobfit` example in the docs in a shell, with a small store and fake Slurm commands.

The guides and the workflow recipes are run end to end in tests/lab and test_workflows.py.
"""

import getpass
import os
import re
import shutil
import subprocess
import time

import pytest
from support.accounting import format_job, ingest_jobs
from support.docs import extract_shell_examples
from support.program import JOBFIT, ROOT, WORKLOADS

END_TO_END_PAGES = {"researchers.md", "administrators.md", "workflows.md"}
# These run until they are stopped, need root, or need a running job. Other tests cover them.
EXCLUDED_COMMANDS = ("jobfit agent", "jobfit serve", "jobfit watch", "--retry", "sudo ", "./dev ")
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def extract_example_commands(page):
    lines = [line for _, block in extract_shell_examples(page) for line in block.splitlines()]
    return [
        line
        for line in lines
        if "jobfit " in line
        and line[0] != "#"
        and not any(word in line for word in EXCLUDED_COMMANDS)
    ]


def create_example_files(jobfit):
    directory, samples = jobfit.directory, ROOT / "tests/samples"
    start = int(time.time()) - 86400
    runs = [
        format_job(48210 + index, start=start + index * 4000, user=getpass.getuser())
        for index in range(4)
    ]
    ingest_jobs(jobfit, *runs, format_job(7, start=start))
    (jobfit.bin_directory / "jobfit").symlink_to(JOBFIT)
    jobfit.install_fake_command("sacct", "cat dump.txt")
    jobfit.install_fake_command("srun", 'exec "$@"')
    for name in ("sbatch", "squeue", "sinfo", "scontrol"):
        jobfit.install_fake_command(name, "true")
    for name in ("align", "simulate", "mpi_program", "solve"):
        size = "$(($1 / 10))" if name == "solve" else 4
        (directory / name).write_text(f"#!/bin/sh\nexec {WORKLOADS} steady {size} 0.1\n")
        (directory / name).chmod(0o755)
    for name in ("reads", "reference"):
        (directory / name).mkdir()
    contents_by_name = {
        "job.sh": "#!/bin/sh\n#SBATCH -J align --mem=3G -c 2\n./align\n",
        "teams.csv": "ann, Science\n",
        "trace.csv.gz": "job_id,submit,start,end,peak_bytes\n1,0,0,60,1000000\n",
        "train.py": "",
    }
    for name in ("big.fa", "reads.fq.gz", "reads/a.fq", "reference/a.fa"):
        contents_by_name[name] = "ACGT\n"
    for name, text in contents_by_name.items():
        (directory / name).write_text(text)
    samples_by_name = {
        "stdout.48213": "lsf-report.out",
        "lsb.acct": "lsf-lsb.acct",
        "dmesg.txt": "kernel.log",
    }
    for name, sample in samples_by_name.items():
        shutil.copy(samples / sample, directory / name)
    with (directory / "config.toml").open("a") as config:
        config.write("\n[lsf]\nreserve_per = 'host'\n")


@pytest.mark.parametrize(
    "page",
    [
        page
        for page in PAGES
        if page.name not in END_TO_END_PAGES and extract_example_commands(page)
    ],
    ids=os.path.basename,
)
def test_page_examples_exit_successfully(jobfit, page):
    create_example_files(jobfit)
    for line in extract_example_commands(page):
        result = subprocess.run(
            [jobfit.bin_directory / "bash", "-ec", line],
            env=jobfit.env,
            cwd=jobfit.directory,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            check=False,
        )
        assert result.returncode == 0, f"{line}\n{result.stdout}{result.stderr}"


@pytest.mark.parametrize(
    ("page", "command_prefix"), [("README.md", "why 6"), ("docs/estimate.md", "estimate ")]
)
def test_printed_output_matches_the_program(jobfit, page, command_prefix):
    jobfit.install_fake_command(
        "sacct", f"cat {ROOT}/tests/captures/slurm-cgroup-v2/sacct-wide.txt"
    )
    jobfit.write_config('site.scheduler = "slurm"')
    pattern = rf"(?s)```console\n\$ jobfit ({command_prefix}[^\n]*)\n(.*?)```"
    examples = re.findall(pattern, (ROOT / page).read_text())
    assert examples
    for arguments, expected_output in examples:
        assert jobfit(*arguments.split()).stdout == expected_output
