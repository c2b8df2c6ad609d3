"""Runs the built programs as subprocesses in an isolated environment."""

import json
import os
import shutil
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
IS_SANITIZED = "JOBFIT_SANITIZED" in os.environ
JOBFIT = ROOT / os.environ.get("JOBFIT_SANITIZED", "build") / "bin/jobfit"
WORKLOADS = ROOT / "build/tests/workloads"
SHARED_DIRECTORY = ROOT.parent / "shared"
KIB, MIB, GIB = 2**10, 2**20, 2**30

# The only commands on a test's PATH: a real scheduler's commands would contact their controller.
ALLOWED_COMMANDS = (
    "sh bash env true false cat sleep echo kill sort head seq ls grep sed tr dd rm python3"
)


class Jobfit:
    def __init__(self, directory):
        self.directory = directory
        self.store = directory / "store"
        self.bin_directory = directory / "bin"
        self.bin_directory.mkdir()
        for command_name in ALLOWED_COMMANDS.split():
            if path := shutil.which(command_name):
                (self.bin_directory / command_name).symlink_to(path)
        (directory / "config.toml").touch()
        self.env = {
            "PATH": str(self.bin_directory),
            "HOME": str(directory),
            "TZ": "UTC",
            "TMPDIR": str(ROOT / "build"),  # The file workloads require a disk, not tmpfs.
            "JOBFIT_STORE": str(self.store),
            "JOBFIT_CONFIG": str(directory / "config.toml"),
            "SLURM_CONF": os.devnull,
        }
        if IS_SANITIZED:
            self.env |= {name: value for name, value in os.environ.items() if "SAN_OPTIONS" in name}

    def write_config(self, toml):
        (self.directory / "config.toml").write_text(toml)

    def install_fake_command(self, name, script):
        """Install the shell code `script` on PATH as the command `name`."""
        (self.bin_directory / name).write_text(f"#!/bin/sh\n{script}\n")
        (self.bin_directory / name).chmod(0o755)

    def start_process(self, *arguments, env=None, **options):
        command = [JOBFIT, *map(str, arguments)]
        return subprocess.Popen(command, env=self.env | (env or {}), cwd=self.directory, **options)

    def __call__(self, *arguments, expected_status=0, env=None, input="", timeout=120, **options):
        """Run jobfit to completion. Assert its exit status, unless `expected_status` is None."""
        result = subprocess.run(
            [JOBFIT, *map(str, arguments)],
            env=self.env | (env or {}),
            cwd=self.directory,
            input=input,
            capture_output=True,
            text=True,
            timeout=timeout,
            check=False,
            **options,
        )
        assert expected_status in (None, result.returncode), result.stdout + result.stderr
        return result

    def run_json(self, *arguments, **options):
        return json.loads(self(*arguments, "--json", **options).stdout)
