# shellcheck shell=bash
# Runs a script with a pipeline and a two-node step as an ordinary user: with the measure line, and
# through `submit --measure`. Writes each job's figures and records to $OUT.
set -eu
shopt -s inherit_errexit
cd /scratch/tester
mkdir -p /opt/jobfit
tar -xf "$OUT"/jobfit-*.tar.gz -C /opt/jobfit --strip-components=1
cp "$OUT/workloads" /opt/jobfit/bin/
export PATH=/opt/jobfit/bin:$PATH JOBFIT_STORE=/scratch/tester/store

# write_script NAME LINE
write_script() {
  cat >"$1.sh" <<END
#!/bin/bash
#SBATCH -N 2 -w plain,threads --mem=600 -o %x.out
$2
workloads steady 100 8 | workloads steady 120 8
srun -N 2 -n 2 sh -c 'exec workloads steady \$((80 + SLURM_PROCID * 100)) 8'
END
}

# save_job NAME ID: wait for the job's end, and save what jobfit says about it.
save_job() {
  until sacct -nXPj "$2" -o State | grep -E '^(COMPLETED|FAILED|OUT_OF|CANCELLED)'; do sleep 1; done
  as-tester jobfit jobs --json "$2" >"$OUT/$1.jobs.json"
}

# shellcheck disable=SC2016 # The job expands the line.
write_script line 'eval "$(jobfit measure --json line.json)"'
save_job line "$(as-tester sbatch --parsable line.sh)"
write_script submit ''
save_job submit "$(as-tester jobfit submit --measure submit.sh | grep -oE '[0-9]+$')"
cp -r ./*.json ./*.out "$JOBFIT_STORE/spool" "$OUT"
