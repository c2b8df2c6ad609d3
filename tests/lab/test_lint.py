"""Compares the requests that `lint` parses with those that real Slurm and Grid Engine record.

JOBFIT_LAB_SCRIPTS sets how many scripts of each of the three kinds are generated.
"""

import json
import math
import os
import re
from xml.etree import ElementTree

import pytest
from support.guest import run_in_guest
from support.program import MIB, Jobfit
from support.scripts import corrupt_script, generate_script

SCRIPT_COUNT = int(os.environ.get("JOBFIT_LAB_SCRIPTS", "30"))
INVALID_OPTIONS = {
    "slurm": [
        "--mem=1.5G",
        "--mem=1GiB",
        "--mem=1G --mem-per-cpu=1G",
        "--mem 4 G",
        "-t 1h",
        "-c=2",
    ],
    "gridengine": ["-l h_vmem=1GB", "-l h_rt=1:30", "-l h_vmem=1G, h_rt=600", "-lh_vmem=1G"],
}


def write_fixed_scripts(jobfit, directory):
    """Write SCRIPT_COUNT corrupted scripts in which `--fix` leaves no error."""
    fixed_count = 0
    for seed in range(SCRIPT_COUNT, 3 * SCRIPT_COUNT):
        path = directory / f"fixed{seed}"
        path.write_bytes(corrupt_script(seed, generate_script(seed, "#SBATCH")).encode())
        findings = jobfit.run_json(
            "lint", "--scheduler", "slurm", "--fix", path, expected_status=None
        )
        if any(finding["severity"] == "error" for finding in findings):
            path.unlink()  # The mistake is ambiguous, as with two different --memory options.
            continue
        fixed_count += 1
        if fixed_count == SCRIPT_COUNT:
            return
    pytest.fail(f"--fix repaired only {fixed_count} of {2 * SCRIPT_COUNT} scripts")


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    jobfit = Jobfit(tmp_path_factory.mktemp("lint"))
    output_directory = jobfit.directory / "out"
    for scheduler, prefix in [("slurm", "#SBATCH"), ("gridengine", "#$")]:
        (output_directory / scheduler).mkdir(parents=True)
        for seed in range(SCRIPT_COUNT):
            (output_directory / scheduler / f"plain{seed}").write_text(
                generate_script(seed, prefix)
            )
        for index, options in enumerate(INVALID_OPTIONS[scheduler]):
            (output_directory / scheduler / f"bad{index}").write_text(
                f"#!/bin/sh\n{prefix} {options}\ntrue\n"
            )
    write_fixed_scripts(jobfit, output_directory / "slurm")
    run_in_guest("lint.sh", output_directory, "--slurm", "linux", "--gridengine", timeout=1800)
    return jobfit, output_directory


def parse_request_with_lint(lab, scheduler, name):
    jobfit, output_directory = lab
    return jobfit.run_json(
        "lint", "--scheduler", scheduler, "--show", output_directory / scheduler / name
    )[0]


def parse_slurm_duration(text):
    if text == "UNLIMITED":
        return None
    days, hours, minutes, seconds = map(int, ["0", *re.split("[-:]", text)][-4:])
    return ((days * 24 + hours) * 60 + minutes) * 60 + seconds


def parse_slurm_array_size(text):
    task_count = 0
    for part in text.split("%")[0].split(","):
        numbers = [int(number) for number in re.split("[-:]", part)]
        first, last, step = [*numbers, 1][:3] if numbers[1:] else (0, 0, 1)
        task_count += len(range(first, last + 1, step))
    return task_count


def test_parsed_request_matches_slurm(lab):
    records = (lab[1] / "slurm.txt").read_text().splitlines()
    assert len(records) == 2 * SCRIPT_COUNT, (lab[1] / "errors").read_text()
    for line in records:
        job = dict(re.findall(r"(\w+)=(\S*)", line))
        tres = dict(part.split("=") for part in job["TRES"].split(","))
        actual = parse_request_with_lint(lab, "slurm", job["Comment"].removeprefix("slurm/"))
        # Without --nodes, a held job shows one node even if --ntasks-per-node requires more.
        tasks_per_node = int(re.search(r"NtasksPerN:B:S:C=(\d+)", line)[1]) or int(job["NumTasks"])
        nodes = max(int(tres["node"]), math.ceil(int(job["NumTasks"]) / tasks_per_node))
        expected = {
            "name": job["JobName"],
            "cores": int(tres["cpu"]),
            "nodes": nodes,
            "tasks": int(job["NumTasks"]),
            "time_limit_seconds": parse_slurm_duration(job["TimeLimit"]),
            "array_size": parse_slurm_array_size(job["ArrayTaskId"])
            if "ArrayTaskId" in job
            else None,
        }
        assert {key: actual[key] for key in expected} == expected, job["Comment"]
        memory_bytes = float(tres["mem"][:-1]) * 1024 ** " KMGT".index(tres["mem"][-1])
        if "MinMemoryNode" in job:
            memory_bytes *= nodes / int(tres["node"])
        default_bytes = 128 * MIB * expected["cores"]
        assert (actual["requested_bytes"] or default_bytes) == memory_bytes, job["Comment"]


def test_parsed_request_matches_grid_engine(lab):
    jobs = ElementTree.parse(lab[1] / "gridengine.xml").findall("djob_info/*")
    assert len(jobs) == SCRIPT_COUNT, (lab[1] / "errors").read_text()
    for job in jobs:
        hard_resources = {
            resource.findtext("CE_name"): float(resource.findtext("CE_doubleval"))
            for resource in job.findall("JB_hard_resource_list/*")
        }
        slots = int(job.findtext("JB_pe_range/*/RN_min", "1"))
        first, last, step = (
            int(job.findtext(f"JB_ja_structure/*/RN_{end}")) for end in ("min", "max", "step")
        )
        actual = parse_request_with_lint(lab, "gridengine", job.findtext("JB_account"))
        expected = {
            "name": job.findtext("JB_job_name"),
            "cores": slots,
            "requested_bytes": hard_resources["h_vmem"] * slots
            if "h_vmem" in hard_resources
            else None,
            "time_limit_seconds": hard_resources.get("h_rt"),
        }
        assert {key: actual[key] for key in expected} == expected, actual["file"]
        assert (actual["array_size"] or 1) == len(range(first, last + 1, step)), actual["file"]


def test_schedulers_reject_exactly_the_scripts_with_lint_errors(lab):
    jobfit, output_directory = lab
    invalid_scripts = set()
    for path in output_directory.glob("*/*"):
        findings = jobfit.run_json(
            "lint", "--scheduler", path.parent.name, path, expected_status=None
        )
        if any(
            finding["severity"] == "error" or finding["code"] == "unknown_option"
            for finding in findings
        ):
            invalid_scripts.add(str(path.relative_to(output_directory)))
    assert invalid_scripts == set((output_directory / "rejected").read_text().split())
    assert len(invalid_scripts) == sum(map(len, INVALID_OPTIONS.values()))


def test_fix_is_idempotent(lab):
    jobfit, output_directory = lab
    assert (
        jobfit(
            "lint",
            "--scheduler",
            "slurm",
            "--diff",
            *output_directory.glob("slurm/fixed*"),
            expected_status=None,
        ).stdout
        == ""
    )


def test_nodes_lists_the_slurm_node(lab):
    output_directory = lab[1]
    (node,) = json.loads((output_directory / "nodes-slurm.json").read_text())
    assert node["largest_request_bytes"] == int((output_directory / "memory").read_text()) * MIB
    assert (node["count"], node["cores"], node["queues"]) == (1, 2, "batch")
