"""Serve the dashboard on a generated history, plus a few measured workloads."""

import argparse
import math
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
JOBFIT, WORKLOADS = ROOT / "build/bin/jobfit", ROOT / "build/tests/workloads"
DAY_SECONDS, DAY_COUNT = 86400, 120
HEADER = (
    "JobID|JobName|User|Account|Cluster|Partition|State|Submit|Start|End|ElapsedRaw|"
    "AllocCPUS|NNodes|NodeList|ReqMem|MaxRSS|TotalCPU|TimelimitRaw\n"
)
TEAMS = {
    "genomics": ("Life sciences/Genomics", ["align", "call-variants", "assemble"]),
    "imaging": ("Life sciences/Imaging", ["segment", "reconstruct"]),
    "climate": ("Earth sciences/Climate", ["ocean-model", "regrid"]),
    "seismic": ("Earth sciences/Seismology", ["migrate", "invert"]),
    "materials": ("Physics/Materials", ["relax", "phonons"]),
    "astro": ("Physics/Astronomy", ["nbody", "stack-images"]),
    "fluids": ("Engineering/Fluids", ["mesh", "solve"]),
    "language": ("Computing/Language", ["tokenize", "finetune"]),
}
# Each entry is a workload, its size in MiB, its request in MiB, and options for `run`.
MEASURED_WORKLOADS = [
    ("leak", 400, 256, ["--limit", "256M"]),
    ("fork_cow", 128, 2048, []),
    ("spike", 256, 512, []),
    ("mmap_file", 128, 1024, []),
]


@dataclass
class JobProfile:
    """The parameters from which the jobs of one user and job name are generated."""

    user: str
    team: str
    name: str
    cores: int
    demand_mib: float
    request_gib: int
    hours: float
    runs_per_day: float
    resize_day: float  # From this day, the request is sized to `demand_mib`.


def generate_profiles(rng: random.Random) -> Iterator[JobProfile]:
    for user_index in range(40):
        team = list(TEAMS)[user_index % len(TEAMS)]
        for name in rng.sample(TEAMS[team][1], 2):
            request_gib = rng.choice([8, 16, 32, 32, 64, 128])
            used_fraction = rng.choice([0.06, 0.12, 0.2, 0.3, 0.5, 0.6, 0.7, 0.88])
            yield JobProfile(
                user=f"demo{user_index + 1:02}",
                team=team,
                name=name,
                cores=rng.choice([1, 4, 8, 16]),
                demand_mib=request_gib * 1024 * used_fraction,
                request_gib=request_gib,
                hours=rng.uniform(0.5, 5),
                runs_per_day=rng.uniform(1, 6),
                resize_day=rng.uniform(DAY_COUNT * 0.4, DAY_COUNT * 1.5),
            )


def format_sacct_rows(
    job_id: int, profile: JobProfile, day: int, end: int, rng: random.Random
) -> str:
    is_resized = day >= profile.resize_day
    request_gib = int(profile.demand_mib * 1.4 / 1024) + 1 if is_resized else profile.request_gib
    peak_mib = min(int(profile.demand_mib * rng.lognormvariate(0, 0.09)), request_gib * 1024)
    state = "OUT_OF_MEMORY" if peak_mib == request_gib * 1024 else "COMPLETED"
    elapsed = int(profile.hours * 3600 * rng.lognormvariate(0, 0.25))
    cpu_seconds = int(elapsed * profile.cores * rng.uniform(0.5, 0.98))
    start_text, end_text = (time.strftime("%FT%T", time.localtime(t)) for t in (end - elapsed, end))
    common_fields = f"{state}|{start_text}|{start_text}|{end_text}|{elapsed}"
    common_fields += f"|{profile.cores}|1|n{rng.randrange(48):02}"
    cpu_time = f"{cpu_seconds // 3600}:{cpu_seconds // 60 % 60:02}:{cpu_seconds % 60:02}"
    limit_minutes = math.ceil(max(profile.hours * 3, elapsed / 3600)) * 60
    owner_fields = f"{profile.name}|{profile.user}|{profile.team}|generated|batch"
    return (
        f"{job_id}|{owner_fields}|{common_fields}|{request_gib}G||{cpu_time}|{limit_minutes}\n"
        f"{job_id}.batch|batch|||generated||{common_fields}||{peak_mib}M|{cpu_time}|\n"
    )


def generate_history() -> Iterator[str]:
    rng = random.Random(8)
    profiles = list(generate_profiles(rng))
    start_time, job_id = int(time.time()) - DAY_COUNT * DAY_SECONDS, 100_000
    yield HEADER
    for day in range(DAY_COUNT):
        activity_factor = (
            0.6 if time.localtime(start_time + (day + 0.5) * DAY_SECONDS).tm_wday >= 5 else 1
        )
        for profile in profiles:
            for _ in range(int(profile.runs_per_day * activity_factor * rng.uniform(0, 2) + 0.5)):
                job_id += 1
                end = start_time + day * DAY_SECONDS + rng.randrange(DAY_SECONDS)
                yield format_sacct_rows(job_id, profile, day, end, rng)


def create_store(work_directory: Path) -> dict[str, str]:
    """Create a store in `work_directory`. Return an environment with it and no scheduler."""
    teams = "".join(f"account:{team}, {unit}\n" for team, (unit, _) in TEAMS.items())
    (work_directory / "teams.csv").write_text(teams)
    (work_directory / "history.txt").write_text("".join(generate_history()))
    (work_directory / "config.toml").write_text(
        f'serve.title = "Demo: generated history"\nreport.org = "{work_directory}/teams.csv"\n'
    )
    env = {
        "PATH": str(work_directory),
        "TMPDIR": str(work_directory),
        "SLURM_CONF": "/dev/null",
        "JOBFIT_STORE": str(work_directory / "store"),
        "JOBFIT_CONFIG": str(work_directory / "config.toml"),
    }
    subprocess.run(
        [JOBFIT, "ingest", work_directory / "history.txt"], env=env, stdout=sys.stderr, check=True
    )
    print("Measuring real workloads as jobs 1 to 4, with synthetic requests.", file=sys.stderr)
    processes = []
    for job_id, (name, size_mib, request_mib, options) in enumerate(MEASURED_WORKLOADS, start=1):
        slurm_variables = {
            "JOB_ID": job_id,
            "JOB_NAME": name,
            "MEM_PER_NODE": request_mib,
            "JOB_CPUS_PER_NODE": 1,
        }
        command = [JOBFIT, "run", "-q", *options, "--", WORKLOADS, name, size_mib, 4]
        job_env = env | {f"SLURM_{key}": str(value) for key, value in slurm_variables.items()}
        processes.append(
            subprocess.Popen(list(map(str, command)), env=job_env, stdout=subprocess.DEVNULL)
        )
    for process in processes:
        process.wait()
    return env


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev demo", description=__doc__)
    parser.add_argument("--port", help="as for jobfit serve")
    port = parser.parse_args().port
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with tempfile.TemporaryDirectory(dir=ROOT / "build", prefix="demo-") as work_directory:
        options = ["--port", port] if port else []
        try:
            return subprocess.call(
                [JOBFIT, "serve", *options], env=create_store(Path(work_directory))
            )
        except KeyboardInterrupt:
            return 0


if __name__ == "__main__":
    sys.exit(main())
