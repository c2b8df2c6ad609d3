"""Runs web/tests/overview.spec.ts, with the figures of `report` and of independent sums."""

from datetime import datetime
from zoneinfo import ZoneInfo

from support.browser import requires_chromium, run_browser_spec
from support.dashboard import PROXY_SECRET, configure_site, run_server
from support.site_history import (
    compute_totals,
    compute_totals_by,
    generate_site_history,
    ingest_site_history,
)

ZONE = "Europe/Berlin"
ORG_MAPPING = "account:bio, Science/Biology\ncy, Science/Physics\ndee, Science\n"


def get_month_start(month):
    return int(datetime(2026, month, 1, tzinfo=ZoneInfo(ZONE)).timestamp())


@requires_chromium
def test_overview_and_hosts_match_report_and_independent_sums(jobfit):
    attempts = generate_site_history(seed=4)
    ingest_site_history(jobfit, attempts)
    jobfit.env["TZ"] = ZONE
    (jobfit.directory / "teams").write_text(ORG_MAPPING)
    (jobfit.directory / "secret").write_text(PROXY_SECRET)
    (jobfit.directory / "secret").chmod(0o600)
    configure_site(jobfit, 'serve.proxy_secret_file = "secret"')

    january, february, march = map(get_month_start, [1, 2, 3])
    report = ["report", "--since", "2026-02-01", "--until", "2026-03-01"]
    keys = ["user", "host"]
    jobfit(*report, "--top", 2, "--html", "report.html")
    with run_server(jobfit) as server:
        run_browser_spec(
            "overview",
            jobfit.directory,
            url=server.url,
            secret=PROXY_SECRET,
            total=compute_totals(attempts, february, march),
            previousTotal=compute_totals(attempts, january, february),
            firstDay=compute_totals(attempts, february, february + 86400),
            sums={key: compute_totals_by(key, attempts, february, march) for key in keys},
            reports={key: jobfit.run_json(*report, "--by", key) for key in keys},
            changes=jobfit.run_json(*report, "--changes"),
        )
