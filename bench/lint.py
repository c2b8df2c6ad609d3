"""The run time of `jobfit lint` compared with ShellCheck on the same scripts."""

import shutil
from pathlib import Path

from bench.timing import JOBFIT, make_temporary_directory, measure_median_cost, print_table

HEADER = """#!/bin/bash
#SBATCH --job-name=align --partition=batch
#SBATCH --cpus-per-task=8
#SBATCH --mem=32G
#SBATCH --time=12:00:00
#SBATCH --array=1-96
set -euo pipefail
module load bwa samtools
sample=$(sed -n "${SLURM_ARRAY_TASK_ID}p" samples.txt)
"""
STEP = """# Align, sort and mark duplicates.
bwa mem -t 8 ref.fa "$sample.fq.gz" | samtools sort -@ 2 -m 2G -o "$sample.bam"
if [ -s "$sample.bam" ]; then
  java -Xmx24g -jar picard.jar MarkDuplicates I="$sample.bam" O="$sample.md.bam"
fi
"""
NODE_CONFIG = 'nodes.sizes = ["count=900 cores=64 memory=256G", "count=20 cores=64 memory=2T"]'


def measure_milliseconds(command: list[str | Path], run_count: int, env: dict[str, str]) -> str:
    cost = measure_median_cost(command, run_count, env)
    return f"{cost.wall_seconds * 1000:.1f} ({cost.cpu_seconds * 1000:.1f})"


def main() -> None:
    shellcheck = shutil.which("shellcheck") or "shellcheck"
    with make_temporary_directory() as work_directory:
        (work_directory / "config.toml").write_text(NODE_CONFIG)
        env = {
            "JOBFIT_CONFIG": str(work_directory / "config.toml"),
            "JOBFIT_STORE": str(work_directory),
            "PATH": str(work_directory),
        }
        rows = []
        for step_count in (6, 60, 600, 6000):
            script = work_directory / "job.sh"
            script.write_text(HEADER + STEP * step_count)
            shellcheck_time = (
                measure_milliseconds([shellcheck, script], 3, env)
                if step_count <= 60
                else "not run"
            )
            line_count = script.read_text().count("\n")
            jobfit_time = measure_milliseconds([JOBFIT, "lint", script], 21, env)
            rows.append((f"{line_count:,}", jobfit_time, shellcheck_time))
        print_table(("Lines", "`jobfit lint`, ms (CPU)", "ShellCheck, ms (CPU)"), rows)
