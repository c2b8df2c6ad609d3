"""`resize`, `submit --probe` and requeues on a fake Slurm. tests/cluster has a real one."""

import getpass
import json
import re
import signal
import subprocess
import time

import pytest
from support.fake_slurm import FakeSlurm
from support.polling import wait_until
from support.program import GIB, MIB

BASE_CONFIG = """submit.poll_seconds = 0.05
resize.poll_seconds = 0.05
nodes.sizes = ['memory=64G']
"""
# Fails the command that follows it.
KILL_JOBFIT = "kill -9 $JOBFIT_PID; false"


@pytest.fixture
def slurm(jobfit):
    jobfit.write_config(BASE_CONFIG)
    scheduler = FakeSlurm(jobfit.directory, getpass.getuser())
    scheduler.install(jobfit)
    return scheduler


def add_oversized_array(slurm, number=7, **fields):
    """Add 20 elements of 8 GiB, of which 8 have completed with 1 GiB."""
    slurm.add_jobs(f"{number}_[1-20]", **fields)
    slurm.end_jobs(f"{number}_[1-8]", "COMPLETED", 1024)


def add_undersized_array(slurm, **fields):
    """Add 10 elements of 1 GiB, of which 2 were killed."""
    slurm.add_jobs("7_[1-10]", memory=1024, **fields)
    slurm.end_jobs("7_[1-2]", "OUT_OF_MEMORY", 1024)


def run_resize(jobfit, *arguments, **options):
    return list(
        map(json.loads, jobfit("resize", "--json", *arguments, **options).stdout.splitlines())
    )


def join_lines(text):
    return " ".join(text.split())


def test_waiting_elements_are_lowered_once_in_one_call(jobfit, slurm):
    add_oversized_array(slurm)
    planned = jobfit("resize", "--dry-run").stdout
    assert re.match(r"Would resize 7_\[9-20\] from 8 GiB to .*needed 1.0 GiB", join_lines(planned))
    assert not jobfit.store.exists()
    [change] = run_resize(jobfit)
    request_mib = change["requested_bytes"] // MIB
    assert 1024 < request_mib <= 4096
    assert run_resize(jobfit) == []
    assert slurm.get_changes() == [
        f"update JobId=7_[9-20] MinCPUsNode=1 MinMemoryNode={request_mib}"
    ]


def test_elements_that_run_renamed_are_still_siblings(jobfit, slurm):
    slurm.add_jobs("7_[1-5]", memory=1024, submit=int(time.time()) - 300)
    variables = {"SLURM_JOB_ID": "8", "SLURM_ARRAY_JOB_ID": "7", "SLURM_ARRAY_TASK_ID": "1"}
    jobfit("run", "--name", "other", "--", "true", env=variables)
    slurm.end_jobs("7_1", "OUT_OF_MEMORY", 1024)
    assert jobfit.run_json("jobs", "7_1")[0]["name"] == "other"
    [change] = run_resize(jobfit)
    assert change["requested_bytes"] > GIB


def test_why_and_store_have_original_request(jobfit, slurm):
    add_oversized_array(slurm)
    run_resize(jobfit)
    slurm.end_jobs("7_9", "COMPLETED", 1024)
    with slurm.open_state() as state:
        state["jobs"]["7_9"]["attempts"][0][1] = int(time.time())
    assert "jobfit changed its request from 8 GiB to" in join_lines(jobfit("why", "7_9").stdout)
    assert jobfit.run_json("why", "7_1")[0]["request_changes"] == []
    assert jobfit.run_json("why", "7_9")[0]["original_requested_bytes"] == 8 * GIB
    jobfit("ingest", "--since", "1d")
    query = "select original_requested_bytes from jobs where job_id = '7_9'"
    assert jobfit("sql", "--csv", query).stdout.split()[-1] == str(8 * GIB)


@pytest.mark.parametrize("cpus", [1, 4])
def test_request_per_cpu_keeps_its_form(jobfit, slurm, cpus):
    add_oversized_array(slurm, is_per_cpu=True, cpus=cpus, memory=8192 // cpus)
    [change] = run_resize(jobfit)
    job = slurm.get_job("7_9")
    assert job["is_per_cpu"]
    assert job["memory"] * cpus * MIB == change["requested_bytes"] > GIB


def test_single_jobs_share_a_command(jobfit, slurm):
    for number in range(1, 13):
        slurm.add_jobs(str(number), name=f"sample_{number}")
    slurm.end_jobs("1,2,3,4,5,6,7,8", "COMPLETED", 1024)
    run_resize(jobfit)
    [command] = slurm.get_changes()
    assert command.startswith("update JobId=9,10,11,12 ")


@pytest.mark.parametrize(
    ("fields", "min_mib"),
    [
        ({"script": "#!/bin/sh\n# jobfit:keep\n./align\n"}, 8192),
        ({"comment": "jobfit:keep"}, 8192),
        ({"script": "#!/bin/sh\n#SBATCH --exclusive\n./align\n"}, 8192),
        ({"script": "#!/bin/sh\njava -Xmx6g -jar align.jar\n"}, 6144),
        ({"script": "#!/bin/sh\nsrun --mem=5G ./align\n"}, 5120),
    ],
)
def test_script_and_opt_out_bound_the_request(jobfit, slurm, fields, min_mib):
    add_oversized_array(slurm, **fields)
    run_resize(jobfit)
    assert min_mib <= slurm.get_job("7_9")["memory"] <= min_mib * 1.25


def test_request_that_owner_restored_is_kept(jobfit, slurm):
    add_oversized_array(slurm)
    run_resize(jobfit)
    slurm.update_jobs("7_[9-20]", memory=8192)
    assert run_resize(jobfit) == []


def test_other_users_jobs_are_not_touched(jobfit, slurm):
    add_oversized_array(slurm, user="someone")
    slurm.add_jobs("8", name=f"x\n7_9|7|lab|{getpass.getuser()}|PENDING|")
    assert "you have no job 7" in jobfit("resize", "7", expected_status=1).stderr
    assert run_resize(jobfit) == []
    assert all("--local" in call for call in slurm.get_calls("squeue"))


def test_element_that_starts_during_change_keeps_its_limit(jobfit, slurm):
    add_oversized_array(slurm)
    edit = 's/\\("7_9": {[^}]*"state": \\)"PENDING"/\\1"RUNNING"/'
    slurm.run_before("update", f"sed -i '{edit}' {slurm.path}")
    [change] = run_resize(jobfit)
    assert slurm.get_job("7_9")["memory"] == 8192
    assert change["job_ids"] == ["7_[10-20]"]


def test_rejected_change_is_an_error_and_is_not_recorded(jobfit, slurm):
    add_oversized_array(slurm)
    slurm.run_before("update", "echo 'Access denied' >&2; false")
    assert "Access denied" in jobfit("resize", expected_status=1).stderr
    assert list(jobfit.store.glob("spool/*/changes/*")) == []


def test_first_kill_raises_waiting_elements_without_requeue(jobfit, slurm):
    add_undersized_array(slurm)
    [change] = run_resize(jobfit)
    assert change["job_ids"] == ["7_[3-10]"]
    assert change["requested_bytes"] > 2 * GIB
    assert slurm.get_job("7_1")["state"] == "OUT_OF_MEMORY"


def test_requeue_revives_dependents_and_stops_at_retry_limit(jobfit, slurm):
    add_undersized_array(slurm)
    slurm.end_jobs("7_3", "COMPLETED", 900)
    slurm.add_jobs("8", name="merge", dependency="afterok:7_*(unfulfilled),afterany:5(unfulfilled)")
    slurm.add_jobs("9", name="plot", dependency="afterok:7_2(failed)")
    run_resize(jobfit, "--retry", 1)
    job = slurm.get_job("7_1")
    assert (job["state"], job["reason"], job["restarts"]) == ("PENDING", "None", 1)
    assert job["memory"] > 2048
    dependency, other_clause = slurm.get_job("8")["dependency"].split(",")
    assert set(dependency.split(":")) == {"afterok", *(f"7_{i}" for i in range(1, 11) if i != 3)}
    assert other_clause == "afterany:5"
    assert slurm.get_job("9")["dependency"] == "afterok:7_2"
    slurm.end_jobs("7_1", "OUT_OF_MEMORY", job["memory"])
    assert "limit of 1 retry" in join_lines(jobfit("resize", "--retry", 1).stderr)
    assert slurm.get_job("7_1")["restarts"] == 1


@pytest.mark.parametrize("fields", [{"requeue": 0}, {"comment": "jobfit:keep"}])
def test_no_requeue_and_opt_out_prevent_requeue(jobfit, slurm, fields):
    add_undersized_array(slurm, **fields)
    assert "is not requeued" in join_lines(jobfit("resize", "--retry", 1).stderr)
    assert not any(call.startswith("requeuehold") for call in slurm.get_changes())


@pytest.mark.parametrize("action", ["requeuehold", "update", "release"])
def test_requeue_is_finished_once_after_sigkill(jobfit, slurm, action):
    slurm.add_jobs("7", memory=1024)
    slurm.end_jobs("7", "OUT_OF_MEMORY", 1024)
    slurm.run_before(action, KILL_JOBFIT)
    jobfit("resize", "--retry", 3, expected_status=-signal.SIGKILL)
    [change] = run_resize(jobfit, "--retry", 3)
    job = slurm.get_job("7")
    assert (job["reason"], job["restarts"]) == ("None", 1)
    assert job["memory"] * MIB == change["requested_bytes"] >= 2 * GIB
    assert [path.suffix for path in jobfit.store.glob("spool/*/changes/*")] == [".json"]


def test_two_processes_make_each_change_once(jobfit, slurm):
    add_undersized_array(slurm)
    processes = [jobfit.start_process("resize", "--retry", 3) for _ in range(2)]
    assert [process.wait() for process in processes] == [0, 0]
    actions = [call.split()[0] for call in slurm.get_changes()]
    assert actions == ["update", "requeuehold", "update", "release"]


def test_follow_ends_with_the_jobs(jobfit, slurm):
    add_undersized_array(slurm)
    process = jobfit.start_process("resize", "--follow", "--retry", 1, "7")
    wait_until(lambda: slurm.get_job("7_1")["reason"] == "None")
    assert process.poll() is None
    slurm.end_jobs("7_[1-10]", "COMPLETED", 2000)
    assert process.wait() == 0


@pytest.mark.parametrize(
    ("settings", "expected_mib"),
    [
        ("", 8192),
        ("hook.mode = 'take_over'\nhook.least_share = 0.75", 6144),
        ("hook.mode = 'take_over'\nhook.except_users = ['someone']", 8192),
        ("hook.mode = 'take_over'\nhook.queues = ['long']", 8192),
    ],
)
def test_site_follows_hook_settings(jobfit, slurm, settings, expected_mib):
    add_oversized_array(slurm, user="someone")
    jobfit.write_config(BASE_CONFIG + settings)
    jobfit("resize", "--all-users")
    assert slurm.get_job("7_9")["memory"] == expected_mib


def test_sibling_near_its_limit_raises_as_much_as_a_kill(jobfit, slurm):
    slurm.add_jobs("7_[1-10]", memory=1024)
    slurm.update_jobs("7_1", state="RUNNING", start=int(time.time()) - 300)
    (jobfit.directory / "sstat").write_text("JobID|NTasks|MaxRSS\n7_1.batch|1|950M\n")
    [change] = run_resize(jobfit)
    assert 2.1 * GIB < change["requested_bytes"] < 2.5 * GIB


def test_running_job_is_not_shrunk_where_that_lowers_its_limit(jobfit, slurm):
    add_oversized_array(slurm)
    slurm.update_jobs("7_[9-20]", state="RUNNING", start=int(time.time()) - 300)
    (jobfit.directory / "sstat").write_text("JobID|NTasks|MaxRSS\n7_9.batch|1|900M\n")
    assert run_resize(jobfit) == []


def test_pass_stops_at_request_budget(jobfit, slurm):
    jobfit.write_config(BASE_CONFIG + "resize.requests_per_pass = 10")
    slurm.add_jobs(",".join(map(str, range(1, 31))))
    slurm.end_jobs("1,2,3,4,5,6,7,8", "COMPLETED", 1024)
    assert "requests_per_pass" in jobfit("resize").stderr
    assert 0 < len(slurm.get_calls("scontrol")) <= 10


@pytest.fixture
def start_submit(jobfit, slurm):
    (jobfit.directory / "job.sh").write_text("#!/bin/sh\n#SBATCH -J align\n./align\n")

    def start_process(*arguments):
        process = jobfit.start_process("submit", *arguments, "job.sh", stdout=subprocess.PIPE)
        assert process.stdout.readline() == b"Submitted batch job 1\n"
        return process

    return start_process


def test_probe_sizes_and_releases_other_elements(slurm, start_submit):
    with start_submit("--probe", 8, "--array=1-20", "--mem=8G") as process:
        wait_until(lambda: slurm.get_job("1_8")["starttime"] == "now")
        # Without jobfit, this begin time releases the element.
        assert slurm.get_job("1_9")["starttime"] == "now+120"
        slurm.end_jobs("1_[1-8]", "COMPLETED", 1024)
        assert process.wait() == 0
    job = slurm.get_job("1_9")
    assert job["starttime"] == "now"
    assert 1024 < job["memory"] <= 4096


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--probe", 2], "needs a job array"),
        (["--probe", 0, "--array=1-9"], "one or more"),
        (["--probe", 9, "--array=1-9"], "leaves nothing"),
        (["--probe", 2, "--array=1-9", "--begin=noon"], "begin time"),
    ],
)
def test_invalid_probe_submits_nothing(jobfit, slurm, arguments, message):
    result = jobfit(
        "submit", *arguments, input="#!/bin/sh\n#SBATCH --mem=1G\ntrue\n", expected_status=2
    )
    assert message in result.stderr
    assert slurm.get_calls("sbatch") == []


def test_submit_retry_requeues_in_place(slurm, start_submit):
    with start_submit("--retry", 2, "--mem=1G") as process:
        for restart_count, memory in enumerate([1024, 2048], 1):
            slurm.end_jobs("1", "OUT_OF_MEMORY", memory)
            wait_until(lambda: len(slurm.get_changes()) == 3 * restart_count)  # noqa: B023
        slurm.end_jobs("1", "OUT_OF_MEMORY", 4096)
        assert process.wait() == 1
    assert slurm.get_job("1")["memory"] >= 4096
    assert len(slurm.get_calls("sbatch")) == 1


def test_submit_retry_moves_dependents_to_new_job(slurm, start_submit):
    with start_submit("--retry", 1, "--mem=1G", "--no-requeue") as process:
        slurm.add_jobs("2", name="merge", dependency="afterok:1(failed)")
        slurm.end_jobs("1", "OUT_OF_MEMORY", 1024)
        wait_until(lambda: slurm.get_job("2")["dependency"] == "afterok:3")
        slurm.end_jobs("3", "COMPLETED", 1500)
        assert process.wait() == 0
