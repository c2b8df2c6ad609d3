"""Synthetic scheduler logs with typical records, for timing only."""

import random
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

YEAR_START = 1767225600


@dataclass
class Job:
    id: int
    user: str
    name: str
    host: str
    cores: int
    start: int
    elapsed: int
    request_mib: int
    peak_kib: int

    @property
    def end(self) -> int:
        return self.start + self.elapsed


def make_random_job(index: int, rng: random.Random) -> Job:
    request = 1024 * 2 ** rng.randrange(8)
    return Job(
        id=1_000_000 + index,
        user=f"user{int(rng.paretovariate(0.6)) % 2000}",
        name=f"task_{rng.randrange(40)}",
        host=f"n{rng.randrange(900):03}",
        cores=2 ** rng.randrange(6),
        start=YEAR_START + index * 30 + rng.randrange(600),
        elapsed=min(int(rng.lognormvariate(7, 1.5)) + 1, 86000),
        request_mib=request,
        peak_kib=int(request * 1024 * rng.betavariate(1, 3)) + 1024,
    )


def format_timestamp(seconds: int, pattern: str = "%Y-%m-%dT%H:%M:%S") -> str:
    return time.strftime(pattern, time.gmtime(seconds))


def format_duration(seconds: int) -> str:
    return format_timestamp(seconds, "%H:%M:%S")


SACCT_HEADER = (
    "JobID|JobName|User|Account|Partition|State|ExitCode|Submit|Start|End|Elapsed|Timelimit|"
    "AllocCPUS|NNodes|NodeList|ReqMem|MaxRSS|TotalCPU\n"
)


def format_sacct(job: Job) -> str:
    times = "|".join(map(format_timestamp, (job.start - 9, job.start, job.end)))
    status_fields = f"COMPLETED|0:0|{times}|{format_duration(job.elapsed)}"
    allocation_fields, cpu_time = f"{job.cores}|1|{job.host}", format_duration(job.elapsed)
    return (
        f"{job.id}|{job.name}|{job.user}|lab|main|{status_fields}|2-00:00:00|{allocation_fields}|"
        f"{job.request_mib}M||{cpu_time}\n"
        f"{job.id}.batch|batch||lab||{status_fields}||{allocation_fields}||{job.peak_kib}K|{cpu_time}\n"
        f"{job.id}.extern|extern||lab||{status_fields}||{allocation_fields}||0|00:00:00\n"
    )


def format_lsb_acct(job: Job) -> str:
    home, usage = f"/home/{job.user}/work", f"rusage[mem={job.request_mib}.00] span[hosts=1]"
    hosts = f"{job.cores}" + f' "{job.host}"' * job.cores
    return (
        f'"JOB_FINISH" "10.1" {job.end} {job.id} 5001 33554434 {job.cores} {job.start - 9} 0 0 '
        f'{job.start} "{job.user}" "normal" "{usage}" "" "" "login1" "'
        f'{home}" "" "{home}/%J.out" "" '
        f'"{job.start}.{job.id}" 0 {hosts} 64 60.0 "'
        f'{job.name}" "#!/bin/sh;#BSUB -R ""{usage}"";'
        f'./run.sh {job.name}" '
        f"{job.elapsed}.000000 1.250000 9120 0 -1 0 0 5210 0 0 8 0 -1 0 0 0 40 7 "
        f'-1 "" "default" 0 {job.cores} "" "" 0 {job.peak_kib} 0 "" "" "" "" 0 "" 0 "" -1 '
        f'"/{job.user}" "" "" "" -1 "" "" 1040 "" {job.start} "" "" 2 1032 "0" 1033 "0" 0 -1 0 '
        f'{job.peak_kib // 2} "select[type == local] order[r15s:pg] '
        f'{usage} " "" -1 "" -1 0 "" 0 0 "" '
        f'{job.elapsed} "{home}" 0 "" 0.000000 0.00 0.00 0.00 0.00 {hosts} -1 0 0 0\n'
    )


def format_pbs_accounting(job: Job) -> str:
    prefix = f"{format_timestamp(job.end, '%m/%d/%Y %H:%M:%S')};%s;{job.id}.server;"
    start_attributes = (
        f"user={job.user} group=lab account=lab jobname="
        f"{job.name} queue=main ctime={job.start - 9} "
        f"qtime={job.start - 9} etime={job.start - 9} start={job.start} owner={job.user}@login1 "
        f"exec_host={job.host}/0-{job.cores - 1} Resource_List.nodect=1 "
        f"Resource_List.nodes=1:ppn={job.cores} Resource_List.mem={job.request_mib}mb "
        "Resource_List.walltime=48:00:00"
    )
    return (
        f"{prefix % 'Q'}queue=main\n{prefix % 'S'}{start_attributes}\n"
        f"{prefix % 'E'}{start_attributes} session=2597 "
        f"end={job.end} Exit_status=0 resources_used.cput={format_duration(job.elapsed)} "
        f"resources_used.mem={job.peak_kib}kb resources_used.vmem={job.peak_kib * 2}kb "
        f"resources_used.walltime={format_duration(job.elapsed)}\n"
    )


def format_gridengine_accounting(job: Job) -> str:
    return (
        f"all.q:{job.host}:lab:{job.user}:{job.name}:{job.id}:sge:0:"
        f"{job.start - 9}:{job.start}:"
        f"{job.end}:0:0:{job.elapsed}:{job.elapsed}.833847:1.984490:{job.peak_kib}.000000:0:0:0:0:"
        f"1065:3:0:232.000000:8:0:0:0:319:250:NONE:defaultdepartment:smp:{job.cores}:0:"
        f"{job.elapsed}.818337:0.001534:0.000050:-u {job.user} -l h_rt=172800,"
        f"h_vmem={job.request_mib}M -pe smp {job.cores}:0.000000:NONE:"
        f"{job.peak_kib * 1024}.000000:0:0\n"
    )


def format_program_output(job: Job) -> str:
    return (
        f"[{format_timestamp(job.start)}] {job.name} on {job.host}: processed "
        f"{job.peak_kib} reads, memory ok\n"
    )


def format_lsf_report(job: Job) -> str:
    separator, submitter = "-" * 60, f"user <{job.user}> in cluster <main>"
    start, end = time.asctime(time.gmtime(job.start)), time.asctime(time.gmtime(job.end))
    usage_values = {
        "CPU time": f"{job.elapsed}.00 sec.",
        "Max Memory": f"{job.peak_kib // 1024} MB",
        "Average Memory": f"{job.peak_kib / 2048:.2f} MB",
        "Total Requested Memory": f"{job.request_mib}.00 MB",
        "Delta Memory": f"{job.request_mib - job.peak_kib // 1024}.00 MB",
        "Max Swap": "-",
        "Max Processes": "4",
        "Max Threads": "9",
        "Run time": f"{job.elapsed} sec.",
        "Turnaround time": f"{job.elapsed + 9} sec.",
    }
    summary = "".join(f"    {label + ' :':45}{value}\n" for label, value in usage_values.items())
    return f"""
{separator}
Sender: LSF System <lsfadmin@{job.host}>
Subject: Job {job.id}: <{job.name}> in cluster <main> Done

Job <{job.name}> was submitted from host <login1> by {submitter} at {start}
Job was executed on host(s) <{job.cores}*{job.host}>, in queue <normal>, as {submitter} at {start}
</home/{job.user}> was used as the home directory.
</home/{job.user}/work> was used as the working directory.
Started at {start}
Terminated at {end}
Results reported at {end}

Your job looked like:

{separator}
# LSBATCH: User input
#BSUB -n {job.cores} -R "rusage[mem={job.request_mib}]"
./run.sh {job.name}
{separator}

Successfully completed.

Resource usage summary:

{summary}
The output (if any) is above this job summary.
"""


def write_log(
    path: Path, format_record: Callable[[Job], str], size_bytes: int, header: str = ""
) -> None:
    """Write about `size_bytes` to `path` by repeating a block of 20,000 distinct jobs."""
    rng = random.Random(1)
    block = "".join(format_record(make_random_job(index, rng)) for index in range(20_000)).encode()
    with path.open("wb") as file:
        file.write(header.encode())
        for _ in range(max(1, round(size_bytes / len(block)))):
            file.write(block)
