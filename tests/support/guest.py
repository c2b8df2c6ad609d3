"""Runs a script in the lab's guest. Scripts only collect output; the tests assert on it."""

import fcntl
import os
import subprocess
from pathlib import Path

from support.program import JOBFIT, ROOT, WORKLOADS

SEARCH_PATH = f"{JOBFIT.parent}:{WORKLOADS.parent}:/usr/local/bin:/usr/bin:/usr/sbin"


def run_guest_command(command, output_directory, options, timeout):
    guest = [ROOT / "lab/guest", *options, "--timeout", str(timeout), "--out", output_directory]
    result = subprocess.run(
        [*guest, "--", *command], cwd=ROOT, capture_output=True, text=True, check=False
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return output_directory


def run_in_guest(script, output_directory, *options, timeout=900):
    """Run tests/lab/`script` as root, with jobfit and workloads on PATH.

    The guest mounts `output_directory` as $OUT.
    """
    command = ["/usr/bin/env", f"PATH={SEARCH_PATH}", "bash", ROOT / "tests/lab" / script]
    return run_guest_command(command, output_directory, options, timeout)


def get_cluster_root():
    """Return the cached Debian tree that has the cluster's Slurm, and install it if necessary."""
    cache_directory = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "jobfit-lab"
    cache_directory.mkdir(parents=True, exist_ok=True)
    root = cache_directory / "forky"
    with (cache_directory / "forky.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not root.exists():
            subprocess.run([ROOT / "lab/cluster/make-root", "forky", root], check=True)
    return root


def run_in_cluster(script, output_directory, *options, timeout=1500):
    """Like run_in_guest, on the three-node cluster. `script` is relative to tests/lab."""
    command = [ROOT / "lab/cluster/start", get_cluster_root(), "env", f"--chdir={ROOT}"]
    command += [f"PATH={SEARCH_PATH}", "bash", ROOT / "tests/lab" / script]
    return run_guest_command(command, output_directory, options, timeout)
