"""Ingests update the tables that `hook table` wrote once."""

import shutil

from support.accounting import format_job, ingest_jobs


def test_ingest_updates_registered_tables_until_directory_is_removed(jobfit):
    tables = jobfit.directory / "tables"
    ingest_jobs(jobfit, format_job(1, user=61001))
    jobfit("hook", "table", "tables")
    ingest_jobs(jobfit, *[format_job(job_id, user=61002) for job_id in range(2, 40)])
    jobfit(
        "hook",
        "table",
        "expected",
        "--store",
        shutil.copytree(jobfit.store, tables.with_name("copy")),
    )
    assert (tables / "61002").read_text() == (jobfit.directory / "expected/61002").read_text()
    shutil.rmtree(tables)
    jobfit("ingest")
    assert not tables.exists()
