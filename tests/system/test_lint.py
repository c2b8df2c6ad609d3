"""The command line, output formats and fixes of `lint`."""

import ctypes
import json
import os

import pytest
from support.program import GIB

MALFORMED_SCRIPT = (
    "#!/bin/bash\r\n#SBATCH \u2013mem=16G   # memory\r\nset -e\r\n#SBATCH -c 4\r\n"
    + "".join(f"echo {n}\r\n" for n in range(9))
    + "python app.py"
)
SINFO_OUTPUT = "NODELIST CPUS MEMORY PARTITION\n" + "".join(
    f"n{n} 32 {1024000 if n == 0 else 128000} batch\n" for n in range(20)
)


def write_file(jobfit, text, name="job.sh"):
    (jobfit.directory / name).write_bytes(text.encode())
    return jobfit.directory / name


def get_lint_codes(jobfit, *arguments, **options):
    return [
        finding["code"]
        for finding in jobfit.run_json("lint", *arguments, expected_status=None, **options)
    ]


def test_output_has_line_number_reason_and_fix(jobfit):
    write_file(jobfit, "#PBS -l nodes=2:ppn=3,mem=2gb\nmpirun ./app\n")
    output = jobfit("lint", "--show", "job.sh", expected_status=1).stdout
    for expected_text in [
        "6 cores and 2 GiB",
        "3 cores and 1 GiB",
        "1 core and 341 MiB",
        "mem=12gb",
    ]:
        assert expected_text in output
    assert "job.sh:1: warning [small_share]" in output
    assert max(map(len, output.splitlines())) <= 80
    gcc_output = jobfit("lint", "job.sh", "--format", "gcc", expected_status=1).stdout
    assert gcc_output.startswith("job.sh:1:1: warning: ")
    assert gcc_output.endswith(" [small_share]\n")


def test_notes_alone_exit_with_zero(jobfit):
    assert "1 note" in jobfit("lint", input="#$ -l h_vmem=4g\n./app\n").stdout


def test_submit_command_line_is_linted(jobfit):
    write_file(jobfit, "#!/bin/sh\n#SBATCH --mem=4G -c 2\n./app\n")
    write_file(jobfit, "#BSUB -n 4\n./app\n", "job.lsf")
    (request,) = json.loads(jobfit("lint", "--show", "--json", "sbatch", "-c8", "job.sh").stdout)
    assert (request["cores"], request["requested_bytes"]) == (8, 4 * GIB)

    def lint_command_line(*arguments):
        return [
            finding["code"]
            for finding in json.loads(
                jobfit("lint", "--json", *arguments, expected_status=None).stdout
            )
        ]

    assert "overridden_directive" in lint_command_line("sbatch", "--mem=8G", "job.sh")
    assert "conflicting_memory" in lint_command_line("sbatch", "--mem-per-cpu=1G", "job.sh")
    assert "option_after_script" in lint_command_line("sbatch", "job.sh", "--mem=8G")
    assert "script_as_command" in lint_command_line("bsub", "job.lsf")
    assert "heap_too_large" in lint_command_line(
        "bsub", "-R", "rusage[mem=2GB]", "java", "-Xmx8g", "A"
    )
    assert "heap_too_large" in lint_command_line("sbatch --mem=2G --wrap 'java -Xmx8g A'")


def test_bsub_script_argument_depends_on_lsb_bsub_parse_script(jobfit):
    write_file(jobfit, "#!/bin/sh\n#BSUB -R rusage[mem=1GB]\n./a\n")
    for setting, expected_status in (("N", 1), ("Y", 0)):
        (jobfit.directory / "lsf.conf").write_text(f"LSB_BSUB_PARSE_SCRIPT={setting}\n")
        jobfit(
            "lint",
            "bsub",
            "job.sh",
            env={"LSF_ENVDIR": str(jobfit.directory)},
            expected_status=expected_status,
        )


def test_fix_is_minimal_and_idempotent(jobfit):
    path = write_file(jobfit, MALFORMED_SCRIPT)
    path.chmod(0o775)
    (jobfit.directory / "link.sh").symlink_to("job.sh")
    jobfit("lint", "--fix", "link.sh")
    fixed = path.read_bytes().decode()
    expected_header = "#!/bin/bash\n#SBATCH --mem=16G   # memory\n#SBATCH -c 4\nset -e\n"
    assert fixed == expected_header + MALFORMED_SCRIPT[MALFORMED_SCRIPT.index("echo") :].replace(
        "\r", ""
    )
    assert (jobfit.directory / "link.sh").is_symlink()
    assert path.stat().st_mode & 0o777 == 0o775
    inode = path.stat().st_ino
    jobfit("lint", "--fix", "job.sh")
    assert path.stat().st_ino == inode
    assert jobfit("lint", "--fix", input=MALFORMED_SCRIPT).stdout == fixed


def test_diff_prints_fix_without_modifying_file(jobfit):
    text = "#PBS -l mem=1.5gb\n" + "ls\n" * 9 + "#PBS -N a\n./app"
    path = write_file(jobfit, text)
    assert jobfit("lint", "--diff", "job.sh", expected_status=1).stdout == (
        "--- job.sh\n+++ job.sh\n@@ -1,4 +1,5 @@\n-#PBS -l mem=1.5gb\n+#PBS -l mem=1536mb\n"
        "+#PBS -N a\n ls\n ls\n ls\n@@ -8,5 +9,4 @@\n ls\n ls\n ls\n-#PBS -N a\n ./app\n"
        "\\ No newline at end of file\n"
    )
    assert path.read_text() == text


def drop_root_capabilities():
    """Make the next exec grant no capabilities, so that file permissions also apply to root."""
    pr_set_securebits, secbit_noroot = 28, 1
    if os.geteuid() == 0:
        assert ctypes.CDLL(None).prctl(pr_set_securebits, secbit_noroot, 0, 0, 0) == 0


def test_fix_does_not_modify_read_only_script(jobfit):
    path = write_file(jobfit, MALFORMED_SCRIPT)
    path.chmod(0o444)
    result = jobfit("lint", "--fix", "job.sh", expected_status=1, preexec_fn=drop_root_capabilities)
    assert "cannot change job.sh: Permission denied" in result.stderr
    assert path.read_bytes().decode() == MALFORMED_SCRIPT


def test_rules_can_be_suppressed_or_made_blocking(jobfit):
    text = "#!/bin/sh\n#SBATCH --mem=16 {}\n{}\n./app\n"
    for comments in [("# jobfit disable=bare_number", ""), ("", "# jobfit disable=a,bare_number")]:
        write_file(jobfit, text.format(*comments))
        assert get_lint_codes(jobfit, "job.sh") == []
    jobfit.write_config('lint.refuse = ["bare_number"]\nlint.ignore = ["bare_number"]')
    assert [
        finding["refuses"] for finding in jobfit.run_json("lint", "job.sh", expected_status=1)
    ] == [True]
    write_file(jobfit, text.format("", "ls # jobfit disable=bare_number"))
    jobfit.write_config("")
    assert get_lint_codes(jobfit, "job.sh") == ["bare_number"]
    jobfit.write_config('lint.ignore = ["bare_number"]')
    assert get_lint_codes(jobfit, "job.sh") == []
    jobfit.write_config('lint.ignore = ["bare_numbers"]')
    assert "not a rule" in jobfit("lint", "job.sh", expected_status=1).stderr


def test_explain_describes_rule_and_rejects_unknown_code(jobfit):
    assert "341 MiB" in jobfit("lint", "--explain", "small_share").stdout
    assert "no rule" in jobfit("lint", "--explain", "other", expected_status=2).stderr


@pytest.mark.parametrize(
    ("content", "expected_error"),
    [
        ("#SBATCH -n 1\n".encode("utf-16"), "UTF-16"),
        (b"\x7fELF\0\0", "binary"),
        (b"echo hello\n", "no #SBATCH"),
        (b"#" * (5 << 20), "4 MiB"),
        (b"#PBS -V\n" * 20000, "64 KiB of directives"),
    ],
    ids=["utf-16", "binary", "no directives", "too large", "too many directives"],
)
def test_invalid_file_is_reported_and_other_scripts_are_checked(jobfit, content, expected_error):
    (jobfit.directory / "bad").write_bytes(content)
    write_file(jobfit, "#PBS -l mem=4\n./app\n")
    result = jobfit("lint", "bad", "job.sh", expected_status=1)
    assert expected_error in result.stderr
    assert "bare_number" in result.stdout


def test_escape_sequences_in_script_are_sanitized(jobfit):
    output = jobfit("lint", input="#!/bin/sh\n#SBATCH --mem=\x1b[2J\n", expected_status=1).stdout
    assert "bad_value" in output
    assert "\x1b" not in output


def test_node_sizes_are_queried_once_and_cached(jobfit):
    write_file(jobfit, SINFO_OUTPUT, "listing")
    jobfit.install_fake_command("sbatch", "exit 1")
    for command in ["sinfo", "scontrol"]:
        jobfit.install_fake_command(command, "echo queried >> calls; cat listing")
    write_file(jobfit, "#!/bin/sh\n#SBATCH --mem=128G\n./app\n")
    assert (
        get_lint_codes(jobfit, "job.sh")
        == get_lint_codes(jobfit, "job.sh")
        == ["whole_node_memory"]
    )
    assert (jobfit.directory / "calls").read_text() == "queried\n"

    # Another cluster that shares the home directory has its own cache.
    write_file(jobfit, "ClusterName=other\n", "slurm.conf")
    jobfit("lint", "job.sh", env={"SLURM_CONF": "slurm.conf"}, expected_status=None)
    assert (jobfit.directory / "calls").read_text() == "queried\n" * 2
    write_file(jobfit, "queried\n", "calls")

    # An expired cache triggers a refresh, and stays in use if the scheduler query fails.
    os.utime(jobfit.directory / ".cache/jobfit/nodes-slurm", (0, 0))
    for command in ["sinfo", "scontrol"]:
        jobfit.install_fake_command(command, "echo failed >> calls; exit 1")
    assert (
        get_lint_codes(jobfit, "job.sh")
        == get_lint_codes(jobfit, "job.sh")
        == ["whole_node_memory"]
    )
    assert (jobfit.directory / "calls").read_text() == "queried\nfailed\n"


def test_nodes_lists_configured_sizes(jobfit):
    jobfit.write_config('nodes.sizes = ["count=3 cores=8 memory=64G usable=60G"]')
    (node_type,) = jobfit.run_json("nodes")
    assert (node_type["count"], node_type["largest_request_bytes"]) == (3, 60 * GIB)
    jobfit.write_config('nodes.sizes = ["memory=64"]')
    assert "needs a unit" in jobfit("nodes", expected_status=1).stderr


def test_interactive_job_is_checked_without_standard_input(jobfit):
    result = jobfit("lint", "qsub", "-I", "-l", "mem=4gb", input="\0")
    assert result.stdout == "<command line>: nothing found.\n"
