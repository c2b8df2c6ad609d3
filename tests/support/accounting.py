"""Builders for synthetic `sacct` dumps."""

import random
import time

SACCT_HEADER = (
    "JobID|JobName|User|Group|Account|Partition|State|ExitCode|Submit|Start|End|ElapsedRaw|"
    "AllocCPUS|NNodes|NodeList|ReqMem|MaxRSS|TotalCPU\n"
)
START_OF_2026 = 1767225600  # 2026-01-01T00:00:00Z
HOUR, DAY = 3600, 86400


def format_timestamp(epoch_seconds):
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(epoch_seconds))


def format_job(job_id, *, start=START_OF_2026, elapsed=HOUR, request="8G", peak="2G", **overrides):
    """Return the `sacct -P` rows of one job. If `peak` is "", MaxRSS is empty."""
    defaults = {"name": "align", "user": "ann", "group": "bio", "account": "lab", "queue": "short"}
    defaults |= {"state": "COMPLETED", "cores": 2, "nodes": 1, "hosts": "n1", "cpu": "01:00:00"}
    job = defaults | overrides
    end = "Unknown" if job["state"] == "RUNNING" else format_timestamp(start + elapsed)
    submit_and_start = f"{format_timestamp(start)}|{format_timestamp(start)}"
    common_columns = f"{job['state']}|0:0|{submit_and_start}|{end}|{elapsed}|{job['cores']}"
    owner_columns = f"{job['user']}|{job['group']}|{job['account']}|{job['queue']}"
    return (
        f"{job_id}|{job['name']}|{owner_columns}|{common_columns}|{job['nodes']}|{job['hosts']}|"
        f"{request}||{job['cpu']}\n"
        f"{job_id}.batch|batch|||||{common_columns}|1|n1||{peak}|{job['cpu']}\n"
    )


def generate_jobs(job_ids, seed=1):
    """Return one job with random fields for each of `job_ids`, with starts 25 minutes apart."""
    rng = random.Random(seed)
    states = ["COMPLETED", "FAILED", "OUT_OF_MEMORY"]
    return [
        format_job(
            job_id,
            start=START_OF_2026 + index * 1500,
            elapsed=rng.randrange(1, 5 * HOUR),
            request=f"{(user_index := rng.randrange(6)) * 4 + 4}G",
            peak=rng.choice(["", *[f"{rng.randrange(1, 5000)}M"] * 9]),
            name=rng.choice(["align", "sort_1", "sort_2", "naïve 'x'"]),
            user=f"u{user_index}",
            account=f"lab{user_index % 3}",
            queue=rng.choice(["short", "long"]),
            hosts=rng.choice(["n1", "n2", "n[1-3]"]),
            state=rng.choices(states, [20, 2, user_index == 0])[0],
        )
        for index, job_id in enumerate(job_ids)
    ]


def write_dump(path, *jobs):
    path.write_text(SACCT_HEADER + "".join(jobs))
    return path


def ingest_jobs(jobfit, *jobs, **options):
    """Ingest a dump of `jobs`, and return the counts of new, updated and skipped jobs."""
    counts = jobfit.run_json("ingest", write_dump(jobfit.directory / "dump.txt", *jobs), **options)
    return counts["new"], counts["updated"], counts["skipped"]


def run_query(jobfit, sql, **options):
    return [tuple(row.values()) for row in jobfit.run_json("sql", sql, **options)]
