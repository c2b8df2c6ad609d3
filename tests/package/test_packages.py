"""The artifacts of `./dev package`, installed outside the checkout."""

import json
import os
import re
import subprocess
import tarfile

import pytest
from support.dashboard import DashboardClient
from support.program import ROOT


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    directory = tmp_path_factory.mktemp("home")
    [tarball] = ROOT.glob("build/dist/jobfit-*.tar.gz")
    with tarfile.open(tarball) as archive:
        archive.extractall(directory, filter="tar")
    [top_directory] = directory.iterdir()
    return top_directory


def test_tarball_runs_with_only_bundled_libraries_and_glibc(prefix, tmp_path):
    env = {"HOME": str(tmp_path), "PATH": str(prefix / "bin"), "LD_DEBUG": "files"}
    env["LD_DEBUG_OUTPUT"] = str(tmp_path / "loaded")

    def run_jobfit(*arguments):
        return subprocess.check_output(["jobfit", *arguments], env=env, cwd=tmp_path, text=True)

    run_jobfit("run", "--json", "run.json", "--", "/bin/true")
    assert json.loads(run_jobfit("why", "--json", "run.json"))[0]["verdict"] == "completed"
    run_jobfit("ingest", ROOT / "tests/captures/slurm-linux-v2/sacct-wide.txt")
    assert "tester" in run_jobfit("report", "--by", "user")
    serve_command = ["jobfit", "serve", "--port", "0"]
    with subprocess.Popen(serve_command, env=env, stdout=subprocess.PIPE, text=True) as process:
        try:
            server = DashboardClient(process.stdout.readline().strip())
            assert "tester" in {row["user"] for row in server.get_json("jobs")}
            assert "<script" in server.send_request(f"/?token={server.token}")[1]
        finally:
            process.terminate()
    loader_log = "".join(file.read_text() for file in tmp_path.glob("loaded.*"))
    assert "lib/jobfit/libduckdb.so" in loader_log
    assert str((ROOT / ".env").resolve()) not in loader_log


def test_binaries_require_at_most_glibc_2_17(prefix):
    files = [
        prefix / "bin/jobfit",
        *prefix.glob("libexec/jobfit/jobfit*"),
        *prefix.glob("lib/jobfit/*"),
    ]
    version_info = subprocess.check_output(["readelf", "--version-info", *files], text=True)
    assert max(int(minor) for minor in re.findall(r"Name: GLIBC_2\.(\d+)", version_info)) <= 17


def test_tarball_includes_man_page_and_third_party_notices(prefix):
    assert ".SS why" in (prefix / "share/man/man1/jobfit.1").read_text()
    notices = (prefix / "share/doc/jobfit/THIRD-PARTY-NOTICES").read_text()
    for name in ("libduckdb", "libstdcxx", "libiconv", "cpp-httplib", "inja", "preact", "uplot"):
        pattern = rf"^{name} \d.*\n=+\n+Source code: http.*\s+.*\w"
        assert re.search(pattern, notices, re.MULTILINE), name
    assert "GCC RUNTIME LIBRARY EXCEPTION" in notices


def test_deb_installs_hooks_and_service_with_the_program_path(tmp_path):
    (tmp_path / "var/lib/dpkg").mkdir(parents=True)
    install_command = [
        "dpkg",
        f"--root={tmp_path}",
        "--force-depends,not-root,bad-path",
        "--log=/dev/null",
    ]
    subprocess.run([*install_command, "-i", *ROOT.glob("build/dist/*.deb")], check=True)
    query_command = [tmp_path / "usr/bin/jobfit", "sql", "--csv", "SELECT count(*) AS n FROM jobs"]
    assert (
        subprocess.check_output(query_command, env={"HOME": str(tmp_path)}, text=True) == "n\n0\n"
    )
    for name in ("share/jobfit/hooks/slurm/task-epilog", "lib/systemd/system/jobfit-agent.service"):
        assert "=/usr/bin/jobfit" in (tmp_path / "usr" / name).read_text()
    assert os.access(tmp_path / "usr/share/jobfit/hooks/slurm/task-epilog", os.X_OK)


def test_conda_recipe_builds_and_passes_its_test(tmp_path):
    tool_prefix = subprocess.check_output([ROOT / "dev", "tool", "conda"], text=True).strip()
    command = [
        f"{tool_prefix}/bin/rattler-build",
        "build",
        "--recipe",
        ROOT / "build/dist/recipe.yaml",
    ]
    command += ["--output-dir", tmp_path, "--channel", tmp_path, "--package-format", "conda:1"]
    subprocess.run(command, check=True, cwd=tmp_path)
    assert list(tmp_path.glob("linux-64/jobfit-*.conda"))
