"""Count wrong victims of the bare kernel, earlyoom and jobfit, over five runs per setting.

usage: ./dev exec python tests/compare_guards.py [CGROUP:SWAP_MIB]...
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from support.memory_pressure import run_oom_trials

GUARDS = ["kernel", "earlyoom", "jobfit"]

with tempfile.TemporaryDirectory() as directory:
    # Unpacked, not installed: the package would start a daemon.
    subprocess.run(["apt-get", "-qq", "download", "earlyoom"], cwd=directory, check=True)
    subprocess.run(["dpkg-deb", "-x", *Path(directory).glob("*.deb"), directory], check=True)
    print(
        "|Host|Runs|Bare kernel|earlyoom|jobfit|Kernel kills beside jobfit|\n|---"
        + "|--:" * 5
        + "|"
    )
    for setting in sys.argv[1:] or ["v1:0", "v1:96", "v2:0", "v2:96"]:
        cgroup_version, swap_mib = setting.split(":")
        output_directory = Path(tempfile.mkdtemp(dir=directory))
        shutil.copy(f"{directory}/usr/bin/earlyoom", output_directory)
        results = run_oom_trials(
            output_directory, cgroup_version, int(swap_mib), GUARDS, run_count=5
        )
        wrong_victim_counts = [
            sum(result.has_wrong_victim for result in results if result.guard == guard)
            for guard in GUARDS
        ]
        kernel_kill_count = sum(
            result.kernel_kill_count for result in results if result.guard == "jobfit"
        )
        print(
            "",
            f"cgroup {cgroup_version}, {swap_mib} MiB of swap",
            5,
            *wrong_victim_counts,
            kernel_kill_count,
            "",
            sep="|",
            flush=True,
        )
        print((output_directory / "agent.log").read_text(), file=sys.stderr)
