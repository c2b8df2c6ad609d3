"""Real runtimes fail for memory, `why` reads their output, and they pass with its advice."""

import os
import re
import resource
import subprocess

import pytest
from support.program import MIB
from support.runtimes import ENVIRONMENT, build_command, require_program

BLOCK_COUNT = 8
# Too small for BLOCK_COUNT blocks. Java, Julia and Node.js fail as they start.
ADDRESS_SPACE_MIB = {
    "c": 200,
    "cpp": 200,
    "fortran": 200,
    "go": 800,
    "java": 1500,
    "joblib": 250,
    "julia": 600,
    "node": 800,
    "numpy": 300,
    "perl": 200,
    "python": 200,
    "r": 400,
    "ruby": 500,
    "rust": 200,
}


@pytest.fixture(scope="module")
def build_directory(tmp_path_factory):
    return tmp_path_factory.mktemp("runtimes")


def run_job(jobfit, command, request, limits_address_space=False, env=None):
    """Run `command` as a job of `request` bytes. Return its explanation, or None if it passed."""

    def set_limits():
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        if limits_address_space:
            resource.setrlimit(resource.RLIMIT_AS, (request, request))

    with (jobfit.directory / "job.err").open("w") as output:
        status = subprocess.run(
            list(map(str, command)),
            stdout=output,
            stderr=output,
            cwd=jobfit.directory,
            env=os.environ | ENVIRONMENT | (env or {}),
            preexec_fn=set_limits,
            timeout=300,
        ).returncode
    if status == 0:
        return None
    record = f"JobID|State|ExitCode|ReqMem|MaxRSS\n7|FAILED|1:0|{request // MIB}M|1M\n"
    [explanation] = jobfit.run_json("why", "-", "job.err", input=record)
    return explanation


@pytest.mark.parametrize("runtime", ADDRESS_SPACE_MIB)
def test_refused_allocation_passes_with_advised_request(jobfit, build_directory, runtime):
    command = [*build_command(runtime, build_directory), BLOCK_COUNT]
    env = {"JDK_JAVA_OPTIONS": "-Xmx500m"}
    explanation = run_job(jobfit, command, ADDRESS_SPACE_MIB[runtime] * MIB, True, env)
    assert explanation["verdict"] == "out_of_memory", explanation
    assert jobfit.run_json("why", "job.err")[0]["verdict"] == "out_of_memory"
    assert run_job(jobfit, command, explanation["advice"]["requested_bytes"], True, env) is None


@pytest.mark.parametrize(
    ("runtime", "variable", "setting"),
    [
        ("java", "JDK_JAVA_OPTIONS", "-Xmx64m"),
        ("node", "NODE_OPTIONS", "--max-old-space-size=64"),
        ("r", "R_MAX_VSIZE", "100M"),
    ],
)
def test_own_limit_passes_with_advised_setting(jobfit, build_directory, runtime, variable, setting):
    command = [*build_command(runtime, build_directory), BLOCK_COUNT]
    explanation = run_job(jobfit, command, 1024 * MIB, env={variable: setting})
    assert (explanation["verdict"], explanation["advice"]) == ("program_memory_limit", None)
    advised = re.search("Use `(.+?)`", " ".join(explanation["next_steps"]))[1]
    env = {variable: advised.removeprefix(f"{variable}=")}
    assert run_job(jobfit, command, 1024 * MIB, env=env) is None


@pytest.mark.parametrize(
    "command",
    [
        ["python3", "-c", "try:\n  {}['out of memory']\nexcept MemoryError:\n  pass"],
        ["python3", "-c", "def recurse(): recurse()\nrecurse()"],
        ["python3", "-c", "with open('/dev/full', 'w') as file: file.write('x')"],
        ["perl", "-e", "kill 'SEGV', $$"],
        ["node", "-e", "null.outOfMemory"],
        ["Rscript", "-e", "library(absent)"],
        ["bash", "-xc", "grep -q 'Out of memory' /dev/null"],
        ["bash", "-c", "sh -c 'kill -9 $$'; exit 1"],
    ],
)
def test_other_failure_has_no_memory_verdict(jobfit, command):
    explanation = run_job(jobfit, [require_program(command[0]), *command[1:]], 1024 * MIB)
    assert (explanation["verdict"], explanation["advice"]) == ("failed", None)
