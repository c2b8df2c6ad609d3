"""Builds the inputs of `top --cluster`: the agents' status files, and a fake Slurm controller."""

import json
import os
import time

from support.fake_node import write_atomically
from support.program import GIB, MIB


def make_job_status(job_id, user="ann", needed=GIB, reserved=4 * GIB, **overrides):
    """Return one job of a status file. By default it runs on one node."""
    status = {"job_id": str(job_id), "cluster": "", "name": "align", "user": user}
    status |= {"account": "lab", "queue": "short", "start": time.time() - 7200, "nodes": 1}
    status |= {"reserved_bytes": reserved, "host_reserved_bytes": reserved, "needed_bytes": needed}
    status |= {"cores": 2, "host_cores": 2, "cores_used": 1.5}
    unknown_keys = "gpus host_gpus kept_limit_bytes gpu_bytes busy_gpus idle_gpus idle_seconds"
    return status | dict.fromkeys(unknown_keys.split()) | overrides


def write_node_status(store, host, jobs=(), age_seconds=0, **overrides):
    """Write the file of a 64 GiB, 8-core host, as its agent did `age_seconds` ago."""
    report_time = time.time() - age_seconds
    status = {"jobfit_node": 1, "host": host, "time": report_time, "memory_bytes": 64 * GIB}
    status |= {"available_bytes": 40 * GIB, "load": 2, "cores": 8, "jobs": list(jobs)}
    file = store / "live" / host
    file.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(file, json.dumps(status | overrides))
    os.utime(file, (report_time, report_time))
    return file


def format_slurm_job(job_id, user="ann", hosts="n1", reserved=4 * GIB, **overrides):
    """Return one line of `scontrol --oneliner show job`."""
    fields = {"JobId": job_id, "JobName": "align", "UserId": f"{user}(5)", "GroupId": "staff(5)"}
    fields |= {"Account": "lab", "JobState": "RUNNING", "RunTime": "02:00:00"}
    fields |= {"StartTime": int(time.time()) - 7200, "Partition": "short", "NodeList": hosts}
    fields |= {"NumNodes": 1, "NumCPUs": 2, "AllocTRES": f"cpu=2,mem={reserved // MIB}M"}
    return " ".join(f"{key}={value}" for key, value in (fields | overrides).items()) + "\n"


def format_slurm_node(name, load=1):
    return (
        f"NodeName={name} CoresPerSocket=4 CPUAlloc=2 CPUTot=16 CPULoad={load} RealMemory=65536 "
        "FreeMem=10 Sockets=2 State=MIXED\n"
    )


def install_slurm_controller(jobfit, jobs, nodes=()):
    """Install an `scontrol` that lists `jobs` and `nodes`. Return the file that logs its calls."""
    directory = jobfit.directory
    (directory / "job-listing").write_text("".join(jobs) or "No jobs in the system\n")
    (directory / "node-listing").write_text("".join(nodes))
    call_log = directory / "scontrol-calls"
    call_log.touch()
    call_log.chmod(0o666)
    script = f'[ "$2" = --all ] && echo "$4" >>{call_log} && cat "{directory}/$4-listing"'
    jobfit.install_fake_command("scontrol", script)
    jobfit.install_fake_command("sbatch", "exit 1")
    return call_log
