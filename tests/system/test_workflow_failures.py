"""`why` and `jobs` on the directories and logs of workflow managers."""

import getpass
import gzip
import json
import re
import shutil

import pytest
from support.program import GIB, JOBFIT, MIB, ROOT

SAMPLES = ROOT / "tests/data/workflows"
RUN_UUID = "3f2c9a70-5b1e-4d68-9c44-0e7a1b2c3d4e"
NEXTFLOW_DIRECTIVE = "process { withName: 'READS:ALIGN' { memory = 16384.MB } }"


def copy_task(jobfit, path, exit_code=137, log=None):
    directory = shutil.copytree(SAMPLES / "nextflow-task", jobfit.directory / path)
    (directory / ".exitcode").write_text(str(exit_code))
    if log is not None:
        (directory / ".command.log").write_text(log)
        (directory / ".command.err").write_text(log)
    return directory


def explain_task(jobfit, *arguments):
    [explanation] = jobfit.run_json("why", *arguments)
    return explanation


@pytest.mark.parametrize(
    ("sample", "job_id", "name", "request_bytes", "directive"),
    [
        ("nextflow-task", "6401", "READS:ALIGN", 8 * GIB, NEXTFLOW_DIRECTIVE),
        ("cromwell-call", "6420", "CallVariants", 6 * GIB, 'memory: "12288 MiB"'),
        ("snakemake.log", "6410", "depth_table", 2000 * MIB, "resources: mem_mb=4"),
    ],
)
def test_killed_step_is_named_and_resized(jobfit, sample, job_id, name, request_bytes, directive):
    explanation = explain_task(jobfit, SAMPLES / sample)
    assert (explanation["job_id"], explanation["name"]) == (job_id, name)
    assert explanation["verdict"] == "out_of_memory"
    assert explanation["advice"]["directive"].startswith(directive)
    [job] = jobfit.run_json("jobs", SAMPLES / sample)
    assert (job["state"], job["requested_bytes"]) == ("OUT_OF_MEMORY", request_bytes)


def test_run_directory_explains_only_failed_tasks(jobfit):
    killed = copy_task(jobfit, "run/work/3a/91c0de")
    completed = copy_task(jobfit, "run/work/4b/000001", exit_code=0, log="")
    (completed / ".command.trace").write_text(
        "nextflow.trace/v2\nrealtime=60000\n%cpu=2000\npeak_rss=1048576\n"
    )
    log = (SAMPLES / "nextflow.log").read_text().replace("/home/ada/study/work/3a/91c0de", "{}")
    first_lines = "".join(log.splitlines(keepends=True)[:5]).replace("137", "0")
    (jobfit.directory / "run/.nextflow.log").write_text(
        first_lines.replace("6401", "6400").replace("{}", str(completed))
        + log.replace("{}", str(killed))
    )
    for path in ("run", "run/.nextflow.log", "run/work"):
        assert explain_task(jobfit, path)["advice"]["directive"].startswith(NEXTFLOW_DIRECTIVE)
        job_by_state = {job["state"]: job for job in jobfit.run_json("jobs", path)}
        assert job_by_state.keys() == {"COMPLETED", "OUT_OF_MEMORY"}
        job = job_by_state["COMPLETED"]
        assert (job["peak_bytes"], job["cpu_seconds"], job["cores"]) == (GIB, 120, 4)


def test_nextflow_log_is_explained_without_its_work_directory(jobfit):
    explanation = explain_task(jobfit, SAMPLES / "nextflow.log")
    assert (explanation["verdict"], explanation["name"]) == ("out_of_memory", "READS:ALIGN")


@pytest.mark.parametrize(
    ("exit_code", "verdict"), [(137, "out_of_memory"), (140, "time_limit"), (1, "failed")]
)
def test_task_without_scheduler_message_is_classified_by_exit_code(jobfit, exit_code, verdict):
    explanation = explain_task(jobfit, copy_task(jobfit, "work/3a/91c0de77", exit_code, log=""))
    assert (explanation["job_id"], explanation["verdict"]) == ("3a/91c0de", verdict)


def test_cromwell_calls_are_found_below_the_executions_directory(jobfit):
    call = jobfit.directory / f"cromwell-executions/Germline/{RUN_UUID}/call-CallVariants"
    for shard in ("shard-0", "shard-1/attempt-2"):
        shutil.copytree(SAMPLES / "cromwell-call", call / shard / "execution")
    for path in ("cromwell-executions", "cromwell-executions/Germline", call):
        assert [job["cores"] for job in jobfit.run_json("jobs", path)] == [2, 2]


@pytest.mark.parametrize("encode", [lambda data: data.replace(b"\n", b"\r\n"), gzip.compress])
def test_saved_snakemake_log_gives_the_same_explanation(jobfit, encode):
    (jobfit.directory / "saved").write_bytes(encode((SAMPLES / "snakemake.log").read_bytes()))
    assert explain_task(jobfit, "saved") == explain_task(jobfit, SAMPLES / "snakemake.log")


def test_snakemake_jobs_keep_their_rule_names(jobfit):
    names = [job["name"] for job in jobfit.run_json("jobs", SAMPLES / "snakemake.sacct")]
    assert names == ["assemble", *["fastqc"] * 5]

    jobfit.install_fake_command("sbatch", "exit 1")
    jobfit.install_fake_command(
        "sacct",
        f"""case "$*" in
        *Comment*) echo '7|rule_assemble_wildcards_a|b' ;;
        *) echo 'JobID|User|State|ReqMem|NNodes|JobName'
           echo '7|{getpass.getuser()}|OUT_OF_MEMORY|1G|1|rna_{RUN_UUID}' ;;
        esac""",
    )
    explanation = explain_task(jobfit, "7")
    assert explanation["advice"]["directive"] == "resources: mem_mb=2148  # in rule assemble"


def test_benchmarks_are_named_by_rule_and_sized_without_an_ingest(jobfit):
    directory = jobfit.directory / "benchmarks/align"
    directory.mkdir(parents=True)
    for index in range(3):
        (directory / f"s{index}.tsv").write_text(
            f"s\th:m:s\tmax_rss\n60\t0:01:00\t{1000 + index}\n"
        )
    row = {"h:m:s": "0:01:00", "s": 60.0, "max_rss": 300.5, "max_vms": "NA", "threads": 2}
    row |= {"rule_name": "sort", "resources": {"mem_mb": 8000}}
    (directory.parent / "x.jsonl").write_text(f"{json.dumps(row, sort_keys=True)}\n" * 3)
    jobs = jobfit.run_json("jobs", "benchmarks")
    assert [job["name"] for job in jobs] == ["align"] * 3 + ["sort"] * 3
    assert (jobs[-1]["requested_bytes"], jobs[-1]["peak_bytes"]) == (8 * 10**9, 300.5 * MIB)
    profile = jobfit("suggest", "--for", "snakemake", "benchmarks").stdout
    align_mb, sort_mb = map(int, re.findall(r'mem_mb: "\[(\d+)', profile))
    assert 1100 < align_mb < 1400
    assert 330 < sort_mb < 420


def test_task_is_explained_by_its_own_error(jobfit):
    error = 'Exception in thread "main" java.lang.OutOfMemoryError: Java heap space\n'
    explanation = explain_task(jobfit, copy_task(jobfit, "work/3a/91c0de", 1, log=error))
    assert explanation["verdict"] == "program_memory_limit"


def test_task_shell_that_runs_inside_itself_is_one_job(jobfit):
    wrapper = ("run", "--quiet", "--name", "rna.ALIGN", "--")
    jobfit(*wrapper, "bash", "-c", '"$@" & wait', "bash", JOBFIT, *wrapper, "true")
    assert [job["name"] for job in jobfit.run_json("jobs")] == ["rna.ALIGN"]
