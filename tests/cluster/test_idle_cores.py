"""A serial job on four cores, run again on a current Slurm with the directives that it is given."""

import json

import pytest

pytestmark = pytest.mark.xdist_group("cluster")


def test_pasted_directives_keep_the_speed_with_a_quarter_of_the_cores(run_installed, tmp_path):
    run_installed("idle_cores.sh", tmp_path)
    (before,), (after,) = (
        json.loads((tmp_path / f"{name}.json").read_text()) for name in ("before", "after")
    )
    assert (before["state"], before["cores"]) == ("COMPLETED", 4)
    assert (after["state"], after["cores"]) == ("COMPLETED", 1)
    assert after["allocated_bytes"] > before["peak_bytes"]
    # The margin is for the load on the host of the emulated guest.
    assert after["elapsed_seconds"] < before["elapsed_seconds"] * 1.3
    assert "#SBATCH --cpus-per-task=1\n" in (tmp_path / "suggest.txt").read_text()
