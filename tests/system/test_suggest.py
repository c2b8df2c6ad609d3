import csv
import json
import math
import subprocess
import sys

import pytest
from support.history import format_trace, ingest_history
from support.program import GIB, MIB, WORKLOADS

SCRIPT = "#!/bin/sh\n#SBATCH -J align\n#SBATCH --mem-per-cpu=32G\n./align\n"


def test_request_is_kept_without_history(jobfit):
    suggestion = jobfit.run_json("suggest", "-", input=SCRIPT)
    assert (suggestion["requested_bytes"], suggestion["basis"]) == (32 * GIB, "too_little_history")
    assert "too little history" in jobfit("suggest", "-", input=SCRIPT).stdout
    assert jobfit.run_json("suggest", "unknown-name")["requested_bytes"] is None
    assert not jobfit.store.exists()


def test_suggest_accepts_script_name_or_job_id(jobfit):
    ingest_history(jobfit)
    for subject in ("-", "align", "7"):
        suggestion = jobfit.run_json("suggest", subject, input=SCRIPT)
        assert GIB < suggestion["requested_bytes"] < 1.5 * GIB
        assert suggestion["retry_bytes"][0] > suggestion["limit_bytes"]
        assert suggestion["time_limit_seconds"] == 7200
    assert "#SBATCH --mem-per-cpu=" in jobfit("suggest", "-", input=SCRIPT).stdout
    assert "over_requested" in jobfit("lint", "-", input=SCRIPT, expected_status=None).stdout


def test_suggestion_scales_with_input_size(jobfit):
    ingest_history(jobfit, [(size * MIB, size * GIB) for size in (1, 2, 3, 4) * 5])
    for name in "ab":
        (jobfit.directory / name).write_bytes(bytes(MIB))
    suggestion = jobfit.run_json("suggest", "align", "--input", "a", "b")
    assert 2 * GIB < suggestion["requested_bytes"] < 3 * GIB
    assert "absent" in jobfit("suggest", "align", "--input", "absent", expected_status=1).stderr


def test_run_records_are_used_without_ingest(jobfit):
    (jobfit.directory / "data").write_bytes(bytes(1000))
    for _ in range(4):
        command = ("--", WORKLOADS, "steady", 64, 0.1)
        summary = jobfit(
            "run", "--name", "fit", "--input", "data", "--json", "out", *command
        ).stderr
    assert json.loads((jobfit.directory / "out").read_text())["input_bytes"] == 1000
    assert "The last 4 jobs of this name" in summary
    suggestion_before_ingest = jobfit.run_json("suggest", "fit")
    assert 64 * MIB < suggestion_before_ingest["requested_bytes"] < 256 * MIB
    jobfit("ingest")
    assert (
        suggestion_before_ingest["similar_jobs"]
        == jobfit.run_json("suggest", "fit")["similar_jobs"]
        == 4
    )


def test_ingest_rebuilds_corrupt_model_and_erase_removes_user_history(jobfit):
    ingest_history(jobfit, user="ada")
    (jobfit.store / "history/model").write_text("corrupt")
    assert "damaged" in jobfit("suggest", "align", expected_status=1).stderr
    ingest_history(jobfit, user="bob", first_job_id=100)
    assert jobfit.run_json("suggest", "align", "--user", "ada")["similar_jobs"] == 10
    jobfit("store", "erase", "ada")
    assert jobfit.run_json("suggest", "align", "--user", "ada")["similar_jobs"] == 0
    assert jobfit.run_json("suggest", "align", "--user", "bob")["similar_jobs"] == 10


def test_backtest_of_store_equals_backtest_of_trace(jobfit):
    text = format_trace([GIB + index % 7 * 100 * MIB for index in range(60)])
    jobfit("ingest", "-", input=text)
    (store_result,) = jobfit.run_json("backtest", "--by", "name")
    assert [store_result] == jobfit.run_json("backtest", "-", "--by", "name", input=text)
    assert store_result["jobs"] == 60
    used_gib_hours = store_result["used_gib_hours"]
    assert store_result["requested_wasted_gib_hours"] == pytest.approx(
        60 * 32 - used_gib_hours, abs=0.01
    )
    assert store_result["saved_gib_hours"] > 1600


def score_backtest(jobfit, trace_directory, name, policy):
    path, plan = trace_directory / f"{name}.csv.gz", jobfit.directory / "plan.csv"
    (backtest,) = jobfit.run_json("backtest", path, "--policy", policy, "--plan", plan)
    reference_score = json.loads(
        subprocess.check_output([sys.executable, trace_directory / "score.py", path, plan])
    )
    assert backtest["wasted_gib_hours"] == pytest.approx(
        reference_score["wasted_gib_hours"], rel=1e-3
    )
    return reference_score["wasted_gib_hours"], reference_score["first_attempt_failure_rate"]


@pytest.mark.parametrize(
    ("policy", "max_failure_rate", "max_waste_ratio"), [("safe", 0.02, 0.65), ("lean", 1, 0.7)]
)
def test_waste_is_below_published_baselines_on_real_traces(
    jobfit, shared_directory, policy, max_failure_rate, max_waste_ratio
):
    baseline_waste_by_trace = {}
    with (shared_directory / "traces/baselines.tsv").open() as file:
        for row in csv.DictReader(file, delimiter="\t"):
            if (
                row["decide_at"] == "submit"
                and float(row["first_attempt_failure_rate"]) <= max_failure_rate
            ):
                baseline_waste_by_trace.setdefault(row["trace"], []).append(
                    float(row["wasted_gib_hours"])
                )
    ratios = []
    for name, baseline_wastes in baseline_waste_by_trace.items():
        waste, failure_rate = score_backtest(jobfit, shared_directory / "traces", name, policy)
        assert failure_rate <= max_failure_rate, name
        ratios.append(waste / min(baseline_wastes))
    assert math.prod(ratios) ** (1 / len(ratios)) <= max_waste_ratio


@pytest.mark.parametrize(("decision_time", "max_waste_ratio"), [("submit", 0.75), ("start", 0.6)])
def test_take_over_beats_the_owners_requests_on_site_traces(
    jobfit, shared_directory, decision_time, max_waste_ratio
):
    trace_directory, plan = shared_directory / "traces", jobfit.directory / "plan.csv"
    ratios = []
    for name in ("iu-mason", "qiita", "uio-fox"):
        path = trace_directory / f"{name}.csv.gz"
        jobfit.run_json("backtest", path, "--decide-at", decision_time, "--plan", plan)
        score = json.loads(
            subprocess.check_output([sys.executable, trace_directory / "score_site.py", path, plan])
        )
        assert score["added_failure_rate"] <= 0.01, name
        assert score["added_failure_run_time_fraction"] <= 0.03, name
        assert score["waste_ratio"] < 1, name
        ratios.append(score["waste_ratio"])
    assert math.prod(ratios) ** (1 / 3) <= max_waste_ratio


def test_native_traces_match_their_csv_conversions(jobfit, shared_directory):
    def read_runs(name, min_elapsed_seconds=0):
        jobs = jobfit.run_json("jobs", shared_directory / "traces" / name)
        measured_jobs = (
            job
            for job in jobs
            if job["peak_bytes"] and job["elapsed_seconds"] >= min_elapsed_seconds
        )
        return sorted((job["peak_bytes"], max(job["elapsed_seconds"], 1)) for job in measured_jobs)

    # One conversion rounds durations up to 1 s, and the other drops jobs with a duration of 0.
    assert read_runs("native/nextflow-trace-iwd.csv") == read_runs("nf-iwd.csv.gz")
    assert read_runs("native/Sandia-Ross-2001-1.1-cln.swf.gz", 1) == read_runs("sandia-ross.csv.gz")
