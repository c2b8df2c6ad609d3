# shellcheck shell=bash
# Submits the jobs of $OUT/jobs.tsv to two nodes of 8 CPUs and 1 GiB, and cancels them in the order
# of $OUT/end_order. Writes their accounting records to $OUT/sacct.txt.
set -eu
cd /scratch/tester
slurm-set SchedulerParameters=batch_sched_delay=0,bf_interval=2
scontrol create PartitionName=pair Nodes=plain,threads

while IFS=$'\t' read -r -u 3 name options; do
  # shellcheck disable=SC2086
  as-tester sbatch -p pair -J "$name" -o /dev/null $options --wrap 'exec sleep infinity'
done 3<"$OUT/jobs.tsv"

# The interval is far above Slurm's latency, so that each cancellation is a separate event.
while read -r -u 3 names; do
  sleep 25
  squeue -h --name "$names" -o %i | xargs scancel
done 3<"$OUT/end_order"

for _ in {1..60}; do
  sacct -anXP -o State >states
  grep -qv CANCELLED states || break
  sleep 1
done
sacct -aXP -o JobID,JobName,User,Partition,Submit,Start,End,Elapsed,Timelimit,State,ReqMem,ReqTRES,AllocTRES,NCPUS,NNodes \
  >"$OUT/sacct.txt"
