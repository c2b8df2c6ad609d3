"""Records each job and adds jobfit's verdict to its output, as an execjob_epilogue hook of PBS Pro.

PBS does not run mom_priv/epilogue if any such hook, such as pbs_cgroups, is enabled. This runs in
the node's Python, which may be as old as 3.6. Errors are suppressed, so they never affect the job.
"""

import contextlib
import os
import pwd
import subprocess
from typing import Any

import pbs  # type: ignore[import-not-found]

JOBFIT = "/usr/local/bin/jobfit"
CONFIG = "/etc/jobfit/config.toml"
REQUESTED_RESOURCES = ("select", "place", "ncpus", "mem", "pmem", "vmem", "pvmem", "walltime")
USED_RESOURCES = ("cput", "mem", "vmem", "walltime")


def format_resources(resources: Any, names: "tuple[str, ...]") -> "list[str]":
    return [f"{name}={resources[name]}" for name in names if resources[name] is not None]


def make_epilogue_arguments(job: Any) -> "list[str]":
    # jobfit distinguishes PBS Pro from Torque by `select` or `place`, which a node may not receive.
    resources = ["place=free", *format_resources(job.Resource_List, REQUESTED_RESOURCES)]
    if job.Resource_List["select"] is None and job.schedselect:
        resources.append(f"select={job.schedselect}")
    requested = ",".join(resources)
    used = ",".join(format_resources(job.resources_used, USED_RESOURCES))
    values = [job.id, job.euser, job.egroup, job.Job_Name, job.session_id, requested, used]
    values += [job.queue.name, job.Account_Name, job.Exit_status]
    return ["null" if value is None else str(value) for value in values]


def append_as_owner(job: Any, text: bytes) -> None:
    """Append `text` to the output file, never as root: the owner may have made it a symlink."""
    owner = pwd.getpwnam(job.euser)

    def drop_privileges() -> None:
        if os.geteuid() != owner.pw_uid:
            os.initgroups(owner.pw_name, owner.pw_gid)
            os.setgid(owner.pw_gid)
            os.setuid(owner.pw_uid)

    command = ["/bin/sh", "-c", 'test -f "$0" && exec cat >>"$0"', job.stdout_file()]
    environment = {"PATH": os.defpath}
    subprocess.run(
        command, input=text, env=environment, preexec_fn=drop_privileges, timeout=5, check=False
    )


def record_job_end(job: Any) -> None:
    command = [JOBFIT, "hook", "pbs-end", "--", *make_epilogue_arguments(job)]
    environment = {"JOBFIT_CONFIG": CONFIG}
    text = subprocess.check_output(command, env=environment, stdin=subprocess.DEVNULL, timeout=20)
    append_as_owner(job, text)


with contextlib.suppress(Exception):
    if pbs.event().job.in_ms_mom():
        record_job_end(pbs.event().job)
pbs.event().accept()
