"""`resize` on the transcripts of passes that it made on real schedulers."""

import getpass
import os
import re
import shlex

import pytest
from support.program import MIB, ROOT

CAPTURES = ROOT / "tests/captures"
REQUEST_SIZE = re.compile(r"(?:mem=|-M )(\d+)")


def install_transcript(jobfit, name):
    """Replay the queries of a transcript, and return its last command, which changed the jobs."""
    text = (CAPTURES / f"resize/{name}.txt").read_text()
    # PBS wraps long values, such as a path, onto lines that start with a tab.
    text = text.replace("\n\t", "").replace("/scratch/tester", str(jobfit.directory))
    *queries, change = re.split(r"(?m)^\$ ", text.replace("tester", getpass.getuser()))[1:]
    cases_by_program = {}
    for index, query in enumerate(queries):
        command, _, output = query.partition("\n")
        program, _, arguments = command.partition(" ")
        (jobfit.directory / f"output-{index}").write_text(output)
        case = f"{shlex.quote(arguments)}) cat output-{index} ;;"
        cases_by_program.setdefault(program, []).append(case)
    for program, cases in cases_by_program.items():
        jobfit.install_fake_command(program, f'case "$*" in {" ".join(cases)} *) exit 153 ;; esac')
    change = change.splitlines()[0]
    program = change.split()[0]
    jobfit.install_fake_command(program, f'echo "{program} $*" >>calls')
    return change


def write_job_files(jobfit):
    for name in ("over.sh", "under.sh", "big.sh"):
        (jobfit.directory / name).write_text("#!/bin/sh\n./simulate\n")
        os.utime(jobfit.directory / name, (0, 0))
    for index in (1, 2, 3):
        (jobfit.directory / f"under.e1-{index}").write_text("mmap: Cannot allocate memory\n")


@pytest.mark.parametrize(
    ("name", "scheduler", "job_id", "min_size", "max_size"),
    [
        # Elements that use 58 MiB of 480 MiB.
        ("gridengine", "gridengine", "12", 66 * MIB, 240 * MIB),
        ("openpbs", "pbs_pro", "0", 66 * MIB, 240 * MIB),
        ("volclava", "lsf", "1", 66 * MIB, 240 * MIB),
        # Elements that were refused 70 MiB under a request of 40 MiB.
        ("torque", "torque", "1", 80 * MIB, 160 * MIB),
    ],
)
def test_pass_repeats_command_that_scheduler_accepted(
    jobfit, name, scheduler, job_id, min_size, max_size
):
    accepted_command = install_transcript(jobfit, name)
    write_job_files(jobfit)
    jobfit.write_config(f"site.scheduler = '{scheduler}'")
    (jobfit.directory / "lsf.conf").write_text((CAPTURES / "volclava/lsf.conf").read_text())
    jobfit("resize", job_id, env={"LSF_ENVDIR": str(jobfit.directory)})
    command = (jobfit.directory / "calls").read_text().splitlines()[0]
    assert REQUEST_SIZE.sub("SIZE", command) == REQUEST_SIZE.sub("SIZE", accepted_command)
    for size_mib in REQUEST_SIZE.findall(command):
        assert min_size <= int(size_mib) * MIB <= max_size
