"""A seeded Slurm history with mailed advice and changed requests, and its sums without jobfit."""

import json
import os
import random
from dataclasses import dataclass

from support.accounting import DAY, HOUR, START_OF_2026, format_job, ingest_jobs
from support.program import GIB

MAIL_TIME = START_OF_2026 + 40 * DAY + 8 * HOUR
DAY_COUNT = 70
OLD_GIB, ADVISED_GIB = 64, 8
# The request after the mail, for each third of the remaining days. None means no run.
REQUESTS_AFTER_MAIL = {
    ("ann", "align"): [OLD_GIB, ADVISED_GIB, ADVISED_GIB],
    ("ann", "fold"): [OLD_GIB] * 3,
    ("bob", "align"): [ADVISED_GIB, ADVISED_GIB, OLD_GIB],
    ("bob", "<b>sort</b>"): [16, 16, 16],
    ("cy", "fold"): [None] * 3,
}
EXPECTED_STATUSES = ["adopted", "not_adopted", "reverted", "adopted", "not_run"]
RECIPIENTS = {"ann", "bob", "cy"}
ACCOUNT_BY_USER = {"ann": "bio", "bob": "physics", "cy": "verse", "dee": "verse", "eve": "verse"}


@dataclass(frozen=True)
class Run:
    job_id: int
    user: str
    name: str
    start: int
    elapsed: int
    request_gib: int
    peak_gib: int | None
    is_killed: bool = False
    original_gib: int | None = None  # Set if jobfit changed the request.
    has_kept_limit: bool = False

    def compute_hours(self, since, until):
        return max(min(self.start + self.elapsed, until) - max(self.start, since), 0) / HOUR

    def has_ended_in(self, since, until):
        return since <= self.start + self.elapsed < until

    def format_rows(self):
        return format_job(
            self.job_id,
            start=self.start,
            elapsed=self.elapsed,
            user=self.user,
            account=ACCOUNT_BY_USER[self.user],
            name=self.name,
            request=f"{self.request_gib}G",
            peak="" if self.peak_gib is None else f"{self.peak_gib}G",
            state="OUT_OF_MEMORY" if self.is_killed else "COMPLETED",
        )


def generate_runs(seed):
    """Return a daily run of each advised name, of dee, and of eve, whose requests jobfit sets."""
    rng, runs = random.Random(seed), []

    def add_run(day, user, name, request_gib, is_killed=False, **fields):
        start = START_OF_2026 + day * DAY + rng.randrange(DAY)
        peak_gib = rng.choice([None, 2, 3, 3, 4, 4, 5, 5])
        if is_killed:
            peak_gib = fields["original_gib"] if fields.get("has_kept_limit") else request_gib
        elapsed = rng.randrange(HOUR, 30 * HOUR)
        arguments = (user, name, start, elapsed, request_gib, peak_gib, is_killed)
        runs.append(Run(len(runs) + 1, *arguments, **fields))

    for day in range(DAY_COUNT):
        for (user, name), requests in REQUESTS_AFTER_MAIL.items():
            request_gib = OLD_GIB if day < 40 else requests[(day - 40) // 10]
            if request_gib and day != 40:
                add_run(day, user, name, request_gib, (day, user, name) == (62, "ann", "align"))
        add_run(day, "dee", "simulate", 8)
        if day % 10 == 9:
            add_run(day, "eve", "grow", 12, day == 59, original_gib=6)
        elif day >= 30:
            fields = {"original_gib": 32, "has_kept_limit": day % 2 == 0}
            add_run(day, "eve", "train", 6, day in (35, 45, 56, 65), **fields)
    return runs


def format_log_entry(jobfit, user, time):
    """Return the line of history/digests for a mail that advises ADVISED_GIB for `user`'s names."""
    sql = f"SELECT DISTINCT name, name_pattern FROM stored_jobs WHERE user_name = '{user}'"
    mail = {"time": time, "recipient": user, "user": user, "account": ACCOUNT_BY_USER[user]}
    change = {"previous_value": OLD_GIB * GIB, "suggested_value": ADVISED_GIB * GIB}
    rows = [mail | name | change | {"resource": "memory"} for name in jobfit.run_json("sql", sql)]
    return f"{time} user {user}\t{json.dumps(rows)}\n"


def install_advised_history(jobfit, runs):
    """Store `runs`, a mail to each of RECIPIENTS at MAIL_TIME, and a reminder to ann."""
    spool = jobfit.store / "spool" / str(os.getuid())
    spool.mkdir(parents=True)
    for run in runs:
        if run.original_gib:
            note = {"jobfit_note": 2, "job_id": str(run.job_id), "user": run.user}
            note["original_requested_bytes"] = run.original_gib * GIB
            note["limit_bytes"] = run.original_gib * GIB if run.has_kept_limit else None
            (spool / f"{run.job_id}.note").write_text(json.dumps(note))
    ingest_jobs(jobfit, *(run.format_rows() for run in runs))
    entries = [format_log_entry(jobfit, user, MAIL_TIME) for user in sorted(RECIPIENTS)]
    entries.append(entries[0].replace(str(MAIL_TIME), str(MAIL_TIME + 14 * DAY)))
    (jobfit.store / "history/digests").write_text("jobfit digests 1\n" + "".join(entries))
    jobfit("store", "check")


def compute_freed_gib_hours(runs, user, name, since=0, until=2**62):
    """Return None if the name has no run after the mail."""
    later_runs = [
        run
        for run in runs
        if (run.user, run.name) == (user, name)
        and run.start >= MAIL_TIME
        and run.compute_hours(since, until)
    ]
    amounts = [
        ((0 if run.is_killed else OLD_GIB) - run.request_gib) * run.compute_hours(since, until)
        for run in later_runs
    ]
    return sum(amounts) if amounts else None


def compute_wasted_share(runs, is_recipient, since, until):
    reserved = wasted = 0
    for run in runs:
        if (run.user in RECIPIENTS) == is_recipient and run.peak_gib is not None:
            hours = run.compute_hours(since, until)
            reserved += run.request_gib * hours
            wasted += 0 if run.is_killed else (run.request_gib - run.peak_gib) * hours
    return wasted / reserved if reserved else None


def is_caused_kill(run):
    return run.is_killed and not run.has_kept_limit and (run.original_gib or 0) > run.request_gib


def compute_net_gib_hours(runs, since=0, until=2**62):
    return sum(
        ((0 if is_caused_kill(run) else run.original_gib) - run.request_gib)
        * run.compute_hours(since, until)
        for run in runs
        if run.original_gib
    )
