# shellcheck shell=bash
# `run` on a kernel with swap, huge pages and hidepid, and with stores that are full, read-only or frozen.
set -eu
cd /scratch/tester
export TMPDIR=/scratch

measure_workload() { as-tester jobfit run -q --json "$1.json" -- workloads "$@" >"$1.truth"; }
echo never >/sys/kernel/mm/transparent_hugepage/enabled # Thread stacks could get huge pages.
measure_workload swapped 100 1
measure_workload threads 128 1
measure_workload fork_dirty 128 2
measure_workload not_dumpable 128 2
mount -o remount,hidepid=2 /proc
measure_workload hidden_parent 128 2
measure_workload steady_hidden 128 1
mount -o remount,hidepid=0 /proc
echo 40 >/proc/sys/vm/nr_hugepages
measure_workload hugetlb 64 1

# run_with_store NAME DIRECTORY
run_with_store() {
  JOBFIT_STORE=$2/store jobfit run -- sh -c 'sleep 2; echo ran; exit 3' 2>&1 | cat >"$1.out"
  echo "${PIPESTATUS[0]}" >"$1.status"
}
mkdir /run/full /run/read-only /run/results
cp ./*.json ./*.truth "$OUT"
cd /run/results
mount -t tmpfs -o size=4k tmpfs /run/full
head -c 4096 /dev/zero >/run/full/filler
run_with_store full /run/full
mount -t tmpfs -o ro tmpfs /run/read-only
run_with_store read-only /run/read-only
fsfreeze --freeze /scratch # Writers now block in uninterruptible sleep, even on SIGKILL.
run_with_store frozen /scratch
fsfreeze --unfreeze /scratch
cp ./* "$OUT"
