"""Commands and hooks on output captured from Torque and OpenPBS, checked against truth.tsv."""

import csv
import getpass
import re
import shutil
import sys

import pytest
from support.program import MIB, ROOT, Jobfit

SITE_NAMES = ("torque", "torque-cgroups", "torque-tasks", "openpbs")
EXPECTED_VERDICTS = {"allocation_refused": "out_of_memory"}


class CapturedSite(Jobfit):
    """A site whose qstat prints the captured records, and whose output files are in `directory`."""

    def __init__(self, directory, name):
        super().__init__(directory)
        source = ROOT / "tests/captures" / name
        shutil.copytree(source / "jobs", directory, dirs_exist_ok=True)
        for file_name in ("qstat.txt", "accounting.log"):
            text = (source / file_name).read_text()
            text = re.sub(r"(_Path = node1:)\S*/", rf"\1{directory}/", text)
            (directory / file_name).write_text(text.replace("tester", getpass.getuser()))
        with (source / "truth.tsv").open() as file:
            self.truth = {row["job_id"]: row for row in csv.DictReader(file, delimiter="\t")}
        queued_ids = re.findall(r"Job Id: (\S+)\.node1", (source / "qstat.txt").read_text())
        self.queued_ids = [job_id for job_id in queued_ids if job_id in self.truth]
        fake_qstat = ROOT / "tests/support/fake_qstat.py"
        self.install_fake_command(
            "qstat", f'exec {sys.executable} {fake_qstat} {directory}/qstat.txt "$@"'
        )
        self.install_fake_command("pbsnodes", "")
        if name == "openpbs":
            self.install_fake_command("pbs_rstat", "")

    def run_by_id(self, *arguments, **options):
        entries = self.run_json(*arguments, **options)
        by_id = {entry["job_id"].removesuffix(".node1"): entry for entry in entries}
        assert len(by_id) == len(entries)
        return by_id

    def get_required_bytes(self, job_id):
        """The smallest request with which the job runs."""
        row = self.truth[job_id]
        untouched_mib = 1000 if "maps 1000 MiB" in row["note"] else 0
        return (int(row["true_need_mib"]) + untouched_mib) * MIB

    def ingest_as_long_jobs(self):
        """Ingest the log, with run times at which a scheduler's samples are trusted."""
        log = (self.directory / "accounting.log").read_text()
        log = re.sub(r"(Exit_status=0 .*resources_used.walltime=00:)00", r"\g<1>05", log)
        (self.directory / "long.log").write_text(log)
        self("ingest", "long.log")


@pytest.fixture(params=SITE_NAMES)
def site(request, tmp_path):
    return CapturedSite(tmp_path, request.param)


@pytest.fixture
def torque(tmp_path):
    return CapturedSite(tmp_path, "torque-cgroups")


@pytest.fixture
def torque_tasks(tmp_path):
    return CapturedSite(tmp_path, "torque-tasks")


@pytest.fixture
def openpbs(tmp_path):
    return CapturedSite(tmp_path, "openpbs")


def test_why_gives_the_true_verdict(site):
    explanations = site.run_by_id("why", *site.queued_ids)
    for job_id in site.queued_ids:
        explanation, ending = explanations[job_id], site.truth[job_id]["true_ending"]
        if ending == "allocation_refused" and not list(site.directory.glob(f"*.e{job_id}")):
            continue
        expected = {EXPECTED_VERDICTS.get(ending, ending)}
        if ending == "miscounted" and explanation["confidence"] != "sure":
            expected.add("out_of_memory")  # Only a measurement shows that pages were shared.
        assert explanation["verdict"] in expected, job_id


def test_no_memory_failure_in_the_log_is_surely_something_else(site):
    for job_id, explanation in site.run_by_id("why", "accounting.log").items():
        ending = site.truth.get(job_id, {}).get("true_ending")
        if ending in ("allocation_refused", "out_of_memory", "miscounted"):
            assert (explanation["verdict"], explanation["confidence"]) != ("failed", "sure"), job_id


def test_advice_after_a_memory_failure_exceeds_the_request(site):
    for job_id, explanation in site.run_by_id("why", *site.queued_ids).items():
        if explanation["verdict"] == "out_of_memory":
            request = int(site.truth[job_id]["requested_mib"]) * MIB
            assert explanation["advice"]["requested_bytes"] > request, job_id


def test_advice_for_a_completed_job_lets_it_run(site):
    site.ingest_as_long_jobs()
    advised_count = 0
    for job_id, explanation in site.run_by_id("why", "long.log").items():
        if explanation["advice"] and site.truth.get(job_id, {}).get("true_ending") == "completed":
            advised_count += 1
            assert explanation["advice"]["requested_bytes"] >= site.get_required_bytes(job_id)
    assert advised_count > 0


def test_jobs_and_report_agree_with_why(site):
    explanations = site.run_by_id("why", "accounting.log")
    site("ingest", "accounting.log")
    rows = site.run_by_id("sql", "SELECT job_id, verdict FROM jobs")
    assert {job_id: row["verdict"] for job_id, row in rows.items()} == {
        job_id: explanation["verdict"] for job_id, explanation in explanations.items()
    }
    assert not [job_id for job_id in rows if "[]" in job_id]


def test_jobs_lists_the_true_requests(site):
    for job_id, job in site.run_by_id("jobs", *site.queued_ids).items():
        assert job["requested_bytes"] == int(site.truth[job_id]["requested_mib"]) * MIB, job_id


def test_each_output_file_is_joined_with_its_record(site):
    files = [path.name for path in site.directory.iterdir() if re.search(r"\.[oe]\d", path.name)]
    queued_files = [
        name for name in files if re.sub(r".*\.[oe](\d+).*", r"\1", name) in site.queued_ids
    ]
    for job_id, job in site.run_by_id("jobs", *queued_files).items():
        assert job["name"] == site.truth[job_id]["name"]


@pytest.mark.parametrize(("name", "job_id"), [("reserve", "42"), ("tmpfs", "41")])
def test_take_over_covers_mapped_memory(torque, name, job_id):
    torque.ingest_as_long_jobs()
    torque.write_config("hook.mode = 'take_over'")
    script = (torque.directory / f"{name}.pbs").read_text()
    filtered = torque("hook", "torque", "--", input=script).stdout
    size, unit = re.search(r"mem=(\d+)(mb|gb)", filtered).groups()
    assert int(size) * MIB * (1024 if unit == "gb" else 1) >= torque.get_required_bytes(job_id)


def test_take_over_lowers_a_request_far_above_the_address_space(torque):
    torque.ingest_as_long_jobs()
    torque.write_config("hook.mode = 'take_over'")
    script = (torque.directory / "sized.pbs").read_text()
    filtered = torque("hook", "torque", "--", input=script).stdout
    assert 112 <= int(re.search(r"mem=(\d+)mb", filtered)[1]) < 300


def test_request_is_kept_if_the_address_space_is_unknown(torque):
    log = torque.directory / "accounting.log"
    log.write_text(re.sub(r" resources_used.vmem=\w+", "", log.read_text()))
    torque.ingest_as_long_jobs()
    assert torque.run_json("suggest", "sized.pbs")["requested_bytes"] >= 1000 * MIB


@pytest.mark.parametrize("is_ingested", [False, True])
def test_epilogue_teaches_the_address_space(torque, is_ingested):
    used = "cput=00:05:00,vmem=1101636kb,walltime=00:05:00,mem=52312kb"
    for job_id in range(100, 112):
        arguments = [f"{job_id}.node1", getpass.getuser(), "tester", "reserve", "1", "mem=8gb"]
        torque("hook", "pbs-end", "--", *arguments, used, "batch", "", "0")
    if is_ingested:
        torque("ingest")
    assert 1076 * MIB < torque.run_json("suggest", "reserve")["requested_bytes"] < 2048 * MIB


def test_pmem_covers_the_largest_process(tmp_path):
    site = CapturedSite(tmp_path, "torque")
    log = (tmp_path / "accounting.log").read_text().replace("pmem=200mb", "pmem=800mb")
    (tmp_path / "long.log").write_text(log.replace("walltime=00:00:", "walltime=00:05:"))
    directive = site.run_by_id("why", "long.log")["9"]["advice"]["directive"]
    assert 150 < int(re.fullmatch(r"#PBS -l pmem=(\d+)mb", directive)[1]) < 250


@pytest.mark.parametrize(
    ("job_id", "expected_code"), [("3", "under_requested"), ("5", "shared_pages")]
)
def test_request_follows_rss_sum_only_if_plausible(tmp_path, job_id, expected_code):
    site = CapturedSite(tmp_path, "torque")
    site.ingest_as_long_jobs()
    explanation = site.run_by_id("why", "long.log")[job_id]
    assert expected_code in [finding["code"] for finding in explanation["findings"]]
    assert (explanation["advice"] is None) == (expected_code == "shared_pages")
    request = site.run_json("suggest", explanation["name"])["requested_bytes"]
    assert site.get_required_bytes(job_id) < request < 600 * MIB


@pytest.mark.parametrize(
    "text",
    [
        "<Data><Job><Job_Id>7[].srv</Job_Id><job_state>R</job_state></Job></Data>\n",
        "Job Id: 7[].srv\n    Job_Name = a\n    job_state = B\n",
        "PBS Job Id: 7[].srv\nJob Name: a\nExit_status=0\nresources_used.mem=0kb\n",
    ],
    ids=["xml", "text", "mail"],
)
def test_array_parent_is_not_a_job(jobfit, text):
    jobs = jobfit.run_json("jobs", "-", input=text + text.replace("7[]", "7[1]"))
    assert [job["job_id"] for job in jobs] == ["7[1].srv"]


def test_refused_allocation_is_read_from_the_given_file(torque):
    (torque.directory / "moved").mkdir()
    (torque.directory / "fake_app_2.e2").rename(torque.directory / "moved/fake_app_2.e2")
    assert torque.run_by_id("why", "moved/fake_app_2.e2")["2"]["verdict"] == "out_of_memory"
    explanation = torque.run_by_id("why", "2")["2"]
    assert (explanation["verdict"], explanation["confidence"]) == ("failed", "probable")
    assert [finding["code"] for finding in explanation["findings"]] == ["address_space_limit"]


def test_output_files_are_joined_with_stored_records(torque):
    torque("ingest", "accounting.log")
    torque.install_fake_command("qstat", "exit 153")
    files = [
        "time_plain.o10",
        "time_plain.e10",
        "vmem_plain.o14",
        "vmem_plain.e14",
        "fake_app_2.e2",
    ]
    verdicts = {job_id: job["verdict"] for job_id, job in torque.run_by_id("why", *files).items()}
    assert verdicts == {"10": "time_limit", "14": "miscounted", "2": "out_of_memory"}


def test_ingest_reads_refused_allocations_of_own_jobs(torque):
    torque.install_fake_command("qstat", "cat qstat.txt")
    torque("ingest", "--since", "2027-01-01")
    rows = torque.run_by_id("sql", "SELECT job_id, verdict FROM jobs")
    assert rows["2"]["verdict"] == "out_of_memory"


def test_file_of_another_job_with_the_same_id_is_not_joined(openpbs):
    (openpbs.directory / "over_plain.e4").rename(openpbs.directory / "other.e2")
    (job,) = openpbs.run_json("jobs", "other.e2")
    assert (job["name"], job["state"]) == (None, "OUT_OF_MEMORY")


@pytest.mark.parametrize(
    ("site_name", "argument", "expected_ids"),
    [
        ("torque-cgroups", "12", ["12[1]", "12[2]", "12[3]"]),
        ("torque-cgroups", "array_plain.o12-2", ["12[2]"]),
        ("torque-cgroups", "array_plain.e12-3", ["12[3]"]),
        ("openpbs", "10", ["10[1]", "10[2]", "10[3]"]),
        ("openpbs", "10[]", ["10[1]", "10[2]", "10[3]"]),
        ("openpbs", "array_plain.o10.1", ["10[1]"]),
        ("openpbs", "array_plain.e10.3", ["10[3]"]),
    ],
)
def test_array_elements_are_found(tmp_path, site_name, argument, expected_ids):
    assert sorted(CapturedSite(tmp_path, site_name).run_by_id("why", argument)) == expected_ids


@pytest.mark.parametrize("has_scheduler", [True, False])
def test_directive_for_a_kill_message_is_a_select_statement(openpbs, has_scheduler):
    if not has_scheduler:
        openpbs.install_fake_command("qstat", "exit 1")
    (explanation,) = openpbs.run_json("why", "fork_run.e7")
    assert explanation["advice"]["directive"].startswith("#PBS -l select=1:ncpus=1:mem=")
    assert "Torque" not in str(explanation)


def test_cgroup_message_gets_the_request_from_qstat(openpbs):
    (explanation,) = openpbs.run_json("why", "cg_over_plain.e33")
    assert (explanation["verdict"], explanation["confidence"]) == ("out_of_memory", "sure")
    assert explanation["advice"]["directive"] == "#PBS -l select=1:ncpus=1:mem=256mb"


def test_epilogue_recognizes_a_cgroup_kill(torque):
    requested = "walltime=00:10:00,mem=128mb,nodes=1,neednodes=1"
    used = "cput=00:00:01,vmem=58748kb,walltime=00:00:11,mem=41968kb,energy_used=0"
    arguments = ["31.node1", getpass.getuser(), "tester", "over", "8478", requested, used]
    output = torque("hook", "pbs-end", "--", *arguments, "batch", "", "137").stdout
    assert "probably ran out of memory" in output
    assert "#PBS -l mem=256mb" in output


@pytest.mark.parametrize("job_id", ["25", "2"], ids=["cgroup_kill", "refused_allocation"])
def test_submit_retries_a_memory_failure(torque, job_id):
    records = torque.directory / "qstat.txt"  # A job submitted earlier would not be followed.
    records.write_text(re.sub(r"    ctime = .*\n", "", records.read_text()))
    torque.write_config("submit.poll_seconds = 0.05")
    torque.install_fake_command(
        "qsub",
        f'echo "$*" >>calls; cat >/dev/null; [ -e once ] && echo 24.node1 || echo {job_id}.node1\n'
        ": >once",
    )
    torque("submit", "--retry", "1", "retry_plain.pbs", expected_status=None, timeout=60)
    calls = (torque.directory / "calls").read_text().splitlines()
    assert len(calls) == 2
    assert "mem=256mb" in calls[1]


def test_doctor_names_the_data_limit(torque):
    assert "RLIMIT_DATA" in torque("doctor", expected_status=None).stdout


@pytest.mark.parametrize("source", ["11", "accounting.log"])
def test_directive_keeps_task_options(torque_tasks, source):
    directive = torque_tasks.run_by_id("why", source)["11"]["advice"]["directive"]
    assert directive == "#PBS -L tasks=2:lprocs=1:memory=128mb"


@pytest.mark.parametrize("separator", [" -L ", " \n\t-L \n\t"], ids=["unwrapped", "wrapped"])
def test_directive_keeps_proportions_of_task_options(torque_tasks, separator):
    records = torque_tasks.directory / "qstat.txt"
    options = f"tasks=1:memory=96mb{separator}tasks=1:memory=32mb"
    records.write_text(records.read_text().replace("tasks=2:lprocs=1:memory=64mb", options))
    directive = torque_tasks.run_by_id("why", "11")["11"]["advice"]["directive"]
    assert directive == "#PBS -L tasks=1:memory=192mb -L tasks=1:memory=64mb"


def test_each_task_covers_the_address_space_of_the_job(torque_tasks):
    log = (torque_tasks.directory / "accounting.log").read_text()
    log = log.replace("tasks=1:lprocs=1:memory=800mb", "tasks=4:lprocs=1:memory=800mb")
    directive = torque_tasks.run_by_id("why", "-", input=log)["10"]["advice"]["directive"]
    assert 100 < int(re.fullmatch(r"#PBS -L tasks=4:lprocs=1:memory=(\d+)mb", directive)[1]) < 200


def test_epilogue_queries_task_options(torque_tasks):
    used = "cput=00:00:13,vmem=0kb,walltime=00:00:14,mem=576kb"
    arguments = ["11.node1", getpass.getuser(), "tester", "tasks_over", "1", "walltime=00:10:00"]
    output = torque_tasks("hook", "pbs-end", "--", *arguments, used, "batch", "", "137").stdout
    assert "#PBS -L tasks=2:lprocs=1:memory=128mb" in output


def test_lint_sums_task_options(torque_tasks):
    output = torque_tasks("lint", "--show", "tasks_two.pbs", expected_status=None).stdout
    assert "2 cores and 150 MiB" in output


def test_retry_edits_task_options_in_a_piped_script(torque_tasks):
    """qsub would add a -L on its command line to the one in the script."""
    records = torque_tasks.directory / "qstat.txt"
    records.write_text(re.sub(r"    ctime = .*\n", "", records.read_text()))
    script = torque_tasks.directory / "tasks_over.pbs"
    script.write_text(script.read_text().replace("#PBS -N tasks_over\n", ""))
    torque_tasks.write_config("submit.poll_seconds = 0.05")
    torque_tasks.install_fake_command(
        "qsub",
        'echo "$*" >>calls; cat >piped; [ -e once ] && echo 10.node1 || echo 11.node1; : >once',
    )
    torque_tasks("submit", "--retry", "1", "tasks_over.pbs", timeout=60)
    calls = (torque_tasks.directory / "calls").read_text().splitlines()
    assert calls[0] == "tasks_over.pbs"
    assert re.fullmatch(r"-v JOBFIT_SIZED=\S+ -N tasks_over.pbs", calls[1])
    expected_script = script.read_text().replace("memory=64mb", "memory=128mb")
    assert (torque_tasks.directory / "piped").read_text() == expected_script
