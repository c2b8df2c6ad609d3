import re

import pytest
from support.accounting import format_job, generate_jobs, ingest_jobs, run_query, write_dump
from support.program import ROOT


def test_jobs_view_matches_jobs_command(jobfit):
    dump = write_dump(jobfit.directory / "dump", *generate_jobs(range(1, 200)))
    jobfit("ingest", dump)
    stored_rows = jobfit.run_json("sql", "SELECT * FROM jobs")
    for listed_job, row in zip(jobfit.run_json("jobs", dump), stored_rows, strict=True):
        expected = listed_job | {"file": None, "line": None}
        assert {key: row[key] for key in listed_job} == pytest.approx(expected, abs=1.1e-4)


def test_every_column_is_documented(jobfit):
    documented = set(re.findall(r"`(\w+)`", (ROOT / "docs/sql.md").read_text()))
    for view in ("jobs", "measurements"):
        assert {row[0] for row in run_query(jobfit, f"DESCRIBE {view}")} - documented == set()


def test_column_types_and_empty_result_are_serialized(jobfit):
    sql = "SELECT 1, 1.5, 'a''b', NULL, true, [1, 2], sum(3), DATE '2026-01-02'; -- done"
    assert run_query(jobfit, sql) == [(1, 1.5, "a'b", None, True, "[1, 2]", 3, "2026-01-02")]
    assert jobfit("sql", "--csv", "-", input="SELECT job_id FROM jobs").stdout == "job_id\n"


@pytest.mark.parametrize(
    "sql",
    [
        "COPY jobs TO 'out.csv'",
        "SELECT 1; COPY jobs TO 'out.csv'",
        "DROP VIEW jobs",
        "SET enable_external_access = true",
        "ATTACH 'out.csv'",
        "SELECT * FROM read_text('dump.txt')",
        "SELECT error('late') FROM jobs",
        "SELEC",
    ],
)
def test_statements_other_than_store_reads_are_rejected(jobfit, sql):
    ingest_jobs(jobfit, format_job(1))
    result = jobfit("sql", "--csv", sql, expected_status=1)
    assert result.stdout == ""
    assert result.stderr.startswith("jobfit: ")
    assert not (jobfit.directory / "out.csv").exists()


def test_libraries_are_loaded_only_by_commands_that_need_them(jobfit):
    ingest_jobs(jobfit, format_job(1))

    def get_loaded_libraries(*arguments):
        loader_log = jobfit(*arguments, env={"LD_DEBUG": "files"}).stderr
        return {name for name in ("libduckdb", "libcurl") if name in loader_log}

    assert get_loaded_libraries("why", "1") == get_loaded_libraries("ingest", "dump.txt") == set()
    assert get_loaded_libraries("report") == {"libduckdb"}


@pytest.mark.parametrize("zone", ["America/Los_Angeles", "Asia/Tokyo"])
def test_times_are_compared_in_utc_in_any_local_zone(jobfit, zone):
    sql = "SELECT TIMESTAMP '2026-01-02 12:00:00' = TIMESTAMPTZ '2026-01-02 12:00:00+00' AS same"
    assert jobfit.run_json("sql", sql, env={"TZ": zone}) == [{"same": True}]
