"""Commands that hold a given number of 32 MiB blocks, one for each installed runtime."""

import functools
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from support.program import ROOT

PROGRAMS = ROOT / "tests/runtimes/programs"
# Each compiler writes the file `hold`, or for Java the class, in the current directory.
COMPILER_COMMANDS = {
    "c": ["gcc", "-o", "hold", PROGRAMS / "hold.c"],
    "cpp": ["g++", "-static", "-o", "hold", PROGRAMS / "hold.cc"],
    "fortran": ["gfortran", "-o", "hold", PROGRAMS / "hold.f90"],
    "go": ["go", "build", "-o", "hold", PROGRAMS / "hold.go"],
    "rust": ["rustc", "-o", "hold", PROGRAMS / "hold.rs"],
    "java": ["javac", "-d", ".", PROGRAMS / "Hold.java"],
}
SCRIPTS = {
    "julia": ("julia", "hold.jl"),
    "node": ("node", "hold.js"),
    "perl": ("perl", "hold.pl"),
    "r": ("Rscript", "hold.R"),
    "ruby": ("ruby", "hold.rb"),
}
PYTHON_SCRIPTS = {
    "python": ("sys", "hold.py"),
    "numpy": ("numpy", "hold_numpy.py"),
    "joblib": ("joblib", "hold_joblib.py"),
}
# Each thread would reserve address space.
ENVIRONMENT = {"OPENBLAS_NUM_THREADS": "1", "MALLOC_ARENA_MAX": "1"}


def require_program(name):
    return shutil.which(name) or pytest.skip(f"{name} is not on PATH: see tools/runtimes.yml")


def find_python(module):
    for directory in os.get_exec_path():
        python = Path(directory) / "python3"
        command = [python, "-c", f"import {module}"]
        if python.exists() and subprocess.run(command, capture_output=True).returncode == 0:
            return python
    return pytest.skip(f"no python3 on PATH has {module}: see tools/runtimes.yml")


@functools.cache
def build_command(runtime, build_directory):
    """Return the command without its block count. Skip the test if `runtime` is missing."""
    if runtime in SCRIPTS:
        interpreter, script = SCRIPTS[runtime]
        return [require_program(interpreter), PROGRAMS / script]
    if runtime in PYTHON_SCRIPTS:
        module, script = PYTHON_SCRIPTS[runtime]
        return [find_python(module), PROGRAMS / script]
    compiler, *arguments = COMPILER_COMMANDS[runtime]
    directory = build_directory / runtime
    directory.mkdir()
    command = [require_program(compiler), *arguments]
    subprocess.run(command, cwd=directory, env=os.environ | {"CGO_ENABLED": "0"}, check=True)
    if runtime == "java":
        return [require_program("java"), "-XX:+UseSerialGC", "-cp", directory, "Hold"]
    return [directory / "hold"]
