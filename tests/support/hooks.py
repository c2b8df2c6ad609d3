"""Invokes the hooks of LSF, Torque and PBS Pro as those schedulers' manuals specify."""

import getpass
import os
import runpy
import subprocess
import sys
from collections import defaultdict
from types import SimpleNamespace

import pytest
from support.history import install_hook
from support.program import JOBFIT

LSF_PARAMETERS = 'LSB_SUB_JOB_NAME="align"\nLSB_SUB_RES_REQ="select[avx] rusage[mem=32768]"\n'


def run_hook(site, hook, *arguments, input="", env=None, program=JOBFIT):
    return subprocess.run(
        [install_hook(hook, site, program), *arguments],
        env={"PATH": os.defpath, "HOME": str(site.directory)} | (env or {}),
        input=input,
        capture_output=True,
        text=True,
        check=False,
    )


def run_esub(site, parameters=LSF_PARAMETERS, program=JOBFIT, **env):
    files = {name: site.directory / name for name in ("PARM_FILE", "MODIFY_FILE", "MODIFY_ENVFILE")}
    for file in files.values():
        file.write_text("")
    command = "" if "COMMAND_LINE" in parameters else 'LSB_SUB_COMMAND_LINE="./align"\n'
    files["PARM_FILE"].write_text(parameters + command)
    env |= {f"LSB_SUB_{name}": str(file) for name, file in files.items()}
    result = run_hook(
        site, "lsf/esub.jobfit", env=env | {"LSB_SUB_ABORT_VALUE": "97"}, program=program
    )
    assert result.stdout == ""
    return result, files["MODIFY_FILE"].read_text()


def run_queuejob_hook(
    site, monkeypatch, select, program=JOBFIT, rerunnable=None, **other_resources
):
    """Run the PBS Pro hook with a fake `pbs` module, whose accept and reject raise SystemExit."""
    resources = defaultdict(lambda: None, select=select, **other_resources)
    job = SimpleNamespace(Job_Name="align", queue="", Resource_List=resources, Variable_List={})
    job.Rerunable, job.interactive = rerunnable, None
    event = SimpleNamespace(job=job, requestor=getpass.getuser(), accept=sys.exit, reject=sys.exit)
    monkeypatch.setitem(
        sys.modules, "pbs", SimpleNamespace(event=lambda: event, select=str, size=str)
    )
    with pytest.raises(SystemExit) as exit_info:
        runpy.run_path(str(install_hook("pbs/queuejob.py", site, program)))
    return job, exit_info.value.code
