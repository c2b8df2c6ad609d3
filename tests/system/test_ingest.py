import gzip
import json
import os
import pty
import select
import shutil
import subprocess
import time

import pytest
from support.accounting import (
    DAY,
    HOUR,
    SACCT_HEADER,
    START_OF_2026,
    format_job,
    format_timestamp,
    ingest_jobs,
    run_query,
    write_dump,
)
from support.program import GIB, ROOT

JOB_ENV = {"SLURM_JOB_ID": "7", "SLURM_MEM_PER_NODE": "8192"}


def backdate_spool_records(jobfit, age_seconds=2 * HOUR):
    for record in jobfit.store.glob("spool/*/*.json"):
        os.utime(record, (time.time() - age_seconds,) * 2)


def test_repeated_and_overlapping_logs_store_each_job_once(jobfit):
    assert ingest_jobs(jobfit, format_job(1), format_job(2)) == (2, 0, 0)
    assert ingest_jobs(jobfit, format_job(1), format_job(2)) == (0, 0, 2)
    assert ingest_jobs(jobfit, format_job(2), format_job(3), format_job(3)) == (1, 0, 2)
    assert run_query(jobfit, "SELECT job_id FROM jobs") == [("1",), ("2",), ("3",)]
    assert (
        jobfit("ingest", "dump.txt").stdout == "0 new, 0 updated, 3 skipped\n  3 already stored\n"
    )
    assert jobfit.store.stat().st_mode & 0o777 == 0o700


def test_truncated_then_complete_log_gives_same_store(jobfit):
    complete_log = (
        SACCT_HEADER
        + format_job(11, peak="3G")
        + format_job(12, peak="1500M", state="OUT_OF_MEMORY")
    )
    (jobfit.directory / "complete").write_text(complete_log)
    jobfit("ingest", "complete", "--store", "clean")
    expected = jobfit.run_json("jobs", 11, 12, "--store", "clean")
    for length in range(len(SACCT_HEADER), len(complete_log), 13):
        shutil.rmtree(jobfit.store, ignore_errors=True)
        jobfit("ingest", "-", input=complete_log[:length], expected_status=None)
        jobfit("ingest", "complete")
        assert jobfit.run_json("jobs", 11, 12) == expected, complete_log[:length]


def test_running_job_is_updated_and_requeued_job_has_row_per_attempt(jobfit):
    ingest_jobs(jobfit, format_job(1, state="RUNNING", elapsed=60, peak=""))
    first, second = (
        format_job(1, state="NODE_FAIL"),
        format_job(1, start=START_OF_2026 + HOUR, peak="3G"),
    )
    assert ingest_jobs(jobfit, first, second) == (1, 1, 0)
    assert run_query(jobfit, "SELECT state, peak_bytes FROM jobs ORDER BY start_time") == [
        ("FAILED", 2 * GIB),
        ("COMPLETED", 3 * GIB),
    ]


def test_skips_and_errors_are_reported_and_valid_jobs_are_stored(jobfit):
    dump = write_dump(
        jobfit.directory / "dump", format_job(1), "2|cut|short\n", format_job(3, state="PENDING")
    )
    (jobfit.directory / "compressed.gz").write_bytes(
        gzip.compress((SACCT_HEADER + format_job(4)).encode())
    )
    result = jobfit("ingest", dump, "absent", "compressed.gz", expected_status=1)
    assert result.stdout == "2 new, 0 updated, 1 skipped\n  1 not started yet\n"
    assert "dump:4" in result.stderr
    assert "absent" in result.stderr


def test_invalid_utf8_name_leaves_store_readable(jobfit):
    (jobfit.directory / "dump").write_bytes(
        (SACCT_HEADER + format_job(1, name="caf\xe9")).encode("latin-1")
    )
    jobfit("ingest", "dump")
    assert run_query(jobfit, "SELECT name FROM jobs") == [("caf\ufffd",)]


def test_ambiguous_times_at_end_of_daylight_saving_are_resolved(jobfit):
    (jobfit.directory / "dump").write_text(
        "JobID|State|Start|End|Elapsed\n"
        "1|COMPLETED|2026-10-25T01:30:00|2026-10-25T02:30:00|02:00:00\n"
        "2|COMPLETED|2026-10-25T02:50:00|2026-10-25T02:10:00|00:20:00\n"
    )
    jobfit("ingest", "dump", env={"TZ": "Europe/Berlin"})
    assert run_query(jobfit, "SELECT start_time, end_time FROM jobs") == [
        ("2026-10-24T23:30:00Z", "2026-10-25T01:30:00Z"),
        ("2026-10-25T00:50:00Z", "2026-10-25T01:10:00Z"),
    ]


@pytest.mark.parametrize("run_first", [True, False])
def test_measurement_merges_with_scheduler_record(jobfit, run_first):
    record = format_job(7, start=int(time.time()) - 60, elapsed=600, peak="7G")
    if not run_first:
        ingest_jobs(jobfit, record)
    jobfit("run", "--json", "run.json", "--", "sleep", "0.1", env=JOB_ENV)
    measurement = json.loads((jobfit.directory / "run.json").read_text())
    backdate_spool_records(jobfit)
    jobfit("ingest")
    assert not list(jobfit.store.glob("spool/*/*.json"))
    ingest_jobs(jobfit, record)
    for source in ("7", "dump.txt"):
        [row] = jobfit.run_json("jobs", source)
        # The measurement covers 0.1 of 600 seconds, so the larger reported peak is selected.
        assert (row["coverage"], row["peak_bytes"]) == ("partial", 7 * GIB)
    [(stored_record,)] = run_query(jobfit, "SELECT record FROM measurements")
    assert json.loads(stored_record)["timeline"] == measurement["timeline"]
    assert jobfit.run_json("why", "7")[0]["verdict"] == "completed"


def test_spooled_runs_are_queryable_without_ingest(jobfit):
    ingest_jobs(jobfit, format_job(7, start=int(time.time()) - 60, elapsed=600), format_job(6))
    jobfit("run", "--", "true", env=JOB_ENV)
    jobfit("run", "--", "true")
    assert run_query(jobfit, "SELECT count(*), count(coverage) FROM jobs") == [(3, 2)]
    assert sum(row["jobs"] for row in jobfit.run_json("report")) == 3


def test_large_spool_is_compacted_by_read_command(jobfit):
    jobfit("run", "--", "true")
    [first_file] = jobfit.store.glob("spool/*/*.json")
    record = json.loads(first_file.read_text())
    for index in range(120):
        first_file.with_name(f"@{index}.json").write_text(json.dumps(record | {"id": f"r{index}"}))
    backdate_spool_records(jobfit)
    assert len(jobfit.run_json("jobs")) == 121
    assert not list(jobfit.store.glob("spool/*/*.json"))
    assert len(jobfit.run_json("jobs")) == 121


def test_readers_skip_only_the_spool_files_that_are_stored(jobfit):
    jobfit("run", "--", "true")
    [first_file] = jobfit.store.glob("spool/*/*.json")
    record = json.loads(first_file.read_text())
    first_file.unlink()

    def write_record(index, exit_code=0):
        fields = {"id": f"r{index}", "exit_code": exit_code}
        first_file.with_name(f"@{index}.json").write_text(json.dumps(record | fields))

    sql = "SELECT count(*), count(*) FILTER (exit_code = 10) FROM jobs"
    for index in range(40):
        write_record(index)
    jobfit("ingest")
    assert run_query(jobfit, sql) == [(40, 0)]
    write_record(0, exit_code=10)
    write_record(40)
    assert run_query(jobfit, sql) == [(41, 1)]

    # Without the tables, only the two files that changed are visible.
    for file in jobfit.store.glob("history/*/*/data.parquet"):
        file.unlink()
    assert run_query(jobfit, sql) == [(2, 1)]
    jobfit("store", "check", expected_status=1)
    assert run_query(jobfit, sql) == [(41, 1)]


def test_slow_ingest_shows_progress_only_on_terminal_and_not_if_quiet(jobfit):
    controller, terminal = pty.openpty()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    quiet_controller, quiet_terminal = pty.openpty()
    quiet, piped, shown = [
        jobfit.start_process("ingest", "-", "--store", *arguments, stderr=stderr, **pipes)
        for arguments, stderr in [
            (["quiet", "--quiet"], quiet_terminal),
            (["piped"], subprocess.PIPE),
            (["shown"], terminal),
        ]
    ]
    progress = b""
    while progress.count(b"Reading: 0 records") < 2 and select.select([controller], [], [], 60)[0]:
        progress += os.read(controller, 4096)
    dump = (SACCT_HEADER + format_job(1)).encode()
    counts = b"1 new, 0 updated, 0 skipped\n"
    assert quiet.communicate(dump) == (b"", None)
    assert piped.communicate(dump) == (counts, b"")
    assert shown.communicate(dump) == (counts, None)
    assert b"\r\x1b[KReading: 0 records" in progress
    assert not select.select([quiet_controller], [], [], 0)[0]
    for descriptor in (controller, terminal, quiet_controller, quiet_terminal):
        os.close(descriptor)


def test_scheduler_query_resumes_from_watermark(jobfit):
    def get_query_start():
        arguments = (jobfit.directory / "arguments").read_text().split()
        return arguments[arguments.index("--starttime") + 1]

    jobfit.write_config('site.scheduler = "slurm"')
    write_dump(jobfit.directory / "response", format_job(1))
    jobfit.install_fake_command("sacct", 'echo "$@" >arguments; cat response; exit "$FAIL"')
    jobfit("ingest", "--since", "2025-06-01", env={"FAIL": "1"}, expected_status=1)
    jobfit("ingest", "--since", "2025-06-01", env={"FAIL": "0"})
    assert get_query_start() == "2025-06-01T00:00:00"
    for since_arguments in (["--since", "2025-06-01"], []):
        (jobfit.directory / "arguments").unlink()
        jobfit("ingest", *since_arguments, env={"FAIL": "0"})
        assert (
            format_timestamp(time.time() - DAY) < get_query_start() < format_timestamp(time.time())
        )
    jobfit("ingest", "--since", "2025-01-01", env={"FAIL": "0"})
    assert get_query_start() == "2025-01-01T00:00:00"
    assert run_query(jobfit, "SELECT count(*) FROM jobs") == [(1,)]


def test_retention_prune_and_erase_remove_jobs(jobfit):
    age_days_by_job = {1: 500, 2: 50, 3: 5}
    jobs = [
        format_job(job_id, start=int(time.time()) - days * DAY)
        for job_id, days in age_days_by_job.items()
    ]
    ingest_jobs(jobfit, *jobs, format_job(4, start=int(time.time()) - DAY, user="bob"))
    jobfit.write_config("history.keep_days = 100")
    counts = jobfit.run_json("ingest", "dump.txt")
    assert (counts["expired"], counts["skipped_because"]["older than history.keep_days"]) == (1, 1)
    assert jobfit("store", "prune", "--before", "30d").stdout == "Removed 1 job\n"
    assert jobfit("store", "erase", "ann").stdout == "Removed 1 job\n"
    assert run_query(jobfit, "SELECT job_id FROM jobs") == [("4",)]
    assert "typo" in jobfit("store", "erase", "bob", "--store", "typo", expected_status=1).stderr


@pytest.mark.parametrize("command", ["ingest", "report", "jobs 1", "store erase ann"])
def test_newer_store_format_is_rejected(jobfit, command):
    ingest_jobs(jobfit, format_job(1))
    (jobfit.store / "format").write_text("jobfit store 99\n")
    assert "upgrade jobfit" in jobfit(*command.split(), expected_status=1).stderr


def test_corrupt_file_is_reported_and_not_modified(jobfit):
    ingest_jobs(jobfit, format_job(1))
    [file] = jobfit.store.glob("history/jobs/*/*")
    file.write_bytes(truncated_content := file.read_bytes()[:-20])
    for command in (["ingest", "dump.txt"], ["report"]):
        assert f"{file} is damaged" in jobfit(*command, expected_status=1).stderr
    assert file.read_bytes() == truncated_content


def test_format_1_store_is_readable_and_accepts_new_jobs(jobfit):
    shutil.copytree(ROOT / "tests/data/store-1", jobfit.store)
    jobs_sql = (
        "SELECT job_id, user, state, requested_bytes, reported_peak_bytes FROM jobs ORDER BY 1"
    )
    expected_rows = [
        ("1000001_4", "bob", "OUT_OF_MEMORY", GIB, GIB),
        ("7", "ann", "COMPLETED", 8 * GIB, 2 * GIB),
    ]
    assert run_query(jobfit, jobs_sql) == expected_rows
    assert jobfit.run_json("why", "1000001")[0]["verdict"] == "out_of_memory"
    assert ingest_jobs(jobfit, format_job(8)) == (1, 0, 0)
    assert run_query(jobfit, jobs_sql)[:2] == expected_rows
    [measured] = jobfit.run_json("jobs", "7")
    assert (measured["coverage"], measured["peak_bytes"]) == ("partial", 2 * GIB)
    [(peak_bytes, record)] = run_query(jobfit, "SELECT peak_bytes, record FROM measurements")
    assert peak_bytes == json.loads(record)["peak_bytes"] > 0


def test_corpus_ingest_is_idempotent(jobfit, shared_directory):
    for index, sample in enumerate(sorted((shared_directory / "corpus").glob("*/*"))):
        result = jobfit("jobs", "--json", sample, expected_status=None)
        started_jobs = [row for row in json.loads(result.stdout) if row["state"] != "PENDING"]
        arguments = ["ingest", sample, "--store", f"store{index}"]
        first_counts = jobfit.run_json(*arguments, expected_status=None)
        second_counts = jobfit.run_json(*arguments, expected_status=None)
        assert (
            len({row["job_id"] for row in started_jobs}) <= first_counts["new"] <= len(started_jobs)
        ), sample
        assert (second_counts["new"], second_counts["updated"]) == (0, 0), sample


@pytest.mark.parametrize(
    ("overrides", "expected_error"),
    [({"start": 9e9}, "more than a day ahead"), ({"host": "n[1-9999]"}, "more than one host")],
)
def test_invalid_record_is_reported_and_kept_in_spool(jobfit, overrides, expected_error):
    jobfit("run", "--", "true")
    [file] = jobfit.store.glob("spool/*/*.json")
    record = json.loads(file.read_text())
    file.write_text(json.dumps(record | overrides))
    assert expected_error in jobfit("ingest").stderr
    assert run_query(jobfit, "SELECT count(*) FROM jobs") == [(0,)]
    assert file.exists()


def test_unidentified_mpi_launches_are_not_merged(jobfit):
    for name in ("a", "b"):
        jobfit("run", "--name", name, "--", "true", env={"PMI_RANK": "0", "PMI_SIZE": "1"})
    assert run_query(jobfit, "SELECT name FROM jobs ORDER BY 1") == [("a",), ("b",)]


def test_reingest_in_another_time_zone_updates_rows(jobfit):
    runs = [format_job(1), format_job(1, start=START_OF_2026 + DAY)]
    ingest_jobs(jobfit, *runs)
    assert ingest_jobs(jobfit, *runs, env={"TZ": "JST-9"})[:2] == (0, 2)
    starts = run_query(jobfit, "SELECT hour(start_time) FROM jobs")
    assert starts == [(15,), (15,)]
