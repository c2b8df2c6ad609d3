# shellcheck shell=bash
# For each line of $OUT/cases.tsv, measures a job with a large request three times, then runs it
# through `submit` and with the directive of `why`. Writes each state and allocation to $OUT.
set -eu
shopt -s inherit_errexit
cd /scratch/tester
mkdir -p /opt/jobfit
tar -xf "$OUT"/jobfit-*.tar.gz -C /opt/jobfit --strip-components=1
cp "$OUT/workloads" /opt/jobfit/bin/
export PATH=/opt/jobfit/bin:$PATH JOBFIT_STORE=/scratch/tester/store

# write_script NAME OPTIONS DIRECTIVE COMMAND
write_script() { printf '#!/bin/bash\n#SBATCH -J %s -o %%x.out %s\n%s\n%s\n' "$@" >"$1.sh"; }

# wait_for_job ID: print the job's state and allocation once it has ended.
wait_for_job() {
  until sacct -nXPj "$1" -o State,AllocTRES | grep -E '^(COMPLETED|FAILED|OUT_OF|CANCELLED)'; do sleep 1; done
}

while IFS=$'\t' read -r -u 3 name options memory_option command; do
  write_script "$name" "$options" "#SBATCH $memory_option" "$command"
  for _ in 1 2 3; do
    job_id=$(as-tester sbatch --parsable "$name.sh")
    wait_for_job "$job_id" >"$OUT/$name.original"
  done
  directive=$(as-tester jobfit why --json "$job_id" | tee "$OUT/$name.json" | grep -oP '"directive":"\K[^"]*')

  as-tester jobfit ingest --quiet --since 1d
  job_id=$(as-tester jobfit submit "$name.sh" 2>"$OUT/$name.message" | grep -oE '[0-9]+$')
  wait_for_job "$job_id" >"$OUT/$name.submit"

  write_script "$name" "$options" "$directive" "$command"
  job_id=$(as-tester sbatch --parsable "$name.sh")
  wait_for_job "$job_id" >"$OUT/$name.why"
done 3<"$OUT/cases.tsv"
cp ./*.sh ./*.out "$OUT"
