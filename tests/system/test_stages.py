"""The stages of real commands, and the advice for memory that follows a setting."""

import json
import re
import shutil
import subprocess

import pytest
from support.program import GIB, MIB, WORKLOADS

# Holds argv[1] MiB for argv[2] seconds.
HOLD_PROGRAM = (
    "import sys, time\ndata = b'x' * (int(sys.argv[1]) << 20)\ntime.sleep(float(sys.argv[2]))\n"
)
# Reads one byte of each page of a mapped file, until it has used argv[1] seconds of CPU time.
MAPPED_PROGRAM = """\
import mmap, sys, tempfile, time
file = tempfile.TemporaryFile()
file.truncate(200 << 20)
pages = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)
pages[::4096]
time.sleep(0.4)
deadline = time.process_time() + float(sys.argv[1])
while time.process_time() < deadline:
    pages[::4096]
"""
RETAIN_PROGRAM = """\
public class Retain {
    public static void main(String[] arguments) throws Exception {
        byte[][] retained = new byte[1600][];
        for (int index = 0; index < retained.length; index++) retained[index] = new byte[65536];
        Thread.sleep(300);
    }
}
"""


def make_job_env(job_id, request_mib):
    return {
        "SLURM_JOB_ID": str(job_id),
        "SLURM_JOB_NAME": "job",
        "SLURM_MEM_PER_NODE": str(request_mib),
        "SLURM_CPUS_ON_NODE": "1",
        "SLURM_JOB_NUM_NODES": "1",
    }


def measure_command(jobfit, *command, **options):
    result = jobfit("run", "--json", "out.json", "--", *command, **options)
    return json.loads((jobfit.directory / "out.json").read_text()), result


def get_fix(record, code):
    return next((finding["fix"] for finding in record["findings"] if finding["code"] == code), None)


def parse_mib(pattern, text):
    number, unit = re.search(pattern + r"(\d+)([MGmg])", text).groups()
    return int(number) * (1 if unit in "Mm" else 1024)


def test_stages_are_listed_without_arguments_and_survive_ingest(jobfit):
    for name in ("small.py", "large.py"):
        (jobfit.directory / name).write_text(HOLD_PROGRAM)
    (jobfit.directory / "job.sh").write_text(
        "python3 small.py 30 0.6 secret\npython3 large.py 200 0.3 secret\n"
        f"{WORKLOADS} fork_cow 40 0.6 >/dev/null | python3 -c 'open(0).read() # secret'\n"
    )
    record, result = measure_command(jobfit, "bash", "job.sh", env=make_job_env(7, 1024))
    peaks = {stage["name"]: stage["peak_bytes"] / MIB for stage in record["stages"]}
    assert list(peaks)[:2] == ["python3 small.py", "python3 large.py"]
    assert peaks["python3 small.py"] == pytest.approx(35, abs=6)
    assert peaks["python3 large.py"] == pytest.approx(205, abs=6)
    assert peaks["workloads"] == pytest.approx(42, abs=6)
    assert not any("secret" in path.read_text() for path in jobfit.store.glob("spool/*/*.json"))
    assert re.search(r"^  Stages +A[─ ]+B", result.stderr, re.MULTILINE)
    row_pattern = r"B python3 large.py +20\d MiB +[\d.]+ s +\d\.\d\n"
    assert re.search(row_pattern, result.stderr)

    jobfit("ingest")
    assert re.search(row_pattern, jobfit("why", 7).stdout)
    stored = jobfit.run_json("why", 7)[0]["stages"]
    assert {stage["name"]: stage["peak_bytes"] / MIB for stage in stored} == peaks


def test_largest_rank_is_shown_beside_typical_rank(jobfit):
    (jobfit.directory / "solve.py").write_text(HOLD_PROGRAM)
    script = (
        "for rank in 0 1 2; do PMI_RANK=$rank python3 solve.py $((rank == 1 ? 120 : 20)) 1 & done"
    )
    record, result = measure_command(jobfit, "bash", "-c", f"{script}; wait")
    ranks = max(record["stages"], key=lambda stage: stage["peak_bytes"])["rank_summary"]
    assert (ranks["count"], ranks["largest_index"]) == (3, 1)
    assert ranks["median_peak_bytes"] / MIB == pytest.approx(25, abs=6)
    assert re.search(r"largest 12\d MiB \(rank 1\), typical", result.stderr)


@pytest.mark.parametrize(("reread_seconds", "is_kept"), [(0, False), (0.8, True)])
def test_mapped_file_is_kept_only_if_it_is_reread(jobfit, reread_seconds, is_kept):
    jobfit.write_config('site.enforced = "cgroup_charge"')
    record, _ = measure_command(
        jobfit, "python3", "-c", MAPPED_PROGRAM, reread_seconds, env=make_job_env(1, 1024)
    )
    assert (record["advice"]["requested_bytes"] > 200 * MIB) == is_kept
    assert (get_fix(record, "mapped_file") is not None) == is_kept


def test_loading_a_file_is_not_a_leak(jobfit):
    program = """\
import sys, time
kept = []
with open("/dev/zero", "rb", buffering=0) as file:
    for _ in range(80):
        kept.append(b"x" * (1 << 20) + file.read(int(sys.argv[1])))
        time.sleep(0.025)
"""
    record, _ = measure_command(jobfit, "python3", "-c", program, 100_000)
    assert get_fix(record, "leak") is None
    column = record["timeline"]["columns"].index("read_bytes")
    assert record["timeline"]["rows"][-1][column] > 4_000_000


def collect_requests_mib(jobfit, job_id, command):
    """Return what each command advises for a script that runs `command` with --mem=16G."""
    (jobfit.directory / "job.sh").write_text(
        f"#!/bin/bash\n#SBATCH --job-name=job\n#SBATCH --mem=16G\n{command}\n"
    )
    outputs = {
        "why": jobfit("why", job_id).stdout,
        "jobs": jobfit("jobs", "--summary", "--json").stdout,
        "report": jobfit("report", "--changes", "--json").stdout,
        "suggest": jobfit("suggest", "job", "--scheduler", "slurm").stdout,
        "lint": jobfit("lint", "job.sh", expected_status=None).stdout,
        "submit": jobfit("submit", "--scheduler", "slurm", "--dry-run", "job.sh").stdout,
    }
    return {
        name: parse_mib("--mem=", text.replace("--mem=16G", "")) for name, text in outputs.items()
    }


def test_all_commands_cover_a_sort_buffer(jobfit):
    # The predictor alone lowers 16 GiB to about 1.7 GiB after three runs, so the buffer is larger.
    command = "(seq 1000; sleep 0.3) | sort -S 3000M >/dev/null"
    for job_id in (1, 2, 3):
        record, _ = measure_command(jobfit, "sh", "-c", command, env=make_job_env(job_id, 16384))
    assert record["advice"]["requested_bytes"] == 3328 * MIB
    assert "`sort -S 32M` with a request of" in get_fix(record, "buffer_setting")
    jobfit("ingest")
    requests = collect_requests_mib(jobfit, 3, "./hides_the_setting")
    assert requests == dict.fromkeys(requests, 3328)


@pytest.mark.skipif(not shutil.which("javac"), reason="needs a JDK on PATH")
def test_run_and_why_advise_the_same_heap_and_request(jobfit):
    (jobfit.directory / "Retain.java").write_text(RETAIN_PROGRAM)
    subprocess.run(["javac", "Retain.java"], cwd=jobfit.directory, check=True)
    for job_id, request_mib in enumerate([150, 4096], start=1):
        command = [shutil.which("java"), "-Xmx64m", "Retain"]
        env = make_job_env(job_id, request_mib)
        result = jobfit("run", "--json", "run.json", "--", *command, env=env, expected_status=1)
        fix = get_fix(json.loads((jobfit.directory / "run.json").read_text()), "java_heap")
        (jobfit.directory / f"slurm-{job_id}.out").write_text(result.stderr)
        [explanation] = json.loads(jobfit("why", "--json", f"slurm-{job_id}.out").stdout)
        [heap_option] = re.findall(r"`-Xmx\w+`", fix)
        assert heap_option in " ".join(explanation["next_steps"])
        advice = explanation["advice"] or {"requested_bytes": request_mib * MIB}
        assert advice["requested_bytes"] == parse_mib("a request of ", fix) * MIB


@pytest.mark.skipif(not shutil.which("javac"), reason="needs a JDK on PATH")
def test_java_runs_with_the_advised_request_and_with_the_advised_heap(jobfit):
    (jobfit.directory / "Retain.java").write_text(RETAIN_PROGRAM)
    subprocess.run(["javac", "Retain.java"], cwd=jobfit.directory, check=True)

    def run_java(job_id, request_mib, *options):
        # MaxRAM stands in for the limit of a cgroup.
        command = [shutil.which("java"), f"-XX:MaxRAM={request_mib}m", *options, "Retain"]
        return measure_command(jobfit, *command, env=make_job_env(job_id, request_mib))[0]

    records = [run_java(job_id, 16384) for job_id in (1, 2, 3)]
    request_mib = records[-1]["advice"]["requested_bytes"] // MIB
    assert 600 <= request_mib < 4 * GIB // MIB
    jobfit("ingest")
    requests = collect_requests_mib(jobfit, 3, "java Retain")
    assert requests == dict.fromkeys(requests, request_mib)

    assert run_java(4, request_mib)["advice"]["requested_bytes"] == request_mib * MIB
    fix = get_fix(records[-1], "java_heap")
    paired_mib = parse_mib("a request of ", fix)
    record = run_java(5, paired_mib, f"-Xmx{parse_mib('-Xmx', fix)}m")
    assert record["peak_bytes"] < record["advice"]["requested_bytes"] <= paired_mib * MIB
    assert paired_mib < request_mib / 2
