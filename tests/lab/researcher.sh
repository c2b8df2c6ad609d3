# shellcheck shell=bash
# docs/researchers.md, step by step, as an unprivileged user who has only the tarball.
set -eu
workloads=$(command -v workloads)
export PATH=/usr/bin:/usr/sbin
slurm-set FirstJobId=48213
cd /scratch/tester
printf '#!/bin/sh\nexec %s steady 150 2\n' "$workloads" >align
printf '#!/bin/sh\nexec %s steady 60 8\n' "$workloads" >count
chmod +x align count
cp "$OUT"/*.tar.gz .

# run_section HEADING: run that section's commands in a shell that has the guide's PATH.
run_section() {
  { tail -n 1 "$OUT/Install.sh" && cat "$OUT/$1.sh"; } | as-tester bash -e >"$OUT/$1.output" 2>&1
}
# slurmdbd receives the controller's records some seconds after the job has left the queue.
wait_for_job() {
  until [[ -z $(squeue -h) && $(sacct -aXnP -o JobName,End) == align\|2* ]]; do sleep 0.5; done
}

run_section Install
run_section Measure
wait_for_job
run_section 'Ask why'
run_section 'Fix the script'
cp job.sh "$OUT"
for _ in 1 2 3 4; do run_section Submit; done
run_section Check
as-tester ./jobfit-*/bin/jobfit jobs --json >"$OUT/jobs.json"

[[ -e $OUT/assemble.jar ]] || exit 0
cp "$OUT/assemble.jar" .
# The cluster's nodes have no Java, so they use the host's.
ln -s /host/usr/lib/jvm /usr/lib/
ln -s /host/etc/java-* /etc/
ln -s /usr/lib/jvm/default-java/bin/java /usr/bin/
run_section 'When Java fails'
run_section 'Raise the heap and the request'
run_section 'Trim an array'
cp slurm-*.out "$OUT"
as-tester ./jobfit-*/bin/jobfit jobs --json >"$OUT/later-jobs.json"
