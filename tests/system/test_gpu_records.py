"""GPU requests and usage from the schedulers' records, and their findings and totals."""

import json

import pytest
from support.accounting import run_query
from support.program import GIB, MIB, ROOT

JOBSTATS_REPORT = (ROOT / "tests/samples/slurm-jobstats.txt").read_text()
HEADER = "JobID|JobName|User|State|Start|End|ElapsedRaw|NTasks|AllocTRES|TRESUsageInTot\n"
FIELDS = ("gpus", "gpu_peak_bytes", "gpu_utilization", "unused_gpus")


def format_job(job_id, gres, *steps, state="COMPLETED"):
    """Return the rows of a ten-hour job. A step is its MiB, percent, first hour and last hour."""
    tres = f"cpu=4,{gres},mem=8G,node=1"
    times = "2026-12-01T00:00:00|2026-12-01T10:00:00|36000"
    text = f"{job_id}|train|ann|{state}|{times}||{tres}|\n"
    for index, (mib, percent, *hours) in enumerate(steps):
        if hours:
            times = f"2026-12-01T{hours[0]:02}:00:00|2026-12-01T{hours[1]:02}:00:00|3600"
        usage = f"gres/gpumem={mib}M,gres/gpuutil={percent},mem=6G"
        text += f"{job_id}.{index if hours else 'batch'}|x||{state}|{times}|1|{tres}|{usage}\n"
    return text


def read_gpu_fields(jobfit, text):
    [row] = jobfit.run_json("jobs", "-", input=text)
    return tuple(row[field] for field in FIELDS)


def read_findings(jobfit, text):
    [row] = jobfit.run_json("why", "-", input=text)
    return {item["code"]: item["message"] for item in row["findings"] if "gpu" in item["code"]}


@pytest.mark.parametrize(
    ("gres", "steps", "expected_fields", "expected_message"),
    [
        (
            "gres/gpu=2",
            [(3000, 4)],
            (2, 3000 * MIB, 0.02, None),
            "Its 2 GPUs were at most 2% busy.",
        ),
        (
            "gres/gpu=4",
            [(3000, 100)],
            (4, 3000 * MIB, 0.25, None),
            "Its 4 GPUs were at most 25% busy.",
        ),
        ("gres/gpu:a100=1", [(3000, 100)], (1, 3000 * MIB, 1, None), None),
        ("gres/gpu:a100=2,gres/gpu=2", [(0, 0)], (2, 0, 0, 2), "It never used its 2 GPUs."),
        ("gres/gpu:1g.10gb=1,gres/gpu=1", [(0, 0)], (1, None, None, None), None),
        (
            "gres/gpu=1",
            [(0, 0)],
            (1, None, None, None),
            "Unless it ran on MIG slices, it never used its GPU.",
        ),
        ("gres/gpu=2", [], (2, None, None, None), None),
        ("gres/shard=2", [(0, 0)], (None, None, None, None), None),
        (
            "gres/gpu=2",
            [(0, 0), (900, 90, 1, 5), (800, 80, 2, 6)],
            (2, 1700 * MIB, 0.85, None),
            None,
        ),
        (
            "gres/gpu=1",
            [(0, 0), (900, 9, 1, 5), (800, 8, 5, 6)],
            (1, 900 * MIB, 0.09, None),
            "Its GPU was at most 9% busy.",
        ),
    ],
)
def test_sacct_gives_gpu_usage(jobfit, gres, steps, expected_fields, expected_message):
    text = HEADER + format_job(1, gres, *steps)
    assert read_gpu_fields(jobfit, text) == expected_fields
    assert read_findings(jobfit, text).get("idle_gpus") == expected_message


def test_largest_task_does_not_stand_for_all_tasks(jobfit):
    text = (HEADER + format_job(1, "gres/gpu=4", (0, 0), (3000, 90, 0, 10))).replace(
        "|1|cpu", "|4|cpu"
    )
    assert read_gpu_fields(jobfit, text.replace("InTot", "InMax")) == (4, 3000 * MIB, 0.9, None)
    assert read_gpu_fields(jobfit, text.replace("InTot", "InAve")) == (4, 12000 * MIB, 0.9, None)


def test_sacct_json_gives_gpu_usage(jobfit):
    document = json.loads((ROOT / "tests/samples/slurm-sacct.json").read_text())
    job = document["jobs"][0]
    job["tres"]["allocated"].append({"type": "gres", "name": "gpu", "count": 2})
    job["steps"] = job["steps"][:1]
    job["steps"][0]["tres"]["requested"]["total"] += [
        {"type": "gres", "name": "gpumem", "count": 5 * GIB},
        {"type": "gres", "name": "gpuutil", "count": 150},
    ]
    document["jobs"] = [job]
    assert read_gpu_fields(jobfit, json.dumps(document)) == (2, 5 * GIB, 0.75, None)


def test_why_prints_both_figures(jobfit):
    output = jobfit("why", "-", input=HEADER + format_job(1, "gres/gpu=2", (3000, 4))).stdout
    assert "GPU memory 2.9 GiB on 2 GPUs; at most 2% busy" in " ".join(output.split())


def test_jobstats_report_is_read(jobfit):
    [row] = jobfit.run_json("jobs", "-", input="epoch 9 done\n" * 900 + JOBSTATS_REPORT)
    expected = {"job_id": "6430", "user": "ada", "queue": "gpu", "cores": 8, "hosts": "gpu03"}
    expected |= {"requested_bytes": 64 * GIB, "peak_bytes": 7.5 * GIB, "cpu_efficiency": 0.25}
    expected |= {"start_time": "2026-12-14T09:00:00Z", "time_limit_seconds": 86400}
    expected |= dict(zip(FIELDS, (1, 26 * GIB, 0.8, 0), strict=True))
    assert {key: row[key] for key in expected} == expected


def test_jobstats_report_shows_unused_gpu_and_mig_slice(jobfit):
    unused = "      gpu03 (GPU 1): 0% \x1b[1m\x1b[31m<-- GPU was not used\x1b(B\x1b[m\n"
    text = JOBSTATS_REPORT.replace("GPUs: 1", "GPUs: 2").replace("80.0%\n", "80.0%\n" + unused)
    text += "      gpu03 (GPU 1): 0.0B/40GB (0.0%)\n"
    assert read_gpu_fields(jobfit, text) == (2, 26 * GIB, 0.4, 1)
    assert read_findings(jobfit, text) == {"idle_gpus": "It used only 1 of its 2 GPUs."}
    mig_report = JOBSTATS_REPORT.replace(": 80.0%", ": GPU utilization is unknown for MIG jobs")
    assert read_gpu_fields(jobfit, mig_report) == (1, 26 * GIB, None, None)


def test_gpu_behind_saturated_cores_waits_for_input(jobfit):
    text = JOBSTATS_REPORT.replace(": 80.0%", ": 20.0%")
    assert read_findings(jobfit, text) == {}
    assert list(read_findings(jobfit, text.replace("10:00:00/", "1-15:00:00/"))) == [
        "gpu_input_bound"
    ]


@pytest.mark.parametrize(
    ("mib", "percent", "expected_type"),
    [
        (5000, 12, "1g.10gb slice"),
        (5000, 90, "small GPU"),
        (14000, 40, "3g.40gb slice"),
        (38000, 12, None),
    ],
)
def test_smaller_gpu_of_site_is_named(jobfit, mib, percent, expected_type):
    gres = "gpu:a100_80:2(S:0,1),gpu:1g.10gb:7,gpu:3g.40gb:2"
    jobfit.install_fake_command(
        "scontrol", f"echo 'NodeName=g1 CPUTot=8 Gres={gres} RealMemory=64000'"
    )
    jobfit.write_config('[site]\nscheduler = "slurm"\n[gpu]\ntypes = ["small = 16G"]')
    text = HEADER + format_job(1, "gres/gpu:a100_80=1,gres/gpu=1", (mib, percent))
    message = read_findings(jobfit, text).get("smaller_gpu_fits")
    assert (message and message.removeprefix("It fits this site's ").split(",")[0]) == expected_type


PBS_RECORD = (
    "12/01/2026 10:00:00;E;1.pbs;user=ann start=1796000000 end=1796003600 Exit_status=0 {}\n"
)
LSF_LISTING = """Job <7>, User <ann>, Project <default>, Status <RUN>, Queue <gpu>, Command <a>
Tue Dec  1 10:00:00: Submitted from host <login>, CWD </tmp>, 4 Task(s);
Tue Dec  1 10:00:05: Started 4 Task(s) on Host(s) <2*g1> <2*g2>, Allocated 4 Sl
                     ot(s) on Host(s) <2*g1> <2*g2>;

 RESOURCE REQUIREMENT DETAILS:
 Effective: select[type == local] rusage[mem=4G/host{}]
"""


@pytest.mark.parametrize(
    ("text", "expected_count"),
    [
        (PBS_RECORD.format("Resource_List.ngpus=4 Resource_List.select=2:ncpus=4:ngpus=2"), 4),
        (PBS_RECORD.format("Resource_List.select=2:ncpus=4:ngpus=2+1:ngpus=1"), 5),
        (PBS_RECORD.format("Resource_List.ngpus=0"), None),
        (PBS_RECORD.format("Resource_List.nodes=2:ppn=4:gpus=3:exclusive_process"), 6),
        (PBS_RECORD.format("exec_gpus=n1-gpu/0+n1-gpu/1"), 2),
        (LSF_LISTING.format(":ngpus_physical=2.00"), 4),
        (LSF_LISTING.format(":ngpus_physical=2.00/task"), 8),
        ("JOBID STAT SLOTS GPU_NUM JOB_NAME\n7 RUN 4 2 train\n", 2),
        ("JobId=1 UserId=ann(1) JobState=PENDING NumNodes=1 ReqTRES=cpu=1,gres/gpu=3\n", 3),
    ],
)
def test_gpu_count_is_read(jobfit, text, expected_count):
    assert read_gpu_fields(jobfit, text) == (expected_count, None, None, None)


@pytest.mark.parametrize(
    ("sample", "old", "new"),
    [
        ("gridengine-qacct.txt", "-l ", "-l gpu=2,"),
        ("lsf-report.out", "#BSUB ", '#BSUB -gpu "num=2:mode=shared"\n#BSUB '),
    ],
)
def test_gpu_count_is_read_from_submit_options(jobfit, sample, old, new):
    text = (ROOT / "tests/samples" / sample).read_text().replace(old, new, 1)
    row = jobfit.run_json("jobs", "-", input=text)[0]
    assert row["gpus"] == 2 * (row["nodes"] if "lsf" in sample else 1)


def test_lsf_gpu_requirement_does_not_replace_memory_requirement(jobfit):
    text = LSF_LISTING.format("") + "\n GPU REQUIREMENT DETAILS:\n Effective: num=1:mode=shared\n"
    [row] = jobfit.run_json("jobs", "-", input=text)
    assert (row["gpus"], row["requested_bytes"]) == (2, 8 * GIB)


def test_report_adds_wasted_gpu_hours_only_where_usage_is_known(jobfit):
    jobs = [format_job(1, "gres/gpu=4", (3000, 100)), format_job(2, "gres/gpu=1", (0, 0))]
    jobs.append(format_job(3, "billing=1", (0, 0)).replace("ann", "bob"))
    (jobfit.directory / "dump").write_text(HEADER + "".join(jobs))
    jobfit.write_config("[price]\ngpu_hour = 2")
    jobfit("ingest", "dump")
    keys = ("gpu_hours", "wasted_gpu_hours", "gpu_efficiency", "cost", "wasted_cost")
    assert {row["user"]: tuple(row[key] for key in keys) for row in jobfit.run_json("report")} == {
        "ann": (50, 30, 0.25, 100, 60),
        "bob": (0, None, None, 0, 0),
    }
    assert (
        "reserved 50.0 GPU-hours, and wasted 30.0 (75% of the 40.0 whose use is known)"
        in " ".join(jobfit("report").stdout.split())
    )
    listed = [tuple(row[field] for field in FIELDS) for row in jobfit.run_json("jobs", "dump")]
    assert run_query(jobfit, f"SELECT {', '.join(FIELDS)} FROM jobs ORDER BY job_id") == listed
    assert run_query(jobfit, "SELECT sum(wasted_gpu_hours) FROM jobs") == [(pytest.approx(30),)]


@pytest.mark.parametrize(("percent", "is_mailed"), [(1, True), (95, False)])
def test_wasted_gpu_hours_alone_earn_a_digest(jobfit, percent, is_mailed):
    jobs = [format_job(index + 1, "gres/gpu=1", (9000, percent)) for index in range(12)]
    jobfit("ingest", "-", input=HEADER + "".join(jobs))
    output = jobfit("digest", "--since", "2026-11-30").stdout
    assert ("GPUs: " in output) == is_mailed
