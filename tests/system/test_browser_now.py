"""Runs web/tests/now.spec.ts, which compares the Now and Predictor pages with the command line."""

import shlex

from support.browser import requires_chromium, run_browser_spec
from support.dashboard import fetch_backtest, run_server
from support.live_cluster import (
    format_slurm_job,
    format_slurm_node,
    install_slurm_controller,
    make_job_status,
    write_node_status,
)
from support.program import GIB
from support.site_history import generate_site_history, ingest_site_history

# A status with a later time is current until that time has passed, however slow the browser is.
FUTURE_AGE_SECONDS = -3600


def populate_cluster(jobfit):
    """Write six jobs, which use 50% of their known reservations. One has no agent."""
    gpu_fields = {"gpus": 2, "host_gpus": 2, "gpu_bytes": 0, "busy_gpus": 0.9, "idle_gpus": 1}
    first_jobs = [
        make_job_status(1, "ann", 3 * GIB, 16 * GIB, name="<img src=x onerror=alert(1)>"),
        make_job_status(2, "bob", 14 * GIB, 8 * GIB),
        make_job_status(3, "cy", 2 * GIB, 16 * GIB, cores_used=0, idle_seconds=5400),
    ]
    second_jobs = [
        make_job_status(4, "ann", 4 * GIB, 4 * GIB, cores_used=7.5),
        make_job_status(5, "dee", GIB, 4 * GIB, **gpu_fields),
    ]
    write_node_status(jobfit.store, "n1", first_jobs, FUTURE_AGE_SECONDS, available_bytes=2 * GIB)
    write_node_status(jobfit.store, "n2", second_jobs, FUTURE_AGE_SECONDS, load=20)
    write_node_status(jobfit.store, "n3", [make_job_status(6, "eve", 60 * GIB)], age_seconds=7200)
    install_slurm_controller(jobfit, [format_slurm_job(6, "eve", "n3")], [format_slurm_node("n3")])


@requires_chromium
def test_now_and_predictor_pages_equal_command_line(jobfit):
    jobfit.env["TZ"] = "Asia/Tokyo"
    jobfit.write_config('nodes.sizes = ["count=3 cores=16 memory=128G"]')
    ingest_site_history(jobfit, generate_site_history(5))
    populate_cluster(jobfit)
    with run_server(jobfit) as server:
        commands = [result["command"] for result in fetch_backtest(server)["take_over"]["modes"]]
        run_browser_spec(
            "now",
            jobfit.directory,
            url=server.url,
            cluster=jobfit.run_json("top", "--cluster"),
            backtests=[
                {"command": command, "row": jobfit.run_json(*shlex.split(command)[1:])[0]}
                for command in commands
            ],
        )
