# shellcheck shell=bash
# docs/administrators.md, step by step, on a Slurm that creates cgroups but sets no limits.
set -eu
mkdir -p /scratch/{bin,local,shared} /shared
cp "$(command -v workloads)" /scratch/bin
export PATH=/scratch/bin:/usr/local/bin:/usr/bin:/usr/sbin
busybox mount --bind /scratch/local /usr/local
busybox mount --bind /scratch/shared /shared
slurm-set ConstrainRAMSpace=no ConstrainSwapSpace=no
trap 'cp /scratch/agent.log /scratch/*/leak.out "$OUT"' EXIT

# The guest has no systemd, so this runs the unit's command.
cat >/scratch/bin/systemctl <<'UNIT'
#!/bin/bash
set -eu
[[ $1 != restart ]] || { read -r pid </run/agent.pid; kill "$pid"; tail --pid "$pid" -f /dev/null; }
$(sed -n 's/^ExecStart=//p' "/usr/local/lib/systemd/system/${!#}.service") &>>/scratch/agent.log &
echo $! >/run/agent.pid
UNIT
chmod +x /scratch/bin/systemctl

run_section() { (cd "$OUT" && bash -e "$1.sh" >"$1.output" 2>&1); }
run_as() { (cd "/scratch/$1" && HOME=/scratch/$1 setpriv --reuid "$1" --regid "$1" --clear-groups "${@:2}"); }
wait_for_jobs() { until [[ -z $(squeue -h "$@") ]]; do sleep 0.5; done; }
get_available_mib() { awk '/^MemAvailable/ {print int($2 / 1024)}' /proc/meminfo; }
declare -A workload_by_user=([ann]='steady 100 3' [bob]='fork_cow 48 3' [cy]='spike 120 3')
# submit_round COUNT: each user submits an array of COUNT jobs with oversized requests.
submit_round() {
  for user in "${!workload_by_user[@]}"; do
    run_as "$user" sbatch -J "$user-work" --array "1-$1" --mem=550M --wrap "workloads ${workload_by_user[$user]}"
  done 2>"$OUT/hook.stderr"
  wait_for_jobs
  run_section 'Load the history'
}

uid=5000
for user in "${!workload_by_user[@]}"; do
  uid=$((uid + 1))
  echo "$user:x:$uid:$uid::/scratch/$user:/bin/bash" >>/etc/passwd
  echo "$user:x:$uid:" >>/etc/group
  install -d -o "$uid" "/scratch/$user"
done

run_section Install
run_section 'Share a store'
run_section 'Install the agent and the hooks'
# The guest is emulated, and may be busy.
sed -i 's/KILL 5/KILL 60/' /etc/slurm/cli_filter.lua
echo 'hook.timeout_seconds = 60' >>/etc/jobfit/config.toml
run_section 'Turn on the guard'
submit_round 5
submit_round 3
date +%FT%T >"$OUT/first-round-ended"

available_mib=$(get_available_mib)
size_mib=$((available_mib * 55 / 100))
within_request_id=$(run_as ann sbatch --parsable -J large --mem $((size_mib + 16)) --wrap "workloads steady $size_mib 600")
until (($(get_available_mib) < available_mib - size_mib + 32)); do sleep 0.3; done
overrun_id=$(run_as bob sbatch --parsable -J leak -o leak.out --mem 32M --wrap "workloads leak $available_mib 16")
wait_for_jobs -j "$overrun_id"
squeue -h -j "$within_request_id" -o %T >"$OUT/within_request.state"
scancel "$within_request_id"
wait_for_jobs
run_as bob jobfit why --json "$overrun_id" >"$OUT/why.json"

run_section 'Run a backtest'
run_section 'Turn on take-over'
date +%FT%T >"$OUT/second-round-began"
submit_round 2
run_section 'Keep the limits'
until grep -q 'for kept limits' /scratch/agent.log; do sleep 0.5; done
jobfit doctor >"$OUT/doctor.output"
submit_round 2
# This run needs twice as much as the earlier ones, which is still less than its owner requests.
large_id=$(run_as ann sbatch --parsable -J ann-work --mem=550M --wrap 'workloads steady 200 3' 2>"$OUT/kept.stderr")
wait_for_jobs
run_section 'Load the history'
run_as ann jobfit jobs --json "$large_id" >"$OUT/kept.json"
grep oom_kill /proc/vmstat >"$OUT/oom_kill_count"
run_as cy jobfit report --json >"$OUT/cy.json"

run_section 'Show the result' &
until url=$(grep -m1 -o '^http.*' "$OUT/Show the result.output"); do sleep 0.5; done
fetch_api() { busybox wget -q -O "$OUT/$1.json" "${url%\?*}api/$2&${url#*\?}"; }
fetch_api before "rollup?until=$(<"$OUT/first-round-ended")"
fetch_api after "rollup?since=$(<"$OUT/second-round-began")"
fetch_api actions 'actions?'
fetch_api impact 'impact?'
