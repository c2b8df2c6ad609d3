"""Synthetic job histories for the predictor, and installation of the hook scripts."""

import getpass

from support.program import GIB, JOBFIT, ROOT

TRACE_HEADER = (
    "job_id,user,name,submit,start,end,cores,input_bytes,requested_bytes,peak_bytes,state\n"
)


def format_trace(runs, user=None, name="align", request=32 * GIB, cores=1, first_job_id=1):
    """Return a CSV trace of sequential jobs. Each of `runs` is a peak or (input size, peak)."""
    rows = []
    for job_id, run in enumerate(runs, first_job_id):
        input_bytes, peak = run if isinstance(run, tuple) else ("", run)
        start = 1_700_000_000 + job_id * 7200
        identity_columns = f"{job_id},{user or getpass.getuser()},{name}"
        resource_columns = f"{cores},{input_bytes},{request},{peak}"
        rows.append(
            f"{identity_columns},{start},{start},{start + 3600},{resource_columns},COMPLETED\n"
        )
    return TRACE_HEADER + "".join(rows)


def ingest_history(jobfit, runs=(GIB,) * 10, **job_fields):
    jobfit("ingest", "-", input=format_trace(runs, **job_fields))


def install_hook(name, jobfit, program=JOBFIT):
    """Copy hooks/`name` to the test directory, substituting the program and configuration paths."""
    text = (ROOT / "hooks" / name).read_text()
    text = text.replace("/usr/local/bin/jobfit", str(program))
    path = jobfit.directory / name.replace("/", "-")
    path.write_text(text.replace("/etc/jobfit/config.toml", jobfit.env["JOBFIT_CONFIG"]))
    path.chmod(0o755)
    return path
