"""Properties of generated histories: all commands agree, and no advice is below the demand."""

import re

import pytest
from support.accounting import run_query
from support.dashboard import run_server
from support.generated_history import JOB_NAME, generate_history
from support.program import GIB, MIB

EXPECTED_VERDICTS = {
    "completed": "completed",
    "one_task": "completed",
    "killed": "out_of_memory",
    "miscounted": "miscounted",
    "timeout": "time_limit",
    "failed": "failed",
    "node_failure": "failed",
}
MAIL_SETTINGS = (
    "mail.least_waste_gib_hours = 0\nmail.least_waste_share = 0\nmail.domain = 'a.test'\n"
)


def parse_request(text):
    """Return the size in bytes of the only memory request in `text`."""
    (size,) = set(re.findall(r"mem[= ](\d+)([MGmg])", text))
    return int(size[0]) * (MIB if size[1] in "Mm" else GIB)


def install_history(jobfit, history):
    jobfit.write_config(f"hook.mode = 'take_over'\n{MAIL_SETTINGS}{history.format_config()}")
    (jobfit.directory / "log").write_text(history.format_log())
    (jobfit.directory / "job.sh").write_text(history.format_script())
    history.write_measurements(jobfit.store)
    # Ingest the last attempt first: its verdict may depend on runs that are ingested later.
    for batch in (history.attempts[-1:], history.attempts[:-1]):
        jobfit("ingest", "-", input=history.format_log(batch))


def collect_requests(jobfit, history, server):
    """Return each interface's request for the next run. Some interfaces omit a small change."""
    job_id = str(history.attempts[-1].job_id)
    submit_output = jobfit("submit", "--dry-run", "job.sh").stdout
    hook_output = jobfit("hook", "options", "--scheduler", history.scheduler, "--", "job.sh").stdout
    changes = "".join(re.findall(r"^set (.*)", hook_output, re.M))
    requests = {
        "why ID": jobfit.run_json("why", job_id)[-1]["advice"]["requested_bytes"],
        "why FILE": jobfit.run_json("why", "log")[-1]["advice"]["requested_bytes"],
        "jobs": jobfit.run_json("jobs", "log", "--summary")[0]["advised_bytes"],
        "job page": server.get_json("job", id=job_id)["advice"]["requested_bytes"],
        "submit": parse_request(submit_output) if "mem" in submit_output else history.request,
        "hook": parse_request(changes) if "mem" in changes else history.request,
    }
    for subject in (JOB_NAME, job_id, "job.sh"):
        requests[f"suggest {subject}"] = jobfit.run_json("suggest", subject)["requested_bytes"]
    for interface, rows in {
        "report": jobfit.run_json("report", "--changes"),
        "overview page": server.get_json("changes"),
    }.items():
        for row in rows:
            if row["suggested_bytes"] is not None:  # Otherwise it changes only cores or time.
                requests[interface] = row["suggested_bytes"]
    if "mem=" in (mail := jobfit("digest", "--since", "2026-01-01").stdout):
        requests["mail"] = parse_request(mail)
    jobfit("lint", "--fix", "job.sh", expected_status=None)
    fixed_request = parse_request((jobfit.directory / "job.sh").read_text())
    if fixed_request != history.request:
        requests["lint"] = fixed_request
    return requests


@pytest.mark.parametrize("seed", range(45))
def test_all_interfaces_report_same_peak_verdict_and_request(jobfit, seed):
    history = generate_history(seed)
    install_history(jobfit, history)
    attempts = history.attempts
    job_ids = sorted({str(attempt.job_id) for attempt in attempts})
    expected = [
        (
            attempt.demand if attempt.is_measured else attempt.reported_peak,
            EXPECTED_VERDICTS[attempt.event],
        )
        for attempt in attempts
    ]
    expected_peaks = [peak for peak, _ in expected]
    for arguments in (["log"], job_ids):
        explanations = jobfit.run_json("why", *arguments)
        assert [(row["peak_bytes"], row["verdict"]) for row in explanations] == expected
        assert [row["peak_bytes"] for row in jobfit.run_json("jobs", *arguments)] == expected_peaks
    assert run_query(jobfit, "SELECT peak_bytes, verdict FROM jobs ORDER BY start_time") == expected

    (totals,) = jobfit.run_json("report")
    events = [attempt.event for attempt in attempts]
    assert totals["memory_kills"] == events.count("killed") + events.count("miscounted")
    assert totals["likely_miscounts"] == events.count("miscounted")
    waste_rows = run_query(
        jobfit, "SELECT job_id, wasted_gib_hours FROM jobs ORDER BY 2 DESC NULLS LAST"
    )
    assert totals["wasted_gib_hours"] == pytest.approx(sum(hours or 0 for _, hours in waste_rows))
    assert jobfit.run_json("jobs", "log", "--sort", "waste")[0]["job_id"] == waste_rows[0][0]

    with run_server(jobfit) as server:
        pages = [
            server.get_json("job", id=attempt.job_id, start=attempt.start) for attempt in attempts
        ]
        assert [(page["job"]["peak_bytes"], page["verdict"]) for page in pages] == expected
        assert [row["peak_bytes"] for row in server.get_json("jobs")] == expected_peaks[::-1]
        requests = collect_requests(jobfit, history, server)
    assert len(set(requests.values())) == 1, str(requests)
    assert ("mail" in requests) or requests["jobs"] >= history.request * 0.9
    assert ("report" in requests) == (requests["jobs"] < history.request * 0.9)


@pytest.mark.parametrize("seed", range(100, 145))
def test_advice_is_never_below_demand_of_completed_run(jobfit, seed):
    history = generate_history(seed)
    jobfit.write_config(history.format_config())
    log = history.format_log()
    max_demand = max(attempt.demand for attempt in history.attempts if attempt.event == "completed")
    # Without a store, the advice uses only the input records.
    assert jobfit.run_json("jobs", "-", "--summary", input=log)[0]["advised_bytes"] > max_demand
    for attempt, row in zip(history.attempts, jobfit.run_json("why", "-", input=log), strict=True):
        if row["advice"]:
            min_request = attempt.demand if attempt.event == "completed" else history.request
            assert row["advice"]["requested_bytes"] >= min_request, attempt

    install_history(jobfit, history)
    assert jobfit.run_json("suggest", "job.sh")["requested_bytes"] >= max_demand
    lean_suggestion = jobfit.run_json("suggest", "job.sh", "--policy", "lean")
    assert (
        lean_suggestion["requested_bytes"] >= max_demand
        or "need a retry" in lean_suggestion["reason"]
    )


@pytest.mark.parametrize("seed", range(200, 224))
def test_lower_bounds_never_shrink_a_request(jobfit, seed):
    history = generate_history(seed)
    for index, attempt in enumerate(history.attempts):
        if attempt.event == "completed":
            attempt.event = ["timeout", "failed"][(seed + index) % 2]
    install_history(jobfit, history)
    advised_sizes = [jobfit.run_json("jobs", "log", "--summary")[0]["advised_bytes"]]
    advised_sizes += [
        row["advice"]["requested_bytes"] for row in jobfit.run_json("why", "log") if row["advice"]
    ]
    for policy in ("safe", "lean"):
        advised_sizes.append(
            jobfit.run_json("suggest", "job.sh", "--policy", policy)["requested_bytes"]
        )
    assert min(advised_sizes) >= history.request
    assert all(row["suggested_bytes"] is None for row in jobfit.run_json("report", "--changes"))
