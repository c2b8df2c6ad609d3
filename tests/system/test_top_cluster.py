"""`top --cluster` and /api/now, from real agents, status files and fake scheduler commands."""

import json
import os
import pwd
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.agent import Agent
from support.dashboard import populate_site, run_server
from support.fake_gpus import FakeGpus
from support.live_cluster import (
    format_slurm_job,
    format_slurm_node,
    install_slurm_controller,
    make_job_status,
    write_node_status,
)
from support.polling import wait_until
from support.program import GIB, MIB

HOST = socket.gethostname().split(".")[0]


def read_cluster(jobfit, *options):
    return jobfit.run_json("top", "--cluster", *options)


def pick_fields(rows, *keys):
    return [tuple(row[key] for key in keys) for row in rows]


def wait_for_report(jobfit, condition):
    return wait_until(lambda: condition(report := read_cluster(jobfit)) and report)


def test_real_agent_reports_what_top_shows_on_its_node(jobfit, node):
    node.set_available_memory(5 * GIB)
    node.set_load_average(9)
    for job_id, size, fields in [
        (1, GIB, {}),
        (2, 7 * GIB, {}),
        (3, 2 * GIB, {"start_ticks": 100}),  # It has used no CPU time in 999 s.
        (4, 5 * GIB, {"start_ticks": 100, "cpu_seconds": 900}),
    ]:
        node.set_reservation(job_id, 4 * GIB)
        node.start_process(job_id, size, **fields)
    agent = Agent(jobfit, node)
    report = wait_for_report(jobfit, lambda report: report["totals"]["measured_jobs"] == 4)
    assert pick_fields(report["jobs"], "job_id", "issues", "over_bytes", "hosts") == [
        ("2", ["memory_overuse"], 3 * GIB, [HOST]),
        ("4", ["memory_overuse"], GIB, [HOST]),
        ("3", ["hung"], 0, [HOST]),
        ("1", [], 0, [HOST]),
    ]
    keys = ("job_id", "user", "name", "needed_bytes", "reserved_bytes", "cores")
    local_jobs = jobfit.run_json("top", "--proc", node.proc_directory)["jobs"]
    assert pick_fields(report["jobs"], *keys) == pick_fields(local_jobs, *keys)
    assert pick_fields(report["nodes"], "host", "used_bytes", "reserved_bytes", "issues") == [
        (HOST, 59 * GIB, 16 * GIB, ["near_limit", "overloaded"])
    ]

    agent.stop_and_read_log()
    assert read_cluster(jobfit)["nodes"] == []


def test_real_agent_reports_idle_gpus_and_ended_jobs(jobfit, node):
    gpus = FakeGpus(jobfit)
    gpus.write_config("[guard]\ngpu_idle_seconds = 1")
    processes = []
    for job_id in (1, 2):
        line = f"{job_id}|{job_id}|{os.getuid()}|1|1|N/A|cpu=1,mem=4G,gres/gpu=1|gpu|a|lab|train|\n"
        (node.jobs_directory / str(job_id)).write_text(line)
        processes.append(node.start_process(job_id, GIB, start_ticks=100_000))
    busy, idle = processes
    gpus.set_state(
        "gpu 40960 90 0",
        "gpu 40960 0 0",
        f"process 0 compute {busy.pid} 4096 90",
        f"process 1 compute {idle.pid} 512 0",
    )
    Agent(jobfit, node)
    report = wait_for_report(jobfit, lambda report: report["totals"]["job_issues"]["idle_gpus"])
    assert pick_fields(report["jobs"], "job_id", "issues", "gpu_bytes", "busy_gpus") == [
        ("2", ["idle_gpus"], 512 * MIB, 0),
        ("1", [], 4 * GIB, 0.9),
    ]
    node.remove_process(idle.pid)
    wait_for_report(jobfit, lambda report: pick_fields(report["jobs"], "job_id") == [("1",)])


@pytest.mark.parametrize("clock_offset", [0, 7200])
def test_data_of_dead_agent_is_stale_until_scheduler_replaces_it(jobfit, clock_offset):
    jobs = [make_job_status(1, needed=9 * GIB), make_job_status(2, idle_seconds=900)]
    report_time = time.time() - 600 + clock_offset
    write_node_status(jobfit.store, "n1", jobs, 600, available_bytes=GIB, time=report_time)
    write_node_status(jobfit.store, "retired", [make_job_status(3)], age_seconds=90_000)
    report = read_cluster(jobfit)
    assert pick_fields(report["jobs"], "is_stale", "issues", "over_bytes") == [(True, [], None)] * 2
    assert pick_fields(report["nodes"], "is_stale", "issues") == [(True, ["agent_silent"])]
    assert 598 < report["jobs"][0]["age_seconds"] < 900
    assert pick_fields([report["totals"]], "jobs", "stale_jobs", "needed_bytes") == [(0, 2, None)]
    assert report["agent_age_seconds"] is None
    assert "agent silent for 10 min" in jobfit("top", "--cluster").stdout

    install_slurm_controller(jobfit, [format_slurm_job(1)], [format_slurm_node("n1", load=3)])
    report = read_cluster(jobfit)
    assert pick_fields(report["jobs"], "job_id", "source", "needed_bytes") == [
        ("1", "scheduler", None)
    ]
    assert pick_fields(report["nodes"], "load", "used_bytes", "issues") == [
        (3, None, ["agent_silent"])
    ]


def test_job_on_several_hosts_is_one_row(jobfit):
    def make_part(job_id, needed, **fields):
        totals = {"reserved_bytes": 8 * GIB, "cores": 4, "nodes": 2}
        return make_job_status(job_id, needed=needed, **totals, **fields)

    idle = {"idle_seconds": 4000, "cores_used": 0}
    write_node_status(
        jobfit.store,
        "n1",
        [make_part(1, 6 * GIB), *(make_part(job_id, GIB, **idle) for job_id in (2, 3, 4))],
    )
    write_node_status(
        jobfit.store,
        "n2",
        [make_part(1, GIB), make_part(2, GIB, idle_seconds=3700), make_part(3, 2 * GIB)],
    )
    keys = ("job_id", "needed_bytes", "over_bytes", "issues", "idle_seconds", "is_partial")
    report = read_cluster(jobfit)
    assert pick_fields(report["jobs"], *keys) == [
        ("1", 7 * GIB, 2 * GIB, ["memory_overuse"], None, False),
        ("2", 2 * GIB, 0, ["hung"], 3700, False),
        ("3", 3 * GIB, 0, [], None, False),
        ("4", GIB, 0, [], None, True),
    ]
    assert pick_fields([report["totals"]], "jobs", "measured_jobs", "reserved_bytes") == [
        (4, 3, 24 * GIB)
    ]


def test_same_id_on_two_clusters_and_kept_limit_are_not_overuse(jobfit):
    write_node_status(jobfit.store, "e1", [make_job_status(1, needed=3 * GIB, cluster="east")])
    lowered = make_job_status(1, needed=6 * GIB, cluster="west", kept_limit_bytes=8 * GIB)
    write_node_status(jobfit.store, "w1", [lowered])
    assert pick_fields(read_cluster(jobfit)["jobs"], "cluster", "issues") == [
        ("west", []),
        ("east", []),
    ]


def test_slurm_lists_jobs_and_nodes_that_have_no_agent(jobfit):
    login = pwd.getpwuid(os.getuid()).pw_name
    task = {"ArrayJobId": 20, "ArrayTaskId": 3}
    jobs = [
        format_slurm_job(10, login, "n2"),
        format_slurm_job(23, "ann", "n1", **task),
        format_slurm_job(30, "bob", "n[2-3]", 16 * GIB, NumNodes=2),
        format_slurm_job(40, JobState="PENDING"),
        format_slurm_job(50, JobState="COMPLETED"),
    ]
    nodes = [format_slurm_node("n1"), format_slurm_node("n2", 17), format_slurm_node("n3", "N/A")]
    install_slurm_controller(jobfit, jobs, nodes)
    jobfit.install_fake_command("sstat", "echo 'JobID|NTasks|MaxRSS'; echo '10.batch|1|5G'")
    # The agent's query of the scheduler has not ended, so it has only the raw ID.
    write_node_status(jobfit.store, "n1", [make_job_status(23, reserved=None, nodes=None)])
    report = read_cluster(jobfit)
    assert pick_fields(report["jobs"], "job_id", "source", "needed_bytes", "reserved_bytes") == [
        ("10", "scheduler", 5 * GIB, 4 * GIB),
        ("20_3", "agent", GIB, 4 * GIB),
        ("30", "scheduler", None, 16 * GIB),
    ]
    assert pick_fields(report["nodes"], "host", "source", "load", "jobs", "issues") == [
        ("n2", "scheduler", 17, 2, ["overloaded"]),
        ("n1", "agent", 2, 1, []),
        ("n3", "scheduler", None, 1, []),
    ]
    assert report["totals"]["job_issues"]["idle_gpus"] is None
    assert pick_fields(read_cluster(jobfit, "--user", "bob")["nodes"], "host", "jobs") == [
        ("n2", 1),
        ("n3", 1),
    ]
    assert pick_fields(read_cluster(jobfit, "--host", "n3")["jobs"], "job_id") == [("30",)]
    assert len(read_cluster(jobfit, "--issue", "memory_overuse")["jobs"]) == 1
    screen = " ".join(jobfit("top", "--cluster").stdout.split())
    assert "6 GiB of 8 GiB reserved, in 2 jobs" in screen
    assert "n2 ^5 GiB 4 GiB - of 2 +1 GiB" in screen


def test_agent_covers_job_whose_node_has_another_name_in_scheduler(jobfit):
    install_slurm_controller(jobfit, [format_slurm_job(1, hosts="alias1")])
    write_node_status(jobfit.store, "n1", [make_job_status(1)])
    report = read_cluster(jobfit)
    assert pick_fields(report["jobs"], "hosts", "is_partial") == [(["n1"], False)]
    assert pick_fields(report["nodes"], "reserved_bytes") == [(4 * GIB,)]


COMMANDS_BY_SCHEDULER = {
    "lsf": {
        "bjobs": """
Job <7>, Job Name <mesh>, User <ann>, Project <default>, Status <RUN>, Queue <normal>, Command <a>
Thu Jan  1 10:00:00 2026: Submitted from host <login>, Requested Resources <rusage[mem=4096]>;
Thu Jan  1 10:00:05 2026: Started on <n1>, Execution Home </home/ann>;
Thu Jan  1 12:00:00 2026: Resource usage collected.
                     The CPU time used is 2 seconds.

 MEMORY USAGE:
 MAX MEM: 5120 Mbytes;  AVG MEM: 4000 Mbytes
""",
        "lshosts": """\
HOST_NAME type model cpuf ncpus maxmem maxswp server RESOURCES
n1 X86_64 Intel 60.0 8 64G 4G Yes (mg)
n2 X86_64 Intel 60.0 8 64G 4G Yes ()
""",
        "lsload": """\
HOST_NAME status r15s r1m r15m ut pg ls it tmp swp mem
n1 busy 16.0 *17.0 9.0 99% 0.0 1 5 90G 4G 2G
n2 unavail
""",
    },
    "torque": {
        "qstat": """\
Job Id: 7.master
    Job_Name = mesh
    Job_Owner = ann@login
    resources_used.cput = 00:00:02
    resources_used.mem = 5242880kb
    resources_used.walltime = 02:00:00
    job_state = R
    exec_host = n1.example.org/0
    Resource_List.mem = 4gb

Job Id: 8.master
    Job_Owner = ann@login
    job_state = Q
""",
        "pbsnodes": """\
n1.example.org
     state = free
     np = 8
     ntype = cluster
     status = totmem=68gb,availmem=6gb,physmem=64gb,ncpus=8,loadave=17.00,state=free

n2.example.org
     state = down
     np = 8
     ntype = cluster
""",
    },
    "gridengine": {
        "qstat": """\
7 0.5 mesh ann r 01/01/2026 10:00:05 all.q@n1 1
==============================================================
job_number:                 7
owner:                      ann
hard resource_list:         mem_free=4G
job_name:                   mesh
usage         1:            wallclock=02:00:00, cpu=00:00:02, maxvmem=9G, maxrss=5G
""",
        "qhost": """\
HOSTNAME ARCH NCPU NSOC NCOR NTHR LOAD MEMTOT MEMUSE SWAPTO SWAPUS
------------------------------------------------------------------
global - - - - - - - - - -
n1 lx-amd64 16 2 8 16 17.00 64.0G 62.0G 4.0G 0.0
n2 lx-amd64 16 2 8 16 - 64.0G - 4.0G -
""",
    },
}


@pytest.mark.parametrize("scheduler", COMMANDS_BY_SCHEDULER)
def test_other_schedulers_report_overuse_hung_jobs_and_node_load(jobfit, scheduler):
    jobfit.write_config(f'site.scheduler = "{scheduler}"')
    jobfit.env["LSF_UNIT_FOR_LIMITS"] = "MB"
    for command, output in COMMANDS_BY_SCHEDULER[scheduler].items():
        jobfit.install_fake_command(command, f"cat <<'END'\n{output}END")
    report = read_cluster(jobfit)
    assert report["warnings"] == []
    assert pick_fields(report["jobs"], "name", "user", "needed_bytes", "over_bytes", "issues") == [
        ("mesh", "ann", 5 * GIB, GIB, ["memory_overuse", "hung"])
    ]
    assert pick_fields(report["nodes"], "host", "used_bytes", "load", "cores", "issues") == [
        ("n1", 62 * GIB, 17, 8, ["near_limit", "overloaded"]),
        ("n2", None, None, 8, []),
    ]


def test_idle_lsf_is_not_an_error(jobfit):
    jobfit.write_config('site.scheduler = "lsf"')
    jobfit.install_fake_command("bjobs", "echo 'No running job found' >&2; exit 255")
    assert read_cluster(jobfit)["scheduler_age_seconds"] is not None


def test_failing_sources_are_named_and_names_stay_text(jobfit):
    install_slurm_controller(jobfit, [])
    jobfit.install_fake_command("scontrol", "echo 'Unable to contact controller' >&2; exit 1")
    write_node_status(jobfit.store, "n1", [make_job_status("\x1b[2J", user="\x1b]0;x\x07")])
    write_node_status(jobfit.store, "n2").write_text('{"jobfit_node": 1, "ho')
    screen = jobfit("top", "--cluster").stdout
    assert "1 running job" in screen and "\x1b" not in screen
    assert "live/n2: invalid JSON" in screen and "Unable to contact controller" in screen
    assert "require --cluster" in jobfit("top", "--user", "ann", expected_status=2).stderr


def test_erase_removes_statuses_that_list_the_user(jobfit):
    populate_site(jobfit)
    write_node_status(jobfit.store, "n1", [make_job_status(1, "ann")])
    write_node_status(jobfit.store, "n2", [make_job_status(2, "bob")])
    jobfit("store", "erase", "ann")
    assert [file.name for file in (jobfit.store / "live").iterdir()] == ["n2"]


def fetch_complete_report(server, viewer=None, **parameters):
    return wait_until(
        lambda: (
            not (report := server.get_json("now", viewer, **parameters))["is_pending"] and report
        )
    )


def test_route_applies_access_scope_and_queries_scheduler_once(jobfit):
    populate_site(jobfit, extra_config='serve.proxy_secret_file = "secret"')
    write_node_status(jobfit.store, "n1", [make_job_status(1, "ann"), make_job_status(2, "cy")])
    write_node_status(jobfit.store, "n2", [make_job_status(3, "dee", 9 * GIB, account="physics")])
    jobs = [format_slurm_job(4, "bob", "n3", Account="physics"), format_slurm_job(5, "fay", "n4")]
    call_log = install_slurm_controller(jobfit, jobs, map(format_slurm_node, ["n3", "n4", "n5"]))
    expected_by_viewer = {
        "root": ({"ann", "bob", "cy", "dee", "fay"}, {"n1", "n2", "n3", "n4", "n5"}),
        "max": ({"ann", "bob"}, {"n1", "n3"}),
        "cy": ({"cy"}, {"n1"}),
        "nobody": (set(), set()),
    }
    viewers = [*expected_by_viewer] * 13
    with run_server(jobfit) as server, ThreadPoolExecutor(len(viewers)) as pool:
        start_time = time.monotonic()
        reports = list(pool.map(lambda viewer: fetch_complete_report(server, viewer), viewers))
        assert call_log.read_text().count("job") <= 1 + (time.monotonic() - start_time) // 30
        assert fetch_complete_report(server, "cy", user="dee")["jobs"] == []
        assert fetch_complete_report(server, "cy", host="n2")["nodes"] == []
        first_row = fetch_complete_report(server, "root", limit=1)
        assert (len(first_row["jobs"]), first_row["matching_jobs"]) == (1, 5)
        assert server.request_api("now", "root", issue="slow")[0] == 400
    for viewer, report in zip(viewers, reports, strict=True):
        users, hosts = expected_by_viewer[viewer]
        assert {job["user"] for job in report["jobs"]} == users
        assert {node["host"] for node in report["nodes"]} == hosts
        assert report["totals"]["jobs"] == sum(node["jobs"] for node in report["nodes"])
        assert report["totals"]["jobs"] == len(users)
        assert ("dee" in json.dumps(report)) == ("dee" in users)


def test_route_does_not_wait_for_blocked_scheduler(jobfit):
    write_node_status(jobfit.store, "n1", [make_job_status(1)])
    install_slurm_controller(jobfit, [format_slurm_job(2, hosts="n2")])
    os.mkfifo(gate := jobfit.directory / "gate")
    jobfit.install_fake_command("scontrol", f'[ "$4" = node ] || cat {gate}')
    with run_server(jobfit) as server:
        report = wait_until(lambda: (report := server.get_json("now"))["jobs"] and report)
        assert report["is_pending"] and report["warnings"] == ["Slurm has not responded yet"]
        gate.write_text(format_slurm_job(2, hosts="n2"))
        assert fetch_complete_report(server)["totals"]["jobs"] == 2
