"""`jobfit jobs` on files, directories, pipes and scheduler commands."""

import csv
import gzip
import io
import json
import os
import pwd
import subprocess
import time

import pytest
from support.program import GIB, MIB, ROOT

SAMPLES = ROOT / "tests/samples"
SACCT_SAMPLE = SAMPLES / "slurm-sacct.txt"
USER = pwd.getpwuid(os.getuid()).pw_name


def get_job_ids(jobs):
    return [job["job_id"] for job in jobs]


def install_fake_scheduler(jobfit, marker_command, **scripts):
    """Install fake commands that log their arguments, and return a function that reads the log.

    jobfit detects the scheduler by the presence of `marker_command`.
    """
    call_log = jobfit.directory / "calls"
    for name, script in {marker_command: "true", **scripts}.items():
        jobfit.install_fake_command(name, f'echo "{name} $*" >>{call_log}\n{script}')
    return lambda: call_log.read_text().splitlines()


def test_text_output_has_rows_histogram_and_directive(jobfit):
    lines = jobfit("jobs", SACCT_SAMPLE).stdout.splitlines()
    assert " ".join(lines[2].split()) == "50_2 fit done 16 GiB 3 GiB 19% 25% 02:00:00"
    assert "3 jobs of fit: median peak 2 GiB" in lines
    assert lines[-1] == "  #SBATCH --mem=3456M"
    assert max(map(len, lines)) <= 80


def test_summary_increases_request_of_oom_killed_job(jobfit):
    groups = {group["name"]: group for group in jobfit.run_json("jobs", SACCT_SAMPLE, "--summary")}
    assert groups["fit"]["jobs"] == 3
    assert groups["mesh"]["advised_bytes"] == 8 * GIB


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("--state failed,OUT_OF_MEMORY", ["50_3", "51"]),
        ("--user bo", ["51"]),
        ("--name f* --top 2", ["50_1", "50_2"]),
        ("--job 5", []),
        ("--job 50 --sort peak", ["50_2", "50_3", "50_1"]),
        ("--sort waste --top 1", ["50_2"]),
        ("--since 2026-12-01", ["50_1", "50_2", "50_3"]),
    ],
)
def test_rows_are_filtered_and_sorted(jobfit, options, expected):
    assert get_job_ids(jobfit.run_json("jobs", SACCT_SAMPLE, *options.split())) == expected


@pytest.mark.parametrize("options", ["--state lost", "--since soon", "--top 0", "--sort colour"])
def test_invalid_option_is_usage_error(jobfit, options):
    assert (
        options.split()[0]
        in jobfit("jobs", SACCT_SAMPLE, *options.split(), expected_status=2).stderr
    )


def test_job_name_is_escaped_in_csv_and_terminal_output(jobfit):
    text = 'JobID|State|JobName\n1|FAILED|=cmd(),"\x1b[2J\n'
    assert jobfit.run_json("jobs", "-", input=text)[0]["name"] == '=cmd(),"\x1b[2J'
    rows = csv.DictReader(io.StringIO(jobfit("jobs", "-", "--csv", input=text).stdout))
    assert next(rows)["name"].startswith("'=")
    assert "\x1b" not in jobfit("jobs", "-", input=text).stdout


def test_compressed_logs_and_directories_are_read(jobfit):
    directory = jobfit.directory / "logs/2027"
    directory.mkdir(parents=True)
    (directory / "a").write_bytes(gzip.compress(SACCT_SAMPLE.read_bytes()))
    subprocess.run(["zstd", "-q", SAMPLES / "lsf-lsb.acct", "-o", directory / "b"], check=True)
    (directory / "notes.txt").write_text("not a log\n")
    os.mkfifo(directory / "pipe")
    assert get_job_ids(jobfit.run_json("jobs", "logs")) == [
        "50_1",
        "50_2",
        "50_3",
        "51",
        "900[3]",
        "901",
    ]


def test_invalid_input_is_reported_and_remaining_input_is_parsed(jobfit):
    (jobfit.directory / "truncated.gz").write_bytes(gzip.compress(SACCT_SAMPLE.read_bytes())[:-30])
    (jobfit.directory / "damaged").write_text(
        SACCT_SAMPLE.read_text().replace("50_2|fit|ada|", "50_2|")
    )
    (jobfit.directory / "notes").write_text("hello\n")
    result = jobfit(
        "jobs", "--json", "truncated.gz", "notes", "absent", "damaged", expected_status=1
    )
    assert {"50_1", "50_3", "51"} <= set(get_job_ids(json.loads(result.stdout)))
    for message in [
        "truncated.gz: the compressed",
        "Looked for",
        "cannot open absent",
        "damaged:4: ",
    ]:
        assert message in result.stderr


def test_local_times_use_site_time_zone(jobfit):
    def get_start_time(**options):
        return jobfit.run_json("jobs", SACCT_SAMPLE, **options)[0]["start_time"]

    assert get_start_time(env={"TZ": "EST5"}) == "2027-01-03T15:00:00Z"
    jobfit.write_config('site.time_zone = "Asia/Tokyo"')
    assert get_start_time() == "2027-01-03T01:00:00Z"
    jobfit.write_config('site.time_zone = "Tokyo"')
    assert "unknown time zone 'Tokyo'" in jobfit("jobs", SACCT_SAMPLE, expected_status=1).stderr


def test_measurement_merges_only_with_matching_attempt(jobfit):
    jobfit("run", "--", "true", env={"SLURM_JOB_ID": "9"})
    now = int(time.time())
    text = (
        "JobID|State|Start|End|MaxRSS\n"
        f"9|REQUEUED|{now - 9000}|{now - 8000}|1G\n9|COMPLETED|{now}|{now}|2G\n"
    )
    earlier, later = jobfit.run_json("jobs", "-", input=text)
    assert (earlier["peak_source"], earlier["peak_bytes"]) == ("reported", GIB)
    assert (later["peak_source"], later["reported_peak_bytes"]) == ("measured", 2 * GIB)
    assert later["peak_bytes"] < 100 * MIB
    assert (
        get_job_ids(jobfit.run_json("jobs", "9")) == get_job_ids(jobfit.run_json("jobs")) == ["9"]
    )


def test_slurm_queries_cover_all_ids_and_output_files(jobfit):
    read_calls = install_fake_scheduler(jobfit, "sbatch", sacct=f"cat {SACCT_SAMPLE}")
    (jobfit.directory / "slurm-51.out").write_text("meshing\n")
    assert get_job_ids(jobfit.run_json("jobs", "50_2", "slurm-51.out")) == ["50_2", "51"]
    record_call, path_call = read_calls()
    assert record_call.endswith("--jobs 50_2,51")
    assert path_call.endswith("WorkDir,StdOut,StdErr --jobs 50_2,51")


def test_running_slurm_job_peak_comes_from_sstat(jobfit):
    install_fake_scheduler(
        jobfit,
        "sbatch",
        sacct=f"echo 'JobID|JobIDRaw|User|State'; echo '7_1|8|{USER}|RUNNING'",
        sstat="echo 'JobID|MaxRSS'; echo '8.batch|3G'",
    )
    (job,) = jobfit.run_json("jobs")
    assert (job["job_id"], job["peak_bytes"]) == ("7_1", 3 * GIB)


def test_slurm_without_accounting_falls_back_to_scontrol(jobfit):
    failing_script = "echo 'accounting storage is disabled' >&2; exit 1"
    install_fake_scheduler(
        jobfit, "sbatch", sacct=failing_script, scontrol=f"head -8 {SAMPLES}/slurm-job.out"
    )
    assert get_job_ids(jobfit.run_json("jobs", "880")) == ["880_4"]
    jobfit.install_fake_command("scontrol", "exit 1")
    assert "accounting storage is disabled" in jobfit("jobs", "880", expected_status=1).stderr


def test_bhist_is_queried_only_for_jobs_missing_from_bjobs(jobfit):
    listing = SAMPLES / "lsf-bhist-l.txt"
    read_calls = install_fake_scheduler(
        jobfit, "bsub", bjobs=f"sed -n '/<513>/,$p' {listing}; exit 255", bhist=f"cat {listing}"
    )
    assert get_job_ids(jobfit.run_json("jobs", "512", "513")) == ["513", "512", "512"]
    assert read_calls() == ["bjobs -a -l 512 513", "bhist -l -n 10 512"]


def test_pbs_query_is_retried_without_history_flag(jobfit):
    qstat = f'case "$*" in *-x*) exit 1;; esac; cat {SAMPLES}/pbs-qstat-f.txt'
    read_calls = install_fake_scheduler(jobfit, "pbs_rstat", qstat=qstat)
    assert get_job_ids(jobfit.run_json("jobs", "10")) == ["10.pro"]
    assert read_calls() == ["qstat -f -t -x 10", "qstat -f -t 10"]


def test_grid_engine_returns_finished_and_running_jobs(jobfit):
    install_fake_scheduler(
        jobfit,
        "qconf",
        qacct=f"cat {SAMPLES}/gridengine-qacct.txt",
        qstat=f"cat {SAMPLES}/gridengine-qstat-j.txt",
    )
    assert get_job_ids(jobfit.run_json("jobs", "12", "3.2")) == ["12", "3.2"]
    assert "Grid Engine has no record of it" in jobfit("jobs", "99", expected_status=1).stderr
