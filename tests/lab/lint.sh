# shellcheck shell=bash
# Submits every script under $OUT as a held job, and saves the schedulers' job records.
export SGE_ROOT=/var/lib/gridengine PATH=/usr/lib/gridengine:$PATH
cp -r "$OUT/slurm" "$OUT/gridengine" /scratch/
cd /scratch || exit

for script in slurm/*; do
  sbatch --hold --comment="$script" "$script" >/dev/null 2>>errors || echo "$script" >>rejected
done
scontrol --oneliner show job >"$OUT/slurm.txt"

printf '%s\n' 'pe_name smp' 'slots 999' 'user_lists NONE' 'xuser_lists NONE' \
  'start_proc_args NONE' 'stop_proc_args NONE' "allocation_rule \$pe_slots" 'control_slaves FALSE' \
  'job_is_first_task TRUE' 'urgency_slots min' 'accounting_summary FALSE' 'qsort_args NONE' >pe
qconf -Ap pe >/dev/null
for script in gridengine/*; do
  as-tester qsub -h -w n -A "${script#*/}" "$script" >/dev/null 2>>errors || echo "$script" >>rejected
done
qstat -xml -j '*' >"$OUT/gridengine.xml"

# Query the node sizes through the real scheduler commands.
for scheduler in slurm gridengine; do
  as-tester jobfit nodes --json --scheduler "$scheduler" >"$OUT/nodes-$scheduler.json"
done
sinfo --noheader --format=%m >"$OUT/memory"
touch errors rejected
cp errors rejected "$OUT/"
