"""Interrupted or concurrent ingests never lose or duplicate a job, or corrupt the store."""

import json
import resource
import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.accounting import SACCT_HEADER, format_job, ingest_jobs, run_query, write_dump
from support.program import JOBFIT

INITIAL_JOB_COUNT, TOTAL_JOB_COUNT = 2000, 16000
COUNT_SQL = "SELECT count(*), count(DISTINCT job_id), count(coverage) FROM jobs"
DISCARD_OUTPUT = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


@pytest.fixture(scope="module")
def jobs():
    """Jobs whose IDs span eight block files of the store."""
    return [
        format_job(index % 8 * 1_000_000 + index, peak=f"{index + 1}K")
        for index in range(TOTAL_JOB_COUNT)
    ]


@pytest.fixture
def seeded_jobfit(jobfit, jobs):
    ingest_jobs(jobfit, *jobs[:INITIAL_JOB_COUNT])
    write_dump(jobfit.directory / "all.txt", *jobs)
    return jobfit


def count_stored_jobs(jobfit):
    [(row_count, distinct_count, _)] = run_query(jobfit, COUNT_SQL)
    assert row_count == distinct_count
    return row_count


def test_sigkill_at_any_point_leaves_store_consistent(seeded_jobfit):
    jobfit = seeded_jobfit
    jobfit("run", "--", "true")
    subprocess.run(["touch", "-d", "yesterday", *jobfit.store.glob("spool/*/*")], check=True)
    shutil.copytree(jobfit.store, snapshot := jobfit.directory / "before")

    def restore_and_start_ingest():
        shutil.rmtree(jobfit.store)
        shutil.copytree(snapshot, jobfit.store)
        return jobfit.start_process("ingest", "all.txt", **DISCARD_OUTPUT)

    process, start_time = restore_and_start_ingest(), time.monotonic()
    assert process.wait() == 0
    duration = time.monotonic() - start_time
    kill_count = 0
    for step in range(20):
        process = restore_and_start_ingest()
        time.sleep(duration * step / 19)
        process.kill()
        kill_count += process.wait() != 0
        assert INITIAL_JOB_COUNT < count_stored_jobs(jobfit) <= TOTAL_JOB_COUNT + 1
        jobfit("ingest", "all.txt")
        assert run_query(jobfit, COUNT_SQL) == [(TOTAL_JOB_COUNT + 1, TOTAL_JOB_COUNT + 1, 1)]
        assert not list(jobfit.store.rglob(".draft*"))
    assert kill_count > 0


@pytest.mark.parametrize("max_file_bytes", [0, 500, 3000])
def test_write_failure_leaves_store_unchanged(seeded_jobfit, max_file_bytes):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (max_file_bytes, max_file_bytes))

    assert (
        "cannot write"
        in seeded_jobfit("ingest", "all.txt", preexec_fn=limit_file_size, expected_status=1).stderr
    )
    assert count_stored_jobs(seeded_jobfit) == INITIAL_JOB_COUNT
    assert not list(seeded_jobfit.store.rglob(".*"))
    seeded_jobfit("ingest", "all.txt")
    assert count_stored_jobs(seeded_jobfit) == TOTAL_JOB_COUNT


def test_second_ingest_waits_for_first(jobfit, jobs):
    write_dump(jobfit.directory / "late.txt", *jobs[INITIAL_JOB_COUNT:])
    first = jobfit.start_process("ingest", "-", stdin=subprocess.PIPE, text=True, **DISCARD_OUTPUT)
    first.stdin.write(
        SACCT_HEADER + "".join(jobs[: 2 * INITIAL_JOB_COUNT])
    )  # Exceeds the pipe buffer.
    first.stdin.flush()
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    second = jobfit.start_process("ingest", "late.txt", "--json", **pipes)
    assert "waiting for another ingest" in second.stderr.readline()
    first.communicate()
    counts = json.loads(second.communicate()[0])
    assert (first.returncode, counts["new"], counts["skipped"]) == (
        0,
        TOTAL_JOB_COUNT - 2 * INITIAL_JOB_COUNT,
        INITIAL_JOB_COUNT,
    )
    assert count_stored_jobs(jobfit) == TOTAL_JOB_COUNT


def test_job_count_is_monotonic_during_concurrent_ingests(seeded_jobfit, jobs):
    def ingest_batches():
        for offset in range(INITIAL_JOB_COUNT, TOTAL_JOB_COUNT, 400):
            ingest_jobs(seeded_jobfit, *jobs[offset : offset + 400])

    observed_counts = [INITIAL_JOB_COUNT]
    with ThreadPoolExecutor() as pool:
        writer = pool.submit(ingest_batches)
        while not writer.done():
            observed_counts.append(count_stored_jobs(seeded_jobfit))
            observed_counts.append(seeded_jobfit.run_json("report")[0]["jobs"])
            assert len(seeded_jobfit.run_json("jobs", 1_000_001)) == 1
        writer.result()
    assert observed_counts == sorted(observed_counts)
    assert count_stored_jobs(seeded_jobfit) == TOTAL_JOB_COUNT


@pytest.mark.footprint
def test_thousand_concurrent_runs_are_stored_during_ingests(jobfit):
    script = """exec 3<&0
        for id in $(seq 1000); do (read -r _ <&3; SLURM_JOB_ID=$id exec "$0" run -- true) & done
        echo ready; wait"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(["sh", "-c", script, JOBFIT], env=jobfit.env, **pipes) as runs:
        runs.stdout.readline()
        runs.stdin.close()  # Unblocks all runs, on a store that does not exist yet.
        while runs.poll() is None:
            jobfit("ingest")
    jobfit("ingest")
    shutil.rmtree(jobfit.store / "spool")
    assert run_query(jobfit, COUNT_SQL + " WHERE state = 'COMPLETED'") == [(1000, 1000, 1000)]
