"""The hooks of LSF, Torque and PBS Pro, invoked as those schedulers' manuals specify."""

import getpass
import os
import re
import runpy
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from types import SimpleNamespace

import pytest
from support.history import ingest_history, install_hook
from support.hooks import LSF_PARAMETERS, run_esub, run_hook, run_queuejob_hook
from support.program import GIB, JOBFIT

SCRIPT = "#!/bin/sh\n#PBS -N align\n#PBS -l nodes=1:ppn=1,mem=32gb\n./align\n"


@pytest.fixture
def site(jobfit):
    ingest_history(jobfit)
    configure_hooks(jobfit)
    return jobfit


def configure_hooks(jobfit, toml="", mode="take_over"):
    jobfit.write_config(f"store = '{jobfit.store}'\nhook.mode = '{mode}'\n{toml}")


def test_esub_rewrites_reservation_and_limit(site):
    result, changes = run_esub(site)
    pattern = r'LSB_SUB_RES_REQ="select\[avx\] rusage\[mem=(\d+)MB\]"\nLSB_SUB_RLIMIT_RSS=(\d+)\n'
    request, limit = map(int, re.fullmatch(pattern, changes).groups())
    assert 1024 < request < limit / 1024 < 2048
    assert "asked for 32 GiB" in result.stderr
    assert f":{32 * GIB}:" in (site.directory / "MODIFY_ENVFILE").read_text()


def test_esub_skips_bmod_opt_outs_and_excluded_jobs(site):
    assert run_esub(site, LSF_INVOKE_CMD="bmod")[1] == ""
    assert run_esub(site, LSF_PARAMETERS + 'LSB_SUB_JOB_DESCRIPTION="jobfit:keep"\n')[1] == ""
    for toml in ("lsf.unit = 'MB'", "hook.users = ['someone']", "hook.queues = ['long']"):
        configure_hooks(site, toml)
        assert run_esub(site)[1] == ""


def test_esub_does_not_reject_job_with_unparsed_limit(site):
    configure_hooks(site, "lsf.unit = 'MB'\nlint.refuse = ['no_memory']")
    result, _ = run_esub(site, 'LSB_SUB_JOB_NAME="align"\nLSB_SUB_RLIMIT_RSS=8000\n')
    assert (result.returncode, result.stderr) == (0, "")
    assert run_esub(site, 'LSB_SUB_JOB_NAME="align"\n')[0].returncode == 97


def test_esub_request_covers_java_heap(site):
    _, changes = run_esub(
        site, LSF_PARAMETERS + 'LSB_SUB_COMMAND_LINE="#BSUB -J align;java -Xmx10g A"\n'
    )
    assert "rusage[mem=11GB]" in changes


def test_fill_mode_sets_only_a_missing_request(site):
    configure_hooks(site, mode="fill")
    result, changes = run_esub(site)
    assert (changes, "would suit it" in " ".join(result.stderr.split())) == ("", True)
    _, changes = run_esub(site, 'LSB_SUB_JOB_NAME="align"\nLSB_SUB_RES_REQ="rusage[tmp=5]"\n')
    assert re.match(r'LSB_SUB_RES_REQ="rusage\[mem=\d+MB,tmp=5\]"', changes)


def test_repeated_overruns_are_rejected_until_request_is_sufficient(site):
    configure_hooks(site, "hook.refuse_after_overruns = 3", mode="advise")
    assert run_esub(site, LSF_PARAMETERS.replace("32768", "200"))[0].returncode == 97
    assert (
        run_hook(site, "pbs/torque-filter", input=SCRIPT.replace("32gb", "200mb")).returncode == 255
    )
    assert run_esub(site, LSF_PARAMETERS.replace("32768", "1100"))[0].returncode == 0


def test_torque_filter_edits_script_but_only_advises_on_command_line_request(site):
    filtered_script = run_hook(site, "pbs/torque-filter", input=SCRIPT).stdout
    assert re.search(r"ppn=1,mem=1\d{3}mb\n#PBS -v JOBFIT_SIZED=\S+\n./align\n$", filtered_script)
    result = run_hook(site, "pbs/torque-filter", "-l", "mem=16gb", input=SCRIPT)
    assert result.stdout == SCRIPT
    assert "cannot override" in " ".join(result.stderr.split())


@pytest.mark.parametrize("fault", ["missing", "crashes", "settings", "model", "slow"])
def test_hook_failure_accepts_job_unchanged(site, fault):
    site.install_fake_command("crashes", "echo half; kill -SEGV $$")
    program = site.bin_directory / fault if fault in ("missing", "crashes") else JOBFIT
    if fault == "settings":
        site.write_config("hook.mode = 7")
    if fault == "model":
        (site.store / "history/model").write_text("corrupt")
    if fault == "slow":
        configure_hooks(site, "hook.timeout_seconds = 0.1")
        (site.store / "format").unlink()
        os.mkfifo(site.store / "format")
    result = run_hook(site, "pbs/torque-filter", input=SCRIPT, program=program)
    assert (result.returncode, result.stdout) == (0, SCRIPT)
    result, changes = run_esub(site, program=program)
    assert (result.returncode, changes) == (0, "")


def test_pbs_pro_hook_never_lowers_a_request(site, monkeypatch):
    job, _ = run_queuejob_hook(site, monkeypatch, "1:ncpus=1:mem=32gb")
    assert job.Resource_List["select"] == "1:ncpus=1:mem=32gb"
    assert "cannot read its script" in job.Variable_List["JOBFIT_MESSAGE"]


def test_pbs_pro_hook_leaves_a_job_on_several_nodes(site, monkeypatch):
    job, _ = run_queuejob_hook(site, monkeypatch, None, nodes="2:ppn=1", mem="512mb")
    assert job.Resource_List["mem"] == "512mb"


def test_pbs_pro_hook_rewrites_select_statement(site, monkeypatch):
    job, rejection = run_queuejob_hook(site, monkeypatch, "1:ncpus=1:mem=512mb")
    assert rejection is None
    assert re.fullmatch(r"1:ncpus=1:mem=1\d{3}mb", job.Resource_List["select"])
    assert f":{GIB // 2}:" in job.Variable_List["JOBFIT_SIZED"]
    assert "-v JOBFIT_KEEP=1" in job.Variable_List["JOBFIT_MESSAGE"]
    job, rejection = run_queuejob_hook(
        site, monkeypatch, "1:mem=32gb", program=site.bin_directory / "missing"
    )
    assert (job.Resource_List["select"], rejection) == ("1:mem=32gb", None)
    configure_hooks(site, "hook.refuse_after_overruns = 3", mode="advise")
    assert "larger request" in run_queuejob_hook(site, monkeypatch, "1:mem=200mb")[1]


def make_epilogue_arguments(user, exit_status):
    resources_used = "cput=00:50:00,mem=2097152kb,vmem=3000000kb,walltime=01:00:00"
    return [
        "909.server",
        user,
        "staff",
        "sort",
        "1",
        "mem=2gb,nodes=1",
        resources_used,
        "batch",
        "",
        exit_status,
    ]


def test_epilogue_reports_oom_kill_and_updates_next_suggestion(site):
    output = run_hook(
        site, "pbs/epilogue", *make_epilogue_arguments(getpass.getuser(), "-10")
    ).stdout
    assert "ran out of memory" in output
    assert "#PBS -l mem=4gb" in output
    assert site.run_json("suggest", "sort")["requested_bytes"] >= 4 * GIB
    site("ingest")
    assert [job["state"] for job in site.run_json("jobs", "909.server")] == ["OUT_OF_MEMORY"]


@pytest.mark.parametrize(
    ("requested", "exit_status", "expected_message"),
    [
        ("mem=2gb", "265", "ran out of memory"),
        ("mem=4gb,walltime=01:00:00", "271", "ran out of time"),
        ("mem=4gb,walltime=01:00:00", "-10", "ran out of time"),
        ("mem=4gb,vmem=2900000kb", "-10", "address space"),
    ],
)
def test_epilogue_classifies_exit_status_like_log_parser(
    site, requested, exit_status, expected_message
):
    arguments = make_epilogue_arguments(getpass.getuser(), exit_status)
    arguments[5] = requested
    assert expected_message in " ".join(run_hook(site, "pbs/epilogue", *arguments).stdout.split())


@pytest.mark.parametrize("is_first_node", [True, False])
@pytest.mark.parametrize("resources", [{"select": "1:ngpus=1:mem=2gb"}, {"mem": "2gb"}])
def test_pbs_pro_hook_appends_verdict_to_job_output(site, monkeypatch, is_first_node, resources):
    output = site.directory / "909.OU"
    output.write_text("job output\n")
    job = SimpleNamespace(
        id="909.server",
        euser=getpass.getuser(),
        egroup="staff",
        Job_Name="sort",
        session_id=1,
        Resource_List=defaultdict(lambda: None, **resources),
        schedselect="1:ngpus=1:mem=2gb",
        resources_used=defaultdict(lambda: None, mem="2gb", walltime="01:00:00"),
        queue=SimpleNamespace(name="batch"),
        Account_Name=None,
        Exit_status=-27,
        in_ms_mom=lambda: is_first_node,
        stdout_file=lambda: str(output),
    )
    event = SimpleNamespace(job=job, accept=sys.exit)
    monkeypatch.setitem(sys.modules, "pbs", SimpleNamespace(event=lambda: event))
    with pytest.raises(SystemExit):
        runpy.run_path(str(install_hook("pbs/execjob_epilogue.py", site)))
    assert output.read_text().startswith("job output\n")
    assert ("select=1:ngpus=1:mem=4gb" in output.read_text()) == is_first_node


@pytest.fixture
def world_writable_directory():
    if os.geteuid() != 0:
        pytest.skip("switching to another user requires root")
    with tempfile.TemporaryDirectory(dir="/tmp") as directory:
        Path(directory).chmod(0o777)
        yield Path(directory)


def test_epilogue_writes_with_job_owner_credentials(jobfit, world_writable_directory):
    jobfit.write_config(f"store = '{world_writable_directory}/store'")
    run_hook(jobfit, "pbs/epilogue", *make_epilogue_arguments("nobody", "0"))
    (note_file,) = world_writable_directory.glob("store/spool/*/*.note")
    assert note_file.owner() == "nobody"


def test_server_hook_learns_from_submitter_notes_before_ingest(jobfit, world_writable_directory):
    store = world_writable_directory / "store"
    jobfit("store", "share", "--store", store)
    jobfit.write_config(f"store = '{store}'\nhook.mode = 'take_over'")
    run_hook(jobfit, "pbs/epilogue", *make_epilogue_arguments("nobody", "-27"))
    options = ["--scheduler", "pbs_pro", "--user", "nobody", "--", "-N", "sort", "-l", "mem=2gb"]
    response = jobfit("hook", "options", *options, env={"JOBFIT_STORE": str(store)}).stdout
    assert "set mem 4gb\n" in response
    assert {path.owner() for path in store.glob("spool/*/*")} == {"nobody"}


def test_lsf_post_exec_appends_to_output_only_if_owner_has_write_access(world_writable_directory):
    program, output = world_writable_directory / "jobfit", world_writable_directory / "out"
    program.write_bytes(JOBFIT.read_bytes())
    program.chmod(0o755)
    output.write_text("job output\n")
    env = {
        "HOME": str(world_writable_directory),
        "LSB_JOBID": "48213",
        "LSB_JOBEXIT_STAT": "33280",
        "LSB_JOBEXIT_INFO": "SIGNAL -29 SIG_TERM_MEMLIMIT",
        "LSB_EFFECTIVE_RSRCREQ": "rusage[mem=4096]",
        "LSB_OUTPUTFILE": str(output),
    }
    for user, mode in (("root", 0o666), ("nobody", 0o644), ("nobody", 0o666)):
        assert output.read_text() == "job output\n"
        output.chmod(mode)
        subprocess.run([program, "hook", "lsf-end"], env=env, user=user, check=True)
    assert re.search(r"(?s)^job output.*out of memory.*rusage\[mem=8GB\]", output.read_text())
