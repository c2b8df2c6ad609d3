"""Slurm's rules for enforcement, GPUs, heterogeneous jobs and steps, and kernel OOM reports."""

import getpass
import os
import subprocess

import pytest
from support.history import ingest_history
from support.program import GIB, MIB, ROOT

HETEROGENEOUS_SCRIPT = (
    "#!/bin/sh\n#SBATCH -J align --mem=4G\n#SBATCH hetjob\n#SBATCH --mem=64G\nsrun a : b\n"
)
KILLED_JOB = """JobID|State|End|NodeList|ReqMem|MaxRSS
900|OUT_OF_MEMORY|2026-12-27T20:33:20|{hosts}|128G|60G
"""
OOM_REPORT = """\
2026-12-27T20:33:00 n1 kernel: oom-kill:constraint=CONSTRAINT_{constraint},\
task_memcg={cgroup}/step_batch/user/task_0,task=solve,pid=48,uid=1001
2026-12-27T20:33:00 n1 kernel: Out of memory: Killed process 48 (solve) total-vm:66000000kB, \
anon-rss:62914560kB, file-rss:0kB, shmem-rss:0kB, UID:1001
"""
SLUID_CGROUP = "/system.slice/slurmstepd.scope/s8FNKTV3WPV200"


def write_file(jobfit, name, text):
    (jobfit.directory / name).write_text(text)
    return name


def explain_kill(jobfit, constraint, cgroup, hosts=""):
    write_file(jobfit, "sacct", KILLED_JOB.format(hosts=hosts))
    write_file(jobfit, "log", OOM_REPORT.format(constraint=constraint, cgroup=cgroup))
    return " ".join(jobfit("why", "sacct", "log").stdout.split())


def review_options(jobfit, *arguments):
    jobfit.write_config(f"store = '{jobfit.store}'\nhook.mode = 'take_over'")
    return jobfit("hook", "options", "--scheduler", "slurm", "--", *arguments).stdout


@pytest.mark.parametrize(
    ("parameters", "is_cache_counted"),
    [("OverMemoryKill", True), ("OverMemoryKill,no_file_cache", False)],
)
def test_polled_cgroup_accounting_counts_cache(jobfit, parameters, is_cache_counted):
    config = f"JobAcctGatherType=jobacct_gather/cgroup\nJobAcctGatherParams={parameters}\n"
    env = {"SLURM_CONF": write_file(jobfit, "slurm.conf", config), "SLURM_JOB_ID": "951"}
    env |= {"SLURM_MEM_PER_NODE": "98304", "SLURM_JOB_NUM_NODES": "1"}
    jobfit("run", "-q", "--", "sleep", "0.2", env=env)
    rows = f"JobID|User|State|NNodes|ReqMem|MaxRSS\n951|{getpass.getuser()}|COMPLETED|1|96G|20G\n"
    jobfit("ingest", "-", input=rows)
    (explanation,) = jobfit.run_json("why", "951")
    assert (explanation["advice"]["limit_bytes"] > 20 * GIB) == is_cache_counted


@pytest.mark.parametrize("step_id", ["-5", "4294967291"])
def test_batch_script_is_not_a_launch(jobfit, step_id):
    env = {"SLURM_JOB_ID": "11", "SLURM_STEP_ID": step_id, "SLURM_PROCID": "0"}
    env |= {"SLURM_MEM_PER_NODE": "300", "SLURM_JOB_NUM_NODES": "1"}
    jobfit("run", "-q", "--", "sleep", "0.2", env=env)
    (job,) = jobfit.run_json("jobs", "11")
    assert job["coverage"] == "complete"
    assert jobfit.run_json("why", "11")[0]["advice"]["limit_bytes"] < 100 * MIB


@pytest.mark.parametrize(
    "options",
    [
        "--tres-per-task=gres/gpu:4",
        "--tres-per-task=cpu=1,gres/gpu:a100=4",
        "--gres=gres/gpu:a100:1,gpu:v100:3",
        "--gpus=a100:2,v100:2",
        "--gpus-per-socket=2 --sockets-per-node=2",
    ],
)
def test_mem_per_gpu_is_divided_by_gpu_count(jobfit, options):
    ingest_history(jobfit, runs=(20 * GIB,) * 10, request=128 * GIB)

    def get_memory_option(gpu_options):
        script = f"#!/bin/sh\n#SBATCH -J align --mem-per-gpu=32G {gpu_options}\n./align\n"
        return jobfit("submit", "--dry-run", write_file(jobfit, "job.sh", script)).stdout

    assert "--mem-per-gpu=5" in get_memory_option("--gpus=4")
    assert get_memory_option(options) == get_memory_option("--gpus=4")


def test_lint_accepts_options_of_slurm_26(jobfit):
    script = "#!/bin/sh\n#SBATCH --mem=4G --mem-update=20@10 --container-type=oci\n./align\n"
    assert "unknown_option" not in jobfit("lint", write_file(jobfit, "job.sh", script)).stdout


def test_heterogeneous_job_is_not_resized_or_retried(jobfit):
    ingest_history(jobfit, runs=(8 * GIB,) * 10, request=4 * GIB)
    jobfit.install_fake_command("sbatch", "echo >submitted")
    write_file(jobfit, "job.sh", HETEROGENEOUS_SCRIPT)
    assert jobfit("submit", "--dry-run", "job.sh").stdout == "sbatch job.sh\n"
    assert "heterogeneous" in jobfit("submit", "--retry", 1, "job.sh", expected_status=1).stderr
    assert not (jobfit.directory / "submitted").exists()
    assert "set --mem" in review_options(jobfit, "-J", "align", "--mem=4G", "--wrap", "a")
    assert "set --mem" not in review_options(jobfit, "-J", "align", "--mem=4G", ":", "--mem=64G")


def test_heterogeneous_components_have_separate_histories(jobfit):
    rows = "JobID|JobName|User|State|Start|End|AllocCPUS|ReqMem|MaxRSS\n"
    for day in range(10, 20):
        columns = (
            f"align|{getpass.getuser()}|COMPLETED|2026-12-{day}T10:00:00|2026-12-{day}T11:00:00|1"
        )
        rows += f"8{day}+0|{columns}|4G|3G\n8{day}+1|{columns}|64G|50G\n"
    jobfit("ingest", "-", input=rows)
    write_file(jobfit, "job.sh", HETEROGENEOUS_SCRIPT)
    assert "under_requested" not in jobfit("lint", "job.sh").stdout


def test_hook_raises_but_does_not_lower_request_of_piped_script(jobfit):
    ingest_history(jobfit)
    write_file(jobfit, "job.sh", "#!/bin/sh\n./align\n")
    assert "set --mem" in review_options(jobfit, "-J", "align", "--mem=32G", "job.sh")
    response = review_options(jobfit, "-J", "align", "--mem=32G")
    assert "set --mem" not in response
    assert "cannot read its script" in response
    assert "set --mem" in review_options(jobfit, "-J", "align", "--mem=200M")


@pytest.mark.parametrize(
    ("fields", "is_lowered"),
    [
        ("", True),
        ("het_job_offset = 4294967294, max_nodes = 4294967294", True),
        ("min_nodes = 1, max_nodes = 1, num_tasks = 4", True),
        ("min_nodes = 1, max_nodes = 4", False),
        ("het_job_offset = 0", False),
    ],
)
def test_job_submit_plugin_lowers_only_single_node_jobs(jobfit, fields, is_lowered):
    ingest_history(jobfit)
    jobfit.write_config(f"store = '{jobfit.store}'\nhook.mode = 'take_over'")
    jobfit("hook", "table", "tables")
    plugin = (ROOT / "hooks/slurm/job_submit.lua").read_text()
    source = f"""slurm = {{ SUCCESS = 0, ERROR = -1, log_user = print, log_info = error }}
        {plugin.replace("/var/lib/jobfit", str(jobfit.directory))}
        local job = {{ name = "align", script = "./align", environment = {{}}, min_cpus = 1,
                       min_mem_per_node = 32768, {fields} }}
        slurm_job_submit(job, nil, {os.getuid()})
        print(job.min_mem_per_node)"""
    output = subprocess.check_output(["lua", "-"], input=source, text=True)
    assert (int(output.splitlines()[-1]) < 32768) == is_lowered


@pytest.mark.parametrize(
    ("hosts", "is_matched"), [("", True), ("n1", True), ("n[0-3]", True), ("n2", False)]
)
def test_kill_in_sluid_cgroup_is_matched_by_time_and_host(jobfit, hosts, is_matched):
    output = explain_kill(jobfit, "NONE", SLUID_CGROUP, hosts)
    assert ("The request is not at fault" in output) == is_matched


@pytest.mark.parametrize(
    ("constraint", "binding"), [("CPUSET", "its cpuset"), ("MEMORY_POLICY", "its memory policy")]
)
def test_numa_kill_names_binding(jobfit, constraint, binding):
    output = explain_kill(jobfit, constraint, "/system.slice/slurmstepd.scope/job_900")
    assert binding in output
    assert "A larger request will not help" in output
    assert "host" not in output


def test_group_kill_is_one_event(jobfit):
    kill_line = "[ {}] Memory cgroup out of memory: Killed process {} total-vm:9kB, anon-rss:8kB\n"
    log = kill_line.format("900.1", "502 (align)")
    log += "[ 900.2] Tasks in /job are going to be killed due to memory.oom.group set\n"
    log += kill_line.format("900.3", "501 (bash)") + kill_line.format("900.4", "502 (align)")
    log += kill_line.format("950.0", "600 (sort)")
    explanations = jobfit.run_json("why", write_file(jobfit, "log", log))
    assert [explanation["name"] for explanation in explanations] == ["align", "sort"]


def test_truncated_job_ids_are_listed_but_not_stored(jobfit):
    table = "       JobID User  State ReqMem\n------------ ---- ------ ------\n"
    table += "12345678_10+  ada FAILED    16G\n" * 2 + "12345679      ada FAILED    16G\n"
    write_file(jobfit, "sacct", table)
    assert len(jobfit.run_json("jobs", "sacct")) == 3
    assert "JobID%30" in jobfit("ingest", "sacct", expected_status=1).stderr
    stored_rows = jobfit.run_json("sql", "select job_id from jobs")
    assert stored_rows == [{"job_id": "12345679"}]


def test_trace_with_semicolons_has_decimal_commas(jobfit):
    trace = "job_id;name;requested_bytes;peak_bytes;elapsed_seconds\n1;a,b;1,5E+10;1024;3600,5\n"
    (job,) = jobfit.run_json("jobs", "-", input=trace)
    assert (job["name"], job["requested_bytes"], job["elapsed_seconds"]) == ("a,b", 15e9, 3600.5)


@pytest.mark.parametrize("is_whole_job_first", [True, False])
def test_last_record_of_resized_job_does_not_replace_the_whole_job(jobfit, is_whole_job_first):
    header = "JobID|JobName|User|State|Submit|Start|End|ElapsedRaw|AllocCPUS|NNodes|ReqMem\n"
    first, resize, end = (f"2026-12-27T{hour}:00:00" for hour in (10, 20, 22))
    first_row = f"600|solve|ada|RESIZING|{first}|{first}|{resize}|36000|4|1|64G\n"
    last_row = f"600|solve|ada|COMPLETED|{resize}|{resize}|{end}|7200|4|1|12G\n"
    dumps = [header + first_row + last_row, header + last_row]
    for dump in dumps if is_whole_job_first else reversed(dumps):
        jobfit("ingest", "-", input=dump)
    [job] = jobfit.run_json("jobs", "600")
    assert (job["elapsed_seconds"], job["requested_bytes"]) == (12 * 3600, 64 * GIB)
