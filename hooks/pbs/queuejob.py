"""Passes each submitted job to jobfit, as a queuejob hook of PBS Pro or OpenPBS.

If jobfit is missing, fails or times out, the job is submitted unchanged. This runs in the server's
Python, which may be as old as 3.6.
"""

import contextlib
import subprocess
from typing import Any

import pbs  # type: ignore[import-not-found]

JOBFIT = "/usr/local/bin/jobfit"
CONFIG = "/etc/jobfit/config.toml"
# PBS converts `nodes` to `select` only after this hook.
RESOURCES = ("select", "nodes", "place", "ncpus", "mem", "pmem", "vmem", "pvmem", "walltime")
TIME_RESOURCES = ("soft_walltime", "min_walltime", "max_walltime")
RESOURCE_TYPES = {"select": "select", "soft_walltime": "duration"}


def query_jobfit(event: Any) -> "list[str]":
    job = event.job
    command = [JOBFIT, "hook", "options", "--scheduler", "pbs_pro", "--user", event.requestor, "--"]
    for option, value in (("-N", job.Job_Name), ("-q", job.queue)):
        if value:
            command += [option, str(value)]
    for name in RESOURCES + TIME_RESOURCES:
        if job.Resource_List[name] is not None:
            command += ["-l", f"{name}={job.Resource_List[name]}"]
    environment = {"JOBFIT_CONFIG": CONFIG}
    for name in ("JOBFIT_KEEP", "JOBFIT_SIZED"):
        if name in job.Variable_List:
            environment[name] = str(job.Variable_List[name])
    response = subprocess.check_output(
        command, env=environment, stdin=subprocess.DEVNULL, timeout=5
    )
    return response.decode().splitlines()


def apply_decision(event: Any) -> str:
    """Apply jobfit's changes to `event.job`. Return the rejection message, or "" to accept."""
    lines = query_jobfit(event)
    message = " ".join(line[len("say ") :] for line in lines if line.startswith("say "))
    if lines[-1] != "accept":
        return message if lines[-1] == "refuse" else ""
    for directive, _, argument in (line.partition(" ") for line in lines):
        if directive == "set":
            name, value = argument.split(" ", 1)
            event.job.Resource_List[name] = getattr(pbs, RESOURCE_TYPES.get(name, "size"))(value)
        elif directive == "mark":
            name, value = argument.split("=", 1)
            event.job.Variable_List[name] = value
    # PBS shows a hook's message only on rejection. Commas and quotes would split the variable.
    if message:
        event.job.Variable_List["JOBFIT_MESSAGE"] = message.replace(",", ";").replace('"', "")
    return ""


rejection_message = ""
with contextlib.suppress(Exception):
    rejection_message = apply_decision(pbs.event())
if rejection_message:
    pbs.event().reject("jobfit: " + rejection_message)
pbs.event().accept()
