# shellcheck shell=bash
# Runs a serial job on four cores, pastes the directives that jobfit gives for it, and runs it again.
# Writes each run's record, and the advice, to $OUT.
set -eu
shopt -s inherit_errexit
cd /scratch/tester
mkdir -p /opt/jobfit
tar -xf "$OUT"/jobfit-*.tar.gz -C /opt/jobfit --strip-components=1
cp "$OUT/workloads" /opt/jobfit/bin/
export PATH=/opt/jobfit/bin:$PATH JOBFIT_STORE=/scratch/tester/store

# run_job NAME: submit job.sh, wait for its end, and save its record. Sets job_id.
run_job() {
  job_id=$(as-tester sbatch --parsable job.sh)
  until sacct -nXPj "$job_id" -o State | grep -E '^(COMPLETED|FAILED|OUT_OF|CANCELLED|TIMEOUT)'; do
    sleep 1
  done
  as-tester jobfit jobs --json "$job_id" >"$OUT/$1.json"
  cp job.sh "$OUT/$1.sh"
}

truncate -s 100M zeros
# The memory is for each core, so a smaller count alone would get the job killed.
cat >job.sh <<'END'
#!/bin/bash
#SBATCH -w plain -o %j.out --time=20 --cpus-per-task=4 --mem-per-cpu=100M
eval "$(jobfit measure)"
workloads steady 200 30
sha256sum /scratch/tester/zeros
END
run_job before
as-tester jobfit why "$job_id" >"$OUT/why.txt"
as-tester jobfit suggest job.sh >"$OUT/suggest.txt"
sed -n 's/^ *#SBATCH/#SBATCH/p' "$OUT/suggest.txt" >block.txt
sed -i '2r block.txt' job.sh
run_job after
cp ./*.out "$OUT"
