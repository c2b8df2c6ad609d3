# shellcheck shell=bash
# Take-over with kept limits, on the node `plain` (1 GiB) with the agent and both hooks.
set -eu
shopt -s inherit_errexit
root=$PWD
cd /scratch/tester
trap 'cp /scratch/agent.log ./*.out "$OUT"; squeue -O JobID,State,Reason,MinMemory,Comment:70' EXIT
mkdir -p /etc/jobfit /usr/local/bin /var/lib/jobfit
ln -s "$(command -v jobfit)" /usr/local/bin/jobfit
printf '%s\n' 'store = "/scratch/store"' 'hook.mode = "take_over"' 'hook.keep_limit = true' \
  'hook.timeout_seconds = 60' 'guard.floor = "160M"' >/etc/jobfit/config.toml
cp "$root"/hooks/slurm/{cli_filter.lua,job_submit.lua,task-epilog} /etc/slurm/
sed -i 's/KILL \(5\|20\)/KILL 60/' /etc/slurm/{cli_filter.lua,task-epilog} # The guest may be busy.
sacctmgr -i modify qos normal set MaxTRESPerJob=mem=600 >/dev/null
jobfit store share --store /scratch/store
jobfit ingest - <"$OUT/history.csv"
jobfit doctor --json >"$OUT/doctor-before.json"
slurm-set ConstrainRAMSpace=no ConstrainSwapSpace=no CliFilterPlugins=lua JobSubmitPlugins=lua \
  TaskEpilog=/etc/slurm/task-epilog

wait_until() {
  local deadline=$((SECONDS + 300))
  until "$@"; do
    ((SECONDS < deadline)) || { echo "timed out after 300 s waiting for: $*" >&2; return 1; }
    sleep 1
  done
}
get_available_mib() { awk '/^MemAvailable/ {print int($2 / 1024)}' /proc/meminfo; }
is_available_below() { (($(get_available_mib) < $1)); }
has_ended() { [[ -z $(squeue -h "$@") ]]; }
# is_queue_settled LABEL: every job has either started its script or waits for resources.
is_queue_settled() {
  local reasons
  reasons=$(squeue -h -t pending -o %r)
  [[ -z $reasons || $reasons == *Resources* ]] &&
    (($(compgen -G "started-$1-*" | wc -l) == $(squeue -h -t running,configuring | wc -l)))
}
is_accounted() { sacct -nXPj "$1" -o State | grep -qE '^(COMPLETED|FAILED|CANCELLED)'; }
# submit_job NAME COMMAND OPTION...: submit a job that asks for 500 MiB, and print its ID.
submit_job() {
  as-tester sbatch --parsable -J "$1" -o "$1.out" -w plain --mem=500M "${@:3}" --wrap "$2" 2>"$OUT/$1.stderr"
}
save_fields() { scontrol --oneliner show job "$2" >"$OUT/$1.job"; }
save_outcome() {
  wait_until is_accounted "$2"
  sacct -DnXPj "$2" -o State,ReqMem >"$OUT/$1.sacct"
}
cancel_jobs() { scancel -u tester && wait_until has_ended; }

# A file in memory leaves the guest about what the node claims to have.
mkdir /scratch/filler
busybox mount -t tmpfs -o size=100% tmpfs /scratch/filler
fallocate -l "$(($(get_available_mib) - 1150))M" /scratch/filler/file
jobfit agent --metrics 9310 2>/scratch/agent.log &
wait_until grep -q 'qualif' /scratch/agent.log
as-tester jobfit doctor >"$OUT/doctor.txt"

# count_concurrent_jobs LABEL OPTION...: save how many elements of an array run at once. Slurm may
# never finish a job that is cancelled during its prolog, so all must have started before that.
count_concurrent_jobs() {
  submit_job array "touch started-$1-\$SLURM_JOB_ID; sleep 900" --array 1-4 "${@:2}" >/dev/null
  wait_until is_queue_settled "$1"
  squeue -h -t running | wc -l >"$OUT/running-$1"
  scancel -u tester -t pending
  cancel_jobs
}
count_concurrent_jobs before --comment jobfit:keep
count_concurrent_jobs after

forged_id=$(submit_job forged 'sleep 600' --mem=64M --comment "JOBFIT_SIZED=1:$((1 << 40))::$((1 << 40))")
save_metrics() { busybox wget -q -O "$OUT/$1.metrics" http://127.0.0.1:9310/metrics; }
has_forged_limit() { save_metrics forged && grep -q "kept_limit_bytes{job_id=\"$forged_id\"" "$OUT/forged.metrics"; }
wait_until has_forged_limit
cancel_jobs

above_id=$(submit_job above 'jobfit run -- workloads steady 400 5')
save_outcome above "$above_id"
overrun_id=$(submit_job overrun 'workloads steady 600 120')
save_outcome overrun "$overrun_id"

available_mib=$(get_available_mib)
hold_until_released='& until [ -e released ]; do sleep 2; done'
within_id=$(submit_job within "workloads steady 450 900 $hold_until_released" --comment jobfit:keep)
neighbor_id=$(submit_job neighbor "workloads steady 200 900 $hold_until_released")
wait_until is_available_below $((available_mib - 640))
victim_id=$(submit_job victim 'workloads leak 460 20 && workloads steady 460 5' --comment 'my|note')
dependent_id=$(submit_job dependent true --mem=32M --dependency "afterok:$victim_id")
wait_until grep -q "requeued job $victim_id " /scratch/agent.log
save_fields victim "$victim_id"
touch released
save_outcome within "$within_id"
save_outcome neighbor "$neighbor_id"
save_outcome victim "$victim_id"
save_outcome dependent "$dependent_id"
save_metrics final
grep oom_kill /proc/vmstat >"$OUT/oom_kill_count"
jobfit ingest --since 1h
for name in above overrun victim; do
  id_variable=${name}_id
  as-tester jobfit why --json "${!id_variable}" >"$OUT/$name.why.json"
  as-tester jobfit why "${!id_variable}" >"$OUT/$name.why.txt"
  as-tester jobfit jobs --json "${!id_variable}" >"$OUT/$name.jobs.json"
done

save_fields filter-no-requeue "$(submit_job held true --hold --no-requeue)"
jobfit hook table /var/lib/jobfit/tables
rm /usr/local/bin/jobfit
table_id=$(submit_job held true --hold --comment note)
save_fields table "$table_id"
as-tester scontrol update "JobId=$table_id" Comment=other
save_fields table-modified "$table_id"
save_fields table-no-requeue "$(submit_job held true --hold --no-requeue)"
