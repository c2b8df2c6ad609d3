"""Drives the stand-in for NVML in tests/gpu, whose source describes the lines of its state."""

import sys

from support.fake_node import write_atomically
from support.program import ROOT

LIBRARY = ROOT / "build/tests/libnvml_stand_in.so"

# Appends each of its arguments to the state in turn, with PID replaced by its own, and waits until
# the probe has read that. An argument that is a number sleeps instead. Like a CUDA program, it has
# the driver mapped and a second thread.
PROGRAM = """
import mmap, os, sys, threading, time
from pathlib import Path

state_file = Path(os.environ["NVML_STAND_IN_STATE"])
calls_file = state_file.with_suffix(".calls")
with open(state_file.with_name("libcuda.so.1"), "rb") as driver:
    mapping = mmap.mmap(driver.fileno(), 0, prot=mmap.PROT_READ)
threading.Thread(target=time.sleep, args=(600,), daemon=True).start()
initial_state = state_file.read_text()
for argument in sys.argv[1:]:
    if argument[0].isdigit():
        time.sleep(float(argument))
        continue
    lines = argument.replace("PID", str(os.getpid())).replace("; ", "\\n")
    state_file.with_suffix(".new").write_text(f"{initial_state}{lines}\\n")
    state_file.with_suffix(".new").replace(state_file)
    if "hang" in lines or "crash" in lines:
        continue
    get_call_count = lambda: calls_file.read_text().count("GetComputeRunning")
    final_count = get_call_count() + 4 * len(initial_state.splitlines())
    deadline = time.monotonic() + 30
    while get_call_count() < final_count and time.monotonic() < deadline:
        time.sleep(0.02)
"""


class FakeGpus:
    def __init__(self, jobfit):
        self.jobfit = jobfit
        self.state_file = jobfit.directory / "nvml.state"
        self.calls_file = jobfit.directory / "nvml.calls"
        self.calls_file.touch()
        (jobfit.directory / "libcuda.so.1").write_text("a driver")
        (jobfit.directory / "train.py").write_text(PROGRAM)
        jobfit.env["NVML_STAND_IN_STATE"] = str(self.state_file)
        self.write_config()

    def write_config(self, toml=""):
        self.jobfit.write_config(f'[gpu]\nlibrary = "{LIBRARY}"\n{toml}')

    def set_state(self, *lines):
        write_atomically(self.state_file, "".join(f"{line}\n" for line in lines))

    def make_command(self, *steps):
        return [sys.executable, "-S", "train.py", *map(str, steps)]

    def list_probe_pids(self):
        return {int(line.split()[0]) for line in self.calls_file.read_text().splitlines()}
