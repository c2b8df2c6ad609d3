# shellcheck shell=bash
# The agent with a shared store, on a real Slurm without memory enforcement or cgroups.
set -eu
slurm-set JobAcctGatherParams=
mkdir /scratch/bin
cp "$(command -v workloads)" /scratch/bin
export JOBFIT_STORE=/scratch/store
mkdir -p "$JOBFIT_STORE"/{users,spool}
chmod 1733 "$JOBFIT_STORE/spool"
jobfit agent --enforce 2>/scratch/agent.log &
agent_pid=$!
trap 'cp /scratch/agent.log /scratch/tester/*.out "$OUT"' EXIT
cd /scratch/tester

get_available_mib() { awk '/^MemAvailable/ {print int($2 / 1024)}' /proc/meminfo; }
# submit_job NAME REQUEST_MIB WORKLOAD...
submit_job() {
  as-tester sbatch --parsable -J "$1" -o "$1.out" --mem "$2" --wrap "/scratch/bin/workloads ${*:3}"
}
available_mib=$(get_available_mib)
size_mib=$((available_mib * 6 / 10))
within_request_id=$(submit_job within_request $((size_mib + 16)) steady "$size_mib" 600)
until (($(get_available_mib) < available_mib - size_mib + 16)); do sleep 0.3; done
overrun_id=$(submit_job overrun 32 leak $((available_mib - size_mib + 200)) 4)
until [[ -z $(squeue -h -j "$overrun_id") ]]; do sleep 0.5; done
squeue -h -j "$within_request_id" -o %T >"$OUT/within_request.state"
grep oom_kill /proc/vmstat >"$OUT/oom_kill_count"
as-tester jobfit top --json >"$OUT/top.json"
kill "$agent_pid"
wait "$agent_pid"
as-tester jobfit why --json "$overrun_id" >"$OUT/why.json"
as-tester jobfit why "$overrun_id" >"$OUT/why.txt"
cp -r "$JOBFIT_STORE" "$OUT"
