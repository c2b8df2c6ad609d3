"""Real runtimes exceed a cgroup's limit, and pass with the advice that their output leads to."""

import contextlib
import json
import shlex

import pytest
from support.guest import run_in_guest
from support.runtimes import ENVIRONMENT, build_command

RUNTIMES = ["c", "cpp", "fortran", "go", "java", "perl", "python", "rust"]


@pytest.fixture(scope="module")
def output_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("runtimes")
    variables = [f"{name}={value}" for name, value in ENVIRONMENT.items()]
    for runtime in RUNTIMES:
        with contextlib.suppress(pytest.skip.Exception):
            command = shlex.join(["env", *variables, *map(str, build_command(runtime, directory))])
            (directory / f"{runtime}.sh").write_text(f"{command} 5\nexit\n")
    return run_in_guest("runtimes.sh", directory)


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_job_passes_with_advice(output_directory, runtime):
    if not (output_directory / f"{runtime}.sh").exists():
        pytest.skip(f"{runtime} is not on PATH: see tools/runtimes.yml")
    [explanation] = json.loads((output_directory / f"{runtime}.json").read_text())
    # Java derives its heap from the cgroup's limit, so the kernel does not kill it.
    expected_verdict = "program_memory_limit" if runtime == "java" else "out_of_memory"
    assert explanation["verdict"] == expected_verdict
    assert explanation["program_error"]["line"] >= 1
    assert (output_directory / f"{runtime}.second.status").read_text() == "0\n"
