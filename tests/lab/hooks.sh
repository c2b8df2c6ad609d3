# shellcheck shell=bash
# On Slurm: tests the cli_filter hook, then the job_submit hook.
root=$PWD
cd /scratch/tester || exit
mkdir -p /etc/jobfit /usr/local/bin /var/lib/jobfit
ln -s "$(command -v jobfit)" /usr/local/bin/jobfit
printf '%s\n' 'hook.mode = "take_over"' 'hook.least_request = "32M"' 'hook.timeout_seconds = 60' \
  >/etc/jobfit/config.toml
cp "$root"/hooks/slurm/{cli_filter,job_submit}.lua /etc/slurm/
sed -i 's/KILL 5/KILL 60/' /etc/slurm/cli_filter.lua # The guest is emulated, and may be busy.
slurm-set CliFilterPlugins=lua JobSubmitPlugins=lua JobAcctGatherFrequency=1

# submit_job LABEL ARGUMENT...: save sbatch's stderr and the controller's record of the job.
submit_job() {
  local job_id
  job_id=$(as-tester sbatch --parsable "${@:2}" 2>"$OUT/$1.stderr")
  scontrol --oneliner show job "${job_id:-none}" >"$OUT/$1.job"
}
printf '%s\n' '#!/bin/sh' '#SBATCH -J align --mem=1100M' true >align.sh
printf '%s\n' '#!/bin/sh' '#SBATCH -J fork --mem=1000M' 'jobfit run -q -- workloads fork_cow 16 3' >fork.sh
per_core_options=(--hold -J align --mem-per-cpu=1100M --wrap true)

# Run these first: with long jobs in the history, so short a job would be padded to its full request.
for _ in 1 2 3 4; do submit_job fork --wait fork.sh; done
submit_job fork-taken-over --wait fork.sh

as-tester jobfit ingest - <"$OUT/history.csv"
submit_job filter --hold align.sh
submit_job filter-piped --hold <align.sh
submit_job filter-per-core "${per_core_options[@]}"
submit_job filter-kept --hold --comment=jobfit:keep align.sh

rm /usr/local/bin/jobfit
submit_job broken --hold align.sh

jobfit hook table --store .local/share/jobfit /var/lib/jobfit/tables
submit_job table --hold align.sh
submit_job table-per-core "${per_core_options[@]}"
submit_job table-kept --hold --comment=jobfit:keep align.sh
for file in /var/lib/jobfit/tables/*; do echo corrupt >"$file"; done
submit_job broken-table --hold align.sh
