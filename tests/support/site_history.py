"""Seeded accounting histories of a Slurm site, and their totals computed without jobfit.

A history has two clusters that share job IDs, running jobs, requeued jobs, memory kills, timeouts,
unknown peaks, jobs on two hosts, and jobs that run for several days.
"""

import random
from collections import Counter, defaultdict
from dataclasses import dataclass, replace

from support.accounting import DAY, HOUR, START_OF_2026, format_timestamp
from support.program import GIB, MIB

SACCT_HEADER = (
    "JobID|Cluster|JobName|User|Group|Account|Partition|State|ExitCode|Submit|Start|End|"
    "ElapsedRaw|TimelimitRaw|AllocCPUS|NNodes|NodeList|ReqMem|MaxRSS|TotalCPU\n"
)
ACCOUNT_BY_USER = {"ann": "bio", "bob": "bio", "cy": "physics", "dee": "physics", "eve": "arts"}
JOB_NAMES = ["align", "fold", "simulate"]
CLUSTERS = ["east", "west"]
TIME_LIMIT = 5 * DAY
STATE_WEIGHTS = {"COMPLETED": 85, "FAILED": 5, "OUT_OF_MEMORY": 4, "TIMEOUT": 1, "REQUEUED": 5}


@dataclass(frozen=True)
class Attempt:
    """One run of a job. Times are seconds since 1970, and sizes are bytes."""

    job_id: int
    cluster: str
    name: str
    user: str
    state: str
    start: int
    end: int  # For a running job, the time of the dump.
    cores: int
    hosts: tuple[str, ...]
    request: int
    peak: int | None  # None if the record has no MaxRSS.
    cpu_seconds: int | None

    @property
    def account(self):
        return ACCOUNT_BY_USER[self.user]

    def format_rows(self):
        """Return the `sacct -P --duplicates` rows of the job and its batch step, in UTC."""
        start = format_timestamp(self.start)
        end = "Unknown" if self.state == "RUNNING" else format_timestamp(self.end)
        exit_code = {"FAILED": "1:0", "OUT_OF_MEMORY": "0:125"}.get(self.state, "0:0")
        times = f"{exit_code}|{start}|{start}|{end}|{self.end - self.start}"
        minutes, seconds = divmod(self.cpu_seconds or 0, 60)
        cpu_time = f"{minutes // 60:02}:{minutes % 60:02}:{seconds:02}"
        peak = "" if self.peak is None else f"{self.peak // MIB}M"
        step_state = "CANCELLED" if self.state in ("REQUEUED", "TIMEOUT") else self.state
        return (
            f"{self.job_id}|{self.cluster}|{self.name}|{self.user}|staff|{self.account}|batch|"
            f"{self.state}|{times}|{TIME_LIMIT // 60}|{self.cores}|{len(self.hosts)}|"
            f"{','.join(self.hosts)}|{self.request // MIB}M||{cpu_time}\n"
            f"{self.job_id}.batch|{self.cluster}|batch|||||{step_state}|{times}||{self.cores}|1|"
            f"{self.hosts[0]}||{peak}|{cpu_time}\n"
        )


def generate_attempt(rng, job_id, cluster, start):
    user, name = rng.choice(list(ACCOUNT_BY_USER)), rng.choice(JOB_NAMES)
    kind_rng = random.Random(f"{user} {name}")  # The runs of a name have the same request.
    cores, request = kind_rng.choice([2, 4, 8]), kind_rng.choice([16, 32, 64]) * GIB
    peak = int(request * kind_rng.uniform(0.1, 0.5) * rng.uniform(0.8, 1)) // MIB * MIB
    [state] = rng.choices(list(STATE_WEIGHTS), list(STATE_WEIGHTS.values()))
    elapsed = rng.randrange(600, rng.choice([2 * HOUR, 12 * HOUR, 4 * DAY]))
    if state == "TIMEOUT":
        elapsed = TIME_LIMIT
    if state == "OUT_OF_MEMORY":
        request = peak = GIB
    elif rng.random() < 0.15:
        peak = None
    # Slurm reports only the largest task of a job on several hosts, so these have no peak.
    host_count = 2 if peak is None and rng.random() < 0.5 else 1
    hosts = tuple(f"{cluster}{index}" for index in sorted(rng.sample(range(1, 13), host_count)))
    cpu_seconds = int(elapsed * cores * rng.uniform(0.3, 0.95))
    end = start + elapsed
    return Attempt(
        job_id, cluster, name, user, state, start, end, cores, hosts, request, peak, cpu_seconds
    )


def generate_site_history(seed, job_count=400, start=START_OF_2026, day_count=80):
    """Return the attempts of `job_count` jobs, as dumped `day_count` days after `start`."""
    rng = random.Random(seed)
    dump_time = start + day_count * DAY
    start_times = sorted(rng.randrange(start, dump_time - HOUR) for _ in range(job_count - 2))
    start_times += [dump_time - 300] * 2  # Each cluster has a running job.
    attempts = []
    for index, start_time in enumerate(start_times):
        attempt = generate_attempt(rng, 1000 + index // 2, CLUSTERS[index % 2], start_time)
        attempts.append(attempt)
        if attempt.state == "REQUEUED":
            restart = attempt.end + rng.randrange(120, HOUR)
            end = restart + attempt.end - attempt.start
            attempts.append(replace(attempt, state="COMPLETED", start=restart, end=end))
    running_fields = {"state": "RUNNING", "end": dump_time, "peak": None, "cpu_seconds": None}
    return [
        replace(attempt, **running_fields) if attempt.end > dump_time else attempt
        for attempt in attempts
        if attempt.start < dump_time
    ]


def format_site_dump(attempts):
    return SACCT_HEADER + "".join(attempt.format_rows() for attempt in attempts)


def ingest_site_history(jobfit, attempts):
    jobfit("ingest", "-", input=format_site_dump(attempts), env={"TZ": "UTC"})


def compute_totals(attempts, since=0, until=2**62, hours_share=1):
    """Return the fields of `report --json` for [since, until), with 0 for an unknown sum.

    Hours count where an attempt ran, and counts where it ended or was last seen running.
    """
    totals = Counter()
    for attempt in attempts:
        hours = max(min(attempt.end, until) - max(attempt.start, since), 0) / HOUR * hours_share
        has_ended = since <= attempt.end < until
        if not hours and not has_ended:
            continue
        is_killed, has_peak = attempt.state == "OUT_OF_MEMORY", attempt.peak is not None
        reserved, used = attempt.request / GIB * hours, (attempt.peak or 0) / GIB * hours
        totals.update(
            jobs=int(has_ended),
            memory_kills=int(has_ended and is_killed),
            timeouts=int(has_ended and attempt.state == "TIMEOUT"),
            unknown_peak_jobs=int(has_ended and not has_peak),
            reserved_gib_hours=reserved,
            used_gib_hours=used,
            wasted_gib_hours=reserved - used if has_peak and not is_killed else 0,
            unknown_peak_gib_hours=0 if has_peak else reserved,
            core_hours=attempt.cores * hours,
            lost_hours=hours if is_killed else 0,
        )
    return totals


def compute_totals_by(key, attempts, since=0, until=2**62):
    """Return compute_totals for each value of `key`: user, account, name, cluster or host."""
    rows = defaultdict(Counter)
    for attempt in attempts:
        values = attempt.hosts if key == "host" else [getattr(attempt, key)]
        if totals := compute_totals([attempt], since, until, 1 / len(values)):
            for value in values:
                rows[value].update(totals)
    return dict(rows)
