"""Runs real jobs without a scheduler, under a shell with slurmstepd's name and process title."""

import os
import shutil
import signal
import subprocess


class FakeStepDaemon:
    def __init__(self, directory):
        self.executable = directory / "slurmstepd"
        self.executable.symlink_to(shutil.which("bash"))
        self.processes = []

    def start_step(self, job_id, *command):
        arguments = [
            f"slurmstepd: [{job_id}.batch]",
            "-c",
            '"$@"; exit',
            "step",
            *map(str, command),
        ]
        devnull = subprocess.DEVNULL
        step = subprocess.Popen(
            arguments,
            executable=self.executable,
            stdin=devnull,
            stdout=devnull,
            start_new_session=True,
        )
        self.processes.append(step)
        return step

    def close(self):
        for step in self.processes:
            if step.poll() is None:
                os.killpg(step.pid, signal.SIGKILL)
                step.wait()
