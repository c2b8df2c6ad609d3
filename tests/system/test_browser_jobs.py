"""Runs web/tests/jobs.spec.ts: the Jobs, Job and My jobs pages, and the shared controls."""

from dataclasses import asdict
from datetime import datetime
from zoneinfo import ZoneInfo

from support.browser import requires_chromium, run_browser_spec
from support.dashboard import PROXY_SECRET, run_server
from support.site_history import generate_site_history, ingest_site_history

SERVER_TIME_ZONE = "Asia/Tokyo"


def get_month_start(month):
    return datetime(2026, month, 1, tzinfo=ZoneInfo(SERVER_TIME_ZONE)).timestamp()


def format_local_time(epoch_seconds):
    local_time = datetime.fromtimestamp(epoch_seconds, ZoneInfo(SERVER_TIME_ZONE))
    return f"{local_time.day} {local_time:%b %Y, %H:%M}"


@requires_chromium
def test_job_pages_match_command_line_and_history(jobfit):
    attempts = generate_site_history(seed=5)
    ingest_site_history(jobfit, attempts)
    secret_path = jobfit.directory / "secret"
    secret_path.write_text(PROXY_SECRET)
    secret_path.chmod(0o600)
    jobfit.write_config('access.administrators = ["root"]\nserve.proxy_secret_file = "secret"')
    jobfit.env["TZ"] = SERVER_TIME_ZONE

    kill = max((a for a in attempts if a.state == "OUT_OF_MEMORY"), key=lambda a: a.end)
    [explanation] = [
        candidate
        for candidate in jobfit.run_json("why", kill.job_id)
        if candidate["verdict"] == "out_of_memory"
    ]
    february = ["--since", "2026-02-01", "--until", "2026-03-01"]
    with run_server(jobfit) as server:
        run_browser_spec(
            "jobs",
            jobfit.directory,
            url=server.url,
            secret=PROXY_SECRET,
            timeZone=SERVER_TIME_ZONE,
            attempts=[
                asdict(attempt)
                | {
                    "endText": format_local_time(attempt.end),
                    "isInFebruary": get_month_start(2) <= attempt.end < get_month_start(3),
                }
                for attempt in attempts
            ],
            reportedFebruaryCount=sum(row["jobs"] for row in jobfit.run_json("report", *february)),
            kill={"id": kill.job_id, "user": kill.user, "start": kill.start},
            explanation=explanation,
            failures=jobfit.run_json("report", "--failures", "--user", kill.user, "--top", 5),
        )
