# shellcheck shell=bash
# Runs arrays with wrong requests as an ordinary user, with and without `resize`, and a killed job
# under the site's epilogue. Writes each array's accounting records and jobfit's output to $OUT.
set -u
root=$PWD
cd /scratch/tester || exit
mkdir -p /etc/jobfit /usr/local/bin
ln -s "$(command -v jobfit)" /usr/local/bin/jobfit
printf '%s\n' 'store = "/scratch/store"' 'submit.poll_seconds = 2' 'resize.poll_seconds = 2' \
  >/etc/jobfit/config.toml
jobfit store share --owner root

# write_script NAME REQUEST_MIB USAGE_MIB SECONDS [WRAPPER]
# A run of under a minute lowers a request only if a wrapper measured it.
write_script() {
  printf '%s\n' '#!/bin/sh' "#SBATCH -J $1 --mem=$2M -w plain -o /dev/null" \
    "exec ${5-} workloads steady $3 $4" >"$1.sh"
}
submit_job() { as-tester sbatch --parsable "$@"; }
wait_for_jobs() { while squeue -h -o %r | grep -qv NeverSatisfied; do sleep 2; done; }

# save_jobs NAME IDS
save_jobs() {
  wait_for_jobs
  sleep 5 # For accounting.
  SLURM_TIME_FORMAT=%s sacct -aXDP --noconvert -j "$2" -o JobID,State,ReqMem,Submit,Start,End \
    >"$OUT/$1.sacct"
}

run_oversized() {
  write_script baseline 480 58 10 'jobfit run --'
  save_jobs baseline "$(submit_job -a 1-40 baseline.sh)"
  write_script oversized 480 58 10 'jobfit run --'
  id=$(submit_job -a 1-40 oversized.sh)
  as-tester jobfit resize --follow "$id" >"$OUT/oversized.out" 2>&1
  save_jobs oversized "$id"
  as-tester jobfit why --json "${id}_40" >"$OUT/oversized.why.json"
}

# Four elements run at once.
run_undersized() {
  write_script undersized 40 78 4
  id=$(submit_job -a 1-40 -c 2 undersized.sh)
  dependent_id=$(submit_job -d "afterok:$id" -o /dev/null --wrap true)
  as-tester jobfit resize --follow --retry 2 --json "$id" >"$OUT/undersized.changes" 2>"$OUT/undersized.out"
  save_jobs undersized "$id"
  save_jobs dependent "$dependent_id"
}

run_probes() {
  write_script probed 480 58 3 'jobfit run --'
  id=$(as-tester jobfit submit --probe 4 --parsable -a 1-12 probed.sh 2>"$OUT/probed.out")
  save_jobs probed "$id"
  write_script abandoned 100 20 3
  echo 'submit.probe_lease_seconds = 20' >>/etc/jobfit/config.toml
  as-tester jobfit submit --probe 1 --parsable -a 1-3 abandoned.sh >abandoned.id &
  until [[ -s abandoned.id ]]; do sleep 0.2; done
  kill -9 $!
  save_jobs abandoned "$(<abandoned.id)"
}

# Slurm cancels a job as soon as it sees its dependency fail.
run_epilogue() {
  echo 'resize.retries = 1' >>/etc/jobfit/config.toml
  slurm-set "Epilog=$root/hooks/slurm/epilog" DependencyParameters=kill_invalid_depend
  write_script epilogue 40 58 2
  id=$(submit_job epilogue.sh)
  dependent_id=$(submit_job -d "afterok:$id" -o /dev/null --wrap true)
  save_jobs epilogue "$id,$dependent_id,$(submit_job --no-requeue epilogue.sh)"
  as-tester jobfit why --json "$id" >"$OUT/epilogue.why.json"
}

run_listing() {
  write_script listed 200 58 60
  id=$(submit_job listed.sh)
  until sstat -anP -o MaxRSS -j "$id" 2>/dev/null | grep -q '[0-9]\{5\}K\|[0-9]M'; do sleep 2; done
  as-tester jobfit top --cluster --json >"$OUT/listed.json"
  scancel "$id"
}

for scenario in ${SCENARIOS:-oversized undersized probes listing epilogue}; do "run_$scenario"; done
