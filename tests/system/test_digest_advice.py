"""What a digest advises for each job name, and how the store keeps that advice."""

import re
import time

import pytest
from support.accounting import DAY, HOUR, START_OF_2026, format_job, ingest_jobs, run_query
from support.program import GIB, MIB
from support.site_history import generate_site_history, ingest_site_history
from support.smtp import run_smtp_server

DIGEST_COMMAND = ["digest", "--since", "2026-01-01"]
ADVICE_SQL = 'SELECT recipient, "user", name, previous_value, suggested_value FROM advice'


def parse_entries(mail):
    """Return the job name and the memory request of each entry of `mail` that has one."""
    entries = []
    for paragraph in mail.split("\n\n"):
        name = re.match(r"  (?:Job \S+ \((.*?)\)|(.*?)[:,] )", paragraph)
        if name and (size := re.search(r"--mem\S*=(\d+)([MG])", paragraph)):
            entries.append((name[1] or name[2], int(size[1]) * (MIB if size[2] == "M" else GIB)))
    return entries


def preview_mails(jobfit, since="2026-01-01"):
    mails = jobfit("digest", "--since", since).stdout.split("To: ")[1:]
    return {re.match(r"\w+", mail)[0]: mail for mail in mails}


def format_runs(first_id, count, first_day=0, **fields):
    """Return `count` daily jobs of ten hours that request 64 GiB."""
    fields = {"elapsed": 10 * HOUR, "request": "64G", "cpu": "20:00:00"} | fields
    return [
        format_job(first_id + index, start=START_OF_2026 + (first_day + index) * DAY, **fields)
        for index in range(count)
    ]


@pytest.mark.parametrize("seed", [1, 2])
def test_each_name_has_one_request_that_no_other_command_exceeds(jobfit, seed):
    attempts = [run for run in generate_site_history(seed) if run.cluster == "east"]
    ingest_site_history(jobfit, attempts)
    changes = jobfit.run_json("report", "--changes")
    explanations = jobfit.run_json("why", *sorted({run.job_id for run in attempts}))
    entry_count = 0
    for user, mail in preview_mails(jobfit).items():
        entries = parse_entries(mail)
        assert len(dict(entries)) == len(entries), mail
        for name, request in entries:
            runs = [run for run in attempts if (run.user, run.name) == (user, name)]
            job_ids = {str(run.job_id) for run in runs}
            sizes = [jobfit.run_json("suggest", name, "--user", user)["requested_bytes"]]
            sizes += [
                row["advice"]["requested_bytes"]
                for row in explanations
                if row["job_id"] in job_ids and row["advice"]
            ]
            sizes += [
                row["suggested_bytes"] or 0
                for row in changes
                if (row["user"], row["name"]) == (user, name)
            ]
            assert request > max(run.peak or 0 for run in runs)
            # A directive is for one node.
            assert request >= max(sizes) / max(len(run.hosts) for run in runs), (user, name)
            entry_count += 1
    assert entry_count >= 5


def test_kill_gets_request_for_history_before_the_period(jobfit):
    kills = format_runs(20, 3, 30, request="16G", peak="16G", state="OUT_OF_MEMORY")
    ingest_jobs(jobfit, *format_runs(1, 3, peak="50G"), *kills)
    mail = preview_mails(jobfit, "2026-01-25")["ann"]
    [(name, request)] = parse_entries(mail)
    assert name == "align" and 52 * GIB < request <= 64 * GIB
    assert "3 runs were killed for memory, with up to 16 GiB" in mail
    assert "reached 50 GiB" in " ".join(mail.split())
    assert "unused" not in mail


def test_names_under_one_label_or_with_several_core_counts_share_an_entry(jobfit):
    jobs = []
    for index, (stem, peak) in enumerate([("", "1G"), ("b", "6G"), ("c", "2G")]):
        for number in (1, 2):
            name = f"map_{number}{stem}{number}.sh"
            jobs += format_runs(100 * index + 10 * number, 3, name=name, peak=peak)
    jobs += format_runs(500, 5, name="fold", peak="9G", cores=8)
    jobs += format_runs(600, 5, 10, name="fold", peak="1G")
    ingest_jobs(jobfit, *jobs)
    entries = parse_entries(preview_mails(jobfit)["ann"])
    assert [name for name, _ in entries] == ["map_*.sh", "fold"]
    assert 6 * GIB < entries[0][1] < 16 * GIB and 9 * GIB < entries[1][1] < 16 * GIB


def test_request_for_each_core_fits_runs_on_fewer_cores(jobfit):
    wide_runs = format_runs(1, 5, request="16Gc", peak="8G", cores=8)
    narrow_runs = format_runs(10, 5, 10, request="16Gc", peak="3G", cores=1)
    ingest_jobs(jobfit, *wide_runs, *narrow_runs)
    mail = preview_mails(jobfit)["ann"]
    [(_, request_per_core)] = parse_entries(mail)
    assert "--mem-per-cpu" in mail and 3 * GIB < request_per_core < 8 * GIB


def test_advice_that_frees_little_or_is_already_followed_is_omitted(jobfit):
    ingest_jobs(
        jobfit,
        *format_runs(1, 10, name="never-completes", state="FAILED"),
        *format_runs(20, 3, name="tiny", elapsed=600),
        *format_runs(30, 5, name="fixed"),
        *format_runs(40, 1, 10, name="fixed", request="2304M"),
    )
    assert {row["name"] for row in jobfit.run_json("report", "--changes")} >= {"tiny", "fixed"}
    mail = preview_mails(jobfit)["ann"]
    assert parse_entries(mail) == [] and "No smaller request is suggested" in mail


@pytest.fixture
def smtp(jobfit):
    with run_smtp_server(jobfit) as handler:
        yield handler


def test_mailed_advice_is_stored_and_its_adoption_is_reported(jobfit, smtp):
    jobfit(*DIGEST_COMMAND)
    assert run_query(jobfit, ADVICE_SQL) == []
    jobfit(*DIGEST_COMMAND, "--send")
    [(_, request)] = parse_entries(smtp.get_body("dee").replace("\r\n", "\n"))
    rows = run_query(jobfit, f"{ADVICE_SQL} WHERE resource = 'memory'")
    assert ("dee", "dee", "dee-work", 64 * GIB, request) in rows
    assert {row[1] for row in rows if row[0] == "max"} == {"ann", "bob"}

    fields = {"user": "dee", "name": "dee-work", "request": f"{request // MIB}M"}
    ingest_jobs(jobfit, format_job(9000, start=int(time.time()) + 60, **fields))
    totals = jobfit.run_json("report", "--impact")["mail"]
    assert totals["adopted"] == 1
    assert totals["freed_gib_hours"] == pytest.approx(64 - request / GIB, abs=1e-3)


def test_erase_and_prune_remove_advice_but_prune_keeps_quiet_days(jobfit, smtp):
    jobfit(*DIGEST_COMMAND, "--send")
    jobfit("store", "erase", "bob")
    assert {row[1] for row in run_query(jobfit, ADVICE_SQL)} == {"ann", "cy", "dee", "fay"}
    log = jobfit.store / "history/digests"
    assert "bob" not in log.read_text()

    old_log = re.sub(r"\b\d{10}\b", str(START_OF_2026 - DAY), log.read_text())
    log.write_text(old_log)
    jobfit("store", "prune", "--before", "2026-01-01")
    assert run_query(jobfit, ADVICE_SQL) == []
    assert "-work" not in log.read_text() and "user ann" in log.read_text()


def test_advice_of_killed_digest_is_stored_by_next_ingest(jobfit, smtp):
    smtp.hold_after_count = 2
    with jobfit.start_process(*DIGEST_COMMAND, "--send") as process:
        assert smtp.is_holding.wait(60)
        process.kill()
    mailed_users = set(smtp.get_recipients())
    jobfit("ingest")
    assert {row[0] for row in run_query(jobfit, ADVICE_SQL)} == mailed_users

    (jobfit.store / "history/advice/block=0/data.parquet").write_bytes(b"damaged")
    assert "history/advice" in jobfit("report", expected_status=1).stderr
    jobfit("store", "check")
    assert {row[0] for row in run_query(jobfit, ADVICE_SQL)} == mailed_users


def test_log_without_advice_still_delays_mails_and_names_recipients(jobfit, smtp):
    mail_time = int(time.time()) - DAY
    (jobfit.store / "history/digests").write_text(f"jobfit digests 1\n{mail_time} user ann\n")
    jobfit(*DIGEST_COMMAND, "--send")
    assert smtp.get_recipients() == ["bob", "cy", "dee", "fay", "max"]
    assert run_query(jobfit, f"{ADVICE_SQL} WHERE recipient = 'ann'") == [
        ("ann", "ann", None, None, None)
    ]
