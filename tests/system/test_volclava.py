"""Commands and hooks on output captured from volclava 2.2, compared with its truth.tsv."""

import csv
import getpass
import os
import re
import shlex
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import pytest
from support.history import ingest_history, install_hook
from support.program import JOBFIT, MIB, ROOT, WORKLOADS, Jobfit

CAPTURES = ROOT / "tests/captures/volclava"
with (CAPTURES / "truth.tsv").open() as truth_file:
    TRUTH = {row["job_id"]: row for row in csv.DictReader(truth_file, delimiter="\t")}
# Without a measurement, a kill on an inflated sum of RSS looks like any other kill.
UNMEASURED_VERDICTS = {"miscounted": "out_of_memory"}
STATES = {
    "completed": "COMPLETED",
    "time_limit": "TIMEOUT",
    "out_of_memory": "OUT_OF_MEMORY",
    "miscounted": "OUT_OF_MEMORY",
    "cancelled": "FAILED",  # Only bhist records a bkill.
    "failed": "FAILED",
}
# Prints the listings of the jobs in its arguments, or all of them if it has no job ID.
REPLAY_SCRIPT = """\
import re, sys
listings = re.split(r"(?m)^(?=Job <)", open(sys.argv[1]).read())[1:]
ids = [word for word in " ".join(sys.argv[2:]).replace("-n 10", "").split() if word[0].isdigit()]
prefixes = tuple(f"Job <{job_id}{suffix}" for job_id in ids for suffix in ">[") or ("",)
matches = [listing for listing in listings if listing.startswith(prefixes)]
print(*matches, sep="\\n")
sys.exit(0 if matches else 255)
"""


def read_capture(name):
    return (CAPTURES / name).read_text().replace("tester", getpass.getuser())


def install_replay(jobfit, command, listing):
    script, capture = jobfit.directory / "replay.py", jobfit.directory / f"{command}.txt"
    script.write_text(REPLAY_SCRIPT)
    capture.write_text(listing)
    jobfit.install_fake_command(command, f'exec {shutil.which("python3")} {script} {capture} "$@"')


def move_events_to_now(listing):
    return re.sub(r"Thu Jan  7 [\d:]{8}", time.strftime("%a %b %e %T", time.gmtime()), listing)


def install_site(jobfit, unit_setting=""):
    directory = jobfit.directory
    (directory / "etc").mkdir(exist_ok=True)
    (directory / "work/logdir").mkdir(parents=True, exist_ok=True)
    conf = read_capture("lsf.conf").replace("/opt/lsf", str(directory))
    (directory / "etc/lsf.conf").write_text(conf.replace("LSF_UNIT_FOR_LIMITS=MB", unit_setting))
    (directory / "etc/lsb.params").write_text("Begin Parameters\nEnd Parameters\n")
    (directory / "work/logdir/lsb.acct").write_text(read_capture("lsb.acct"))
    install_replay(jobfit, "bjobs", read_capture("bjobs-a-l.txt"))
    install_replay(jobfit, "bhist", read_capture("bhist-a-l.txt"))
    jobfit.install_fake_command("lshosts", f"cat {CAPTURES}/commands/07-lshosts.txt")
    jobfit.install_fake_command("bsub", "exit 255")
    jobfit.env["LSF_ENVDIR"] = str(directory / "etc")
    return jobfit


@pytest.fixture
def site(jobfit):
    return install_site(jobfit)


def parse_memory_options(arguments):
    """Return the numbers of rusage[mem=] and -M. Assert that volclava's bsub would accept them."""
    assert arguments.count("-R") == 1, arguments
    requirement, limit = (arguments[arguments.index(key) + 1] for key in ("-R", "-M"))
    usage = re.search(r"rusage\[mem=(\d+)(:\w+=\d+)*\]", requirement)
    assert usage and limit.isdigit(), arguments
    return int(usage[1]), int(limit)


def ingest_sized_jobs(site):
    """Ingest lsb.acct with starts an hour earlier: a short job's sampled peak lowers no request."""
    log = re.sub(
        r'(?<= )(\d{10}) 0 0 (\d{10})(?= ")',
        lambda times: f"{int(times[1]) - 3600} 0 0 {int(times[2]) - 3600}",
        read_capture("lsb.acct"),
    )
    site("ingest", "-", input=log)


def get_expected_verdict(job_id):
    ending = TRUTH[job_id]["true_ending"]
    return UNMEASURED_VERDICTS.get(ending, ending)


@pytest.mark.parametrize("capture", ["bjobs-a-l.txt", "lsb.acct"])
def test_jobs_matches_truth(site, capture):
    result = site("jobs", CAPTURES / capture)
    assert result.stderr == ""
    jobs = {job["job_id"]: job for job in site.run_json("jobs", CAPTURES / capture)}
    assert jobs.keys() == TRUTH.keys()
    for job_id, truth in TRUTH.items():
        request = None if truth["requested_mib"] == "-" else int(truth["requested_mib"]) * MIB
        expected = (STATES[truth["true_ending"]], request)
        assert (jobs[job_id]["state"], jobs[job_id]["requested_bytes"]) == expected, job_id
        if truth["true_ending"] == "completed":
            assert 0 <= jobs[job_id]["peak_bytes"] / MIB - int(truth["true_need_mib"]) < 16, job_id


@pytest.mark.parametrize("source", ["bjobs", "bhist", "lsb.acct"])
def test_why_matches_truth(site, source):
    if source == "bhist":
        site.install_fake_command("bjobs", "exit 255")
    operands = [CAPTURES / source] if source == "lsb.acct" else []
    verdicts = {job["job_id"]: job["verdict"] for job in site.run_json("why", *operands, *TRUTH)}
    assert verdicts == {job_id: get_expected_verdict(job_id) for job_id in TRUTH}


@pytest.mark.parametrize("output_file", sorted(CAPTURES.glob("jobs/*[0-9]")), ids=lambda p: p.name)
def test_why_classifies_output_file_without_scheduler_commands(site, output_file):
    for command in ("bjobs", "bhist"):
        site.install_fake_command(command, "exit 255")
    (job,) = site.run_json("why", output_file)
    # The report of job 28 has neither its limit nor its request, which were on the command line.
    assert job["verdict"] == (
        "failed" if job["job_id"] == "28" else get_expected_verdict(job["job_id"])
    )


def test_kills_are_recognized_without_site_configuration(jobfit):
    files = [CAPTURES / "jobs" / name for name in ("over_plain.8", "time_plain.4")]
    verdicts = {job["job_id"]: job["verdict"] for job in jobfit.run_json("why", *files)}
    assert verdicts == {"8": "out_of_memory", "4": "time_limit"}
    directive = jobfit.run_json("why", files[0])[0]["advice"]["directive"]
    assert parse_memory_options(shlex.split(directive)) == (512, 576)


def test_exit_code_is_no_kill_where_limit_is_not_enforced(site):
    conf = site.directory / "etc/lsf.conf"
    conf.write_text(conf.read_text().replace("LSB_JOB_MEMLIMIT=Y", ""))
    assert site.run_json("why", "8")[0]["verdict"] == "failed"


@pytest.mark.parametrize("capture", ["bjobs-a-l.txt", "lsb.acct", "jobs/fork_plain.10"])
def test_unmeasured_kill_of_forks_is_unsure(site, capture):
    jobs = {job["job_id"]: job for job in site.run_json("why", CAPTURES / capture)}
    assert (jobs["10"]["verdict"], jobs["10"]["confidence"]) == ("out_of_memory", "unsure")
    assert "may not have needed" in jobs["10"]["summary"]
    assert all(jobs[job_id]["confidence"] == "probable" for job_id in jobs.keys() & {"8", "23"})


def test_jobs_shows_inferred_cancellation(site):
    assert re.search(r"(?m)^12 +cancel +cancelled\? ", site("jobs", "12").stdout)


def test_measured_forks_are_classified_as_miscount(site):
    site("run", "--", WORKLOADS, "fork_cow", 100, 0.5, env={"LSB_JOBID": "11"})
    install_replay(site, "bjobs", move_events_to_now(read_capture("bjobs-a-l.txt")))
    assert site.run_json("why", "11")[0]["verdict"] == TRUTH["11"]["true_ending"]


def test_run_advises_sizes_without_units(site):
    env = {"LSB_JOBID": "7", "LSB_MCPU_HOSTS": "node1 1 "}
    summary = site("run", "--", WORKLOADS, "steady", 100, 0.5, env=env).stderr
    request, limit = parse_memory_options(shlex.split(summary.splitlines()[-1]))
    assert 100 < request < limit < 160


@pytest.mark.parametrize(
    ("unit_setting", "expected"),
    [("", (416, 464)), ("LSF_UNIT_FOR_LIMITS=KB", (416, 464)), ("LSF_UNIT_FOR_LIMITS=GB", (1, 1))],
)
def test_why_advises_sizes_in_site_unit(jobfit, unit_setting, expected):
    install_site(jobfit, unit_setting)
    listing = read_capture("commands/12-bjobs.txt")
    if "GB" in unit_setting:
        listing = listing.replace("mem=128.00", "mem=0.125")
    advice = jobfit("why", "-", input=listing).stdout.splitlines()[-1]
    assert parse_memory_options(shlex.split(advice)) == expected


def test_ingest_since_reads_accounting_files(site):
    log = site.directory / "work/logdir/lsb.acct"
    lines = log.read_text().splitlines(keepends=True)
    log.with_suffix(".acct.1").write_text("".join(lines[:10]))
    log.write_text("".join(lines[10:]))
    os.utime(log.with_suffix(".acct.1"), (1799356000, 1799356000))
    assert "30 new" in site("ingest", "--since", "2027-01-01").stdout
    kill_count = sum(STATES[row["true_ending"]] == "OUT_OF_MEMORY" for row in TRUTH.values())
    assert site.run_json("report")[0]["memory_kills"] == kill_count


def test_ingest_mine_skips_other_users(site):
    site.install_fake_command("bjobs", "exit 255")
    log = site.directory / "work/logdir/lsb.acct"
    log.write_text(log.read_text().replace(f'"{getpass.getuser()}"', '"other"', 4))
    assert "26 new" in site("ingest", "--mine", "--since", "2027-01-01").stdout


def test_suggest_and_submit_write_sizes_without_units(site):
    ingest_sized_jobs(site)
    suggestion = site("suggest", CAPTURES / "jobs/sized.lsf").stdout
    command = site("submit", "--dry-run", input=read_capture("jobs/sized.lsf")).stdout
    request, limit = parse_memory_options(shlex.split(command))
    assert 108 < request < limit < 400
    assert f'#BSUB -R "rusage[mem={request}]"\n  #BSUB -M {limit}\n' in suggestion


@pytest.mark.parametrize("requirement", ["span[hosts=1]", "rusage[tmp=5] span[hosts=1]"])
def test_submit_merges_reservation_into_existing_requirement(site, requirement):
    ingest_history(site)
    script = f'#!/bin/sh\n#BSUB -J align -R "{requirement}"\n./align\n'
    command = site("submit", "--dry-run", input=script).stdout
    assert parse_memory_options(shlex.split(command))[0] > 1024
    assert all(term in command for term in re.findall(r"\w+=\d", requirement))


def test_retry_resubmits_killed_job_with_larger_limit(site):
    site.write_config("submit.poll_seconds = 0.02")
    killed = read_capture("commands/12-bjobs.txt")
    completed = killed.replace("<18>", "<19>").replace("<EXIT>", "<DONE>")
    completed = completed.replace("Exited with exit code 130", "Done successfully")
    install_replay(site, "bjobs", move_events_to_now(killed + completed))
    site.install_fake_command(
        "bsub",
        'cat >/dev/null; echo "$*" >>calls\n'
        'echo "Job <$((17 + $(grep -c "" calls)))> is submitted to default queue <normal>."',
    )
    site("submit", "--retry", 2, input=read_capture("jobs/retry.lsf"))
    _, retry_call = (site.directory / "calls").read_text().splitlines()
    assert parse_memory_options(retry_call.split())[1] > int(TRUTH["18"]["true_need_mib"])


def test_lint_reads_limit_as_megabytes_for_whole_job(site):
    output = site("lint", "--show", CAPTURES / "jobs/fit_plain.lsf").stdout
    assert "is killed above 400 MiB for the whole job" in " ".join(output.split())
    assert "bare_number" not in output


@pytest.mark.parametrize("name", ["fixed.lsf", "long.lsf"])
def test_lint_fix_writes_script_that_bsub_accepts(site, name):
    script = site.directory / name
    script.write_text(read_capture(f"jobs/{name}").replace("load hold", "samtools sort"))
    site.write_config("nodes.sizes = ['count=1 cores=8 memory=16G']")
    site("lint", script, expected_status=1)
    site("lint", "--fix", script)
    assert parse_memory_options(shlex.split(script.read_text())) == (400, 400)


def test_lint_rejects_second_requirement(site):
    script = '#!/bin/sh\n#BSUB -R "rusage[mem=400]"\n#BSUB -R "span[hosts=1]"\n./app\n'
    assert "only one -R" in site("lint", "-", input=script, expected_status=1).stdout


def test_doctor_describes_units_and_omits_settings_that_volclava_lacks(site):
    output = " ".join(site("doctor").stdout.split())
    assert "are MB, and a size cannot have a unit" in output
    assert "site_sums_rss" in output
    assert "LSF_LINUX_CGROUP_ACCT" not in output


def test_nodes_reads_lshosts(site):
    assert re.search(r"\b1 +2 +3\.8 GiB", site("nodes").stdout)


def test_watch_reads_running_job(site):
    install_replay(site, "bjobs", read_capture("commands/01-bjobs.txt"))
    assert "128 MiB" in site("watch", "--line", "3").stdout


def run_esub(site, capture, command=None, requirement=None, size_mib=1000):
    parameters = read_capture(f"hooks/{capture}").split("--- environment")[0]
    parameters = parameters.replace("=1000", f"={size_mib}")
    parameters = re.sub('JOB_NAME=".*"', 'JOB_NAME="sized"', parameters)
    for name, value in (("COMMAND_LINE", command), ("RES_REQ", requirement)):
        parameters += f'LSB_SUB_{name}="{value}"\n' if value else ""
    ingest_sized_jobs(site)
    site.write_config(f"store = '{site.store}'\nhook.mode = 'take_over'")
    files = {name: site.directory / name for name in ("PARM_FILE", "MODIFY_FILE", "MODIFY_ENVFILE")}
    files["PARM_FILE"].write_text(parameters)
    files["MODIFY_FILE"].touch()
    env = site.env | {"PATH": os.defpath, "LSB_SUB_ABORT_VALUE": "97"}
    env |= {f"LSB_SUB_{name}": str(file) for name, file in files.items()}
    hook = install_hook("lsf/esub.jobfit", site)
    result = subprocess.run([hook], env=env, capture_output=True, text=True, check=True)
    changes = dict(line.split("=", 1) for line in files["MODIFY_FILE"].read_text().splitlines())
    return changes, " ".join(result.stderr.split())


@pytest.mark.parametrize(
    ("capture", "requirement"),
    [("esub.1794", None), ("esub.2058", None), ("esub.2058", "rusage[tmp=5]")],
)
def test_esub_writes_sizes_in_site_unit(site, capture, requirement):
    changes, _ = run_esub(site, capture, "load hold 100 12", requirement)
    arguments = ["-R", changes["LSB_SUB_RES_REQ"], "-M", changes["LSB_SUB_RLIMIT_RSS"]]
    request, limit = parse_memory_options(arguments)
    assert 108 < request < limit < 400


@pytest.mark.parametrize("capture", ["esub.1794", "esub.2058"])
def test_esub_lowers_nothing_without_command_line(site, capture):
    changes, message = run_esub(site, capture)
    assert changes == {}
    assert "cannot read its script" in message


def test_esub_raises_request_without_command_line(site):
    changes, message = run_esub(site, "esub.1794", size_mib=64)
    arguments = ["-R", changes["LSB_SUB_RES_REQ"], "-M", changes["LSB_SUB_RLIMIT_RSS"]]
    assert parse_memory_options(arguments)[0] > 108
    assert "JOBFIT_KEEP=1" in message


def test_esub_adds_no_limit_without_command_line(site):
    changes, message = run_esub(site, "esub.2058", requirement="rusage[mem=64]")
    assert changes == {}
    assert "cannot read its script" in message


@pytest.fixture
def owner_site():
    """A site that an unprivileged user can use, since the job-end hook refuses to run as root."""
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        directory = Path(name)
        directory.chmod(0o777)
        jobfit = install_site(Jobfit(directory))
        jobfit.write_config(f"store = '{jobfit.store}'")
        shutil.copy(JOBFIT, directory / "jobfit")
        yield jobfit


def run_post_exec(site, job_id, start_hour=21):
    """Run the hook with its captured environment, and return the text that it appended."""
    text = read_capture(f"hooks/post-exec.{job_id}.0").replace("/opt/lsf", str(site.directory))
    text = re.sub(r"/scratch/\w+/lsf", str(site.directory), text)
    env = dict(line.split("=", 1) for line in text.splitlines()[1:]) | {"HOME": str(site.directory)}
    output = site.directory / env["LSB_OUTPUTFILE"]
    output.touch()
    output.chmod(0o666)
    listing = re.search(rf"(?s)Job <{job_id}>.*?Effective:.*?\n", read_capture("bjobs-a-l.txt"))[0]
    (site.directory / "listing").write_text(
        re.sub(r"21(?=:[\d:]+ Started)", str(start_hour), listing)
    )
    site.install_fake_command("bjobs", f'[ "$3" = {job_id} ] && cat {site.directory}/listing')
    hook = install_hook("lsf/post-exec", site, site.directory / "jobfit")
    user = "nobody" if os.geteuid() == 0 else None
    subprocess.run([hook], env=env, cwd="/tmp", user=user, check=True)
    return output.read_text()


@pytest.mark.parametrize("job_id", ["23", "28"])
def test_post_exec_appends_kill_to_relative_or_absolute_output(owner_site, job_id):
    text = run_post_exec(owner_site, job_id)
    assert "ran out of memory" in text
    assert parse_memory_options(shlex.split(text.splitlines()[-1]))[1] > 200


@pytest.mark.parametrize(("start_hour", "is_lowered"), [(20, True), (21, False)])
def test_post_exec_notes_lower_request_unless_jobs_were_short(owner_site, start_hour, is_lowered):
    for job_id in (19, 20, 21, 22):
        text = run_post_exec(owner_site, job_id, start_hour)
    assert ("The last 4 jobs of this name needed 108 MiB" in " ".join(text.split())) == is_lowered


def test_probe_releases_elements_with_begin_time(site):
    """volclava reads `bmod -bn` as a time in 2106."""
    site.install_fake_command("bsub", "echo 'Job <90> is submitted to default queue <normal>.'")
    site.install_fake_command("bmod", 'echo "$*" >>calls; kill -9 $PPID')
    script = '#!/bin/sh\n#BSUB -J "scan[1-8]" -R "rusage[mem=480]"\n./scan\n'
    site("submit", "--probe", 4, input=script, expected_status=-9)
    assert re.fullmatch(r"-b (\d\d:){3}\d\d 90\[1-4\]\n", (site.directory / "calls").read_text())
