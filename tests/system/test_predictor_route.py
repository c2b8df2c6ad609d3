"""/api/predictor equals the output of the `backtest` commands that it gives."""

import shlex

import pytest
from support.accounting import DAY, START_OF_2026, format_job, generate_jobs, ingest_jobs
from support.dashboard import fetch_backtest, populate_site, run_server
from support.site_history import generate_site_history, ingest_site_history

NODE_SIZES = 'nodes.sizes = ["count=6 cores=16 memory=128G"]\n'
PLAN_KEYS = ["requested_wasted_gib_hours", "requested_kills", "saved_gib_hours", "added_kills"]


def run_page_command(jobfit, command, *options):
    program, *arguments = shlex.split(command)
    assert program == "jobfit"
    other_environment = {"TZ": "Asia/Tokyo", "JOBFIT_STORE": "/nonexistent"}
    return jobfit.run_json(*arguments, *options, env=other_environment)


@pytest.mark.parametrize("site_settings", ["", 'hook.keep_limit = true\nhook.policy = "lean"'])
def test_commands_reproduce_both_modes_on_long_history(jobfit, site_settings):
    jobfit.env["TZ"] = "Europe/Berlin"
    jobfit.write_config(NODE_SIZES + site_settings)
    attempts = generate_site_history(3, job_count=1700, day_count=140)
    ingest_site_history(jobfit, attempts)
    with run_server(jobfit) as server:
        default_response = fetch_backtest(server)
        responses = [fetch_backtest(server, keep_limit=value) for value in (0, 1)]
    assert default_response == responses[bool(site_settings)]
    assert default_response["policy"] == ("lean" if site_settings else "safe")
    replay = default_response["replay"]
    assert replay["until"] - replay["since"] == 90 * DAY + 1
    assert replay["finished_jobs"] == sum(
        attempt.state != "RUNNING" and attempt.start >= replay["since"] for attempt in attempts
    )

    ingest_jobs(jobfit, format_job(9000, start=START_OF_2026 + 150 * DAY))
    simulation = default_response["take_over"]["simulation"]
    assert simulation["requested"]["mean_delay_seconds"] > 0
    for response, result in zip(responses, default_response["take_over"]["modes"], strict=True):
        [row] = run_page_command(jobfit, result["command"])
        total = response["replay"]["total"]
        expected = {key: total[key] for key in PLAN_KEYS} | {"requested_jobs": total["jobs"]}
        expected |= {"simulated_jobs": simulation["jobs"], "simulated_nodes": simulation["nodes"]}
        expected |= {key: result[key] for key in ("verdict", "verdict_reason")}
        for prefix, metrics in [
            ("recorded", simulation["recorded"]),
            ("queue_requested", simulation["requested"]),
            (f"queue_{result['mode']}", result["queue"]),
        ]:
            expected |= {f"{prefix}_{key}": value for key, value in metrics.items()}
        assert {key: row[key] for key in expected} == pytest.approx(expected, abs=1e-3, rel=1e-8)
        assert (row["settings"] or "") == "\n".join(result["settings"])
        user_rows = run_page_command(jobfit, result["command"], "--by", "user")
        assert {row["user"]: row["saved_gib_hours"] for row in user_rows} == pytest.approx(
            {row["user"]: row["saved_gib_hours"] for row in response["replay"]["rows"]}
        )


@pytest.mark.parametrize("state", ["RUNNING", "COMPLETED"])
def test_much_later_job_does_not_hide_history(jobfit, state):
    late_job = format_job(900, start=START_OF_2026 + 300 * DAY, state=state, peak="")
    ingest_jobs(jobfit, *generate_jobs(range(1, 121)), late_job)
    [expected] = jobfit.run_json("backtest")
    with run_server(jobfit) as server:
        total = fetch_backtest(server)["replay"]["total"]
        kept_total = fetch_backtest(server, keep_limit=1)["replay"]["total"]
    assert total["jobs"] == expected["requested_jobs"] > 100
    assert total["saved_gib_hours"] == pytest.approx(expected["saved_gib_hours"])
    assert kept_total["added_kills"] is None  # Without nodes, the guard cannot be simulated.


def test_only_viewer_of_all_jobs_gets_simulation_and_verdicts(jobfit):
    populate_site(jobfit, extra_config=NODE_SIZES + 'serve.proxy_secret_file = "secret"')
    with run_server(jobfit) as server:
        assert fetch_backtest(server, "root")["take_over"]["simulation"]["jobs"] == 106
        for viewer, job_count in [("max", 43), ("dee", 20)]:
            response = fetch_backtest(server, viewer)
            assert response["take_over"] is None
            assert response["replay"]["finished_jobs"] == job_count


def test_train_since_equals_store_without_earlier_jobs(jobfit):
    jobs = generate_jobs(range(1, 301))
    ingest_jobs(jobfit, *jobs)
    options = ["--train-since", "2026-01-03", "--since", "2026-01-04"]
    result = jobfit.run_json("backtest", *options)
    assert result != jobfit.run_json("backtest", *options[2:])
    jobfit("store", "prune", "--before", "2026-01-03")
    assert result == jobfit.run_json("backtest", *options[2:])
    for arguments, message in [
        (["dump.txt", *options], "only to the store"),
        (["--train-since", "2026-01-05", *options[2:]], "must not come after --since"),
        (["--keep-limit", "--no-keep-limit"], "exclude each other"),
    ]:
        assert message in jobfit("backtest", *arguments, expected_status=2).stderr
