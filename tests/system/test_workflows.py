"""`suggest --for`, and the recipes of docs/workflows.md."""

import re
import shutil
import subprocess
from types import SimpleNamespace

import pytest
from support.history import ingest_history
from support.program import GIB, JOBFIT, MIB, ROOT

WORKFLOWS_PAGE = (ROOT / "docs/workflows.md").read_text()


def evaluate_profile(profile, rule, attempt=1, input_bytes=0):
    """Evaluate the mem_mb of `rule` with the variables that Snakemake provides."""
    expression = re.search(rf'\n  "{rule}":\n    mem_mb: "(.*)"', profile)[1]
    variables = {"attempt": attempt, "input": SimpleNamespace(size_mb=input_bytes / MIB)}
    return eval(expression, variables)


def test_config_covers_one_pipeline_and_omits_unsafe_names(jobfit):
    names = ["rna.align", "rna/sort", "rna:SUB:INDEX", "rnaseq.other", "rna.x'}; evil\\u000a${y}"]
    for index, name in enumerate(names, 1):
        ingest_history(jobfit, [index * GIB] * 5, name=name, first_job_id=index * 10)
    result = jobfit("suggest", "--for", "snakemake", "rna")
    assert re.findall('\n  "(.*)":\n', result.stdout) == ["align", "sort"]
    sizes = [evaluate_profile(result.stdout, "align", attempt) for attempt in range(1, 6)]
    assert 1074 < sizes[0] < sizes[1] < sizes[2] < sizes[3] == sizes[4]
    assert 60 < int(re.search(r'runtime: "attempt \* (\d+)"', result.stdout)[1]) <= 150
    assert result.stderr.count("left out") == 2

    config = jobfit("suggest", "--for", "nextflow", "rna").stdout
    assert re.findall("withName: '(.*)'", config) == ["align", "rna:SUB:INDEX", "sort"]
    sizes = [int(size) for size in re.findall(r"(\d+)\.MB", config)[:4]]
    assert 1024 < sizes[0] < sizes[1] < sizes[2] < sizes[3]
    assert "evil" not in config
    assert (
        "no job's name" in jobfit("suggest", "--for", "nextflow", "dna", expected_status=1).stderr
    )
    jobfit("suggest", "--for", "nextflow", "rna", "--json", expected_status=2)


def test_nextflow_trace_processes_are_sized(jobfit):
    header = re.search("trace.fields = '(.*)'", WORKFLOWS_PAGE)[1]
    rows = [
        f"ab/{index:06},ALIGN,COMPLETED,0,1,32 GB,-,-,2027-01-0{index} 10:00:00.000,"
        f"2027-01-0{index} 11:00:00.000,1h,99%,2 GB"
        for index in range(1, 6)
    ]
    (jobfit.directory / "trace.txt").write_text("\n".join([header, *rows, ""]).replace(",", "\t"))
    command = ("suggest", "--for", "nextflow", "trace.txt")
    for _ in ("from the file", "from the store"):
        assert re.search(r"'ALIGN' \{\n +memory = \{ \[2\d{3}\.MB", jobfit(*command).stdout)
        jobfit("ingest", "trace.txt")

    # A task that is killed writes no figures.
    killed_row = "ab/000009,ALIGN,FAILED,137,1,32 GB,-,-,2027-01-07 10:00:00.000,"
    killed_row += "2027-01-07 11:00:00.000,1h,-,-"
    (jobfit.directory / "trace.txt").write_text(
        "\n".join([header, *rows, killed_row, ""]).replace(",", "\t")
    )
    for _ in ("from the file", "from the store"):
        assert int(re.search(r"(\d+)\.MB", jobfit(*command).stdout)[1]) > 32 * 1024
        jobfit("ingest", "trace.txt")
    assert jobfit.run_json("report")[0]["memory_kills"] == 1


def test_snakemake_memory_follows_the_input_size(jobfit):
    def get_peak(input_bytes):
        return 100 * MIB + 3 * input_bytes

    input_sizes = [size * 100 * MIB for size in (1, 9, 2, 30, 5, 14, 3, 22, 7, 18) * 2]
    ingest_history(jobfit, [(size, get_peak(size)) for size in input_sizes], name="rna.align")
    profile = jobfit("suggest", "--for", "snakemake", "rna").stdout
    for input_bytes in (0, *input_sizes, 30 * GIB):
        size_bytes = evaluate_profile(profile, "align", 1, input_bytes) * 10**6
        assert get_peak(input_bytes) < size_bytes < get_peak(input_bytes) * 1.6 + 600 * MIB
        assert evaluate_profile(profile, "align", 2, input_bytes) * 10**6 > size_bytes * 1.1


def test_snakemake_recipe_is_measured_and_its_failures_explained(jobfit):
    snakemake = shutil.which("snakemake")
    if not snakemake:
        pytest.skip("snakemake is not installed")
    for program in (snakemake, JOBFIT, shutil.which("mkdir")):
        (jobfit.bin_directory / str(program).rpartition("/")[2]).symlink_to(program)

    def run_shell(commands):
        options = {"env": jobfit.env, "cwd": jobfit.directory, "capture_output": True, "text": True}
        result = subprocess.run(["sh", "-ec", commands], check=False, **options)
        assert result.returncode == 0, result.stderr
        return result.stderr

    snakefile = re.search(r"(?s)```python\n(.*?)```", WORKFLOWS_PAGE)[1]
    snakefile += 'rule killed:\n    output: "x"\n    resources: mem_mb=500\n    shell: "exit 137"\n'
    (jobfit.directory / "Snakefile").write_text(snakefile)
    for sample in "abcde":
        (jobfit.directory / f"{sample}.txt").write_text("y 2\nx 1\n")
    assert "mem_mb=8000" in run_shell("snakemake --cores 1 a.sorted b.sorted c.sorted d.sorted")
    assert (jobfit.directory / "a.sorted").read_text() == "x_1\ny_2\n"
    assert [job["name"] for job in jobfit.run_json("jobs")] == ["rnaseq.sort_reads"] * 4
    profile = jobfit("suggest", "--for", "snakemake", "rnaseq").stdout
    assert 16 < evaluate_profile(profile, "sort_reads") < 200

    run_shell("! snakemake --cores 1 --keep-going e.sorted x 2>console.txt")
    states = {job["name"]: job["state"] for job in jobfit.run_json("jobs", ".")}
    assert states == {"sort_reads": "COMPLETED", "killed": "FAILED"}
    [explanation] = jobfit.run_json("why", ".")
    assert (explanation["name"], explanation["requested_bytes"]) == ("killed", 500 * 10**6)
