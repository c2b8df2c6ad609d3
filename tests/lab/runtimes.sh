#!/usr/bin/env bash
# Runs each $OUT/NAME.sh in a cgroup that is too small, and then again as `jobfit why` advises.
set -u
export HOME=/tmp JOBFIT_STORE=/tmp/store
cd "$OUT" || exit
echo +memory >/sys/fs/cgroup/cgroup.subtree_control

# run_job NAME LIMIT_BYTES: write the record of a scheduler that does not notice the kernel's kills.
run_job() {
  local cgroup=/sys/fs/cgroup/$1 status=0
  mkdir "$cgroup"
  echo "$2" >"$cgroup/memory.max"
  bash -c 'echo $$ >"$0/cgroup.procs"; exec bash "$1"' "$cgroup" "${1%.*}.sh" >"$1.err" 2>&1 ||
    status=$?
  echo "$status" >"$1.status"
  printf 'JobID|State|ExitCode|ReqMem|MaxRSS\n7|FAILED|1:0|%sM|%sK\n' \
    $(($2 >> 20)) $(($(<"$cgroup/memory.peak") >> 10)) >"$1.sacct"
}

for script in *.sh; do
  name=${script%.sh}
  limit=$((144 << 20))
  run_job "$name.first" "$limit"
  jobfit why --json "$name.first.sacct" "$name.first.err" >"$name.json"
  pattern='"advice":\{[^}]*"requested_bytes":([0-9]+)'
  [[ ! $(<"$name.json") =~ $pattern ]] || limit=${BASH_REMATCH[1]}
  JDK_JAVA_OPTIONS=$(grep -oE -e '-Xmx[0-9]+[mg]' "$name.json") run_job "$name.second" "$limit"
done
