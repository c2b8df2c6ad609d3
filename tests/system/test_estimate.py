import bz2
import gzip
import json
import lzma
import random
import sys
import zipfile

import pytest
from support.program import GIB, MIB

# (full size, code). The last argument is the size; the full size peaks at a few hundred MiB.
PROGRAMS = {
    "linear": (5_000_000, "import sys; values = [n + 0.5 for n in range(int(sys.argv[1]))]"),
    "quadratic": (9000, "import sys; n = int(sys.argv[1]); rows = [[1.0] * n for _ in range(n)]"),
}


@pytest.mark.parametrize("law", PROGRAMS)
def test_three_small_trials_predict_full_size_peak(jobfit, law):
    full_size, code = PROGRAMS[law]
    command = ["--", sys.executable, "-c", code + "; import time; time.sleep(0.3)"]
    for size in (full_size // 40, full_size // 20, full_size // 10):
        jobfit("run", "--size", size, *command, size)
    jobfit(
        "run", "--size", full_size // 5, "--", sys.executable, "-c", "exit(1)", expected_status=1
    )
    estimate = jobfit.run_json("estimate", "--size", full_size)
    jobfit("run", "--json", "full.json", *command, full_size)
    peak = json.loads((jobfit.directory / "full.json").read_text())["peak_bytes"]
    assert (estimate["law"], len(estimate["trials"])) == (law, 3)
    assert estimate["peak_bytes"] == pytest.approx(peak, rel=0.1)
    assert estimate["low_bytes"] <= peak <= estimate["high_bytes"] <= estimate["requested_bytes"]


def make_trial_arguments(**peak_mib_by_size):
    return [
        argument
        for name, peak in peak_mib_by_size.items()
        for argument in ("--trial", f"{name[1:]}={peak}M")
    ]


@pytest.mark.parametrize(
    ("trial_arguments", "law", "expected_mib"),
    [
        (make_trial_arguments(n10=300, n20=300.2, n40=300.1), "constant", 300),
        (make_trial_arguments(n10=150, n20=250, n40=450), "linear", 4050),
        (make_trial_arguments(n10=60, n20=130, n40=690), "cubic", 640050),
        (make_trial_arguments(n10=131.62, n20=189.44, n40=352.98), "power", 8100),
    ],
)
def test_scaling_law_is_selected_from_trials(jobfit, trial_arguments, law, expected_mib):
    estimate = jobfit.run_json("estimate", "--size", 400, *trial_arguments)
    assert (estimate["law"], estimate["peak_bytes"]) == (
        law,
        pytest.approx(expected_mib * MIB, rel=0.01),
    )


@pytest.mark.parametrize(
    "trial_arguments",
    [
        make_trial_arguments(n10=100, n20=200),
        make_trial_arguments(n10=100, n20=300, n40=150),
        make_trial_arguments(n1=100, n2=100, n4=100.5),
    ],
    ids=["too few", "no law", "too little growth"],
)
def test_inconclusive_trials_are_rejected(jobfit, trial_arguments):
    assert (
        "cannot extrapolate"
        in jobfit("estimate", "--size", 4000, *trial_arguments, expected_status=1).stderr
    )


def test_grid_estimate_prints_calculation_and_directive(jobfit):
    grid_command = ["estimate", "--grid", "1024x1024x256", "--variables", 5, "--type", "REAL*8"]
    assert jobfit.run_json(*grid_command)["peak_bytes"] == 10 * GIB
    output = jobfit(*grid_command, "--ranks", 16, "--nodes", 2, "--scheduler", "slurm").stdout
    assert "268435456 points \u00d7 5 variables \u00d7 8 bytes" in output
    assert "704 MiB   for each of 16 ranks" in output
    assert "#SBATCH --mem=6400M" in output
    assert jobfit.run_json("estimate", "--grid", "512^3", "--type", 4)["peak_bytes"] == 512 * MIB
    assert "not a grid" in jobfit("estimate", "--grid", "10x", expected_status=1).stderr
    jobfit("estimate", expected_status=2)


def test_advice_is_capped_to_node_sizes(jobfit):
    jobfit.write_config('nodes.sizes = ["count=90 memory=128G", "count=10 memory=512G"]')
    output = jobfit("estimate", "--grid", 115 * GIB, "--type", "byte").stdout
    assert "Ask for 120 GiB" in output
    assert "100 of 100 nodes can take it" in " ".join(output.split())
    assert "100 of 100 nodes" in " ".join(jobfit("run", "--", "true").stderr.split())


def test_compressed_inputs_count_at_uncompressed_size(jobfit):
    text = random.Random(1).randbytes(6 * MIB).hex().encode()
    gzip_member = gzip.compress(text[: len(text) // 2], 0)
    files = {
        "plain": (text, "plain"),
        "small.bz2": (bz2.compress(text[:9999]), "counted"),
        "one.gz": (gzip.compress(text * 2, 0), "recorded"),
        "members.gz": (gzip_member * 4, "sampled"),
        "one.xz": (lzma.compress(bytes(40 * MIB), preset=0), "recorded"),
    }
    (jobfit.directory / "in").mkdir()
    for name, (content, _) in files.items():
        (jobfit.directory / "in" / name).write_bytes(content)
    with zipfile.ZipFile(jobfit.directory / "in/two.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a", "a" * 5000)
        archive.writestr("b", "b" * 7000)
    estimate = jobfit.run_json("estimate", "--input", "in", "--copies", 2)
    entries_by_name = {entry["file"][3:]: entry for entry in estimate["files"]}
    assert all(entries_by_name[name]["basis"] == basis for name, (_, basis) in files.items())
    assert {name: entry["bytes"] for name, entry in entries_by_name.items()} == {
        "plain": 12 * MIB,
        "small.bz2": 9999,
        "one.gz": 24 * MIB,
        "members.gz": pytest.approx(24 * MIB, rel=0.03),
        "one.xz": 40 * MIB,
        "two.zip": 12000,
    }
    assert estimate["peak_bytes"] == 2 * sum(entry["bytes"] for entry in entries_by_name.values())
    (jobfit.directory / "truncated.gz").write_bytes(gzip_member[:5000])
    assert "truncated.gz" in jobfit("estimate", "--input", "truncated.gz", expected_status=1).stderr


@pytest.mark.parametrize(
    ("format_name", "content"),
    [
        ("Parquet", b"PAR1" + bytes(1016) + b"PAR1"),
        ("HDF5", b"\x89HDF\r\n\x1a\n".ljust(1024, b"\0")),
        ("HDF5", bytes(512) + b"\x89HDF\r\n\x1a\n".ljust(512, b"\0")),
    ],
    ids=["parquet", "hdf5", "hdf5 with user block"],
)
def test_internally_compressed_format_requires_copies(jobfit, format_name, content):
    (jobfit.directory / "data").write_bytes(content)
    errors = jobfit("estimate", "--input", "data", expected_status=1).stderr
    assert format_name in errors and "--copies" in errors
    assert jobfit.run_json("estimate", "--input", "data", "--copies", 5)["peak_bytes"] == 5 * 1024
