"""`why`, `jobs`, `ingest` and `submit --retry` on errors in a job's own output."""

# ruff: noqa: E501  (programs do not wrap their messages)

import getpass
import gzip
import json
import os

import pytest
from support.program import GIB, MIB, ROOT

TRACEBACK = 'Traceback (most recent call last):\n  File "a.py", line 3, in <module>\n    main()\n'
HEAP_ERROR = 'Exception in thread "main" java.lang.OutOfMemoryError: Java heap space\n'
CUDA_ERROR = "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 1.50 GiB.\n"
SHM_ERROR = "RuntimeError: DataLoader worker (pid 8) is killed by signal: Bus error.\n"
RUST_ERROR = "memory allocation of 1024 bytes failed\n"
RANK_KILL = (
    "prterun noticed that process rank 0 with PID 4 on node n1 exited on\nsignal 9 (Killed).\n"
)
NUMPY_ERROR = "numpy._core._exceptions._ArrayMemoryError: Unable to allocate {} for an array with shape (9, 9)\n"
PROGRESS = "epoch 2: loss 0.5\n"

MESSAGES = {
    "out_of_memory": [
        TRACEBACK + "MemoryError\n",
        "".join(f"[rank3]: {line}\n" for line in [*TRACEBACK.splitlines(), "MemoryError"]),
        "\x1b[1;31mMemoryError\x1b[0m\n",
        "50%|##\r60%|###\rError in if (x) : cannot allocate vector of size 2.5 Gb\n",
        "forrtl: severe (41): insufficient virtual memory\n",
        "ERROR on proc 0: Failed to allocate 8000000000 bytes for array atom:x\n",
        "OOM when allocating tensor with shape[9] on /job:localhost/device:CPU:0 by allocator cpu\n",
        "Requested 54000x54000 (21.7GB) array exceeds maximum array size preference.\n",
        " galloc:  could not allocate memory.\n",
        RANK_KILL,
        "TerminatedWorkerError: A worker died. This could be caused by a segmentation fault.\n\n"
        "The exit codes of the workers are {SIGKILL(-9)}\n",
        RUST_ERROR + "step 2\n" + TRACEBACK + "ValueError: empty file\n",
        "malloc: Cannot allocate memory\nSegmentation fault\n",
    ],
    "program_memory_limit": [
        HEAP_ERROR + RANK_KILL,
        "java.lang.OutOfMemoryError: Metaspace\n",
        "       ====>        Please increase MaxCore to more than:          520.2 MB\n",
        " ***** ERROR: MEMORY REQUEST EXCEEDS AVAILABLE MEMORY\n",
        "Memory limit set to 250 Gb\n<jemalloc>: Error in malloc(): out of memory.\n",
    ],
    "gpu_out_of_memory": [
        TRACEBACK + CUDA_ERROR + "Signal 9 (SIGKILL) received by PID 5\n",
        "cupy.cuda.memory.OutOfMemoryError: Out of memory allocating 1,000,000 bytes\n",
        "n1:5:5 [0] include/alloc.h:5 NCCL WARN Cuda failure 2 'out of memory'\n",
        "Fatal error: cudaMalloc failed: out of memory\n",
    ],
    "shared_memory_full": [SHM_ERROR, "cp: error writing '/dev/shm/a': No space left on device\n"],
    "failed": [
        "java.lang.OutOfMemoryError: unable to create native thread: possibly out of memory\n",
        "# There is insufficient memory for the Java Runtime Environment to continue.\n"
        "# Cannot create worker GC thread. Out of system resources.\n",
        TRACEBACK + "KeyError: 'CUDA out of memory'\n",
        TRACEBACK + "KeyError: 'out of memory'\n",
        TRACEBACK + "OSError: libgomp.so: cannot allocate memory in static TLS block\n",
        CUDA_ERROR + PROGRESS * 4 + TRACEBACK + "KeyError: 'x'\n",
        "BY SIGNAL: 11 (Segmentation fault)\nKILLED BY SIGNAL: 9 (Killed)\n",
        "job.sh: line 4:  512 Killed                  sleep 9\n",
    ],
    "unknown": [
        "+ echo Out of memory\n",
        "Tip: if you see CUDA out of memory, lower the batch size\n",
        "WARNING: CUDA out of memory. Tried to allocate 2 GiB\n",
        CUDA_ERROR + "retrying with batch size 8\n",
        CUDA_ERROR + PROGRESS * 200,
        "[GC (Allocation Failure) 9K->8K]\nsbatch: error: Unable to allocate resources\n",
    ],
}


def format_record(job_id=7, state="FAILED", peak="3G", name="align", hour=11, cpu_time="00:50:00"):
    times = f"2027-01-01T10:00:00|2027-01-01T{hour}:00:00"
    exit_code = "1:0" if state == "FAILED" else "0:0"
    return (
        "JobID|User|JobName|State|ExitCode|Start|End|AllocCPUS|ReqMem|MaxRSS|TotalCPU\n"
        f"{job_id}|{getpass.getuser()}|{name}|{state}|{exit_code}|{times}|1|4G|{peak}|{cpu_time}\n"
    )


def explain_output(jobfit, output, **fields):
    (jobfit.directory / "job.err").write_text(output)
    [explanation] = jobfit.run_json("why", "-", "job.err", input=format_record(**fields))
    return explanation


@pytest.fixture
def slurm(jobfit):
    """A Slurm whose job 7 has failed, with its standard error in `logs/align-7.err`."""
    (jobfit.directory / "logs").mkdir()
    (jobfit.directory / "states").write_text(format_record())
    jobfit.write_config("submit.poll_seconds = 0.02\nnodes.sizes = ['memory=64G usable=60G']")
    jobfit.install_fake_command(
        "sbatch", 'echo "$*" >>calls; echo "Submitted batch job $((6 + $(grep -c "" calls)))"'
    )
    paths = f"JobID|WorkDir|StdOut|StdErr\n7|{jobfit.directory}|logs/%x.out|logs/%x-%j.err"
    jobfit.install_fake_command(
        "sacct", f"case $* in *WorkDir*) echo '{paths}';; *) cat states;; esac"
    )
    jobfit.install_fake_command("scontrol", "exit 1")
    return jobfit


@pytest.mark.parametrize("verdict", MESSAGES)
def test_output_without_record_gets_verdict(jobfit, verdict):
    names = [f"{index}x.err" for index in range(len(MESSAGES[verdict]))]
    for name, output in zip(names, MESSAGES[verdict], strict=True):
        (jobfit.directory / name).write_text(output)
    verdicts = [explanation["verdict"] for explanation in jobfit.run_json("why", *names)]
    assert dict(zip(MESSAGES[verdict], verdicts, strict=True)) == dict.fromkeys(
        MESSAGES[verdict], verdict
    )


def test_moab_kill_in_mail_is_memory(jobfit):
    mail = "job deleted\njob 3300 exceeded MEM usage hard limit (2610 > 1126)\n"
    [explanation] = jobfit.run_json("why", "-", input=mail)
    assert (explanation["verdict"], explanation["limit_bytes"]) == ("out_of_memory", 1126 * MIB)


def test_every_signature_is_documented():
    table = (ROOT / "src/analysis/output/error_signature.cpp").read_text()
    page = (ROOT / "docs/signatures.md").read_text()
    names = [line.split('"')[1] for line in table.splitlines() if line.startswith('    {"')]
    assert len(names) > 50
    assert [name for name in names if f"`{name}`" not in page] == []


def test_deciding_line_is_quoted_from_stream_without_control_characters(jobfit):
    output = PROGRESS * 50_000 + "x" * 300_000 + "\n\x1b]0;title\x07: " + HEAP_ERROR
    (jobfit.directory / "job.err.gz").write_bytes(gzip.compress(output.encode()))
    text = jobfit("why", "job.err.gz").stdout
    assert "job.err.gz:50002:" in text
    assert "\x1b" not in text
    assert jobfit.run_json("why", "-", input=output)[0]["program_error"]["line"] == 50_002


def test_request_covers_refused_allocation(jobfit):
    explanation = explain_output(jobfit, NUMPY_ERROR.format("30.0 GiB"))
    assert 33 * GIB < explanation["advice"]["requested_bytes"] < 40 * GIB


@pytest.mark.parametrize("size", ["100.0 GiB", "2.82 TiB"])
def test_allocation_above_every_node_gets_no_request(jobfit, size):
    jobfit.write_config("nodes.sizes = ['memory=64G']")
    explanation = explain_output(jobfit, NUMPY_ERROR.format(size))
    assert (explanation["verdict"], explanation["advice"]) == ("out_of_memory", None)
    assert "Check the dimensions" in " ".join(explanation["next_steps"])


def test_heap_grows_with_request_only_if_it_must(jobfit):
    small_heap = explain_output(jobfit, HEAP_ERROR, peak="1G")
    assert small_heap["advice"] is None
    assert "-Xmx3192m" in " ".join(small_heap["next_steps"])
    large_heap = explain_output(jobfit, HEAP_ERROR, peak="3G")
    assert "-Xmx6g" in " ".join(large_heap["next_steps"])
    assert 7 * GIB < large_heap["advice"]["requested_bytes"] <= 8 * GIB


def test_kill_is_memory_only_if_usage_agrees(jobfit):
    assert explain_output(jobfit, RANK_KILL, peak="3900M")["verdict"] == "out_of_memory"
    assert explain_output(jobfit, RANK_KILL, peak="90M")["verdict"] == "failed"


def test_completed_job_has_memory_verdict_only_after_fatal_error(jobfit):
    for output, verdict in [(CUDA_ERROR, "completed"), (RUST_ERROR + "done\n", "out_of_memory")]:
        explanation = explain_output(jobfit, output, state="COMPLETED")
        assert explanation["verdict"] == verdict
        assert "ignored_error" in [finding["code"] for finding in explanation["findings"]]


def test_memory_is_ruled_out_only_after_reading_output(jobfit):
    assert "not for memory" not in jobfit("why", "-", input=format_record()).stdout
    assert "not for memory" in explain_output(jobfit, TRACEBACK + "KeyError: 1\n")["summary"]


def test_each_appended_lsf_report_gets_its_own_output(jobfit):
    report = (
        "Sender: LSF System <lsfadmin@n1>\nSubject: Job {}: <a> in cluster <main> Exited\n\n"
        f"# LSBATCH: User input\n{RUST_ERROR}{'-' * 60}\n\nExited with exit code 1.\n\n"
        "Resource usage summary:\n\n    Max Memory : 90 MB\n\n"
        "The output (if any) is above this job summary.\n\n"
    )
    output = HEAP_ERROR + report.format(1) + PROGRESS + report.format(2) + report.format(3)
    (jobfit.directory / "all.out").write_text(
        output + "PS:\n\nRead file <all.err> for stderr output of this job.\n"
    )
    (jobfit.directory / "all.err").write_text(CUDA_ERROR)
    verdicts = [explanation["verdict"] for explanation in jobfit.run_json("why", "all.out")]
    assert verdicts == ["program_memory_limit", "failed", "gpu_out_of_memory"]


def test_site_signature_takes_precedence(jobfit):
    jobfit.write_config(
        "why.signatures = ['program_memory_limit | SOLVER*out of memory | Its pool was full. | Raise --pool.']"
    )
    explanation = explain_output(jobfit, "SOLVER: out of memory\n")
    assert explanation["verdict"] == "program_memory_limit"
    assert "Raise --pool." in explanation["next_steps"]
    jobfit.write_config("why.signatures = ['out_of_memory | oom | Too short.']")
    assert "at least 8" in jobfit("why", "job.err", expected_status=1).stderr


def test_commands_agree_on_output_that_scheduler_names(slurm):
    (slurm.directory / "logs/align-7.err").write_text("secret: " + NUMPY_ERROR.format("30.0 GiB"))
    [explanation] = slurm.run_json("why", 7)
    request = explanation["advice"]["requested_bytes"]
    assert request > 33 * GIB
    [group] = slurm.run_json("jobs", 7, "--summary")
    assert (group["killed_for_memory"], group["advised_bytes"]) == (1, request)
    slurm("ingest", "--since", "2026-12-31")
    (slurm.directory / "logs/align-7.err").unlink()
    (slurm.directory / "states").write_text("")
    assert slurm.run_json("sql", "SELECT verdict FROM jobs") == [{"verdict": "out_of_memory"}]
    assert slurm.run_json("why", 7)[0]["advice"]["requested_bytes"] > 33 * GIB
    assert slurm.run_json("suggest", "align")["requested_bytes"] > 33 * GIB


def test_output_paths_come_from_the_jobs_own_cluster(slurm):
    (slurm.directory / "logs/align-7.err").write_text(NUMPY_ERROR.format("30.0 GiB"))
    header, row = format_record().splitlines()
    (slurm.directory / "states").write_text(f"{header}|Cluster\n{row}|remote\n")
    paths = f"JobID|WorkDir|StdOut|StdErr\n7|{slurm.directory}|logs/%x.out|logs/%x-%j.err"
    slurm.install_fake_command(
        "sacct",
        f"case $* in *WorkDir*--clusters=remote) echo '{paths}';; *WorkDir*) ;; *) cat states; esac",
    )
    assert slurm.run_json("why", 7)[0]["verdict"] == "out_of_memory"


def test_output_of_earlier_job_is_not_read(slurm):
    (slurm.directory / "logs/align.out").write_text(HEAP_ERROR)
    os.utime(slurm.directory / "logs/align.out", (0, 0))
    assert slurm.run_json("why", 7)[0]["verdict"] == "failed"


@pytest.mark.parametrize(
    ("output", "expected_calls"),
    [
        (NUMPY_ERROR.format("30.0 GiB"), ["job.sh", "--mem=38G job.sh"]),
        *((output, ["job.sh"]) for output in [HEAP_ERROR, CUDA_ERROR, SHM_ERROR]),
        *((NUMPY_ERROR.format(size), ["job.sh"]) for size in ["100.0 GiB", "3.0 TiB"]),
    ],
)
def test_retry_happens_only_if_larger_request_helps(slurm, output, expected_calls):
    (slurm.directory / "logs/align-7.err").write_text(output)
    (slurm.directory / "job.sh").write_text("#!/bin/sh\n#SBATCH -J align --mem=4G\n./align\n")
    completed_row = format_record(8, "COMPLETED").splitlines(keepends=True)[1]
    (slurm.directory / "states").write_text(format_record() + completed_row)
    slurm("submit", "--retry", 2, "job.sh", expected_status=0 if len(expected_calls) > 1 else 1)
    assert (slurm.directory / "calls").read_text().splitlines() == expected_calls


def test_name_or_no_argument_selects_latest_failure(slurm):
    rows = [
        format_record(7),
        format_record(8, "COMPLETED", hour=12),
        format_record(9, name="sort", hour=13),
    ]
    (slurm.directory / "states").write_text(
        rows[0] + "".join(row.splitlines(True)[1] for row in rows[1:])
    )
    slurm("ingest", "states")
    (slurm.directory / "align").write_text("#!/bin/sh\ncat <<END\nMemoryError\nEND\n")
    assert [explanation["job_id"] for explanation in slurm.run_json("why", "align")] == ["7"]
    assert "the name of one of your jobs" in slurm("why", "absent", expected_status=1).stderr
    for status in (3, 0):
        slurm(
            "run",
            "--name",
            f"exit{status}",
            "--",
            "sh",
            "-c",
            f"exit {status}",
            expected_status=status,
        )
    assert [explanation["name"] for explanation in slurm.run_json("why")] == ["exit3"]


def test_hung_job_is_not_told_to_ask_for_more_time(jobfit):
    for cpu_time, is_hung in [("00:00:05", True), ("00:50:00", False)]:
        record = format_record(state="TIMEOUT", cpu_time=cpu_time)
        [explanation] = jobfit.run_json("why", "-", input=record)
        assert ("hung" in [finding["code"] for finding in explanation["findings"]]) == is_hung
        assert "more time" not in " ".join(explanation["next_steps"])
        assert bool((explanation["changes"] or {}).get("time_limit_seconds")) != is_hung


def test_limit_below_request_is_raised_and_reservation_is_kept(jobfit):
    report = (
        "TERM_MEMLIMIT: job killed after reaching LSF memory usage limit.\nExited with exit code 137.\n\n"
        "Resource usage summary:\n\n    Max Memory : 2000 MB\n    Total Requested Memory : 8000.00 MB\n"
    )
    [explanation] = jobfit.run_json("why", "-", input=report)
    assert [finding["code"] for finding in explanation["findings"]] == ["limit_below_request"]
    advice = explanation["advice"]
    assert advice["limit_bytes"] >= advice["requested_bytes"] == 8000 * MIB


def test_job_whose_wrapper_died_is_not_running(jobfit):
    jobfit("run", "--json", "run.json", "--store", "other", "--", "true")
    record = json.loads((jobfit.directory / "run.json").read_text())
    record |= {"exit_code": None, "coverage": "unfinished", "start": record["start"] - 3600}
    (jobfit.directory / "run.json").write_text(json.dumps(record))
    jobfit("ingest", "run.json")
    assert jobfit.run_json("why")[0]["verdict"] == "unknown"
    assert jobfit.run_json("sql", "SELECT state FROM jobs") == [{"state": "FAILED"}]
