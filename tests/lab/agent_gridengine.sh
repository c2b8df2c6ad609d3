# shellcheck shell=bash
# The agent on a real Grid Engine: one job and one array task, both without `jobfit run`.
set -eu
export SGE_ROOT=/var/lib/gridengine PATH=/usr/lib/gridengine:$PATH JOBFIT_STORE=/scratch/store
jobfit agent 2>"$OUT/agent.log" &
agent_pid=$!
cd /scratch/tester
submit_job() { as-tester qsub -V -cwd -j y -b y -sync y "${@:2}" "$(command -v workloads)" steady "$1" 25; }
submit_job 64 -N single -l h_vmem=512M &
submit_job 32 -N array -l h_vmem=256M -t 3-3
wait $!
until (($(grep -ls '"coverage":"complete"' "$JOBFIT_STORE"/spool/0/*.json | wc -l) == 2)); do sleep 0.5; done
kill "$agent_pid"
cp "$JOBFIT_STORE"/spool/0/*.json "$OUT"
