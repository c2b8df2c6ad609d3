"""A shared store, accessed by real processes under three UIDs that have no passwd entry."""

import json
import os
import shutil
import time
from functools import partial

import pytest
from support.accounting import format_job, run_query, write_dump
from support.program import GIB
from support.shared_store import (
    ANN,
    BOB,
    OWNER,
    create_shared_site,
)

NOW = int(time.time())
format_recent_job = partial(format_job, start=NOW - 60)


@pytest.fixture
def site():
    with create_shared_site() as site:
        site.ingest_jobs(
            format_recent_job(1, user=ANN),
            format_recent_job(2, user=BOB),
            format_recent_job(3, user="gone"),
        )
        yield site


def test_users_see_only_their_jobs_and_owner_sees_all(site):
    site(ANN, "run", "--", "true", env={"SLURM_JOB_ID": "1"})
    site(BOB, "run", "--", "true", env={"SLURM_JOB_ID": "9"})
    for _ in ("from the spool", "from history"):
        assert [(row["job_id"], row["coverage"]) for row in site.run_json(ANN, "jobs")] == [
            ("1", "partial")
        ]
        assert [(row["user"], row["jobs"]) for row in site.run_json(BOB, "report")] == [
            (str(BOB), 2)
        ]
        assert site.run_json(BOB, "why", "2")[0]["verdict"] == "completed"
        assert "cannot find job 2" in site(ANN, "why", "2", expected_status=1).stderr
        assert site.run_json(ANN, "jobs", "--user", BOB) == []
        for record in site.store.glob("spool/*/*.json"):
            os.utime(record, (0, 0))
        site(OWNER, "ingest")
        assert not list(site.store.glob("spool/*/*.json"))
    assert site.list_job_ids(OWNER) == site.list_job_ids(0) == ["1", "2", "3", "9"]


def test_root_hook_reviews_a_job_with_its_owners_ids(site):
    arguments = ["--scheduler", "slurm", "--user", "nobody", "--", "--mem=1G", "--wrap", "true"]
    result = site.jobfit("hook", "options", *arguments)
    assert (result.stdout.splitlines()[-1], result.stderr) == ("accept", "")


def test_user_note_cannot_overwrite_or_claim_scheduler_record(site):
    site.ingest_jobs(format_recent_job(4, user=""))
    site(ANN, "run", "--", "true")
    for job_id in (1, 4):
        note = {"jobfit_note": 1, "scheduler": "slurm", "job_id": str(job_id), "account": "other"}
        note |= {"start": NOW - 60, "end": NOW, "reported_peak_bytes": 2**40, "cores": 1}
        file = site.store / f"spool/{ANN}/{job_id}@ended.note"
        file.write_text(json.dumps(note))
        os.chown(file, ANN, -1)
    site(OWNER, "ingest")
    sql = "SELECT job_id, user, cores, reported_peak_bytes FROM jobs WHERE account = 'lab'"
    rows = run_query(site.jobfit, sql + " AND job_id IN ('1', '4') ORDER BY 1")
    assert rows == [("1", str(ANN), 2, 2**31), ("4", None, 2, 2**31)]


def write_record(site, uid, job_id, **fields):
    """Write a record of `run` into the spool directory of `uid`, with `fields` replaced."""
    site(uid, "run", "--", "true", env={"SLURM_JOB_ID": str(job_id)})
    [file] = site.store.glob(f"spool/{uid}/{job_id}@*.json")
    record = json.loads(file.read_text()) | {"coverage": "complete", "user": str(ANN)} | fields
    file.write_text(json.dumps(record))


def test_site_totals_ignore_records_that_users_can_write(site):
    site.ingest_jobs(format_recent_job(4, user=ANN, peak=""))
    expected_rows = site.run_json(OWNER, "report")
    for job_id in (1, 9):
        write_record(site, ANN, job_id, peak_bytes=7 * GIB, elapsed_seconds=3600, by_agent=True)
    note = {"jobfit_note": 1, "scheduler": "slurm", "job_id": "4", "reported_peak_bytes": 7 * GIB}
    file = site.store / f"spool/{ANN}/4@ended.note"
    file.write_text(json.dumps(note | {"start": NOW - 60, "end": NOW}))
    os.chown(file, ANN, -1)
    site(OWNER, "ingest")

    for row in expected_rows:
        row["unverified_jobs"] = int(row["user"] == str(ANN))
    assert site.run_json(OWNER, "report") == expected_rows
    assert "The totals omit 1 job" in " ".join(site(OWNER, "report").stdout.split())
    [own_row] = site.run_json(ANN, "report")
    assert (own_row["jobs"], own_row["used_gib_hours"]) == (3, 21)
    sql = "SELECT job_id, peak_author FROM jobs WHERE job_id < '5' ORDER BY 1"
    authors = [author for _, author in run_query(site.jobfit, sql)]
    assert authors == ["user", "scheduler", "scheduler", "user"]


def test_site_totals_use_the_copy_of_the_agent(site):
    agent_fields = {"id": "agent-1", "by_agent": True, "elapsed_seconds": 3600}
    write_record(site, OWNER, 1, peak_bytes=5 * GIB, **agent_fields)
    write_record(site, ANN, 1, peak_bytes=7 * GIB, **agent_fields)
    site(OWNER, "ingest")
    [row] = site.run_json(OWNER, "report", "--user", ANN)
    assert row["used_gib_hours"] == 5
    assert run_query(site.jobfit, "SELECT peak_author FROM jobs WHERE job_id = '1'") == [("agent",)]


def test_users_cannot_read_modify_or_delete_files_of_others(site):
    site(ANN, "run", "--", "true")
    private_directories = [
        site.store / name for name in ("history", f"users/{ANN}", f"spool/{ANN}")
    ]
    files = [
        path for directory in private_directories for path in directory.rglob("*") if path.is_file()
    ]
    assert len(files) >= 4
    for file in files:
        assert not site.try_shell_command(BOB, f"cat {file} || echo >>{file} || rm -f {file}"), file
    for directory in private_directories:
        assert not site.try_shell_command(
            BOB, f"ls {directory} || echo >{directory}/new || rm -rf {directory}"
        ), directory
    assert all(file.exists() for file in files)
    [published_file] = site.store.glob(f"users/{BOB}/jobs/*/*")
    assert site.try_shell_command(BOB, f"cat {published_file} >/dev/null")
    assert not site.try_shell_command(BOB, f"echo >>{published_file} || rm -f {published_file}")
    for uid in (BOB, 0):
        assert "only its owner" in site(uid, "store", "erase", ANN, expected_status=1).stderr


def test_record_is_attributed_to_file_owner_not_user_field(site):
    site(BOB, "run", "--", "true", env={"SLURM_JOB_ID": "1"})
    [record] = site.store.glob(f"spool/{BOB}/*.json")
    record.write_text(json.dumps(json.loads(record.read_text()) | {"user": str(ANN)}))
    site(OWNER, "ingest")
    assert [row["coverage"] for row in site.run_json(ANN, "jobs", "1")] == [None]
    rows = site.run_json(OWNER, "jobs", "1")
    assert {row["user"]: row["peak_source"] for row in rows} == {
        str(ANN): "reported",
        str(BOB): "measured",
    }


def test_symlinks_fifos_and_invalid_files_in_spool_are_skipped(site):
    site(ANN, "run", "--", "true", env={"SLURM_JOB_ID": "8"})
    site(BOB, "run", "--", "true", env={"SLURM_JOB_ID": "9"})
    [private_record], directory = (
        site.store.glob(f"spool/{ANN}/*.json"),
        site.store / f"spool/{BOB}",
    )
    (directory / "link.json").symlink_to(private_record)
    os.mkfifo(directory / "pipe.json")
    assert site.try_shell_command(BOB, f"echo nonsense >{directory}/junk.json")
    assert len(site(OWNER, "ingest").stderr.splitlines()) == 3
    assert site.list_job_ids(BOB) == ["2", "9"]


def test_misowned_spool_directory_is_unused_and_quarantined(site):
    misowned_directory = site.store / f"spool/{ANN}"
    misowned_directory.mkdir()
    misowned_directory.chmod(0o777)
    os.chown(misowned_directory, BOB, -1)
    site(ANN, "run", "--", "true", env={"SLURM_JOB_ID": "7"})
    assert not list(misowned_directory.iterdir())
    assert site.list_job_ids(ANN) == ["1", "7"]
    assert f"was made by {BOB}" in site(OWNER, "ingest").stderr
    site(ANN, "run", "--", "true", env={"SLURM_JOB_ID": "8"})
    assert site.list_job_ids(ANN) == ["1", "7", "8"]
    site(OWNER, "store", "erase", ANN)
    assert not list(site.store.glob("spool/*/*.json"))


def test_failed_publishing_is_retried_on_next_ingest(site):
    read_only_directory = site.store / f"users/{ANN}/jobs/block=0"
    read_only_directory.chmod(0o555)
    dump = write_dump(
        site.jobfit.directory / "dump",
        format_recent_job(4, user=ANN),
        format_recent_job(5, user=BOB),
    )
    site(OWNER, "ingest", dump, expected_status=1)
    read_only_directory.chmod(0o755)
    site(OWNER, "ingest")
    assert (site.list_job_ids(ANN), site.list_job_ids(BOB)) == (["1", "4"], ["2", "5"])


def test_prune_and_erase_apply_to_per_user_copies(site):
    site.ingest_jobs(format_job(4, user=BOB, start=NOW - 10**7))
    site(ANN, "run", "--", "true")
    site(OWNER, "store", "prune", "--before", "30d")
    site(OWNER, "store", "erase", ANN)
    assert (site.list_job_ids(ANN), site.list_job_ids(BOB), site.list_job_ids(OWNER)) == (
        [],
        ["2"],
        ["2", "3"],
    )


def test_erase_removes_spool_subdirectories(site):
    site(ANN, "run", "--", "true")
    subdirectory = site.store / f"spool/{ANN}/old"
    assert site.try_shell_command(ANN, f"/bin/mkdir {subdirectory} && echo >{subdirectory}/file")
    site(OWNER, "store", "erase", ANN)
    assert not list(subdirectory.parent.iterdir())


def test_erase_removes_login_without_account(site):
    site.ingest_jobs(format_job(50, user="departed"))
    site(OWNER, "store", "erase", "departed")
    files = [file for file in site.store.rglob("*") if file.is_file()]
    assert not [file for file in files if b"departed" in file.read_bytes()]


def test_erase_reports_inaccessible_spool_after_removing_jobs(site):
    site(ANN, "run", "--", "true")
    (site.store / f"spool/{ANN}").chmod(0o700)
    site(OWNER, "store", "erase", BOB)
    result = site(OWNER, "store", "erase", ANN, expected_status=1)
    assert f"spool/{ANN}: Permission denied" in result.stderr
    assert site.list_job_ids(OWNER) == ["3"]


def test_user_and_owner_get_same_suggestion_after_jobs_of_others(site):
    site.ingest_jobs(*[format_recent_job(job_id, user=ANN) for job_id in range(10, 14)])
    site.ingest_jobs(
        *[format_job(job_id, user=BOB, peak="7G", start=NOW) for job_id in range(100, 700)]
    )
    arguments = ["suggest", "align", "--user", ANN]
    assert site.run_json(ANN, *arguments) == site.run_json(OWNER, *arguments)


def test_jobs_of_new_account_are_published_by_next_ingest(site):
    # The state after an ingest at which ANN's login had no account.
    assert (site.store / "history/unresolved-logins").read_text() == "gone"
    (site.store / "history/unresolved-logins").write_text(f"gone\n{ANN}")
    (site.store / "history/manifest").unlink()
    shutil.rmtree(site.store / f"users/{ANN}")
    site(OWNER, "ingest")
    assert site.list_job_ids(ANN) == ["1"]
    assert (site.store / f"users/{ANN}/model").exists()
    assert (site.store / "history/unresolved-logins").read_text() == "gone"


def test_root_cannot_take_over_personal_store(site):
    store = site.jobfit.directory / "personal"
    store.mkdir()
    os.chown(store, ANN, -1)
    site(ANN, "run", "--", "true", env={"JOBFIT_STORE": str(store)})
    assert "only its owner" in site(0, "ingest", "--store", store, expected_status=1).stderr
    assert not (store / "history").exists()


def test_unwritable_ancestor_of_store_is_reported_as_permission_error(site):
    result = site(ANN, "run", "--", "true", env={"JOBFIT_STORE": ""})
    assert "Permission denied" in result.stderr


def test_users_see_only_the_advice_about_their_jobs(site):
    lines = [
        f"{NOW} manager max\t"
        + json.dumps([{"time": NOW, "user": str(uid)} for uid in (ANN, BOB)]),
        f"{NOW} user {BOB}",
    ]
    log = site.store / "history/digests"
    log.write_text("\n".join(["jobfit digests 1", *lines, ""]))
    os.chown(log, OWNER, -1)
    site(OWNER, "ingest")

    def list_advised_users(uid):
        rows = site.run_json(uid, "sql", 'SELECT "user" FROM advice ORDER BY 1')
        return [int(row["user"]) for row in rows]

    assert list_advised_users(OWNER) == [ANN, BOB, BOB]
    assert list_advised_users(ANN) == [ANN]
    assert not site.try_shell_command(ANN, f"cat {site.store}/users/{BOB}/advice/*/data.parquet")
    site(OWNER, "store", "erase", BOB)
    assert list_advised_users(OWNER) == [ANN] and list_advised_users(BOB) == []
