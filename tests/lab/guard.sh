# shellcheck shell=bash
# Exhausts the host's memory once per line of $OUT/plan, and records the surviving processes.
#   GUARD LARGE_JOB_PERCENT LEAK_REQUEST_MIB LEAK_SECONDS
# Jobs run in Slurm's cgroup layout, and a fake squeue reports their requests.
set -eu
mkdir /scratch/bin /scratch/jobs
cp "$(command -v jobfit)" "$(command -v workloads)" /scratch/bin
[[ ! -e $OUT/earlyoom ]] || cp "$OUT/earlyoom" /scratch/bin
cat >/scratch/bin/squeue <<'END'
#!/bin/sh
read -r line <"/scratch/jobs/$4" && echo "$line"
END
chmod +x /scratch/bin/*
export PATH=/scratch/bin:$PATH JOBFIT_STORE=/scratch/store
trap 'cp -r /scratch/*.log /scratch/store "$OUT"' EXIT
cd /scratch/tester
truncate -s 128M file
echo never >/sys/kernel/mm/transparent_hugepage/enabled
cgroup_root=/sys/fs/cgroup/memory/slurm
[[ -d ${cgroup_root%/*} ]] || cgroup_root=/sys/fs/cgroup/slurm
mkdir "$cgroup_root"
[[ ! -e $cgroup_root/cgroup.subtree_control ]] || echo +memory >"$cgroup_root/cgroup.subtree_control"

declare -A pid cgroup
job_id=0
# start_job NAME REQUEST_MIB COMMAND...
start_job() {
  job_id=$((job_id + 1))
  echo "$job_id|$job_id|tester|1|1|N/A|cpu=1,mem=$2M|batch|science|lab|$1|" >"/scratch/jobs/$job_id"
  mkdir "${cgroup[$1]:=$cgroup_root/job_$job_id}"
  (echo 0 >"${cgroup[$1]}/cgroup.procs" && exec as-tester "${@:3}") >/dev/null 2>&1 &
  pid[$1]=$!
  disown
}
count_processes() { mapfile -t member_pids <"${cgroup[$1]}/cgroup.procs" && echo ${#member_pids[@]}; }
read_field() { while read -r key value _; do [[ $key != "$2" ]] || echo "$value"; done <"$1"; }
has_allocated_mib() { (($(read_field "/proc/${pid[$1]}/status" RssAnon:) + $(read_field "/proc/${pid[$1]}/status" VmSwap:) >= $2 * 1024)); }
wait_until() {
  local deadline=$((SECONDS + 60))
  until "$@"; do
    ((SECONDS < deadline)) || { echo "timed out after 60 s waiting for: $*" >&2 && exit 1; }
    sleep 0.2
  done
}
has_process_count() { (($(count_processes "$1") == $2)); }

while read -r guard percent request_mib seconds; do
  available_mib=$((($(read_field /proc/meminfo MemAvailable:) + $(read_field /proc/meminfo SwapTotal:)) / 1024))
  size_mib=$((available_mib * percent / 100))
  initial_kill_count=$(read_field /proc/vmstat oom_kill)
  case $guard in
    jobfit) jobfit agent --enforce 2>>/scratch/agent.log & ;;
    earlyoom) earlyoom >>/scratch/earlyoom.log 2>&1 & ;;
    kernel) sleep 600 & ;;
  esac
  guard_pid=$!
  cgroup=()
  start_job cache 8 sh -c 'cat file && exec sleep 600'
  # A shared page can be resident in some processes and swapped out in others, and then counts twice.
  start_job forks 48 workloads fork_cow 16 600
  start_job within_request $((size_mib + 16)) workloads steady "$size_mib" 600
  wait_until has_process_count forks 17
  wait_until has_allocated_mib within_request $((size_mib - 2)) # The kernel updates RSS counters lazily.
  start_job overrun "$request_mib" workloads leak $((available_mib - size_mib + 64)) "$seconds"
  wait_until test ! -d "/proc/${pid[overrun]}"
  sleep 0.5
  echo "$guard $(count_processes within_request) $(count_processes cache) $(count_processes forks)" \
    "$(($(read_field /proc/vmstat oom_kill) - initial_kill_count))" >>"$OUT/results"
  kill "$guard_pid"
  wait "$guard_pid" || true
  for name in cache forks within_request; do
    mapfile -t member_pids <"${cgroup[$name]}/cgroup.procs"
    ((${#member_pids[@]} == 0)) || kill -KILL "${member_pids[@]}" 2>/dev/null || true
    wait_until has_process_count "$name" 0
  done
done <"$OUT/plan"
