"""Runs web/tests/dashboard.spec.ts. support/browser.py describes how to add a spec file."""

from support.browser import requires_chromium, run_browser_spec
from support.dashboard import PROXY_SECRET, configure_site, populate_site, run_server
from support.program import WORKLOADS, Jobfit


@requires_chromium
def test_playwright_suite_passes_in_chromium(jobfit, tmp_path_factory):
    empty_jobfit = Jobfit(tmp_path_factory.mktemp("empty"))
    measured_jobfit = Jobfit(tmp_path_factory.mktemp("measured"))
    job_env = {"SLURM_JOB_ID": "77", "SLURM_MEM_PER_NODE": "64", "SLURM_JOB_CPUS_PER_NODE": "1"}
    leak_arguments = ["--limit", "64M", "--", WORKLOADS, "leak", 200, 2]
    measured_jobfit(
        "run",
        "--html",
        jobfit.directory / "run.html",
        *leak_arguments,
        env=job_env,
        expected_status=None,
    )
    populate_site(jobfit)
    jobfit("why", 1900, "--html", "why.html")
    jobfit("report", "--by", "name", "--html", "report.html")

    with (
        run_server(jobfit) as personal_server,
        run_server(empty_jobfit) as empty_server,
        run_server(measured_jobfit) as oom_server,
    ):
        configure_site(jobfit, 'serve.proxy_secret_file = "secret"')
        with run_server(jobfit) as site_server:
            run_browser_spec(
                "dashboard",
                jobfit.directory,
                personal=personal_server.url,
                killed=oom_server.url,
                empty=empty_server.url,
                emptyEnvironment=empty_jobfit.env,
                site=site_server.url,
                secret=PROXY_SECRET,
            )
