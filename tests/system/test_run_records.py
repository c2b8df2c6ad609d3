"""The records and advice of `run`, inside and outside scheduler jobs."""

import json
import os
import resource
import signal
import subprocess

import pytest
from support.polling import wait_until
from support.program import GIB, JOBFIT, MIB, WORKLOADS

SLURM_ENV = {
    "SLURM_JOB_ID": "77",
    "SLURM_JOB_NAME": "align",
    "SLURM_JOB_NUM_NODES": "1",
    "SLURM_JOB_CPUS_PER_NODE": "4",
    "SLURM_MEM_PER_CPU": "1024",
}
LSF_ENV = {
    "LSB_JOBID": "48213",
    "LSB_JOBINDEX": "7",
    "LSB_DJOB_NUMPROC": "1",
    "LSB_EFFECTIVE_RSRCREQ": "select[type == local] rusage[mem=4096.00]",
}


def run_and_read_record(jobfit, *arguments, **run_options):
    result = jobfit("run", "--json", "out.json", *arguments, **run_options)
    return json.loads((jobfit.directory / "out.json").read_text()), result.stderr


def read_spool_records(jobfit):
    return [json.loads(file.read_text()) for file in jobfit.store.glob("spool/*/*.json")]


def test_over_requested_slurm_job_gets_smaller_request(jobfit):
    record, summary = run_and_read_record(
        jobfit, "--", WORKLOADS, "steady", 100, 1.2, env=SLURM_ENV
    )
    assert (record["job"]["id"], record["job"]["requested_bytes"]) == ("77", 4 * GIB)
    assert {finding["code"] for finding in record["findings"]} == {"over_requested", "idle_cores"}
    assert 110 * MIB <= record["advice"]["requested_bytes"] <= 128 * MIB
    assert summary.splitlines()[-2:] == [
        f"  #SBATCH --mem={record['advice']['limit_bytes'] >> 20}M",
        "  #SBATCH --ntasks=1 --cpus-per-task=1",
    ]
    assert "align needed 100 MiB of the 4 GiB requested" in summary


def test_advised_lsf_limit_exceeds_rss_sum(jobfit):
    record, summary = run_and_read_record(
        jobfit, "--", WORKLOADS, "fork_cow", 100, 1.5, env=LSF_ENV
    )
    assert record["job"]["id"] == "48213[7]"
    assert record["advice"]["requested_bytes"] < 130 * MIB
    assert record["advice"]["limit_bytes"] > record["largest"]["rss_sum_bytes"] > 1700 * MIB
    assert '#BSUB -R "rusage[mem=' in summary


def test_launcher_gives_partial_coverage_and_keeps_request(jobfit):
    jobfit.install_fake_command("srun", "sleep 0.1")
    record, _ = run_and_read_record(jobfit, "--", "srun", "app", env=SLURM_ENV)
    assert record["coverage"] == "partial"
    assert record["advice"]["requested_bytes"] == 4 * GIB
    assert record["findings"] == []


def test_rank_peaks_are_summed(jobfit):
    def start_rank(index):
        env = SLURM_ENV | {
            "SLURM_STEP_ID": "0",
            "SLURM_STEP_NUM_TASKS": "3",
            "SLURM_PROCID": str(index),
        }
        command = ["run", "--json", f"{index}.json", "--", WORKLOADS, "steady", 64, 1.5]
        return jobfit.start_process(*command, env=env, stderr=subprocess.PIPE, text=True)

    summaries = [process.communicate()[1] for process in [start_rank(index) for index in range(3)]]
    assert [bool(summary) for summary in summaries] == [True, False, False]
    first_record = json.loads((jobfit.directory / "0.json").read_text())
    assert first_record["peak_bytes"] == pytest.approx(64 * MIB, rel=0.02)
    assert first_record["all_ranks"]["peak_bytes"] == pytest.approx(3 * 64 * MIB, rel=0.02)
    assert sorted(record["rank"]["index"] for record in read_spool_records(jobfit)) == [0, 1, 2]


def test_nested_wrapper_records_outer_id(jobfit):
    outer, _ = run_and_read_record(jobfit, "--", JOBFIT, "run", "--name", "inner", "--", "true")
    [inner] = [record for record in read_spool_records(jobfit) if record["name"] == "inner"]
    assert (inner["inside"], outer["inside"]) == (outer["id"], None)


def test_limit_kills_command_that_exceeds_it(jobfit):
    record, summary = run_and_read_record(
        jobfit, "--limit", "100M", "--", WORKLOADS, "leak", 400, 4, expected_status=-9
    )
    assert (record["state"], record["exit_code"]) == ("OUT_OF_MEMORY", 137)
    assert 100 * MIB < record["peak_bytes"] < 200 * MIB
    assert record["advice"]["requested_bytes"] >= 200 * MIB
    assert "was stopped at --limit 100 MiB" in " ".join(summary.split())


@pytest.mark.parametrize("name", ["fork_cow", "mmap_file", "reserve"])
def test_limit_ignores_duplicate_rss_page_cache_and_untouched_mappings(jobfit, name):
    jobfit("run", "--limit", "80M", "--", WORKLOADS, name, 64, 0.3)


def test_sigkill_leaves_checkpointed_timeline(jobfit):
    process = jobfit.start_process(
        "run", "--", WORKLOADS, "steady", 64, 600, start_new_session=True
    )
    wait_until(
        lambda: any(record["peak_bytes"] > 63 * MIB for record in read_spool_records(jobfit))
    )
    os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    [record] = read_spool_records(jobfit)
    assert (record["coverage"], record["exit_code"]) == ("unfinished", None)
    assert len(record["timeline"]["rows"]) > 1


def test_store_is_private_and_contains_no_arguments(jobfit):
    jobfit("run", "--", "echo", "--password=hunter2", env={"TOKEN": "hunter2"})
    assert jobfit.store.stat().st_mode & 0o777 == 0o700
    [record] = read_spool_records(jobfit)
    assert record["name"] == "echo"
    assert "hunter2" not in json.dumps(record)


def test_store_and_configuration_errors_do_not_affect_command(jobfit):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    command = ["run", "--json", "missing/out.json", "--", "sh", "-c", "echo ran; exit 4"]
    result = jobfit(*command, expected_status=4, preexec_fn=limit_file_size)
    assert "File too large" in result.stderr
    assert "missing/out.json" in result.stderr
    assert list(jobfit.store.glob("spool/*/*")) + list(jobfit.store.glob("spool/*/.*")) == []
    assert (
        "Not a directory"
        in jobfit(*command, expected_status=4, env={"JOBFIT_STORE": "/dev/null/x"}).stderr
    )
    jobfit.write_config("stor = 1")
    result = jobfit(*command, expected_status=4)
    assert result.stdout == "ran\n"
    assert "config.toml:1: unknown setting stor" in result.stderr


def test_json_can_be_written_to_stdout(jobfit):
    output = jobfit("run", "--json", "/dev/stdout", "--", "echo", "first").stdout
    assert output.startswith("first\n")
    assert json.loads(output.removeprefix("first\n"))["exit_code"] == 0


def test_escape_sequences_in_name_are_sanitized(jobfit):
    record, summary = run_and_read_record(jobfit, "--name", "a\x1b[2Jb", "--", "true")
    assert record["name"] == "a\x1b[2Jb"
    assert "\x1b" not in summary


@pytest.mark.parametrize(
    ("squeue_output", "expected_job_id"), [("20|20|", "20"), ("20|12_3|", "12_3")]
)
def test_inherited_array_variables_are_verified_with_squeue(jobfit, squeue_output, expected_job_id):
    jobfit.install_fake_command("squeue", f"echo '{squeue_output}'")
    inherited_env = {"SLURM_JOB_ID": "20", "SLURM_ARRAY_JOB_ID": "12", "SLURM_ARRAY_TASK_ID": "3"}
    host_env = {"SLURMD_NODENAME": "node7", "SLURM_SUBMIT_HOST": "node31.cluster"}
    jobfit("run", "--", "true", env=inherited_env | host_env)
    assert [row["job_id"] for row in jobfit.run_json("sql", "SELECT job_id FROM jobs")] == [
        expected_job_id
    ]
