"""Exhausts the memory of the lab's guest under each OOM guard."""

import random
from dataclasses import dataclass

from support.guest import run_in_guest


@dataclass
class TrialResult:
    guard: str
    has_wrong_victim: bool
    kernel_kill_count: int


def run_oom_trials(output_directory, cgroup_version, swap_mib, guards, run_count):
    """Each trial has a large job within its request, a smaller one over it, and two small jobs."""
    rng = random.Random(f"{cgroup_version} {swap_mib}")
    cases = [
        f"{rng.randint(52, 62)} {rng.choice([8, 16, 32])} {rng.choice([0.1, 1, 2, 4])}"
        for _ in range(run_count)
    ]
    (output_directory / "plan").write_text(
        "".join(f"{guard} {case}\n" for case in cases for guard in guards)
    )
    options = ["--cgroup", cgroup_version, "--memory", "512", "--swap", str(swap_mib)]
    run_in_guest("guard.sh", output_directory, *options, timeout=600)
    rows = [line.split() for line in (output_directory / "results").read_text().splitlines()]
    assert len(rows) == run_count * len(guards)
    return [
        TrialResult(guard, survivor_counts != ["1", "1", "17"], int(kill_count))
        for guard, *survivor_counts, kill_count in rows
    ]
