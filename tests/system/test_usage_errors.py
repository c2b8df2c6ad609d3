"""Common usage errors are rejected or tolerated, and never lose or duplicate a job."""

import pytest
from support.accounting import DAY, START_OF_2026, format_job, ingest_jobs, run_query
from support.history import TRACE_HEADER, format_trace, ingest_history
from support.program import GIB


@pytest.mark.parametrize("cutoff", ["6M", "6m", "2207-01-01"])
def test_prune_rejects_cutoff_that_would_remove_all_jobs(jobfit, cutoff):
    ingest_jobs(jobfit, format_job(1))
    jobfit("store", "prune", "--before", cutoff, expected_status=2)
    assert run_query(jobfit, "SELECT count(*) FROM jobs") == [(1,)]


@pytest.mark.parametrize(
    "command", [["report"], ["sql", "SELECT 1"], ["digest"], ["jobs"], ["why"], ["suggest", "a"]]
)
def test_nonexistent_store_path_is_an_error(jobfit, command):
    assert "cannot open the store" in jobfit(*command, "--store", "nope", expected_status=1).stderr


@pytest.mark.parametrize(
    "command", [["report"], ["jobs"], ["why"], ["suggest", "a"], ["submit", "a"], ["resize"]]
)
def test_invalid_node_sizes_are_an_error(jobfit, command):
    jobfit.write_config("nodes.sizes = ['256G']")
    assert "nodes.sizes: " in jobfit(*command, expected_status=1).stderr


def test_tilde_expands_to_home_directory(jobfit):
    jobfit("ingest", "--store=~/mine", "-", input=format_trace([GIB], user="ann"))
    (jobfit.directory / "org.csv").write_text("ann, Science\n")
    jobfit.write_config("report.org = '~/org.csv'")
    assert jobfit.run_json("report", "--store", "mine", "--by", "org")[0]["org"] == "Science"


@pytest.mark.parametrize(
    "text",
    [
        "ann, Science / Physics  # since May\n",
        "ann: Science/Physics\n",
        "user,unit\nbob,Arts\n\nuser,department\nann,Science,Physics\n",
    ],
)
def test_mapping_file_accepts_syntax_variants(jobfit, text):
    ingest_jobs(jobfit, format_job(1))
    (jobfit.directory / "org").write_text(text)
    units = [row["org"] for row in jobfit.run_json("report", "--org", "org")]
    assert units == ["Science", "Science/Physics"]


def test_mapping_file_that_matches_no_job_gives_warning(jobfit):
    ingest_jobs(jobfit, format_job(1))
    (jobfit.directory / "org").write_text("Science, ann\n")
    assert "matches no job" in jobfit("report", "--org", "org").stderr


@pytest.mark.parametrize(
    ("setting", "expected_error"),
    [
        ("mail.least_waste_share = 50", "from 0 to 1"),
        ("hook.timeout_seconds = inf", "finite"),
        ("mail.addresses = ['a: b@c']", "name = value"),
    ],
)
def test_invalid_setting_value_is_rejected(jobfit, setting, expected_error):
    jobfit.write_config(setting)
    assert expected_error in jobfit("digest", expected_status=1).stderr


def test_conflicting_output_formats_are_rejected(jobfit):
    assert "--csv" in jobfit("report", "--json", "--csv", expected_status=2).stderr


def test_trace_with_corrected_dates_is_stored_once(jobfit):
    row = TRACE_HEADER + "1,ann,a,,{} 10:00,{} 12:00,1,,200,100,COMPLETED\n"
    jobfit("ingest", "-", input=row.format("02/01/2027", "02/01/2027"), expected_status=1)
    jobfit("ingest", "-", input=row.format("2027-01-02", "2027-01-02"))
    assert run_query(jobfit, "SELECT elapsed_seconds FROM jobs") == [(7200,)]


def test_backtest_deduplicates_overlapping_logs(jobfit):
    (jobfit.directory / "a").write_text(format_trace([GIB] * 10))
    (jobfit.directory / "b").write_text(format_trace([GIB] * 15))
    assert jobfit.run_json("backtest", "a", "b") == jobfit.run_json("backtest", "b")


def test_missing_script_is_not_treated_as_job_name(jobfit):
    ingest_history(jobfit)
    assert "no script job.sh" in jobfit("suggest", "job.sh", expected_status=1).stderr


def test_job_id_lookup_is_restricted_to_user_option(jobfit):
    ingest_history(jobfit, user="ann")
    assert "bob has no job 1" in jobfit("suggest", "1", "--user", "bob", expected_status=1).stderr


def test_changes_window_ends_at_last_selected_job(jobfit):
    old_jobs = [
        format_job(job_id, name=f"{job_id}_map", start=START_OF_2026 + job_id * DAY)
        for job_id in (1, 2, 3)
    ]
    ingest_jobs(jobfit, *old_jobs, format_job(9, user="bob", start=START_OF_2026 + 300 * DAY))
    period = ["--user", "ann", "--since", "2026-01-01", "--until", "2028-01-01"]
    assert [row["name"] for row in jobfit.run_json("report", "--changes", *period)] == ["*_map"]
    jobfit("report", "--user", "ann", "--html", "page")
    assert "*_map" in (jobfit.directory / "page").read_text()


def test_input_size_counts_symlinked_directories_once(jobfit):
    for name in ("input", "reference"):
        (jobfit.directory / name).mkdir()
    (jobfit.directory / "reference/genome").write_bytes(b"a" * 5000)
    (jobfit.directory / "input/link").symlink_to("../reference")
    (jobfit.directory / "input/loop").symlink_to(".")
    jobfit("run", "--input", "input", "--", "true")
    assert run_query(jobfit, "SELECT input_bytes FROM jobs") == [(5000,)]


def test_hash_in_unit_name_is_not_a_comment(jobfit):
    ingest_jobs(jobfit, format_job(1))
    (jobfit.directory / "org").write_text("ann, Lab #2\n")
    assert [row["org"] for row in jobfit.run_json("report", "--org", "org")] == ["Lab #2"]


def test_summary_takes_top_and_rejects_sort(jobfit):
    ingest_jobs(jobfit, format_job(1, name="a"), format_job(2, name="b"), format_job(3, name="b"))
    [row] = jobfit.run_json("jobs", "dump.txt", "--summary", "--top", 1)
    assert row["name"] == "b"
    assert "--sort" in jobfit("jobs", "--summary", "--sort", "waste", expected_status=2).stderr
