# shellcheck shell=bash
# Slurm with cgroups: a job with too small a request, under `submit --retry` and the job-end hook.
root=$PWD
cd /scratch/tester || exit
mkdir -p /etc/jobfit /usr/local/bin
ln -s "$(command -v jobfit)" /usr/local/bin/jobfit
echo 'submit.poll_seconds = 1' >/etc/jobfit/config.toml
# A requeued job waits until its credential has expired.
slurm-set "TaskEpilog=$root/hooks/slurm/task-epilog" AuthInfo=cred_expire=10

printf '%s\n' '#!/bin/sh' '#SBATCH -J grow --mem=96M --open-mode=append' 'srun true' 'workloads steady 130 1' >grow.sh
as-tester jobfit submit --retry 2 grow.sh >"$OUT/submit.stdout" 2>"$OUT/submit.stderr"
echo $? >"$OUT/status"
sacct --allusers --allocations --duplicates --noheader --parsable2 --format=State,ReqMem >"$OUT/sacct"
as-tester jobfit ingest --since 1h
as-tester jobfit sql --csv 'select count(*) from jobs' >"$OUT/stored_job_count"
cp slurm-*.out "$OUT/"
