"""Deeply nested input and input over the limits of docs/limits.md, under memory and CPU rlimits."""

import gzip
import resource

import pytest
from support.accounting import format_job, ingest_jobs
from support.program import GIB, IS_SANITIZED, MIB

SCRIPT = "#!/bin/sh\n#SBATCH --mem=1G\n"
NESTING_DEPTH = 400_000


def set_resource_limits():
    if not IS_SANITIZED:  # Sanitizers reserve terabytes of address space and are slow.
        resource.setrlimit(resource.RLIMIT_AS, (2 * GIB, 2 * GIB))
        resource.setrlimit(resource.RLIMIT_CPU, (20, 20))


CASES = {
    "large script": ("lint FILE", lambda: SCRIPT + "true\n" * MIB, "limit of 4 MiB"),
    "many directives": ("lint FILE", lambda: "#SBATCH --mem=1\n" * 5000, "64 KiB of directives"),
    "deep substitution": (
        "lint FILE",
        lambda: SCRIPT + "$(" * NESTING_DEPTH + ")" * NESTING_DEPTH,
        None,
    ),
    "long pipeline": ("lint FILE", lambda: SCRIPT + "env time nice " * 100_000 + "x", None),
    "deep JSON": ("jobs FILE", lambda: '{"jobs": [' + "[" * NESTING_DEPTH, "no record of a job"),
    "deep XML": ("jobs FILE", lambda: "<Data><Job>" + "<a>" * NESTING_DEPTH, "FILE"),
    "deep tree": ("report --org FILE", lambda: "ann," + "a/" * NESTING_DEPTH + "a", "16 levels"),
    "long recording": ("agent --replay FILE", lambda: "[" * 2 * MIB, "at most 1 MiB"),
    "infinite recording": ("agent --replay /dev/zero", str, "at most 1 MiB"),
    "infinite script": ("lint /dev/zero", str, "limit of 4 MiB"),
}


@pytest.mark.parametrize("case", CASES)
def test_extreme_input_is_parsed_or_rejected_with_specific_error(jobfit, case):
    command, make_text, expected_error = CASES[case]
    (jobfit.directory / "FILE").write_text(make_text())
    result = jobfit(
        *command.split(), expected_status=1 if expected_error else 0, preexec_fn=set_resource_limits
    )
    assert (expected_error or "nothing found") in result.stderr + result.stdout


@pytest.mark.parametrize(
    ("toml", "expected_error"),
    [
        ("a = " + "[" * 9000, "depth of 16"),
        ("a." * NESTING_DEPTH + "a = 1", "20000 dots"),
        ("[ = 1", "config.toml:1"),
        ("é = 1", "config.toml:1"),
    ],
    ids=["values", "keys", "no key", "accent"],
)
def test_invalid_configuration_is_rejected_but_does_not_block_run(jobfit, toml, expected_error):
    jobfit.write_config(toml)
    assert (
        expected_error in jobfit("jobs", expected_status=1, preexec_fn=set_resource_limits).stderr
    )
    jobfit("run", "--", "true", preexec_fn=set_resource_limits)


def test_gigabyte_without_newline_is_rejected(jobfit):
    (jobfit.directory / "data.gz").write_bytes(gzip.compress(b"x" * 16 * MIB) * 64)
    assert (
        "no record"
        in jobfit("jobs", "data.gz", expected_status=1, preexec_fn=set_resource_limits).stderr
    )


def test_oversized_host_range_is_not_expanded(jobfit):
    ingest_jobs(jobfit, format_job(1, hosts="n[1-999999999][1-99999]"))
    assert len(jobfit.run_json("report", "--by", "host")) == 1


def test_ten_thousand_attempts_of_one_job_id_are_ingested(jobfit):
    runs = [format_job(1, start=1_700_000_000 + index * 100, elapsed=50) for index in range(10_000)]
    assert ingest_jobs(jobfit, *runs, preexec_fn=set_resource_limits)[0] == 10_000
