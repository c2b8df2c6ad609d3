"""A Slurm controller in a JSON file, with the commands that `resize` and `submit` run.

Its replies follow Slurm 26.05's. Jobs start and end only when a test says so.
"""

import fcntl
import getpass
import json
import os
import re
import sys
import time
from contextlib import contextmanager
from pathlib import Path

SACCT_HEADER = (
    "JobID|User|JobName|Partition|State|Submit|Start|End|ElapsedRaw|ReqCPUS|AllocCPUS|ReqMem|MaxRSS"
)
ACTIVE_STATES = ("PENDING", "RUNNING")


def expand_ids(text):
    """Return the job and element IDs in a list such as 7,12_[1-3,5]."""
    ids = []
    for number, ranges, index in re.findall(r"(\d+)(?:_\[(.*?)\]|(_\d+))?", text):
        if not ranges:
            ids.append(number + index)
        for first, last in re.findall(r"(\d+)(?:-(\d+))?", ranges):
            ids += [f"{number}_{i}" for i in range(int(first), int(last or first) + 1)]
    return ids


class FakeSlurm:
    def __init__(self, directory, user=None):
        self.path = Path(directory) / "slurm.json"
        self.user = user

    def install(self, jobfit):
        self.path.write_text(json.dumps({"jobs": {}, "calls": [], "before": {}}))
        for name in ("sbatch", "squeue", "scontrol", "sacct"):
            jobfit.install_fake_command(
                name, f'exec "{sys.executable}" -SE "{__file__}" "{self.path.parent}" {name} "$@"'
            )
        jobfit.install_fake_command("sstat", f'cat "{self.path.parent}/sstat"')

    @contextmanager
    def open_state(self):
        with self.path.open("r+") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            state = json.load(file)
            yield state
            file.seek(0)
            file.truncate()
            file.write(json.dumps(state))

    def add_jobs(self, ids, **fields):
        with self.open_state() as state:
            for job_id in expand_ids(ids):
                state["jobs"][job_id] = make_job(self.user) | fields

    def update_jobs(self, ids, **fields):
        with self.open_state() as state:
            for job_id in expand_ids(ids):
                state["jobs"][job_id] |= fields

    def end_jobs(self, ids, state_name, peak_mib):
        """Give each job an attempt of 10 minutes, which follows its earlier attempts."""
        with self.open_state() as state:
            for job in map(state["jobs"].get, expand_ids(ids)):
                start = job["submit"] + 700 * len(job["attempts"])
                job |= {"state": state_name, "start": start}
                job["attempts"].append([state_name, start, job["memory"], peak_mib])

    def run_before(self, action, script):
        """Run the shell code `script` once, when `scontrol action` is next called."""
        with self.open_state() as state:
            state["before"][action] = script

    def get_job(self, job_id):
        with self.open_state() as state:
            return state["jobs"].get(job_id)

    def get_changes(self):
        """Return the arguments of each scontrol command that can change a job."""
        with self.open_state() as state:
            pattern = re.compile("scontrol (update|requeuehold|release) ")
            return [
                call.removeprefix("scontrol ") for call in state["calls"] if pattern.match(call)
            ]

    def get_calls(self, program):
        with self.open_state() as state:
            return [call for call in state["calls"] if call.startswith(program)]


def make_job(user):
    return {
        "user": user,
        "name": "align",
        "state": "PENDING",
        "reason": "Resources",
        "memory": 8192,
        "is_per_cpu": False,
        "cpus": 1,
        "submit": int(time.time()) - 3000,
        "start": None,
        "requeue": 1,
        "restarts": 0,
        "dependency": "(null)",
        "comment": "(null)",
        "script": "#!/bin/sh\n./align\n",
        "attempts": [],
    }


def get_total_mib(job, memory):
    return memory * (job["cpus"] if job["is_per_cpu"] else 1)


def run_squeue(jobs, arguments):
    columns = [field.split(":") for field in arguments[arguments.index("--Format") + 1].split(",")]
    for job_id, job in jobs.items():
        values = {
            "JobArrayId": job_id,
            "JobId": job_id.replace("_", "000"),
            "Cluster": "lab",
            "UserName": job["user"],
            "Partition": "batch",
            "SubmitTime": job["submit"],
            "StartTime": job["start"] or "N/A",
            "TimeLimit": "UNLIMITED",
            "cpus-per-task": job["cpus"],
            "MinCPUs": job["cpus"],
            "MinMemory": f"{job['memory']}M",
            "tres-alloc": f"cpu={job['cpus']},mem={get_total_mib(job, job['memory'])}M,node=1",
            "mem-per-tres": "N/A",
            "HetJobId": "N/A",
            "RestartCnt": job["restarts"],
        }
        print(
            *(f"{values.get(name, job.get(name.lower(), 1))}{end}" for name, end in columns), sep=""
        )
    return 0


def run_sacct(jobs, _arguments):
    print(SACCT_HEADER)
    for job_id, job in jobs.items():
        prefix = f"{job_id}|{job['user']}|{job['name']}|batch"
        cpus = f"{job['cpus']}|{job['cpus']}"
        for state, start, memory, peak in job["attempts"]:
            total = get_total_mib(job, memory)
            times = f"{job['submit']}|{start}|{start + 600}|600"
            print(f"{prefix}|{state}|{times}|{cpus}|{total}M|{peak}M")
        if job["state"] == "RUNNING":
            total = get_total_mib(job, job["memory"])
            print(f"{prefix}|RUNNING|{job['submit']}|{job['start']}|Unknown|300|{cpus}|{total}M|")
    return 0


def update_job(job, fields):
    """Return whether Slurm accepts `fields`. Like Slurm, lower a running job's memory."""
    if job["state"] != "PENDING" and (
        job["state"] != "RUNNING" or fields.keys() - {"MinMemoryNode", "Comment"}
    ):
        return False
    for name in fields.keys() & {"MinMemoryNode", "MinMemoryCPU"}:
        job |= {"memory": int(fields[name]), "is_per_cpu": name == "MinMemoryCPU"}
    for name in fields.keys() & {"Dependency", "Comment", "StartTime"}:
        job[name.lower()] = fields[name] or "(null)"
    return True


def requeue_job(job):
    if job["state"] == "PENDING" or not job["requeue"]:
        return False
    job |= {"state": "PENDING", "reason": "job requeued in held state", "start": None}
    job["restarts"] += 1
    return True


def run_scontrol(jobs, arguments):
    match [argument for argument in arguments if not argument.startswith("--")]:
        case ["write", "batch_script", number, "-"]:
            print(next(job for key, job in jobs.items() if key.split("_")[0] == number)["script"])
        case ["show", "job", job_id] if job_id in jobs:
            print(f" MinMemory{'CPU' if jobs[job_id]['is_per_cpu'] else 'Node'}=1M")
        case ["update", ids, *assignments]:
            fields = dict(assignment.split("=", 1) for assignment in assignments)
            results = [update_job(jobs[job_id], fields) for job_id in expand_ids(ids)]
            return 0 if all(results) else 1
        case ["requeuehold", ids]:
            results = [requeue_job(jobs[job_id]) for job_id in expand_ids(ids)]
            return 0 if all(results) else 1
        case ["release", ids]:
            for job_id in expand_ids(ids):
                jobs[job_id]["reason"] = "None"
        case _:
            return 1
    return 0


def run_sbatch(jobs, arguments):
    options = dict(argument.split("=") for argument in arguments if "=" in argument)
    number = max((int(job_id.split("_")[0]) for job_id in jobs), default=0) + 1
    ids = f"{number}_[{options['--array']}]" if "--array" in options else str(number)
    for job_id in expand_ids(ids):
        jobs[job_id] = make_job(getpass.getuser()) | {
            "submit": int(time.time()),
            "memory": int(options["--mem"][:-1]) * (1024 if options["--mem"][-1] == "G" else 1),
            "requeue": int("--no-requeue" not in arguments),
            "starttime": options.get("--begin"),
        }
    print(f"Submitted batch job {number}")
    return 0


def main(directory, program, *arguments):
    slurm = FakeSlurm(directory)
    if program == "scontrol":
        with slurm.open_state() as state:
            script = state["before"].pop(arguments[0], None)
        if script and os.system(f"JOBFIT_PID={os.getppid()}; {script}") != 0:
            return 1
    with slurm.open_state() as state:
        state["calls"].append(" ".join([program, *arguments]))
        return globals()[f"run_{program}"](state["jobs"], arguments)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
