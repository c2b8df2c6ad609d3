"""Advice is never below a job's demand, and preserves the syntax of the original request."""

import getpass
import re
import signal

import pytest
from support.history import ingest_history
from support.program import GIB

USER = getpass.getuser()
TIMES = "2027-01-03T10:00:00|2027-01-03T12:00:00"
SACCT_HEADER = "JobID|State|Start|End|AllocCPUS|NNodes|NTasks|ReqMem|MaxRSS|TRESUsageInTot\n"
LSF_REPORT = """\
Subject: Job 900: <x> in cluster <c> Exited

Job was executed on host(s) <8*n1>, in queue <q>, as user <u> in cluster <c>
# LSBATCH: User input
#BSUB -n 8 -M {limit}GB -R "rusage[mem={reserved}GB] span[hosts=1]"
------------------------------------------------------------

TERM_MEMLIMIT: job killed after reaching LSF memory usage limit.
Exited with exit code 130.

Resource usage summary:

    Max Memory :                                 {peak} GB
    Total Requested Memory :                     32768.00 MB
"""


def format_pbs_log(requested, used, job_count=1, hosts="n1/0", exit_status=0):
    fields = [f"Resource_List.{resource}" for resource in requested.split()]
    fields += [f"resources_used.{resource}" for resource in [*used.split(), "walltime=02:00:00"]]
    return "".join(
        f"01/03/2027 12:00:00;E;{job_id}.srv;user={USER} jobname=job exec_host={hosts} "
        f"start={1798900000 + job_id * 8000} end={1798907200 + job_id * 8000} "
        f"Exit_status={exit_status} {' '.join(fields)}\n"
        for job_id in range(1, job_count + 1)
    )


def format_qacct(resources, job_count=1):
    return "".join(
        f"{'=' * 62}\nqname        all.q\nhostname     n1\nowner        {USER}\njobname      job\n"
        f"jobnumber    {job_id}\nstart_time   01/{job_id:02}/2026 10:00:00.000\n"
        f"end_time     01/{job_id:02}/2026 12:00:00.000\nslots        1\nfailed       0\n"
        "exit_status  0\nru_wallclock 7200\nmaxvmem      10.000G\nmaxrss       2.000G\n"
        f"category     -l {resources}\n"
        for job_id in range(1, job_count + 1)
    )


def get_advice(jobfit, record, **options):
    return jobfit.run_json("why", "-", input=record, **options)[0]["advice"]


def parse_gib(text, option):
    number, unit = re.search(rf"\b{option}=(\d+)([MGmg])", text).groups()
    return int(number) / (1024 if unit in "Mm" else 1)


def submit_dry_run(jobfit, script):
    (jobfit.directory / "job.sh").write_text("#!/bin/sh\n" + script)
    return jobfit("submit", "--dry-run", "job.sh")


@pytest.mark.parametrize(
    ("record", "script", "option"),
    [
        (format_pbs_log("vmem=32gb", "mem=2gb vmem=10gb", 9), "#PBS -N job -l vmem=32gb", "vmem"),
        (
            format_pbs_log("pvmem=32gb", "mem=2gb vmem=10gb", 9),
            "#PBS -N job -l pvmem=32gb",
            "pvmem",
        ),
        (format_qacct("h_vmem=32G", 9), "#$ -N job -l h_vmem=32G", "h_vmem"),
        (format_qacct("s_vmem=32G", 9), "#$ -N job -l s_vmem=32G", "s_vmem"),
    ],
    ids=["vmem", "pvmem", "h_vmem", "s_vmem"],
)
def test_address_space_limit_is_sized_from_peak_address_space(jobfit, record, script, option):
    assert 10 < parse_gib(get_advice(jobfit, record)["directive"], option) < 13
    assert 10 < parse_gib(jobfit("jobs", "-", input=record).stdout, option) < 13
    jobfit("ingest", "-", input=record)
    assert 10 < parse_gib(submit_dry_run(jobfit, script + "\n./app\n").stdout, option) < 13


def test_address_space_limit_is_not_lowered_without_vmem_usage(jobfit):
    assert get_advice(jobfit, format_pbs_log("vmem=32gb", "mem=2gb")) is None
    ingest_history(jobfit)
    result = submit_dry_run(jobfit, "#PBS -N align -l vmem=32gb\n./app\n")
    assert "vmem" not in result.stdout
    assert "address space" in " ".join(result.stderr.split())
    command_line = submit_dry_run(
        jobfit, "#$ -N align -l m_mem_free=16G,h_vmem=32G\n./app\n"
    ).stdout
    assert parse_gib(command_line, "m_mem_free") < 2
    assert "h_vmem" not in command_line


def test_reservation_with_address_space_limit_is_sized_from_rss(jobfit):
    jobfit("ingest", "-", input=format_qacct("h_vmem=32G,m_mem_free=16G", 9))
    command_line = submit_dry_run(jobfit, "#$ -N job -l m_mem_free=16G,h_vmem=32G\n./app\n").stdout
    assert (
        2 < parse_gib(command_line, "m_mem_free") < 4 < 10 < parse_gib(command_line, "h_vmem") < 13
    )


@pytest.mark.parametrize(
    ("command", "min_gib"),
    [("srun --mem=12G ./a", 12), ("java -Xmx10g -jar a.jar", 11), ("sort -S 8G big", 8.5)],
)
def test_request_covers_memory_declared_in_script(jobfit, command, min_gib):
    ingest_history(jobfit)
    script = f"#SBATCH -J align --mem=32G\n{command}\n"
    assert min_gib <= parse_gib(submit_dry_run(jobfit, script).stdout, "mem") <= min_gib + 1
    assert min_gib * GIB <= jobfit.run_json("suggest", "job.sh")["requested_bytes"]
    jobfit.write_config("hook.mode = 'take_over'")
    hook_output = jobfit("hook", "options", "--scheduler", "slurm", "--", "job.sh").stdout
    assert min_gib <= parse_gib(hook_output.replace("set --mem ", "mem="), "mem") <= min_gib + 1
    jobfit("lint", "--fix", "job.sh")
    assert min_gib <= parse_gib((jobfit.directory / "job.sh").read_text(), "mem") <= min_gib + 1


def test_pmem_is_never_lowered_when_mem_is_set(jobfit):
    ingest_history(jobfit, cores=8)
    command_line = submit_dry_run(
        jobfit, "#PBS -N align -l nodes=1:ppn=8,mem=32gb,pmem=32gb\n./a\n"
    ).stdout
    assert parse_gib(command_line, "mem") < 2
    assert "pmem" not in command_line


@pytest.mark.parametrize("step", ["batch|{}|4|1|1||50G|mem=50G", "0|{}|16|4|4||50G|mem=56G"])
def test_per_node_request_covers_max_per_node_usage(jobfit, step):
    record = (
        f"{SACCT_HEADER}7|COMPLETED|{TIMES}|16|4||256G||\n7.{step.format('COMPLETED|' + TIMES)}\n"
    )
    assert 50 < parse_gib(get_advice(jobfit, record)["directive"], "mem") < 64
    jobfit("ingest", "-", input=record)
    assert 50 < parse_gib(jobfit.run_json("why", "7")[0]["advice"]["directive"], "mem") < 64


def test_multi_node_request_is_kept_without_per_node_usage(jobfit):
    select = "select=2:ncpus=32:mpiprocs=4:ngpus=4:mem=100gb"
    record = format_pbs_log(f"mem=200gb {select}", "mem=40gb", hosts="n1/0*32+n2/0*32")
    assert get_advice(jobfit, record)["directive"] == f"#PBS -l {select}"
    ingest_history(jobfit, cores=2)
    script = "#!/bin/sh\n#SBATCH -J align -N 2 --mem=16G\nsrun ./a\n"
    assert jobfit.run_json("suggest", "-", input=script)["requested_bytes"] == 32 * GIB
    assert "over_requested" not in jobfit("lint", "-", input=script).stdout


def test_single_task_peak_does_not_lower_request(jobfit):
    rows = "".join(
        f"{job_id}|mpi|COMPLETED|02:00:00|32|128G|\n{job_id}.0|app|COMPLETED|02:00:00|32||3G\n"
        for job_id in range(1, 10)
    )
    record = "JobID|JobName|State|Elapsed|AllocCPUS|ReqMem|MaxRSS\n" + rows
    assert get_advice(jobfit, record) is None
    jobfit("ingest", "-", input=record)
    assert jobfit.run_json("suggest", "mpi")["requested_bytes"] >= 128 * GIB


def test_directive_preserves_request_syntax(jobfit):
    select = "select=1:ncpus=4:mpiprocs=2:ngpus=4:mem="
    killed_record = format_pbs_log(
        f"mem=8gb {select}8gb", "mem=8gb", hosts="n1/0*4", exit_status=-27
    )
    assert get_advice(jobfit, killed_record)["directive"] == f"#PBS -l {select}16gb"
    assert get_advice(jobfit, format_qacct("m_mem_free=32G"))["directive"].startswith(
        "#$ -l m_mem_free=2"
    )
    record = SACCT_HEADER + "7|OUT_OF_MEMORY|" + TIMES + "|4|1||{}||\n"
    assert get_advice(jobfit, record.format("4Gc"))["directive"] == "#SBATCH --mem-per-cpu=8G"
    assert "replaces any --mem, --mem-per-cpu" in get_advice(jobfit, record.format("16G"))["reason"]


def test_lsf_advice_uses_site_reservation_scope(jobfit):
    def get_advised_reservation(reserved_gib, **options):
        report = LSF_REPORT.format(limit=32, reserved=reserved_gib, peak=32)
        recommendation = get_advice(jobfit, report, **options)
        return parse_gib(recommendation["directive"], "mem"), "assumes" in recommendation["reason"]

    assert get_advised_reservation(4) == (6, False)
    assert get_advised_reservation(32) == (48, False)
    assert get_advised_reservation(5) == (48, True)
    directory = jobfit.directory / "lsbatch/main/configdir"
    directory.mkdir(parents=True)
    section = "Begin ReservationUsage\nRESOURCE METHOD\nmem PER_TASK\nEnd ReservationUsage\n"
    (directory / "lsb.resources").write_text(section)
    assert get_advised_reservation(5, env={"LSF_ENVDIR": str(jobfit.directory)}) == (6, False)


@pytest.mark.parametrize(
    ("limit", "peak", "expected_limit_gib"), [(36, 36, 36), (4, 32, 32), (36, 150, 36)]
)
def test_lsf_limit_scope_is_inferred_from_peak_at_kill(jobfit, limit, peak, expected_limit_gib):
    jobfit.write_config("lsf.reserve_per = 'task'")
    report = LSF_REPORT.format(limit=limit, reserved=4, peak=peak)
    assert jobfit.run_json("why", "-", input=report)[0]["limit_bytes"] == expected_limit_gib * GIB


@pytest.mark.parametrize(
    ("peak", "exit_status", "is_oom_kill"),
    [("7900mb", 265, True), ("7000mb", 265, False), ("7000mb", 137, True)],
)
def test_store_and_why_classify_oom_kills_identically(jobfit, peak, exit_status, is_oom_kill):
    record = format_pbs_log("mem=8gb", f"mem={peak}", exit_status=exit_status)
    assert (
        jobfit.run_json("why", "-", input=record)[0]["verdict"] == "out_of_memory"
    ) == is_oom_kill
    jobfit("ingest", "-", input=record)
    assert (jobfit.run_json("suggest", "job")["basis"] == "last_kill") == is_oom_kill


@pytest.mark.parametrize(
    ("record", "option"),
    [
        (format_pbs_log("vmem=32gb", "mem=2gb vmem=10gb", 9), "vmem"),
        (format_qacct("h_vmem=32G", 9), "h_vmem"),
    ],
)
def test_report_change_covers_peak_address_space(jobfit, record, option):
    jobfit("ingest", "-", input=record)
    [change] = jobfit.run_json("report", "--changes")
    assert 10 < parse_gib(change["directive"], option) < 14


@pytest.mark.parametrize(
    "record",
    [
        "JobID|State|ReqMem|MaxRSS|Elapsed\n7|COMPLETED|8000M||06:00\n7.0|COMPLETED||140M|06:00\n",
        "JobID|State|MaxRSS\n7|OUT_OF_MEMORY|\n7.batch|OUT_OF_MEMORY|1380K\n",
        format_pbs_log("nodes=3:ppn=4", "mem=30gb", hosts="n1/0+n2/0+n3/0"),
    ],
    ids=["one of any number of tasks", "the last sample before a kill", "a total of three hosts"],
)
def test_peak_with_partial_scope_gives_no_advice(jobfit, record):
    assert get_advice(jobfit, record) is None
    summary = jobfit.run_json("jobs", "-", "--summary", input=record)[0]
    assert summary["advised_bytes"] == summary["requested_bytes"]


@pytest.mark.parametrize(
    ("record", "verdict"),
    [
        ("JobID|ExitCode|Elapsed\n7|0:0|10:00\n", "completed"),
        ("JobID|ExitCode|Elapsed|Timelimit\n7|0:0|10:20|10:00\n", "time_limit"),
        ("JobID|State|ExitCode\n7|FAILED|1:0\n", "failed"),
    ],
)
def test_sparse_record_gives_probable_verdict(jobfit, record, verdict):
    explanation = jobfit.run_json("why", "-", input=record)[0]
    assert (explanation["verdict"], explanation["confidence"]) == (verdict, "probable")


def test_all_commands_predict_from_same_history(jobfit):
    ingest_history(jobfit, runs=[GIB * tenths // 10 for tenths in (20, 28, 22, 30, 24, 26) * 2])
    suggested_bytes = jobfit.run_json("suggest", "align")["requested_bytes"]
    assert jobfit.run_json("why", "1")[0]["advice"]["requested_bytes"] == suggested_bytes
    assert jobfit.run_json("jobs", "1", "--summary")[0]["advised_bytes"] == suggested_bytes
    assert jobfit.run_json("report", "--changes")[0]["suggested_bytes"] == suggested_bytes


@pytest.mark.parametrize("cpu_time", ["02:00:00", "30:00:00"], ids=["idle cores", "busy cores"])
def test_fewer_cores_do_not_lower_request_below_every_run(jobfit, cpu_time):
    log = format_pbs_log("mem=32gb nodes=1:ppn=16", f"mem=20gb cput={cpu_time}", 30, "n1/0-15")
    jobfit("ingest", "-", input=log)
    script = "#PBS -N job -l nodes=1:ppn=1,mem=32gb\n./app\n"
    assert jobfit.run_json("suggest", "-", input=script)["requested_bytes"] >= 20 * GIB


def test_request_covers_recent_run_with_same_input_size(jobfit):
    ingest_history(jobfit, runs=[(1000, 8 * GIB)] + [(1000, 2 * GIB)] * 25)
    (jobfit.directory / "input").write_bytes(b"x" * 1000)
    assert jobfit.run_json("suggest", "align", "--input", "input")["requested_bytes"] >= 8 * GIB


@pytest.mark.parametrize("option", ["-n 4 --mem=64G", "-n 4", "--exclusive --mem=64G"])
def test_lint_fix_keeps_request_that_submit_keeps(jobfit, option):
    ingest_history(jobfit)
    script = f"#SBATCH -J align {option}\nsrun ./app\n"
    assert "--mem" not in submit_dry_run(jobfit, script).stdout
    jobfit("lint", "--fix", "job.sh", expected_status=None)
    assert (jobfit.directory / "job.sh").read_text().endswith(script)


def test_per_core_request_is_kept_if_job_may_span_hosts(jobfit):
    ingest_history(jobfit, cores=4)
    script = "#!/bin/sh\n#SBATCH -J align -n 4 --mem-per-cpu=8G\nsrun ./app\n"
    suggestion = jobfit.run_json("suggest", "-", input=script)
    assert suggestion["requested_bytes"] == 32 * GIB
    assert "may run on several nodes" in suggestion["reason"]


@pytest.mark.parametrize(("command", "is_lowered"), [("./app", True), ("java -Xmx120g A", False)])
def test_whole_node_fix_covers_memory_declared_in_script(jobfit, command, is_lowered):
    jobfit.write_config("nodes.sizes = ['count=10 cores=32 memory=126G']")
    script = jobfit.directory / "job.sh"
    script.write_text(f"#!/bin/sh\n#SBATCH --mem=128G\n{command}\n")
    jobfit("lint", "--fix", script, expected_status=None)
    assert (parse_gib(script.read_text(), "mem") < 128) == is_lowered


def test_workflow_step_keeps_address_space_request_like_suggest(jobfit):
    ingest_history(jobfit, name="rna.sort", first_job_id=100)
    log = format_pbs_log("vmem=32gb", "mem=1gb").replace("jobname=job", "jobname=rna.sort")
    jobfit("ingest", "-", input=log)
    assert jobfit.run_json("suggest", "rna.sort")["requested_bytes"] == 32 * GIB
    settings = jobfit("suggest", "--for", "snakemake", "rna").stdout
    assert int(re.search(r'mem_mb: "\[(\d+)', settings)[1]) >= 32 * 1024


@pytest.mark.parametrize("resources", ["vf=8G", "h_rt=60 -soft -l mem_free=1G -hard -l h_vmem=8G"])
def test_gridengine_record_and_script_give_same_request(jobfit, resources):
    [job] = jobfit.run_json("jobs", "-", input=format_qacct(resources))
    suggestion = jobfit.run_json("suggest", "-", input=f"#$ -l {resources}\n./app\n")
    assert job["requested_bytes"] == suggestion["original_requested_bytes"] == 8 * GIB


def test_failed_submission_is_reported_with_sigchld_ignored(jobfit):
    jobfit.install_fake_command("sbatch", "exit 3")
    jobfit(
        "submit",
        input="#!/bin/sh\n#SBATCH --mem=1G\n./app\n",
        preexec_fn=lambda: signal.signal(signal.SIGCHLD, signal.SIG_IGN),
        expected_status=3,
    )
