"""Runs the commands of both guides verbatim on real Slurm, installed from a tarball."""

import json
import re
import shutil
import subprocess

import pytest
from support.docs import extract_shell_examples
from support.guest import run_in_cluster, run_in_guest
from support.program import MIB, ROOT

pytestmark = pytest.mark.parametrize("site", ["one-node", "cluster", "cluster-from-clone"])

ASSEMBLER_SOURCE = """
public class Assemble {
  public static void main(String[] args) {
    byte[][] blocks = new byte[640][];
    for (int index = 0; index < blocks.length; ++index) blocks[index] = new byte[250_000];
  }
}
"""


@pytest.fixture(scope="session")
def clone_directory(tmp_path_factory):
    """A clone of the last commit, packaged as the README says."""
    directory = tmp_path_factory.mktemp("clone")
    subprocess.run(["git", "clone", "--quiet", ROOT.as_uri(), directory], check=True)
    subprocess.run(["./dev", "package"], cwd=directory, check=True)
    return directory


@pytest.fixture
def run_guide(site, request, tmp_path):
    checkout = request.getfixturevalue("clone_directory") if "clone" in site else ROOT

    def run_script(guide, script, *options):
        for heading, commands in extract_shell_examples(guide):
            (tmp_path / f"{heading}.sh").write_text(commands)
        shutil.copy(*checkout.glob("build/dist/jobfit-*.tar.gz"), tmp_path)
        if site == "one-node":
            run_in_guest(script, tmp_path, "--slurm", "cgroup", *options)
        else:
            run_in_cluster(script, tmp_path, "--memory", "2048")
        return lambda name: (tmp_path / name).read_text()

    return run_script


def build_assembler(directory):
    (directory / "Assemble.java").write_text(ASSEMBLER_SOURCE)
    subprocess.run(["javac", "Assemble.java"], cwd=directory, check=True)
    jar_command = ["jar", "cfe", "assemble.jar", "Assemble", "Assemble.class"]
    subprocess.run(jar_command, cwd=directory, check=True)


def check_java_and_array(read_output):
    explanation = read_output("When Java fails.output")
    assert "reached a program's own memory limit" in explanation
    for text in (explanation, read_output("slurm-48218.out")):
        assert set(re.findall(r"`-Xmx(\w+)`", text)) == {"256m"}
        assert "384M" in text
    jobs = json.loads(read_output("later-jobs.json"))
    assert [job["state"] for job in jobs if job["name"] == "assemble"] == ["FAILED", "COMPLETED"]
    elements = [job for job in jobs if job["name"] == "count"]
    assert [job["state"] for job in elements] == ["COMPLETED"] * 20
    assert elements[0]["requested_bytes"] == 900 * MIB
    assert elements[-1]["requested_bytes"] < 200 * MIB


def test_researcher_guide_corrects_each_request(site, run_guide, tmp_path):
    if site != "one-node":
        build_assembler(tmp_path)
    read_output = run_guide("docs/researchers.md", "researcher.sh", "--cgroup", "v1")
    assert read_output("Ask why.output").startswith("Job 48213 (align) ran out of memory.")
    assert "--mem=100\n" not in read_output("job.sh")
    killed, *completed = json.loads(read_output("jobs.json"))
    assert killed["state"] == "OUT_OF_MEMORY"
    assert [job["state"] for job in completed] == ["COMPLETED"] * 4
    for job in completed:
        assert 150 * MIB < job["peak_bytes"] < 155 * MIB
    assert completed[0]["memory_efficiency"] > 0.5
    assert completed[-1]["memory_efficiency"] > 0.7
    assert "48217" in read_output("Check.output")
    if site != "one-node":
        check_java_and_array(read_output)


def test_administrator_guide_installs_jobfit_and_reduces_waste(site, run_guide):
    read_output = run_guide("docs/administrators.md", "administrator.sh")
    assert "Slurm" in read_output("Install.output")
    assert read_output("within_request.state").strip() == "RUNNING"
    assert read_output("oom_kill_count").split() == ["oom_kill", "0"]
    if site == "one-node":  # The cluster's one agent is outside the mount namespaces of its nodes.
        assert "jobfit on node1 ended your job" in read_output("leak.out")
    assert json.loads(read_output("why.json"))[0]["verdict"] == "out_of_memory"
    assert re.search(r"would have wasted [1-9]\d% less", read_output("Run a backtest.output"))
    [action] = json.loads(read_output("actions.json"))
    assert (action["user"], action["action"]) == ("bob", "ended")
    assert [row["user"] for row in json.loads(read_output("cy.json"))] == ["cy"]
    before, after = (
        json.loads(read_output(f"{name}.json"))["total"] for name in ("before", "after")
    )
    assert (before["jobs"], after["jobs"], after["memory_kills"]) == (24, 13, 0)
    assert before["memory_efficiency"] < 0.25
    assert after["memory_efficiency"] > 0.5
    assert not re.search("site_not_(guarded|enforced)", read_output("doctor.output"))
    [large_job] = json.loads(read_output("kept.json"))
    assert large_job["state"] == "COMPLETED"
    assert large_job["requested_bytes"] < large_job["peak_bytes"]
    assert large_job["limit_bytes"] == 550 * MIB
    impact = json.loads(read_output("impact.json"))
    assert impact["take_over"]["saved_gib_hours"] > 0
    assert impact["kills"] == []
