"""`jobs`, `why` and `digest` on inputs that are large enough for several threads."""

import os
import time

import pytest
from support.program import GIB, ROOT

REPORT = "Subject:" + (ROOT / "tests/samples/lsf-report.out").read_text().split("Subject:")[1]
TRACE_HEADER = "job_id,user,name,start,end,requested_bytes,peak_bytes,state\n"


def use_one_cpu():
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})


def format_trace(job_ids):
    end = int(time.time()) - 3600
    return TRACE_HEADER + "".join(
        f"{job_id},u{job_id % 70},fit,{end - 36000},{end},{256 * GIB},{GIB + job_id * 2**20},"
        f"{'COMPLETED' if job_id % 41 else 'OUT_OF_MEMORY'}\n"
        for job_id in job_ids
    )


@pytest.mark.parametrize("is_directory", [False, True])
def test_many_files_keep_order_of_rows_and_errors(jobfit, is_directory):
    directory = jobfit.directory / "outputs"
    directory.mkdir()
    paths = [directory / f"{index:03}" for index in range(150)]
    expected_ids, expected_error_paths = [], []
    for index, path in enumerate(paths):
        if index % 60 == 30:  # A log, which is streamed.
            job_ids = range(index * 1000, index * 1000 + 300)
            path.write_text(format_trace(job_ids))
            expected_ids += map(str, job_ids)
            continue
        report = REPORT.replace("48213[7]", str(index + 1))
        if index % 25 == 0:
            report = report.replace("Started at ", "Started at the ")
            expected_error_paths.append(str(path))
        path.write_text(report)
        expected_ids.append(str(index + 1))

    result = jobfit("jobs", "--csv", *([directory] if is_directory else paths), expected_status=1)

    assert [line.split(",")[0] for line in result.stdout.splitlines()[1:]] == expected_ids
    assert [
        line.split(":")[1].strip() for line in result.stderr.splitlines()
    ] == expected_error_paths


@pytest.mark.parametrize(
    "arguments", [["why", "trace.csv"], ["jobs", "trace.csv", "--summary"], ["digest"]]
)
def test_output_is_independent_of_cpu_count(jobfit, arguments):
    (jobfit.directory / "trace.csv").write_text(format_trace(range(1, 1001)))
    jobfit("ingest", "trace.csv")
    arguments = [*arguments, "--since", "2000-01-01"] if arguments == ["digest"] else arguments
    output = jobfit(*arguments).stdout
    assert output.count("\n") > 70
    assert jobfit(*arguments, preexec_fn=use_one_cpu).stdout == output


def test_each_output_file_joins_its_own_job(jobfit):
    job_ids = ["7_1", "7_10", "7_2", "71", "9"]
    rows = "".join(f"{job_id}|FAILED|1:0|60|1G\n" for job_id in job_ids)
    (jobfit.directory / "log").write_text("JobID|State|ExitCode|ElapsedRaw|ReqMem\n" + rows)
    names = ["fit-7_1.err", "slurm-7_10.out", None, "v2-71.err", None]
    for name in filter(None, names):
        (jobfit.directory / name).write_text("MemoryError\n")

    results = jobfit.run_json("why", "log", *filter(None, names))

    assert [result["job_id"] for result in results] == job_ids
    assert [(result["program_error"] or {}).get("file") for result in results] == names


def test_several_ids_are_found_in_spool(jobfit):
    for job_id in ("5", "56", "6"):
        jobfit("run", "--", "true", env={"SLURM_JOB_ID": job_id})
    assert [job["job_id"] for job in jobfit.run_json("jobs", "5", "6")] == ["5", "6"]
