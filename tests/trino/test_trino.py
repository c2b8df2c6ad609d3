"""DuckDB and Trino return the same results from the same files."""

import json

import pytest
from support.accounting import format_job, generate_jobs, ingest_jobs, run_query
from support.program import Jobfit


def configure_trino(jobfit, settings):
    jobfit.write_config("".join(f'trino.{key} = "{value}"\n' for key, value in settings.items()))


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    jobfit = Jobfit(tmp_path_factory.mktemp("site"))
    jobfit.env["TZ"] = "Europe/Berlin"
    ingest_jobs(jobfit, *generate_jobs(range(995_000, 1_003_000)))
    jobfit("run", "--", "true", env={"SLURM_JOB_ID": "5"})
    (jobfit.directory / "teams").write_text("u1, Science/Physics\naccount:lab2, Science/Biology\n")
    return jobfit


def run_on_both_engines(site, trino, *arguments):
    outputs = []
    for settings in ({}, trino):
        configure_trino(site, settings)
        outputs.append(site(*arguments).stdout)
    return outputs


def assert_same_rows(outputs):
    duckdb_result, trino_result = map(json.loads, outputs)
    assert duckdb_result
    assert trino_result == [pytest.approx(row, rel=1e-8, abs=1e-12) for row in duckdb_result]


@pytest.mark.parametrize(
    "arguments",
    [
        "--by user",
        "--by name --per day",
        "--by host --per month --compare",
        "--org teams --since 2026-03-01 --until 2026-04-01 --compare --queue long",
        "--changes --until 2026-05-01",
    ],
)
def test_json_reports_match_duckdb(site, trino, arguments):
    assert_same_rows(run_on_both_engines(site, trino, "report", "--json", *arguments.split()))


def test_text_report_matches_duckdb(site, trino):
    duckdb_result, trino_result = run_on_both_engines(
        site, trino, "report", "--until", "2026-05-01"
    )
    assert "#SBATCH" in duckdb_result
    assert trino_result == duckdb_result


@pytest.mark.parametrize("view", ["jobs", "measurements"])
def test_views_match_duckdb(site, trino, view):
    sql = f"-- Leading comment\nSELECT * FROM {view} ORDER BY job_id;"
    assert_same_rows(run_on_both_engines(site, trino, "sql", "--json", sql))


def test_partitions_are_updated_after_ingest_and_erase(site, trino):
    configure_trino(site, trino)
    assert run_query(site, "SELECT count(*) FROM system.runtime.nodes") == [(1,)]
    count_sql = """SELECT count(*) FROM jobs WHERE "user" = 'new'"""
    ingest_jobs(site, format_job(7_000_000, user="new"), format_job(999, user="new"))
    assert run_query(site, count_sql) == [(2,)]
    site("store", "erase", "new")
    assert run_query(site, count_sql) == [(0,)]


def test_invalid_queries_and_credentials_are_rejected(site, trino):
    def get_error(sql, *arguments, **overrides):
        configure_trino(site, {key: value for key, value in (trino | overrides).items() if value})
        return site("sql", sql, *arguments, expected_status=1).stderr

    assert "nosuch" in get_error("SELECT nosuch FROM jobs")
    assert "single read-only query" in get_error("/* select */ DROP VIEW jobs")
    assert "mismatched input" in get_error("SELECT 1; DROP VIEW jobs")
    (site.directory / "other").mkdir()
    assert "holds another store" in get_error("SELECT 1", "--store", "other")
    assert "status 401" in get_error("SELECT 1", password_file=site.directory / "teams")
    assert "certificate" in get_error("SELECT 1", ca_file=None)
