"""The scope and syntax of LSF's -M under each lsf.conf, and records without one."""

import re

import pytest
from support.history import ingest_history
from support.program import GIB, MIB

JOB_LIMIT = "LSB_JOB_MEMLIMIT=Y"
CGROUP_LIMIT = 'LSB_RESOURCE_ENFORCE="cpu memory"'
REPORT = """\
Subject: Job 300: <mpi> in cluster <main> Done
Job was executed on host(s) {hosts}, in queue <normal>, as user <ada>
# LSBATCH: User input
#BSUB -R "rusage[mem=4GB]" -M 64GB
------------------------------------------------------------
Successfully completed.
Resource usage summary:
    Max Memory : {peak_mib} MB
    Total Requested Memory : 65536.00 MB
"""
FOUR_HOSTS = "<4*n1> <4*n2> <4*n3> <4*n4>"


def configure_site(jobfit, settings):
    directory = jobfit.directory / "lsbatch/main/configdir"
    directory.mkdir(parents=True)
    (directory / "lsb.params").write_text("RESOURCE_RESERVE_PER_TASK=Y\n")
    (jobfit.directory / "lsf.conf").write_text(settings)
    jobfit.env["LSF_ENVDIR"] = str(jobfit.directory)


def get_advised_directive(jobfit, hosts, peak_gib):
    report = REPORT.format(hosts=hosts, peak_mib=peak_gib * 1024)
    return jobfit("why", "-", input=report).stdout.splitlines()[-1]


@pytest.mark.parametrize(
    "settings", [JOB_LIMIT, "LSB_MEMLIMIT_ENFORCE=y", f"{JOB_LIMIT}\n{CGROUP_LIMIT}", None]
)
def test_limit_covers_job_total_unless_known_to_be_per_host(jobfit, settings):
    if settings:
        configure_site(jobfit, settings)
    assert int(re.search(r"-M (\d+)GB", get_advised_directive(jobfit, FOUR_HOSTS, 80))[1]) > 80


def test_cgroup_limit_is_advised_per_host(jobfit):
    configure_site(jobfit, CGROUP_LIMIT)
    assert get_advised_directive(jobfit, "<16*n1>", 10).endswith("-M 13GB -hl")


@pytest.mark.parametrize(
    ("settings", "option", "expected"),
    [
        (CGROUP_LIMIT, "", "4 GiB for each task"),
        (CGROUP_LIMIT, "-hl", "4 GiB for each host"),
        (JOB_LIMIT, "", "4 GiB for the whole job"),
    ],
)
def test_lint_reads_limit_in_site_scope(jobfit, settings, option, expected):
    configure_site(jobfit, settings)
    script = f'#!/bin/sh\n#BSUB -n 8 -R "span[hosts=1] rusage[mem=4GB]" -M 4GB {option}\n./app\n'
    output = " ".join(
        jobfit("lint", "--show", "-", input=script, expected_status=None).stdout.split()
    )
    assert f"is killed above {expected}" in output
    assert settings != JOB_LIMIT or "limit_below_request" in output


@pytest.mark.parametrize("limit", ["-M 4GB", ""])
def test_submit_divides_cgroup_limit_among_tasks(jobfit, limit):
    configure_site(jobfit, CGROUP_LIMIT)
    ingest_history(jobfit, runs=(8 * GIB,) * 10, cores=8)
    script = f'#!/bin/sh\n#BSUB -J align -n 8 -R "span[hosts=1] rusage[mem=4GB]" {limit}\n./align\n'
    command = jobfit("submit", "--dry-run", input=script).stdout
    assert 1024 < int(re.search(r"-M (\d+)MB", command)[1]) < 2048


def test_submit_keeps_task_limit_of_job_that_may_spread(jobfit):
    configure_site(jobfit, CGROUP_LIMIT)
    ingest_history(jobfit, runs=(10 * GIB,) * 10, cores=8)
    script = '#!/bin/sh\n#BSUB -J align -n 8 -R "rusage[mem=1GB]" -M 12GB\n./align\n'
    assert not re.search(r"-M \d+MB", jobfit("submit", "--dry-run", input=script).stdout)


def test_lint_reads_limit_as_job_total_if_both_limits_apply(jobfit):
    configure_site(jobfit, f"{JOB_LIMIT}\n{CGROUP_LIMIT}")
    script = '#!/bin/sh\n#BSUB -n 16 -R "span[ptile=4]" -M 9GB\nmpirun ./app\n'
    output = jobfit("lint", "--show", "-", input=script, expected_status=None).stdout
    assert "9 GiB for the whole job" in " ".join(output.split())


def test_kill_below_host_limit_is_not_multiplied_by_tasks(jobfit):
    configure_site(jobfit, CGROUP_LIMIT)
    table = "JOBID|STAT|ALLOC_SLOT|MAX_MEM|MEMLIMIT|EXIT_REASON\n"
    table += "31|EXIT|8*n1|8 Gbytes|11 G|TERM_MEMLIMIT\n"
    assert jobfit.run_json("jobs", "-", input=table)[0]["limit_bytes"] == 11 * GIB


def test_empty_reservation_list_is_unknown(jobfit):
    table = "JOBID|STAT|EFFECTIVE_RESREQ\n31|DONE|rusage[mem=( )]\n"
    assert jobfit.run_json("jobs", "-", input=table)[0]["requested_bytes"] is None


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ("LSF_VERSION=9.1", '"rusage[mem=11264]" -M 13631488'),
        ("LSF_VERSION=9.1\nLSF_UNIT_FOR_LIMITS=GB", '"rusage[mem=11]" -M 13'),
        ("LSF_VERSION=10.1", '"rusage[mem=11GB]" -M 13GB'),
    ],
)
def test_sizes_have_units_from_version_10(jobfit, settings, expected):
    configure_site(jobfit, settings)
    assert get_advised_directive(jobfit, "<n1>", 10).endswith(expected)


@pytest.mark.parametrize(
    ("number", "slots", "peak", "limit", "expected"),
    [
        (4096, 1, "1 Gbytes", "-", 4 * GIB),
        (6291456, 1, "1 Gbytes", "-", 6 * GIB),
        (16, 1, "10 Gbytes", "-", 16 * GIB),
        (16, 1, "20 Mbytes", "16 G", 16 * GIB),
        (400, 1, "20 Mbytes", "400 M", 400 * MIB),
        (1000, 1, "800 Mbytes", "64 G", 1000 * MIB),
        (8000, 1, "8 Mbytes", "8000 K", 8000 * MIB),
        (16, 1, "20 Mbytes", "-", "lsf.unit"),
        (200000, 1, "20 Mbytes", "-", "lsf.unit"),
        (4096, 8, "1 Gbytes", "-", "lsf.reserve_per"),
    ],
)
def test_request_needs_evidence_of_unit_and_scope(jobfit, number, slots, peak, limit, expected):
    table = "JOBID|STAT|ALLOC_SLOT|MAX_MEM|MEMLIMIT|EFFECTIVE_RESREQ\n"
    table += f"31|DONE|{slots}*n1|{peak}|{limit}|rusage[mem={number}.00]\n"
    request = jobfit.run_json("jobs", "-", input=table)[0]["requested_bytes"]
    message = jobfit("jobs", "-", input=table).stderr
    if isinstance(expected, str):
        assert request is None
        assert f"set {expected}" in " ".join(message.split())
    else:
        assert (request, message) == (expected, "")


def test_quoted_table_never_loses_job_ids(jobfit):
    table = "> JOBID|STAT|MAX_MEM\n> 31|DONE|1 Gbytes\n"
    assert jobfit.run_json("jobs", "-", input=table)[0]["job_id"] == "31"


def test_array_elements_without_index_are_reported(jobfit):
    header, row = "JOBID|STAT|MAX_MEM\n", "31|DONE|1 Gbytes\n"
    assert "JOBINDEX" in jobfit("ingest", "-", input=header + row * 3, expected_status=1).stderr
    assert jobfit("jobs", "-", input=(header + row) * 2).stderr == ""
