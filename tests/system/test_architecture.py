"""The structure that ARCHITECTURE.md describes."""

import graphlib
import re
from collections import defaultdict
from pathlib import Path

from support.program import ROOT

SOURCES = {path.relative_to(ROOT / "src"): path.read_text() for path in ROOT.glob("src/**/*.?pp")}


def test_sibling_directories_have_no_include_cycle():
    dependencies = defaultdict(set)
    for path, text in SOURCES.items():
        for header in map(Path, re.findall(r'#include "(.*)"', text)):
            for depth, names in enumerate(
                zip(path.parent.parts, header.parent.parts, strict=False)
            ):
                if names[0] != names[1]:
                    dependencies[path.parts[: depth + 1]].add(header.parts[: depth + 1])
                    break
    assert ("analysis", "usage") in dependencies[("analysis", "sizing")]
    graphlib.TopologicalSorter(dependencies).prepare()  # Raises CycleError.


def test_only_registries_and_hook_commands_name_a_scheduler():
    names = "slurm|lsf|torque|pbs_pro|pbs|gridengine"
    pattern = re.compile(rf"Scheduler::({names})\b|\b({names})::|enum Scheduler\b")
    assert {
        str(path)
        for path, text in SOURCES.items()
        if pattern.search(text) and not re.match(rf"schedulers/({names})/", str(path))
    } == {
        "commands/hook.cpp",
        "model/job_attempt.hpp",
        "schedulers/activity.cpp",
        "schedulers/backend.cpp",
        "schedulers/client.cpp",
        "schedulers/job_control.cpp",
        "schedulers/queue.cpp",
    }


def test_documented_functions_are_declared_in_their_headers():
    page = (ROOT / "ARCHITECTURE.md").read_text()
    section = page.split("## One function for each rule")[1].split("\n## ")[0]
    rows = re.findall(r"^\|\w+\|(`.*)\|`(.*)`\|$", section, re.MULTILINE)
    assert len(rows) == 12
    for description, stem in rows:
        for function_name in re.findall(r"`(\w+)`", description):
            assert f" {function_name}(" in SOURCES[Path(f"{stem}.hpp")]
