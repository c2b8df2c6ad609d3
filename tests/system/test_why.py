"""`why` and `doctor` on captured scheduler output, `run` records and scheduler configuration."""

# ruff: noqa: E501  (LSF does not wrap these lines)

import csv
import json

import pytest
from support.program import GIB, ROOT, WORKLOADS

CAPTURES = ROOT / "tests/captures"

LSF_REPORT = """\
Sender: LSF System <lsfadmin@n1>
Subject: Job {id}: <align> in cluster <main> {subject}

Job <align> was submitted from host <login> by user <u1> in cluster <main> at Mon Jan  4 0{hour}:00:00 2027
Job was executed on host(s) <n1>, in queue <normal>, as user <u1> in cluster <main> at Mon Jan  4 0{hour}:00:01 2027
Started at Mon Jan  4 0{hour}:00:01 2027
Terminated at Mon Jan  4 0{hour}:50:01 2027
Results reported at Mon Jan  4 0{hour}:50:01 2027

{termination}

Resource usage summary:

    CPU time :                                   2900.00 sec.
    Max Memory :                                 {max_mb} MB
    Average Memory :                             {average_mb} MB
    Total Requested Memory :                     16384.00 MB
    Max Processes :                              {processes}
    Run time :                                   3000 sec.

The output (if any) follows:
"""
KILLED_FIELDS = {
    "subject": "Exited",
    "termination": "TERM_MEMLIMIT: job killed after reaching LSF memory usage limit.\n"
    "Exited with exit code 137.",
}
COMPLETED_FIELDS = {"subject": "Done", "termination": "Successfully completed."}


def write_report(jobfit, **fields):
    path = jobfit.directory / f"stdout.{fields['id']}"
    path.write_text(LSF_REPORT.format(**{"hour": 1} | fields))
    return path


def get_expected_verdicts(description):
    for phrase, verdicts in [
        ("for time", "time_limit"),
        ("phantom", "miscounted"),
        ("stayed within", "host_out_of_memory"),
        ("killed second", "completed out_of_memory"),
        ("exited 2", "failed"),
        ("its own script", "failed"),
        ("killed", "out_of_memory"),
    ]:
        if phrase in description:
            return verdicts.split()
    return ["completed"]


@pytest.mark.parametrize(
    "capture", ["gridengine", *(path.name for path in CAPTURES.glob("slurm-*"))]
)
def test_scheduler_records_give_no_wrong_verdict_with_sure_confidence(jobfit, capture):
    file = CAPTURES / capture / ("qacct-j.txt" if capture == "gridengine" else "sacct-wide.txt")
    explanations = {
        explanation["job_id"]: explanation for explanation in jobfit.run_json("why", file)
    }
    with (CAPTURES / "truth.tsv").open() as table:
        rows = [row for row in csv.DictReader(table, delimiter="\t") if row["capture"] == capture]
    assert len(rows) > 10
    for row in rows:
        explanation, expected_verdicts = (
            explanations[row["job_id"]],
            get_expected_verdicts(row["what_really_happened"]),
        )
        if explanation["verdict"] not in expected_verdicts:
            assert explanation["confidence"] != "sure", row
            # Only these two verdicts cannot be derived from the scheduler's record.
            assert expected_verdicts[0] in ("miscounted", "host_out_of_memory"), row


def test_kernel_log_attributes_host_oom_to_other_job(jobfit):
    directory = CAPTURES / "slurm-cgroup-v1"
    explanations = jobfit.run_json(
        "why", directory / "sacct-wide.txt", directory / "dmesg-host-oom.txt"
    )
    [victim] = [explanation for explanation in explanations if explanation["name"] == "innocent"]
    assert (victim["verdict"], victim["confidence"]) == ("host_out_of_memory", "sure")
    assert "Job 19 on the same host" in victim["findings"][0]["message"]
    [from_log_only] = jobfit.run_json("why", directory / "dmesg-host-oom.txt")
    assert (from_log_only["job_id"], from_log_only["verdict"]) == ("18", "host_out_of_memory")


def test_lsf_rss_sum_of_forks_is_classified_as_miscount(jobfit):
    report = write_report(
        jobfit, id=48213, max_mb=409600, average_mb=12100, processes=35, **KILLED_FIELDS
    )
    text = jobfit("why", report).stdout
    assert text.startswith("Job 48213 (align) was probably killed for memory that it did not need.")
    assert "jobfit run -- COMMAND" in text
    assert "LSF_LINUX_CGROUP_ACCT=Y" in text
    assert text.splitlines()[-1] == '  #BSUB -R "rusage[mem=16GB]" -M 448GB'
    assert max(map(len, text.splitlines())) <= 80


def test_completed_rerun_from_file_or_store_indicates_miscount(jobfit):
    killed = write_report(
        jobfit, id=1, max_mb=409600, average_mb=200000, processes=35, **KILLED_FIELDS
    )
    completed = write_report(
        jobfit, id=2, hour=2, max_mb=11000, average_mb=9000, processes=35, **COMPLETED_FIELDS
    )
    assert [explanation["verdict"] for explanation in jobfit.run_json("why", killed)] == [
        "out_of_memory"
    ]
    assert jobfit.run_json("why", killed, completed)[0]["verdict"] == "miscounted"
    jobfit("ingest", completed)
    assert [explanation["verdict"] for explanation in jobfit.run_json("why", killed)] == [
        "miscounted"
    ]


def test_advice_after_oom_kill_exceeds_reached_peak(jobfit):
    report = write_report(jobfit, id=3, max_mb=17000, average_mb=9000, processes=4, **KILLED_FIELDS)
    [explanation] = jobfit.run_json("why", report)
    assert explanation["verdict"] == "out_of_memory"
    assert (
        explanation["advice"]["limit_bytes"] > explanation["advice"]["requested_bytes"] > 24 * GIB
    )


def test_run_record_killed_by_limit_is_classified_as_oom(jobfit):
    command = ["--json", "run.json", "--limit", "100M", "--", WORKLOADS, "leak", 200, 4]
    jobfit("run", *command, expected_status=-9)
    [explanation] = jobfit.run_json("why", "run.json")
    assert (explanation["verdict"], explanation["confidence"]) == ("out_of_memory", "sure")
    assert [finding["code"] for finding in explanation["findings"]] == ["leak"]
    assert [stored_explanation["verdict"] for stored_explanation in jobfit.run_json("why")] == [
        "out_of_memory"
    ]


def test_stale_unfinished_record_is_not_classified_as_running(jobfit):
    jobfit("run", "--json", "run.json", "--", "true")
    record = json.loads((jobfit.directory / "run.json").read_text())
    for age_seconds, verdict in [(0, "running"), (3600, "unknown")]:
        unfinished_record = record | {
            "exit_code": None,
            "coverage": "unfinished",
            "start": record["start"] - age_seconds,
        }
        (jobfit.directory / "unfinished.json").write_text(json.dumps(unfinished_record))
        assert jobfit.run_json("why", "unfinished.json")[0]["verdict"] == verdict


def get_finding_codes(diagnosis):
    return {finding["code"] for finding in diagnosis["findings"]} - {"site_strict_overcommit"}


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ("", {"site_sums_rss", "swap_is_address_space", "site_not_enforced"}),
        (
            "LSB_JOB_MEMLIMIT=y\n#LSF_LINUX_CGROUP_ACCT=Y",
            {"site_sums_rss", "swap_is_address_space"},
        ),
        (
            'LSB_RESOURCE_ENFORCE="cpu memory"\nLSB_CGROUP_MEM_INCLUDE_CACHE=Y',
            {"site_counts_cache"},
        ),
        ("LSF_LINUX_CGROUP_ACCT=Y\r\nLSB_JOB_MEMLIMIT=Y\r\n", set()),
    ],
)
def test_doctor_reports_findings_from_lsf_conf(jobfit, settings, expected):
    (jobfit.directory / "lsf.conf").write_text(settings)
    assert (
        get_finding_codes(jobfit.run_json("doctor", env={"LSF_ENVDIR": str(jobfit.directory)}))
        == expected
    )


def test_doctor_reports_findings_from_slurm_conf(jobfit):
    def run_doctor(slurm_conf, cgroup_conf=""):
        (jobfit.directory / "slurm.conf").write_text("Include more.conf\n" + slurm_conf)
        (jobfit.directory / "more.conf").write_text("SelectTypeParameters=CR_Core_Memory\n")
        (jobfit.directory / "cgroup.conf").write_text(cgroup_conf)
        return jobfit.run_json("doctor", env={"SLURM_CONF": str(jobfit.directory / "slurm.conf")})

    jobfit.install_fake_command("sbatch", "exit 1")
    polling_config = "JobAcctGatherType=jobacct_gather/linux\nJobAcctGatherParams=OverMemoryKill"
    assert get_finding_codes(run_doctor(polling_config)) == {"site_sums_rss"}
    assert get_finding_codes(run_doctor(polling_config + ",UsePss")) == set()
    cgroup_config = "jobacctgathertype=jobacct_gather/cgroup\nTaskPlugin=task/affinity,task/cgroup"
    assert get_finding_codes(run_doctor(cgroup_config, "ConstrainRAMSpace=yes")) == {
        "site_counts_cache",
        "site_no_headroom",
    }
    assert run_doctor(cgroup_config)["enforced"] == "nothing"


@pytest.mark.parametrize(
    ("settings", "enforced"),
    [("$enforce mem\n", "rss_sum"), ("$clienthost a\n", "nothing"), ("", None)],
)
def test_doctor_reads_enforcement_from_pbs_mom_config(jobfit, settings, enforced):
    jobfit.write_config("site.scheduler = 'pbs_pro'")
    (jobfit.directory / "mom_priv").mkdir()
    (jobfit.directory / "mom_priv/config").write_text(settings)
    assert (
        jobfit.run_json("doctor", env={"PBS_HOME": str(jobfit.directory)})["enforced"] == enforced
    )


@pytest.mark.parametrize(
    "cgroup",
    ["/pbspro/7.s", "/pbspro.service/jobid/7.s", "/pbspro.slice/pbspro-7.s.slice", "/UGE/7.1"],
)
def test_kernel_log_is_matched_to_job_by_cgroup(jobfit, cgroup):
    (jobfit.directory / "dmesg").write_text(
        f"oom-kill:constraint=CONSTRAINT_MEMCG,oom_memcg={cgroup},task_memcg={cgroup},pid=9\n"
        "Memory cgroup out of memory: Killed process 9 (a) total-vm:9000kB, anon-rss:8000kB\n"
    )
    record = "JobID|State|ExitCode|ReqMem\n7|FAILED|1:0|1G\n"
    assert jobfit.run_json("why", "-", "dmesg", input=record)[0]["verdict"] == "out_of_memory"


def test_doctor_describes_host_without_scheduler(jobfit):
    result = jobfit("doctor")
    assert "Linux" in result.stdout
    assert "no scheduler" in result.stderr


def test_slurm_takes_precedence_over_other_scheduler_only_if_configured(jobfit):
    jobfit.install_fake_command("sbatch", "exit 1")
    jobfit.install_fake_command("qconf", "exit 0")
    assert jobfit.run_json("doctor")["scheduler"] == "slurm"
    assert (
        jobfit.run_json("doctor", env={"SLURM_CONF": "/nonexistent"})["scheduler"] == "gridengine"
    )
