"""Each lint rule on a script that violates it, and on similar valid scripts."""

import json
import re

import pytest
from support.program import ROOT

SITE_CONFIG = """
[lsf]
unit = "MB"
[nodes]
sizes = ["count=95 cores=32 memory=128G queues=batch", "count=5 cores=64 memory=1T queues=batch"]
"""
PREFIXES = {"S": "#SBATCH", "B": "#BSUB", "P": "#PBS", "G": "#$"}
SAMPLE_SCRIPTS = ROOT / "tests/scripts"
EXPECTED_SAMPLE_CODES = {
    "mistake-bare-memory-per-gpu": {"bare_number"},
    "mistake-directive-broken-over-two-lines": {"late_directive", "no_memory"},
    "mistake-pbs-two-chunks-one-used": {"no_launcher"},
    "mistake-samtools-memory-per-thread-in-container": {"buffer_too_large"},
    "mistake-torchrun-in-every-task": {"too_many_ranks"},
}


def expand_script(shorthand):
    """Return `shorthand` as a script: add a shebang, split at ' / ' and expand the PREFIXES."""
    lines = re.sub(r"\b([SBPG]):", lambda match: PREFIXES[match[1]] + " ", shorthand).split(" / ")
    return "".join(f"{line}\n" for line in ["#!/bin/bash", *lines])


# (rule code, line number, script shorthand, text expected after --fix or None if unfixable)
INVALID_SCRIPTS = [
    ("crlf", 2, "S:--mem=1G\r / ./a\r", "1G\n./a\n"),
    ("typographic_character", 2, "S:\u2013mem=1G / ./a", "#SBATCH --mem=1G"),
    ("typographic_character", 2, "B:-R \u201crusage[mem=1GB]\u201d / ./a", '"rusage[mem=1GB]"'),
    ("typographic_character", 2, "P:-l\u00a0mem=1gb / ./a", "-l mem"),
    ("typographic_character", 3, "P:-l mem=1gb / ./a \u2014fast", None),
    ("late_directive", 3, "set -e / S:--mem=1G / ./a", "1G\nset -e\n./a"),
    ("late_directive", 4, "P:-l mem=1gb / cd x / P:-N a / ./a", "1gb\n#PBS -N a\ncd"),
    ("indented_directive", 2, "  S:--mem=1G / ./a", "\n#SBATCH"),
    ("misspelt_directive", 3, "S:-c 1 / #SBTACH --mem=1G / ./a", "#SBATCH --mem"),
    ("misspelt_directive", 2, "#sbatch --mem=1G / ./a", "#SBATCH --mem"),
    ("misspelt_directive", 3, "P:-N a / PBS -l mem=1gb / ./a", "#PBS -l"),
    ("spaced_directive", 2, "# SBATCH --mem=1G / ./a", None),
    ("unknown_resource", 2, "P:-l select=1:ncpu=8:mem=1gb / ./a", None),
    ("unknown_resource", 2, "P:-l select=1:ncpus=1:mem=1gb:walltime=10:00:00 / ./a", None),
    ("too_many_threads", 2, "P:-l select=1:ncpus=4:ompthreads=8:mem=4gb / ./a", None),
    ("no_node_fits", 2, "P:-l select=8:ncpus=1:mem=200gb,place=pack / ./a", None),
    ("no_launcher", 2, "S:-N 2 --mem=1G / python compiled/a.py", None),
    ("typographic_character", 3, "P:-l mem=1gb / ls \u2013lrt", None),
    ("quoted_directive", 4, "G:-l h_vmem=1G / qsub <<END / G:-N inner / END", None),
    ("unknown_option", 2, "S:--memory=1G / ./a", "--mem=1G"),
    ("unknown_option", 2, "S:-mem=1G / ./a", " --mem=1G"),
    ("unknown_option", 3, "S:--mem=1G / S:--cpus-per-tasks=2 / ./a", "--cpus-per-task=2"),
    ("missing_value", 2, "S:--mem / ./a", None),
    ("stray_word", 2, "S:--mem=1G the memory / ./a", None),
    ("space_in_value", 2, "S:--mem = 1G  # a = b / ./a", "--mem=1G  # a = b"),
    ("space_in_value", 2, "S:--mem=4 GB / ./a", "--mem=4GB"),
    ("space_in_value", 2, "P:-l nodes=1, mem=1gb / ./a", "nodes=1,mem"),
    ("open_quote", 2, 'S:--mem=1G -J "a b / ./a', None),
    ("bad_value", 2, "S:--mem=1.5G / ./a", "--mem=1536M"),
    ("bad_value", 2, "P:-l select=1:ncpus=1:mem=2.5gb / ./a", "mem=2560mb"),
    ("bad_value", 2, "G:-l h_vmem=4GB / ./a", "h_vmem=4G\n"),
    ("bad_value", 2, "S:--mem=1G -t 2h / ./a", None),
    ("bad_value", 2, "S:--mem=1G -c=2 / ./a", "-c 2"),
    ("variable_in_directive", 2, "S:--mem=$MEM / ./a", None),
    ("variable_in_directive", 2, "S:--mem=1G -o ${HOME}/log / ./a", None),
    ("tilde_in_path", 2, "S:--mem=1G -o ~/log / ./a", None),
    ("repeated_option", 3, "S:--mem=1G / S:--mem=2G / ./a", None),
    ("unknown_resource", 2, "P:-l nodes=1,ppn=2,mem=4gb / ./a", "nodes=1:ppn=2"),
    ("unknown_resource", 2, "P:-l mem=1gb,waltime=1:00:00 / ./a", None),
    ("bad_requirement", 2, "B:-R rusgae[mem=1GB] / ./a", None),
    ("bad_requirement", 2, "B:-R 'rusage[mem=1GB] span[host=1]' / ./a", None),
    ("mixed_resource_styles", 3, "P:-l select=1:ncpus=1 / P:-l mem=1gb / ./a", None),
    ("short_time", 2, "P:-l mem=1gb,walltime=24 / ./a", None),
    ("no_memory", 2, "S:-c 2 / ./a", None),
    ("memory_not_reserved", 2, "B:-R 'select[mem>4000]' / ./a", None),
    ("bare_number", 2, "P:-l mem=4000 / ./a", None),
    ("bare_number", 2, "S:--mem=16 / ./a", None),
    ("bare_number", 2, "G:-l h_vmem=8 / ./a", None),
    ("bare_number", 2, "B:-R rusage[mem=8] / ./a", None),
    ("tiny_memory", 2, "P:-l mem=4mb / ./a", None),
    ("small_share", 2, "P:-l nodes=2:ppn=3,mem=2gb / mpirun ./a", None),
    ("conflicting_memory", 3, "S:--mem=1G / S:--mem-per-cpu=1G / ./a", None),
    ("conflicting_memory", 2, "P:-l nodes=1:ppn=4,mem=8gb,pmem=4gb / ./a", None),
    ("memory_without_gpu", 2, "S:--mem-per-gpu=8G / ./a", None),
    ("limit_below_request", 2, "B:-M 4GB -R rusage[mem=8GB] / ./a", None),
    ("limit_below_request", 2, "G:-l mem_free=8G,h_vmem=2G / ./a", None),
    ("heap_too_large", 4, "S:--mem=4G / X=8g / java -Xmx$X -jar a.jar", None),
    ("heap_too_large", 3, "S:--mem=4G / gatk --java-options '-Xms1g -Xmx8G' Tool", None),
    ("buffer_too_large", 3, "S:--mem=4G / zcat a | sort -S 20G > b", None),
    ("buffer_too_large", 3, "S:--mem=4G / sort --buffer-size=50% a", None),
    ("buffer_too_large", 3, "S:--mem=8G -c 8 / samtools sort -@8 -m 2G a.bam", None),
    ("step_too_large", 3, "S:--mem=4G / srun --mem=8G ./a", None),
    ("no_launcher", 2, "S:-N 2 --mem=4G / module load openmpi / ./a # mpirun", None),
    ("may_span_hosts", 2, "B:-n 8 -R rusage[mem=8GB] / bwa mem -t 8 a", '-R "span[hosts=1]"'),
    ("may_span_hosts", 2, "S:-n 8 --mem=8G / source ~/.bashrc / ./may-be-a-script", None),
    ("may_span_hosts", 2, "S:-n 8 --mem=8G / bwa mem -t 8 a b", "--nodes=1"),
    ("more_nodes_than_tasks", 2, "S:-N 4 -n 2 --mem=4G / srun ./a", None),
    ("tasks_exceed_layout", 2, "S:-N 2 -n 9 --ntasks-per-node=4 --mem=4G / srun ./a", None),
    ("too_many_threads", 3, "S:-c 4 --mem=4G / export OMP_NUM_THREADS=16 / ./a", None),
    ("too_many_threads", 3, "S:-N1 -n4 --mem=4G / export OMP_NUM_THREADS=4 / srun ./a", None),
    ("too_many_threads", 4, "G:-l h_vmem=4G / time bwa mem \\ /  -t 8 a b", None),
    ("too_many_ranks", 3, "S:-N1 -n4 -G4 --mem=8G / srun torchrun --nproc_per_node=4 a.py", None),
    ("too_many_ranks", 3, "P:-l nodes=1:ppn=4,mem=8gb / mpirun -np 8 ./a", None),
    ("serial_command", 2, "S:-c 16 --mem=4G / cd x / gzip big", None),
    ("unset_variable", 3, "S:--mem=4G / cd $PBS_O_WORKDIR / ./a", None),
    ("unset_variable", 3, "S:--mem=4G / ./a -t $SLURM_CPUS_PER_TASK", None),
    ("background_without_wait", 3, "S:--mem=4G / ./a > log 2>&1 & / echo started", None),
    ("partly_measured", 3, "S:--mem=4G / jobfit run -- ./a | sort", None),
    ("partly_measured", 3, "S:--mem=4G / ./a & / jobfit run -- ./b / wait", None),
    ("misplaced_measure_line", 3, 'S:--mem=4G / ./a / eval "$(jobfit measure)" / ./b', None),
    ("serial_command", 2, 'S:-c 16 --mem=4G / eval "$(jobfit measure)" / gzip big', None),
    ("array_output_shared", 2, "S:--mem=4G -a 1-9 -o %A.log / ./a $SLURM_ARRAY_TASK_ID", None),
    ("exclusive_array", 2, "B:-x -J a[1-500] -R rusage[mem=1GB] / ./a $LSB_JOBINDEX", None),
    ("unknown_queue", 2, "S:--mem=4G -p bacth / ./a", None),
    ("too_many_cores", 2, "P:-l nodes=1:ppn=96,mem=96gb / ./a", None),
    ("too_many_nodes", 2, "S:-N 6 -c 64 --mem=4G / srun ./a", None),
    ("no_node_fits", 2, "G:-pe smp 32 -l h_vmem=64G / ./a", None),
    ("whole_node_memory", 2, "B:-R rusage[mem=128GB] / ./a", None),
    ("whole_node_memory", 2, "S:-c 32 --mem-per-cpu=4G / ./a", None),
    ("scarce_nodes", 2, "S:--mem=200G / ./a", None),
]

# Mistakes that have more than one possible meaning.
AMBIGUOUS_SCRIPTS = [
    *[
        ("unknown_option", f"S:--mem=1G / S:{option} / ./a")
        for option in [
            "--cpus=8",
            "--cpus-per-node=6",
            "--ncpus=8",
            "--node=2",
            "--tpus-per-task=1",
            "--include=n1",
            "--excluse",
            "--maxcpus=4",
            "--walltime=3600",
            "--memory=2G",
        ]
    ],
    ("unknown_option", "S:--vmem=8G / ./a"),
    ("unknown_option", "G:-l h_vmem=1G -cwe / ./a"),
    ("bare_number", "S:--mem=10 / ./a"),
    ("bad_value", "S:--mem=16B / ./a"),
    ("bad_value", "S:--mem=16.000M / ./a"),
    ("space_in_value", "S:--mem=1G -J = align / ./a"),
    ("stray_word", "S:--mem=1G -J run1 b / ./a"),
    ("space_in_value", "S:--mem=4G, per node / ./a"),
    ("typographic_character", "S:--mem=1G \u2013Jalign / ./a"),
    ("typographic_character", "S:--mem=1G -J \u201calign / ./a"),
    ("crlf", "P:-l mem=1gb / cat <<END / a\r / END"),
    ("late_directive", "S:--mem=1G / ./first / S:-p batch / ./second"),
    ("late_directive", "S:--mem=1G / exit / S:-p batch"),
    ("late_directive", "S:--mem=1G / if test -f a; then / S:-p batch / fi / ./a"),
    ("late_directive", "S:--mem=1G / set -e / S:-t 10 / S:-t 20 / ./a"),
    ("late_directive", "P:-l select=1:ncpus=1:mem=1gb / cd x / P:-l ncpus=2 / ./a"),
    ("indented_directive", "S:--mem=1G /   S:--mem-per-cpu=8G / ./a"),
    ("indented_directive", "G:-l h_vmem=1G / ./a /   G:-pe smp 2 / ./b"),
    ("misspelt_directive", "S:--mem=1G / #xSBATCH --exclusive / ./a"),
    ("misspelt_directive", "S:--mem=1G / #sbatch --mem=8G / ./a"),
    ("misspelt_directive", "B:-R rusage[mem=1GB] / #MSUB -q long / ./a"),
    ("unknown_resource", "P:-l select=1:mem=1gb,ppn=2 / ./a"),
    ("unknown_resource", "P:-l mem=4gb,nodes=1:ppn=2,ppn=4 / ./a"),
    ("may_span_hosts", "S:-n 8 --mem=8G / python a.py"),
    ("may_span_hosts", "S:-n 8 --mem=8G / gmx_mpi mdrun"),
    ("may_span_hosts", "S:-n 32 --mem-per-cpu=64G / bwa mem -t 32 a b"),
]

NOTE_ONLY_SCRIPTS = [
    ("spaced_directive", "# BSUB -R rusage[mem=1GB] / ./a"),
    ("no_memory", "S:-N 1 / srun ./a"),
    ("too_many_threads", "S:-C cpu --mem=9G / export OMP_NUM_THREADS=24 / srun -c 64 ./a"),
    ("foreign_directive", "S:-J a / S:-c 1 / P:-l mem=8gb / ./a"),
    ("may_span_hosts", "S:-n 32 --mem=8G / . ./run_mpi.sh"),
    ("may_span_hosts", "S:-n 32 --mem=8G / ./Allrun"),
    ("spaced_directive", "S:--mem=1G / # SBATCH -c 4 / ./a"),
    ("foreign_directive", "S:--mem=1G / S:-c 1 / P:-N a / ./a"),
    ("short_time", "S:--mem=1G -t 24:00 / ./a"),
    ("decimal_unit", "G:-l h_vmem=4g / ./a"),
    ("all_host_memory", "S:--mem=0 / ./a"),
    ("no_memory", "S:-N 4 / srun ./a"),
    ("no_headroom", "B:-M 4000 -R rusage[mem=4000] / ./a"),
    ("heap_fills_request", "S:--mem=4000 / java -Xmx4g A"),
    ("no_launcher", "S:-N 2 --mem=4G / ./steps.sh"),
    ("serial_command", "S:-c 16 --mem=4G / python a.py"),
    ("array_index_unused", "S:--mem=4G -a 1-9 / ./a"),
    ("exclusive_advised", "B:-R rusage[mem=110GB] / ./a"),
    ("exclusive_advised", "S:--mem=4G / perf stat ./a"),
]

VALID_SCRIPTS = [
    'S:--mem=4G / module load a / eval "$(jobfit measure)" / ./a | sort',
    "S:--mem=4G / case $1 in a|b) n=1;; esac / (( n > 0 )) && jobfit run -- ./a | tee log",
    "S:-n 32 --mem=8G / RES=$(srun ./solver in) / cp a b",
    "S:-n 32 --mem=8G / echo `mpirun ./solver in` / cp a b",
    "S:-n 32 --mem=8G / export ASE_VASP_COMMAND='srun vasp_std' / python relax.py",
    "S:-c 8 --mem=8G / RES=$(./solver in) / cp a b",
    "S:-n 2 --mem=1G / S:hetjob / S:-n 64 --mem=9G / srun --het-group=1 -n64 --mem=8G ./a",
    "B:-R 'rusage[mem=4GB] affinity[thread(1)*4]' / bwa mem -t 4 a",
    "B:-R 'rusage[mem=4GB] affinity[socket(1)]' / bwa mem -t 16 a",
    "S:--mem=4G -c 4  # 4 \u2013 or $N / export OMP_NUM_THREADS=$SLURM_CPUS_PER_TASK / ./a",
    "S:--mem=4G / ##SBATCH -c 4 / #!SBATCH -c 4 / # sbatch -n 2 job.sh / ./a",
    "S:--mem=4G / sbatch <<'END' / S:--mem=64G / java -Xmx60g A / END",
    'S:--mem=4G / echo " / S:--mem=64G / " > inner.sh',
    "S:--mem=4G / sbatch --mem=64G -c 8 --wrap 'java -Xmx60g A --threads 8'",
    "S:--mem=4G --array=[0-32]%20 --out=%A_%3a.log / ./a ${SLURM_ARRAY_TASK_ID}",
    "S:--mem=4G / ./a -t ${SLURM_CPUS_PER_TASK:-1}",
    "S:--mem=4G / X=60g / X=2g / java -Xmx$X A",
    "S:--mem=4G -c 2 / ./a & / ./b & / wait",
    "S:--mem=4G -c 8 / for f in *; do gzip $f & done / wait",
    "S:--mem=4G -c 8 / sort -t 9 -k2 a && head -n 100 b",
    "S:--mem=8G -N 2 --ntasks-per-node=4 -c 4 / export OMP_NUM_THREADS=4 / time \\ / srun ./a",
    "S:--mem=8G -N 2 --ntasks-per-node=4 / M=/opt/bin/mpiexec / $M -np 8 ./a -n 500",
    "S:-N2 --gpus-per-node=4 --mem=8G / srun torchrun --nproc_per_node=4 a.py",
    "S:-N1 -n4 -G4 --mem=8G / srun -n1 torchrun --nproc_per_node=4 a.py",
    "S:-N 4 --mem=8G / disBatch tasks.txt",
    "S:--mem=1G -J Bob\u2019s / ./a",
    "S:--exclusive -N 1 / export OMP_NUM_THREADS=32 / ./a",
    "S:--mem=120G -c 32 / ./a",
    "B:-n 4 -R 'span[hosts=1] rusage[mem=4GB]' / java -Xmx12g A / B:-J late",
    "P:-l nodes=2:ppn=3,mem=12gb -o $PBS_JOBID.log / cd $PBS_O_WORKDIR / mpirun ./a",
    "P:-l select=2:ncpus=8:mpiprocs=2:mem=8gb -joe / export OMP_NUM_THREADS=4 / mpiexec ./a",
    "  B:-R rusage[mem=1GB] / ./a",
    "P:-l ncpus=416,mem=400gb / mpirun ./a",
    "P:-l select=2:ncpus=8:mpiprocs=8:mem=8gb / mpibind ./a",
    "P:-l select=8:ncpus=1:mem=2gb,place=pack / java -Xmx12g A",
    "S:-c 8 --mem=8G / ARGS='-t 8' / bwa mem $ARGS a b",
    "S:-c 8 --mem=8G / tar -Ipigz -cf a b",
    "S:-c 8 --mem=8G / python a.py -T 8",
    "G:-pe smp 4 -l h_vmem=2G -o $JOB_NAME.$JOB_ID / java -Xmx6g A -t $NSLOTS",
]


def run_lint(jobfit, text, *options, site_config=SITE_CONFIG):
    jobfit.write_config(site_config)
    (jobfit.directory / "job.sh").write_bytes(text.encode())
    return json.loads(jobfit("lint", "--json", *options, "job.sh", expected_status=None).stdout)


def get_warnings_and_errors(findings):
    return [
        (finding["code"], finding["line"]) for finding in findings if finding["severity"] != "note"
    ]


@pytest.mark.parametrize(("code", "line_number", "shorthand", "expected_fix"), INVALID_SCRIPTS)
def test_violation_gives_one_finding_and_fix_resolves_it(
    jobfit, code, line_number, shorthand, expected_fix
):
    assert get_warnings_and_errors(run_lint(jobfit, expand_script(shorthand))) == [
        (code, line_number)
    ]
    remaining_findings = run_lint(jobfit, expand_script(shorthand), "--fix")
    text = (jobfit.directory / "job.sh").read_bytes().decode()
    if expected_fix is None:
        assert text == expand_script(shorthand)
    else:
        assert expected_fix in text
        assert get_warnings_and_errors(remaining_findings) == []


@pytest.mark.parametrize(("code", "shorthand"), AMBIGUOUS_SCRIPTS)
def test_ambiguous_mistake_is_reported_and_not_edited(jobfit, code, shorthand):
    findings = run_lint(jobfit, expand_script(shorthand), "--fix")
    assert (jobfit.directory / "job.sh").read_bytes().decode() == expand_script(shorthand)
    assert code in [finding["code"] for finding in findings]
    assert not any(finding["fixable"] for finding in findings)


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("--cpu-per-task=2", "--cpus-per-task=2"),
        ("--job_name=a", "--job-name=a"),
        ("--jobname=a", "--job-name=a"),
        ("--partion=batch", "--partition=batch"),
        ("--tiem=1:00:00", "--time=1:00:00"),
        ("--walltime=1:00:00", "--time=1:00:00"),
    ],
)
def test_unambiguous_misspelling_is_fixed(jobfit, typed, expected):
    run_lint(jobfit, expand_script(f"S:--mem=1G {typed} / ./a"), "--fix")
    assert f"--mem=1G {expected}\n" in (jobfit.directory / "job.sh").read_text()


@pytest.mark.parametrize("option", ["--cpus", "--cpus-per-node", "--cpus-per-socket"])
def test_gpu_option_is_not_suggested_for_cpu_option(jobfit, option):
    [finding] = run_lint(jobfit, expand_script(f"S:--mem=1G {option}=8 / ./a"))
    assert finding["code"] == "unknown_option"
    assert "--gpus" not in finding["fix"]


@pytest.mark.parametrize(
    "text",
    [
        "#SBATCH --mem=1G\nsetenv A 1\n./a\n",
        "#SBATCH --mem=1G\nimport os\n",
        "#SBATCH --mem=1G\nlibrary(stats)\n",
        "#/bin/zsh\n#SBATCH --mem=1G\n./a\n",
    ],
)
def test_bash_shebang_is_not_added_for_another_interpreter(jobfit, text):
    assert ("no_shebang", 1) in get_warnings_and_errors(run_lint(jobfit, text, "--fix"))
    assert (jobfit.directory / "job.sh").read_text() == text


def test_whole_node_request_is_lowered_only_if_no_node_fits(jobfit):
    site_config = 'nodes.sizes = ["cores=32 memory=128G"]'
    run_lint(jobfit, expand_script("S:--mem=128G / ./a"), "--fix", site_config=site_config)
    assert "--mem=120G" in (jobfit.directory / "job.sh").read_text()


@pytest.mark.parametrize(("code", "shorthand"), NOTE_ONLY_SCRIPTS)
def test_style_issue_gives_only_a_note(jobfit, code, shorthand):
    findings = run_lint(jobfit, expand_script(shorthand))
    assert [(finding["code"], finding["severity"]) for finding in findings] == [(code, "note")]


@pytest.mark.parametrize("shorthand", VALID_SCRIPTS)
def test_valid_script_gives_no_findings(jobfit, shorthand):
    assert run_lint(jobfit, expand_script(shorthand)) == []


@pytest.mark.parametrize(
    ("code", "text"),
    [
        ("no_shebang", "#SBATCH --mem=1G\n./a\n"),
        ("no_shebang", "\n#!/bin/zsh\n#SBATCH --mem=1G\n./a\n"),
        ("byte_order_mark", "\ufeff" + expand_script("S:--mem=1G / ./a")),
    ],
)
def test_shebang_and_byte_order_mark_errors_are_fixed(jobfit, code, text):
    assert get_warnings_and_errors(run_lint(jobfit, text)) == [(code, 1)]
    assert run_lint(jobfit, text, "--fix") == []
    assert (jobfit.directory / "job.sh").read_text().count("#!") == 1


@pytest.mark.parametrize(
    ("shorthand", "expected"),
    [
        ("G:-pe smp 32 -l h_vmem=64G / ./a", {("huge_memory", "warning")}),
        ("S:--mem=256G / ./a", {("whole_node_memory", "note")}),
        ("B:-M 9000 -R rusage[mem=8000] / ./a", {("unit_unknown", "note")}),
        (
            "B:-M 4000 -R rusage[mem=8000] / ./a",
            {("unit_unknown", "note"), ("limit_below_request", "warning")},
        ),
    ],
)
def test_findings_use_defaults_without_site_configuration(jobfit, shorthand, expected):
    findings = run_lint(jobfit, expand_script(shorthand), site_config="")
    assert {(finding["code"], finding["severity"]) for finding in findings} == expected


def test_every_rule_is_documented_and_tested(jobfit):
    rules = jobfit.run_json("lint", "--rules")
    docs = (ROOT / "docs/lint.md").read_text()
    tests = "".join(path.read_text() for path in (ROOT / "tests").rglob("*lint*.[pc]*[yp]"))
    tests += (ROOT / "tests/system/test_cores_and_time.py").read_text()
    assert len(rules) >= 40
    for rule in rules:
        assert f"|`{rule['code']}`|{rule['severity']}|" in docs
        assert f'"{rule["code"]}"' in tests


@pytest.mark.parametrize("script", sorted(SAMPLE_SCRIPTS.glob("*.job")), ids=lambda path: path.stem)
def test_sample_script_gives_expected_findings_and_is_not_edited(jobfit, script):
    findings = jobfit.run_json("lint", script, expected_status=None)
    actual_codes = {code for code, _ in get_warnings_and_errors(findings)}
    assert actual_codes == EXPECTED_SAMPLE_CODES.get(script.stem, set())
    assert jobfit("lint", "--diff", script, expected_status=None).stdout == ""


@pytest.mark.parametrize(
    ("shorthand", "cores"),
    [("# BSUB -n 8 / B:-M 1GB / ./a", 8), ("B:-M 1GB / # BSUB -n 8 / ./a", 1)],
)
def test_spaced_lsf_directive_applies_only_if_first_directive_is_spaced(jobfit, shorthand, cores):
    assert run_lint(jobfit, expand_script(shorthand), "--show")[0]["cores"] == cores
