"""Peaks and verdicts for each kind of job termination, on real Slurm and Grid Engine."""

import json
from dataclasses import dataclass
from pathlib import Path

import pytest
from support.guest import run_in_guest
from support.program import MIB

GUEST_OPTIONS_BY_SITE = {
    "polling": ["--slurm", "linux"],
    "cgroup-v1": ["--slurm", "cgroup", "--cgroup", "v1"],
    "cgroup-v2": ["--slurm", "cgroup", "--cgroup", "v2"],
    "gridengine": ["--gridengine"],
}

COMMON_VERDICTS = {
    "steady": "completed",
    "spike": "completed",
    "cache": "completed",
    "swap": "completed",
    "kill-9": "failed",
}
SLURM_VERDICTS = COMMON_VERDICTS | {
    "leak": "out_of_memory",
    "oom": "out_of_memory",
    "virtual": "completed",
    "tmpfs": "completed",
    "ranks": "completed",
    "signals": "completed",
    "cancelled": "cancelled",
}
CGROUP_VERDICTS = SLURM_VERDICTS | {
    "fork": "completed",
    "mapped": "completed",
    "oom-hidden": "out_of_memory",
    "oom-srun": "out_of_memory",
    "oom-tmpfs": "out_of_memory",
}
# The overrun job either completes or is the second OOM victim.
HOST_OOM_VERDICTS = {"within_request": "host_out_of_memory", "overrun": "completed out_of_memory"}
EXPECTED_VERDICTS = {
    "polling": SLURM_VERDICTS
    | {"fork": "miscounted", "mapped": "miscounted", "timeout": "time_limit"},
    "cgroup-v1": CGROUP_VERDICTS | {"spill": "out_of_memory"},
    "cgroup-v2": CGROUP_VERDICTS | HOST_OOM_VERDICTS | {"spill": "completed"},
    "gridengine": COMMON_VERDICTS
    | HOST_OOM_VERDICTS
    | {"fork": "miscounted", "mapped": "completed", "timeout": "time_limit"}
    | {"leak": "failed", "oom": "failed", "virtual": "failed"},
}
EXPECTED_PEAK_MIB = {
    "steady": 100,
    "fork": 100,
    "spike": 225,
    "cache": 32,
    "mapped": 50,
    "swap": 200,
    "tmpfs": 125,
    "ranks": 120,
}


@dataclass
class Site:
    name: str
    output_directory: Path

    def load_by_scenario(self, file):
        entries = {
            entry["job_id"]: entry
            for entry in json.loads((self.output_directory / file).read_text())
        }
        return {
            path.stem: entries[path.read_text().strip()]
            for path in self.output_directory.glob("*.id")
        }


@pytest.fixture(scope="module", params=GUEST_OPTIONS_BY_SITE)
def site(request, tmp_path_factory):
    output_directory = tmp_path_factory.mktemp(request.param)
    run_in_guest(
        "termination.sh",
        output_directory,
        "--memory",
        "1536",
        "--swap",
        "256",
        *GUEST_OPTIONS_BY_SITE[request.param],
    )
    return Site(request.param, output_directory)


def get_finding_codes(explanation):
    return {finding["code"] for finding in explanation["findings"]}


def test_measured_jobs_get_expected_verdicts(site):
    actual = {
        name: explanation["verdict"]
        for name, explanation in site.load_by_scenario("why.json").items()
    }
    expected = EXPECTED_VERDICTS[site.name]
    assert actual.keys() == expected.keys()
    assert {
        name: verdict for name, verdict in actual.items() if verdict not in expected[name].split()
    } == {}


def test_unmeasured_jobs_get_no_wrong_verdict_with_sure_confidence(site):
    expected = EXPECTED_VERDICTS[site.name]
    for name, explanation in site.load_by_scenario("why-unmeasured.json").items():
        assert (
            explanation["confidence"] != "sure" or explanation["verdict"] in expected[name].split()
        ), name


def test_peaks_match_ground_truth(site):
    jobs = site.load_by_scenario("jobs.json")
    actual = {name: jobs[name]["peak_bytes"] / MIB for name in EXPECTED_PEAK_MIB if name in jobs}
    assert actual == pytest.approx(
        {name: EXPECTED_PEAK_MIB[name] for name in actual}, rel=0.02, abs=2
    )


def test_findings_identify_the_cause(site):
    explanations = site.load_by_scenario("why.json")
    assert "swapped" in get_finding_codes(explanations["swap"])
    # The emulated guest uses so much CPU time after one pass that the file may count as in use.
    assert {"page_cache", "mapped_file"} & get_finding_codes(explanations["mapped"])
    assert "shared_pages" in get_finding_codes(explanations["fork"])
    if site.name == "gridengine":
        assert all(
            "address_space_limit" in get_finding_codes(explanations[name])
            for name in ("oom", "virtual")
        )
    else:
        assert "leak" in get_finding_codes(explanations["leak"])


def test_advised_limit_exceeds_the_enforced_metric(site):
    advice = site.load_by_scenario("why.json")["fork"]["advice"]
    if site.name.startswith("cgroup"):
        assert advice["limit_bytes"] < 160 * MIB
    else:
        assert (
            advice["limit_bytes"] > site.load_by_scenario("why.json")["fork"]["reported_peak_bytes"]
        )


@pytest.mark.parametrize("site", ["polling", "cgroup-v1", "cgroup-v2"], indirect=True)
def test_scancel_signal_is_delivered_once(site):
    received_signals = (site.output_directory / "signals.out").read_text().split()
    assert (received_signals.count("USR1"), received_signals.count("USR2")) == (1, 1)


def test_doctor_reports_the_enforced_metric(site):
    # The cgroup v2 site disables enforcement for the host OOM scenario, before `doctor` runs.
    expected_by_site = {"polling": "rss_sum", "cgroup-v1": "cgroup_charge", "cgroup-v2": "nothing"}
    diagnosis = json.loads((site.output_directory / "doctor.json").read_text())
    assert diagnosis["enforced"] == expected_by_site.get(site.name, "address_space")
