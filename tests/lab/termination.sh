# shellcheck shell=bash disable=SC2016 # job scripts are expanded by the job
# One job for each kind of termination, under `jobfit run`, on the guest's Slurm or Grid Engine.
# Writes to $OUT: NAME.id and NAME.out per job, `why` with and without measurements, and the store.
set -u
cd /scratch/tester || exit
export TMPDIR=/scratch JOBFIT_STORE=/scratch/tester/store
export SGE_ROOT=/var/lib/gridengine PATH=/usr/lib/gridengine:$PATH # Debian's wrappers are slow.
slurmctld_pid=$(pgrep slurmctld)
polling_enforcement=$(grep -s OverMemoryKill /etc/slurm/slurm.conf)
cgroup_v2_marker=$(find /sys/fs/cgroup -maxdepth 1 -name cgroup.controllers)

# submit_job NAME MIB COMMAND [OPTION]...
submit_job() {
  printf '#!/bin/bash\nexport TMPDIR=/scratch PATH=%q\n%s\n' "$PATH" "$3" >"$1.sh"
  if [[ -n $slurmctld_pid ]]; then
    as-tester sbatch --parsable --oversubscribe --acctg-freq=task=2 -J "$1" -o %x.out --mem "$2" \
      "${@:4}" "$1.sh"
  else
    as-tester qsub -terse -V -cwd -j y -N "$1" -o "$1.out" -l "${resource:-h_vmem}=$2M" "${@:4}" "$1.sh"
  fi >"$1.id"
}
submit_measured_job() { submit_job "$1" "$2" "jobfit run -- $3" "${@:4}"; }
list_queued_jobs() { if [[ -n $slurmctld_pid ]]; then squeue -h -o %j; else qstat -u tester | tail -n +3; fi; }
drain_queue() { while list_queued_jobs | grep -qv timeout; do sleep 1; done; }
# has_recorded_peak NAME BYTES_PREFIX_PATTERN
has_recorded_peak() { grep -qs "\"name\":\"$1\".*\"peak_bytes\":$2" store/spool/*/*.json; }
wait_until() {
  for _ in {1..120}; do
    if "$@"; then return; fi
    sleep 1
  done
  echo "timed out while waiting for: $*" >&2
  exit 1
}

[[ -n $slurmctld_pid ]] || submit_measured_job timeout 200 'workloads steady 20 900' -l h_rt=15
[[ -z $polling_enforcement ]] || submit_measured_job timeout 64 'workloads steady 20 900' --time 1
swapoff /dev/vdb
submit_measured_job steady 200 'workloads steady 100 3'
fork_command="workloads fork_cow 100 $([[ -n $slurmctld_pid && -z $polling_enforcement ]] && echo 3 || echo 60)"
[[ -z $slurmctld_pid ]] || submit_measured_job fork 400 "$fork_command"
submit_measured_job spike 500 'workloads spike 200 6' ${slurmctld_pid:+--acctg-freq=task=30}
submit_measured_job leak 200 'sh -c "workloads leak 400 24"'
submit_measured_job kill-9 128 'bash -c "workloads steady 20 60 & sleep 2; kill -9 \$!; wait \$!"'
drain_queue
if [[ -z $slurmctld_pid ]]; then
  # Grid Engine polls every second and kills the wrapper too, which races with the first checkpoint
  # after the fork. So the polling daemon is stopped until that checkpoint is written.
  submit_job fork 400 "touch fork.ready; until [[ -e fork.start ]]; do sleep 0.2; done
    jobfit run -- $fork_command"
  wait_until test -e fork.ready
  execd_pid=$(pgrep sge_execd)
  kill -STOP "$execd_pid"
  touch fork.start
  wait_until grep -qs '"name":"fork".*"most_processes":17' -r store/spool
  kill -CONT "$execd_pid"
fi
submit_measured_job cache 400 'workloads file_write 64 2'
submit_measured_job mapped "$([[ -n $slurmctld_pid ]] && echo 128 || echo 400)" "workloads mmap_file 100 ${polling_enforcement:+60}"
submit_measured_job virtual 128 'workloads reserve 20 2'
submit_measured_job oom 128 "workloads steady 300 ${polling_enforcement:+60}"
if [[ -n $slurmctld_pid ]]; then
  submit_measured_job tmpfs 200 'workloads tmpfs_file 100 4'
  drain_queue
  submit_job ranks 300 'srun -n2 -O jobfit run -- workloads steady 60 5'
  submit_job signals 64 'exec jobfit run -q -- bash -c "trap \"echo USR1\" USR1; trap \"echo USR2\" USR2;
    echo ready; until [[ -e stop ]]; do sleep 0.5; done"'
  wait_until grep -qs ready signals.out
  scancel --batch --signal USR1 "$(<signals.id)"
  wait_until grep -qs USR1 signals.out
  scancel --full --signal USR2 "$(<signals.id)"
  wait_until grep -qs USR2 signals.out
  submit_measured_job cancelled 64 'workloads steady 20 900'
  wait_until has_recorded_peak cancelled 2
  as-tester scancel "$(<cancelled.id)"
  touch stop
fi
if [[ -n $slurmctld_pid && -z $polling_enforcement ]]; then
  submit_job oom-hidden 128 'jobfit run -- workloads steady 300 1; echo continuing'
  submit_job oom-srun 128 'srun jobfit run -- workloads steady 300 1'
  submit_measured_job oom-tmpfs 128 'workloads tmpfs_file 300 1'
fi
drain_queue
rm -f /dev/shm/workloads-*

swapon /dev/vdb
submit_measured_job swap 400 'workloads swapped 200 2'
[[ -z $slurmctld_pid || -n $polling_enforcement ]] || submit_measured_job spill 128 'workloads steady 200 2'
drain_queue
swapoff /dev/vdb

# With requests unenforced, one job exhausts the memory of the host that it shares with another.
if [[ -z $slurmctld_pid || ( -n $cgroup_v2_marker && -z $polling_enforcement ) ]]; then
  [[ -z $slurmctld_pid ]] || slurm-set ConstrainRAMSpace=no ConstrainSwapSpace=no
  echo never >/sys/kernel/mm/transparent_hugepage/enabled # Compaction would delay the OOM kill.
  # Otherwise the guest rereads its evicted programs from the host for minutes before any OOM kill.
  echo y >/sys/kernel/mm/lru_gen/enabled
  echo 5000 >/sys/kernel/mm/lru_gen/min_ttl_ms
  resource=mem_free submit_measured_job within_request 1000 'workloads steady 900 600'
  wait_until has_recorded_peak within_request '9[0-9]\{8\}'
  resource=mem_free submit_measured_job overrun 128 'workloads steady 700 1'
fi
while [[ -n $(list_queued_jobs) ]]; do sleep 1; done

mapfile -t job_ids < <(cat ./*.id)
if [[ -n $slurmctld_pid ]]; then
  wait_until sh -c '! sacct -nXo State | grep -q RUNNING'
else
  wait_until qacct -j "$(<overrun.id)" >/dev/null 2>&1
  wait_until qacct -j "$(<within_request.id)" >/dev/null 2>&1
fi
as-tester jobfit why --json "${job_ids[@]}" >why.json
as-tester jobfit why "${job_ids[@]}" >why.txt
JOBFIT_STORE=/scratch/tester/none as-tester jobfit why --json "${job_ids[@]}" >why-unmeasured.json
as-tester jobfit jobs --json "${job_ids[@]}" >jobs.json
as-tester jobfit doctor --json >doctor.json
cp -r ./*.id ./*.out ./*.json ./*.txt store "$OUT"
