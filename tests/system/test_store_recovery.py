"""A missing or damaged file costs only its own rows, and derived files are rebuilt."""

import os
import random
import resource
import shutil
import socket
import subprocess
import time

import pytest
from support.accounting import (
    DAY,
    HOUR,
    START_OF_2026,
    format_job,
    generate_jobs,
    ingest_jobs,
    run_query,
    write_dump,
)
from support.program import ROOT

FIRST_BLOCK = "history/jobs/block=0/data.parquet"


def list_job_ids(jobfit):
    return [job_id for (job_id,) in run_query(jobfit, "SELECT job_id FROM jobs ORDER BY job_id")]


def backdate_spool_files(jobfit, age_seconds):
    for file in jobfit.store.glob("spool/*/*"):
        os.utime(file, (time.time() - age_seconds,) * 2)


def flip_bit(file, offset):
    content = bytearray(file.read_bytes())
    content[offset] ^= 1
    file.write_bytes(content)


def forbid_file_writes():
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))


def test_check_of_intact_store_changes_no_table_or_model(jobfit):
    ingest_jobs(jobfit, *generate_jobs(range(1, 300)))
    jobfit("run", "--", "true")
    jobfit("ingest")
    files = [*jobfit.store.rglob("*.parquet"), jobfit.store / "history/model"]
    contents = [file.read_bytes() for file in files]
    result = jobfit("store", "check")
    assert (result.stdout, result.stderr) == (
        "Verified 300 jobs, and rebuilt the derived files\n",
        "",
    )
    assert [file.read_bytes() for file in files] == contents


def test_check_quarantines_damaged_file_and_keeps_other_blocks(jobfit):
    ingest_jobs(jobfit, format_job(1), format_job(1_000_001))
    file = jobfit.store / FIRST_BLOCK
    file.write_bytes(damaged := file.read_bytes().replace(b"requested_bytes", b"requested_bytas"))
    assert "jobfit store check" in jobfit("jobs", 1, expected_status=1).stderr
    assert f"{file} was damaged" in jobfit("store", "check", expected_status=1).stderr
    [quarantined_file] = jobfit.store.glob("history/damaged/jobs-0.*.parquet")
    assert quarantined_file.read_bytes() == damaged
    assert list_job_ids(jobfit) == ["1000001"]
    assert jobfit("ingest", "dump.txt").stderr == ""
    assert list_job_ids(jobfit) == ["1", "1000001"]
    jobfit("store", "erase", "ann")
    assert not quarantined_file.exists()


def test_check_recovers_intact_row_groups(jobfit):
    row_group_size = 65536
    ingest_jobs(jobfit, *[format_job(job_id) for job_id in range(1, row_group_size + 11)])
    flip_bit(jobfit.store / FIRST_BLOCK, 4)  # In the first page of the first row group.
    jobfit("store", "check", expected_status=1)
    assert list_job_ids(jobfit) == [str(row_group_size + index) for index in range(1, 11)]


def test_check_recovers_rows_from_published_copies(jobfit):
    jobfit("store", "share")
    ingest_jobs(jobfit, format_job(1, user=61001), format_job(2, user=61002))
    expected = jobfit.run_json("jobs", 1, 2)
    (jobfit.store / FIRST_BLOCK).write_bytes(b"")
    jobfit("store", "check", expected_status=1)
    assert jobfit.run_json("jobs", 1, 2) == expected


def test_removed_job_file_is_joined_with_measurements_again(jobfit):
    jobfit("run", "--", "true", env={"SLURM_JOB_ID": "7"})
    jobfit("run", "--", "true", env={"SLURM_JOB_ID": "8"})
    backdate_spool_files(jobfit, 2 * HOUR)
    ingest_jobs(jobfit, format_job(7, start=int(time.time()) - 3, elapsed=3))
    expected = jobfit.run_json("jobs", 7, 8)
    (jobfit.store / FIRST_BLOCK).unlink()
    assert "data.parquet was missing" in jobfit("ingest", "dump.txt").stderr
    assert jobfit.run_json("jobs", 7, 8) == expected


def test_removed_job_file_is_queried_from_scheduler_again(jobfit):
    jobfit.write_config('site.scheduler = "slurm"')
    write_dump(jobfit.directory / "response", format_job(1, start=int(time.time()) - 3 * DAY))
    jobfit.install_fake_command("sacct", "cat response")
    jobfit("ingest", "--since", "30d")
    (jobfit.store / FIRST_BLOCK).unlink()
    jobfit("ingest")
    jobfit("ingest", "--since", "30d")
    assert list_job_ids(jobfit) == ["1"]


@pytest.mark.parametrize(
    "path", ["users/61001/jobs/block=0/data.parquet", "users/61001/model", "site-model"]
)
@pytest.mark.parametrize("damage", ["removed", "truncated", "flipped"])
def test_derived_file_is_rebuilt(jobfit, path, damage):
    jobfit("store", "share")
    ingest_jobs(jobfit, format_job(1, user=61001))
    file = jobfit.store / path
    expected = file.read_bytes()
    if damage == "removed":
        file.unlink()
    elif damage == "truncated":
        file.write_bytes(expected[:20])
    else:
        flip_bit(file, -20)
    jobfit(*(["store", "check"] if damage == "flipped" else ["ingest"]))
    assert file.read_bytes() == expected


@pytest.mark.parametrize("shuffle_seed", [1, 2])
def test_model_does_not_depend_on_ingest_order(jobfit, shuffle_seed):
    jobs = generate_jobs(range(1, 4001))
    ingest_jobs(jobfit, *jobs)
    expected = (jobfit.store / "history/model").read_bytes()
    env = {"JOBFIT_STORE": str(jobfit.directory / "shuffled")}
    # The final records replace these, which have the same times and another queue.
    ingest_jobs(jobfit, *[job.replace("|short|", "|long|") for job in jobs[-600:]], env=env)
    batches = [jobs[offset : offset + 500] for offset in range(0, len(jobs), 500)]
    random.Random(shuffle_seed).shuffle(batches)
    for batch in batches:
        ingest_jobs(jobfit, *batch, env=env)
    assert (jobfit.directory / "shuffled/history/model").read_bytes() == expected


def test_damaged_training_set_is_rebuilt_from_history(jobfit):
    jobs = generate_jobs(range(1, 101))
    jobfit("ingest", write_dump(jobfit.directory / "all", *jobs), "--store", "intact")
    ingest_jobs(jobfit, *jobs[:50])
    flip_bit(jobfit.store / "history/training-set", -5)
    ingest_jobs(jobfit, *jobs[50:])
    expected = (jobfit.directory / "intact/history/model").read_bytes()
    assert (jobfit.store / "history/model").read_bytes() == expected


def test_future_jobs_are_rejected(jobfit):
    future_jobs = [format_job(job_id, start=int(time.time()) + 2 * DAY) for job_id in (2, 3)]
    dump = write_dump(jobfit.directory / "dump", format_job(1), *future_jobs)
    result = jobfit("ingest", dump, expected_status=1)
    assert "2 dated more than a day ahead" in result.stdout
    assert "job 2 is dated" in result.stderr
    assert list_job_ids(jobfit) == ["1"]


def test_stored_future_jobs_are_reported_and_pruned(jobfit):
    shutil.copytree(ROOT / "tests/data/store-1-future", jobfit.store)
    assert "1 job dated more than" in jobfit("store", "check", expected_status=1).stderr
    assert jobfit("store", "prune", "--future").stdout == "Removed 1 job\n"
    assert list_job_ids(jobfit) == ["1"]
    jobfit("store", "check")


def test_quiet_ingest_reports_invalid_record_once(jobfit):
    jobfit("run", "--", "true")
    [record] = jobfit.store.glob("spool/*/*.json")
    record.write_bytes(b"")
    assert record.name in jobfit("ingest", "--quiet").stderr
    assert jobfit("ingest", "--quiet").stderr == ""
    backdate_spool_files(jobfit, 30 * DAY)
    assert record.name in jobfit("ingest").stderr
    assert not record.exists()


def test_erased_user_does_not_return_with_old_logs(jobfit):
    old_jobs = [format_job(1, user="annabel"), format_job(2, user="bob")]
    ingest_jobs(jobfit, *old_jobs)
    jobfit("store", "erase", "annabel")
    new_job = format_job(3, user="annabel", start=int(time.time()) + 5, elapsed=1)
    counts = jobfit.run_json("ingest", write_dump(jobfit.directory / "dump", *old_jobs, new_job))
    assert counts["skipped_because"]["of an erased user"] == 1
    assert list_job_ids(jobfit) == ["2", "3"]
    assert b"annabel" not in (jobfit.store / "history/erased-users").read_bytes()


def test_erase_reports_file_size_limit(jobfit):
    ingest_jobs(jobfit, format_job(1), format_job(2, user="bob"))
    result = jobfit("store", "erase", "ann", preexec_fn=forbid_file_writes, expected_status=1)
    assert "File too large" in result.stderr


def test_prune_removes_whole_files_without_free_space(jobfit):
    ingest_jobs(jobfit, format_job(1), format_job(1_000_001, start=START_OF_2026 + 9 * DAY))
    jobfit("run", "--", "true")
    arguments = ["store", "prune", "--before", "2026-01-05"]
    jobfit(*arguments, preexec_fn=forbid_file_writes, expected_status=1)
    assert not (jobfit.store / FIRST_BLOCK).exists()
    jobfit(*arguments)
    assert list_job_ids(jobfit)[0] == "1000001"


@pytest.mark.parametrize(
    ("holder", "expected_status"),
    [("local:other", 1), ("global:other", 0), (f"local:{socket.gethostname().split('.')[0]}", 0)],
)
def test_lock_of_host_with_local_locks_excludes_other_hosts(jobfit, holder, expected_status):
    ingest_jobs(jobfit, format_job(1))
    link = jobfit.store / "history/lock.holder"
    link.symlink_to(holder)
    result = jobfit("ingest", expected_status=expected_status)
    assert ("host other holds" in result.stderr) == link.is_symlink() == (expected_status == 1)


def test_erase_waits_for_mail_log_lock(jobfit):
    ingest_jobs(jobfit, format_job(1))
    log = jobfit.store / "history/digests"
    with (jobfit.store / "history/digests.lock").open("w") as lock:
        os.lockf(lock.fileno(), os.F_LOCK, 0)
        erase = jobfit.start_process("store", "erase", "ann", stdout=subprocess.DEVNULL)
        with pytest.raises(subprocess.TimeoutExpired):
            erase.wait(timeout=0.5)
        log.write_text("jobfit digests 1\n5 user ann\n6 user bob\n")
    assert erase.wait() == 0
    assert log.read_text() == "jobfit digests 1\n6 user bob\n"
