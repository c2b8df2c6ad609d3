"""A fake /proc for the agent to monitor. It lists only child processes of its creator."""

import os
import signal
import subprocess
import time

from support.program import GIB

SQUEUE_SCRIPT = 'read -r line <"{jobs_directory}/$4" && echo "$line"'


def write_atomically(file, text):
    temporary_file = file.with_name(f".{file.name}")
    temporary_file.write_text(text)
    temporary_file.replace(file)


class FakeNode:
    """A 64 GiB host, on which guard.floor is 3.2 GiB. `squeue_script` is a fake squeue."""

    def __init__(self, directory):
        self.proc_directory = directory / "proc"
        self.jobs_directory = directory / "jobs"
        self.proc_directory.mkdir()
        self.jobs_directory.mkdir()
        self.squeue_script = SQUEUE_SCRIPT.format(jobs_directory=self.jobs_directory)
        self.children = []
        self.start_time = time.monotonic()
        write_atomically(
            self.proc_directory / "cpuinfo",
            "".join(
                f"processor : {cpu_index}\ncore id : {cpu_index // 2}\n" for cpu_index in range(8)
            ),
        )
        write_atomically(self.proc_directory / "uptime", "1000 0\n")
        self.set_load_average(1)
        self.set_available_memory(40 * GIB)

    def set_load_average(self, load_average):
        write_atomically(self.proc_directory / "loadavg", f"{load_average} 0 0\n")

    def set_available_memory(self, size_bytes, swap_bytes=0):
        sizes = {"MemTotal": 64 * GIB, "MemFree": 0, "MemAvailable": size_bytes}
        sizes |= {"SwapTotal": swap_bytes, "SwapFree": swap_bytes}
        text = "".join(f"{key}: {int(value) // 1024} kB\n" for key, value in sizes.items())
        write_atomically(self.proc_directory / "meminfo", text)

    def set_reservation(self, job_id, size_bytes, name="job", uid=None, comment="(null)"):
        tres = f"cpu=1,mem={int(size_bytes) // 2**20}M" if size_bytes else "cpu=1"
        user = os.getuid() if uid is None else uid
        write_atomically(
            self.jobs_directory / str(job_id),
            f"{job_id}|{job_id}|{user}|1|1|N/A|{tres}|batch|a|lab|{name}|normal\x1f{comment}\x1f\n",
        )

    def start_process(self, job_id, size_bytes, ignores_sigterm=False, **process_fields):
        """Start a real child process, listed in the fake /proc with `size_bytes` in `job_id`."""
        ignore_sigterm = (
            (lambda: signal.signal(signal.SIGTERM, signal.SIG_IGN)) if ignores_sigterm else None
        )
        child = subprocess.Popen(["sleep", "600"], preexec_fn=ignore_sigterm)
        self.children.append(child)
        self.write_process(child.pid, job_id, size_bytes, **process_fields)
        return child

    def write_process(
        self,
        pid,
        job_id,
        size_bytes,
        name="worker",
        uid=None,
        cpu_seconds=0,
        start_ticks=99_900,
        cgroup=None,
    ):
        already_exists = (self.proc_directory / str(pid)).exists()
        process_directory = self.proc_directory / (str(pid) if already_exists else f".{pid}")
        (process_directory / f"task/{pid}").mkdir(parents=True, exist_ok=True)
        kib, uid = int(size_bytes) // 1024, os.getuid() if uid is None else uid
        sizes = "".join(f"{key}: {kib} kB\n" for key in ("VmPeak", "VmSize", "VmHWM", "RssAnon"))
        write_atomically(process_directory / "status", f"Name: {name}\nUid: {uid} {uid}\n{sizes}")
        fields = (
            f"S 1 0 0 0 0 0 {kib // 4} 0 0 0 {int(cpu_seconds * 100)} 0 0 0 0 0 1 0 {start_ticks}"
        )
        write_atomically(
            process_directory / "stat",
            f"{pid} ({name}) {fields} {kib * 1024} {kib // 4} 0 0 0 {pid}\n",
        )
        if not already_exists:
            cgroup_path = cgroup or (f"/slurm/uid_{uid}/job_{job_id}/step_0" if job_id else "/")
            write_atomically(process_directory / "cgroup", f"0::{cgroup_path}\n")
            write_atomically(process_directory / "oom_score_adj", "0\n")
            process_directory.rename(self.proc_directory / str(pid))

    def remove_process(self, pid):
        (self.proc_directory / str(pid)).rename(self.proc_directory / f".gone-{pid}")

    def close(self):
        for child in self.children:
            child.kill()
            child.wait()
