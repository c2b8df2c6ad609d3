"""Compares other sites' logs with model-labelled values, and the lab's formats with each other."""

import csv
import functools
import math

import pytest
from support.program import SHARED_DIRECTORY

LABELS_FILE = SHARED_DIRECTORY / "corpus/expected.tsv"


def load_label_parameters():
    if not LABELS_FILE.exists():
        return [pytest.param(None, id="absent")]
    with LABELS_FILE.open() as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    files = sorted({row["file"] for row in rows})
    return [pytest.param([row for row in rows if row["file"] == name], id=name) for name in files]


@pytest.mark.parametrize("rows", load_label_parameters())
def test_parsed_jobs_match_labels(jobfit, shared_directory, rows):
    jobs = jobfit.run_json("jobs", shared_directory / "corpus" / rows[0]["file"])
    for row in rows:
        attempts = [job for job in jobs if row["job_id"] in ("", job["job_id"])]
        assert attempts and (row["job_id"] or len(jobs) == 1), jobs
        job = attempts[-1]
        for size_key in ("requested_bytes", "peak_bytes"):
            assert not row[size_key] or job[size_key] == pytest.approx(
                int(row[size_key]), rel=1e-3
            ), size_key
        assert row["state"] in ("", job["state"])
        assert row["cores"] in ("", str(job["cores"]))
        if row["elapsed_seconds"]:
            assert math.floor(job["elapsed_seconds"]) == int(row["elapsed_seconds"])


def test_all_corpus_files_parse_without_errors(jobfit, shared_directory):
    files = list((shared_directory / "corpus").glob("*/*"))
    assert len(files) > 50
    jobfit("jobs", "--json", *files)


@pytest.mark.parametrize("site", ["slurm-cgroup-v1", "slurm-cgroup-v2", "slurm-linux-v2"])
def test_slurm_formats_agree_on_lab_jobs(jobfit, shared_directory, site):
    @functools.cache
    def read_jobs(name):
        return {
            job["job_id"]: job
            for job in jobfit.run_json("jobs", shared_directory / "lab/captures" / site / name)
        }

    reference_jobs = read_jobs("sacct-wide.txt")
    assert len(reference_jobs) >= 19
    for name, keys in {
        "sacct-table.txt": "state requested_bytes peak_bytes elapsed_seconds exit_code",
        "sacct.json": "state requested_bytes peak_bytes elapsed_seconds cores start_time user",
        "scontrol-show-job.txt": "state requested_bytes elapsed_seconds cores end_time name",
        "seff.txt": "state requested_bytes peak_bytes elapsed_seconds cores user",
    }.items():
        for job_id, job in read_jobs(name).items():
            for key in keys.split():
                assert job[key] == pytest.approx(reference_jobs[job_id][key], rel=0.01), (
                    name,
                    job_id,
                    key,
                )


def test_grid_engine_formats_agree_on_lab_jobs(jobfit, shared_directory):
    directory = shared_directory / "lab/captures/gridengine"
    from_file = jobfit.run_json("jobs", directory / "accounting")
    from_qacct = jobfit.run_json("jobs", directory / "qacct-j.txt")
    assert len(from_file) == 15
    for file_job, qacct_job in zip(from_file, from_qacct, strict=True):
        for key in ["job_id", "state", "requested_bytes", "peak_bytes", "start_time", "exit_code"]:
            assert file_job[key] == pytest.approx(qacct_job[key], rel=1e-3), key
    killed_states = {
        job["name"]: job["state"]
        for job in from_file
        if job["state"] not in ("COMPLETED", "FAILED")
    }
    assert killed_states == {"timeout": "TIMEOUT", "fork": "OUT_OF_MEMORY"}
