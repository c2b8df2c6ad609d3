"""`run` does not change the externally observable behaviour of a command."""

import os
import pty
import resource
import select
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from support.polling import wait_until
from support.program import JOBFIT

# Prints the number of each received signal, until EOF on stdin.
SIGNAL_PRINTER = """
import os, signal, sys
read, write = os.pipe()
os.set_blocking(write, False)
signal.set_wakeup_fd(write)
for number in (1, 2, 3, 10, 12, 15, 40):
    signal.signal(number, lambda *_: None)
if "--new-group" in sys.argv:
    os.setpgid(0, 0)
print("ready", os.getpid(), flush=True)
import select
while select.select([0, read], [], [])[0] != [0]:
    print(*os.read(read, 100), flush=True)
os.read(0, 100)
"""


def start_signal_printer(jobfit, *arguments):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    command = ["run", "-q", "--", sys.executable, "-c", SIGNAL_PRINTER, *arguments]
    process = jobfit.start_process(*command, start_new_session=True, **pipes)
    command_pid = int(process.stdout.readline().split()[1])
    time.sleep(0.3)
    return process, command_pid


def read_received_signals(process):
    first_line = process.stdout.readline()
    time.sleep(0.5)  # Long enough for a duplicate signal to be forwarded.
    process.stdin.close()
    remaining_output = process.stdout.read()
    assert process.wait() == 0
    return [int(word) for word in (first_line + remaining_output).split()]


def get_process_state(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()[0]
    except (FileNotFoundError, ProcessLookupError):
        return "Z"


@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGUSR1, signal.SIGUSR2, 40])
def test_signal_to_wrapper_is_delivered_once(jobfit, signal_number):
    process, _ = start_signal_printer(jobfit)
    process.send_signal(signal_number)
    assert read_received_signals(process) == [signal_number]


@pytest.mark.parametrize("arguments", [[], ["--new-group"]])
def test_signal_to_process_group_is_delivered_once(jobfit, arguments):
    process, _ = start_signal_printer(jobfit, *arguments)
    os.killpg(process.pid, signal.SIGUSR1)
    assert read_received_signals(process) == [signal.SIGUSR1]


@pytest.mark.parametrize("arguments", [[], ["--new-group"]])
def test_signal_to_every_process_is_delivered_once(jobfit, arguments):
    process, _ = start_signal_printer(jobfit, *arguments)
    children = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
    for pid in [process.pid, *map(int, children)]:
        os.kill(pid, signal.SIGTERM)
    assert read_received_signals(process) == [signal.SIGTERM]


@pytest.mark.parametrize(
    "sender_script", ["kill -USR1 $PPID", 'sh -c "kill -USR1 $PPID; sleep 0.2"']
)
def test_signal_from_command_to_parent_is_forwarded_to_wrapper_parent(jobfit, sender_script):
    outer_script = 'trap "echo received" USR1; "$0" run -q -- sh -c "$1; sleep 0.5"; echo $?'
    result = subprocess.run(
        ["bash", "-c", outer_script, JOBFIT, sender_script],
        env=jobfit.env,
        capture_output=True,
        text=True,
    )
    assert sorted(result.stdout.split()) == ["0", "received"]


def test_killing_wrapper_kills_command(jobfit):
    process, command_pid = start_signal_printer(jobfit)
    process.kill()
    process.wait()
    wait_until(lambda: get_process_state(command_pid) == "Z")


def test_wrapper_stops_and_resumes_with_command(jobfit):
    process, command_pid = start_signal_printer(jobfit)
    os.kill(command_pid, signal.SIGSTOP)
    wait_until(lambda: get_process_state(process.pid) == "T")
    os.kill(command_pid, signal.SIGCONT)
    process.stdin.close()
    assert process.wait(10) == 0


class InteractiveShell:
    """An interactive bash on a new pseudoterminal."""

    def __init__(self, jobfit):
        self.pid, self.pty_fd = pty.fork()
        if self.pid == 0:
            env = jobfit.env | {
                "PS1": "prompt> ",
                "TERM": "xterm",
                "SIGNAL_PRINTER": SIGNAL_PRINTER,
            }
            os.execve(jobfit.bin_directory / "bash", ["bash", "--norc", "--noediting"], env)
        self.read_until("prompt> ")

    def read_until(self, expected_text, input_text=""):
        os.write(self.pty_fd, input_text.encode())
        output = b""
        while expected_text.encode() not in output:
            assert select.select([self.pty_fd], [], [], 20)[0], output
            output += os.read(self.pty_fd, 4096)
        return output.decode()


def test_control_keys_and_job_control_work_on_terminal(jobfit):
    shell = InteractiveShell(jobfit)
    shell.read_until("ready", f'{JOBFIT} run -- {sys.executable} -c "$SIGNAL_PRINTER"\n')
    shell.read_until("2\r\n", "\x03")
    time.sleep(0.4)
    suspend_output = shell.read_until("prompt> ", "\x1a")
    assert "Stopped" in suspend_output
    assert "2\r\n" not in suspend_output
    shell.read_until("SIGNAL_PRINTER", "fg\n")
    time.sleep(0.4)
    summary = shell.read_until("prompt> ", "\x04")
    assert "\x1b[1mjobfit: python" in summary
    assert "Stopped" not in summary
    shell.read_until("status=0", "echo status=$?; exit\n")
    os.waitpid(shell.pid, 0)


@pytest.mark.parametrize(
    ("script", "expected_status"),
    [("exit 0", 0), ("exit 3", 3), ("exit 127", 127), ("kill -9 $$", -9), ("kill -TERM $$", -15)],
)
def test_exit_status_is_propagated(jobfit, script, expected_status):
    jobfit("run", "--", "sh", "-c", script, expected_status=expected_status)


def test_exec_and_usage_errors_give_conventional_exit_status(jobfit):
    assert "cannot run no-such" in jobfit("run", "--", "no-such", expected_status=127).stderr
    assert "Permission denied" in jobfit("run", "--", "./config.toml", expected_status=126).stderr
    assert "COMMAND" in jobfit("run", expected_status=2).stderr
    assert "--limt" in jobfit("run", "--limt", "1G", "--", "true", expected_status=2).stderr


@pytest.mark.parametrize("separator", [["--"], []])
def test_arguments_are_passed_unchanged(jobfit, separator):
    arguments = ["[a,b]", "", "--", "--json", "x", "run", "-q", "++", "--help", "a=b", "%%"]
    result = jobfit("run", *separator, "sh", "-c", 'for w; do echo "<$w>"; done', "sh", *arguments)
    assert result.stdout.split() == [f"<{argument}>" for argument in arguments]


def test_stdin_and_stdout_pass_through_without_colour(jobfit):
    result = jobfit("run", "--", "cat", input="some text\n")
    assert result.stdout == "some text\n"
    assert result.stderr.startswith("jobfit: cat needed")
    assert "\x1b" not in result.stderr
    assert max(map(len, result.stderr.splitlines())) <= 80


def test_signal_masks_descriptors_limits_and_environment_are_inherited(jobfit):
    def set_process_state():
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR2])
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 9)
        os.close(0)

    def capture_output(*command):
        options = {
            "env": jobfit.env,
            "preexec_fn": set_process_state,
            "close_fds": False,
            "text": True,
        }
        return subprocess.check_output(command, **options)

    for probe in (
        ["grep", "-E", "^(Sig(Blk|Ign)|Umask)", "/proc/self/status"],
        ["ls", "/proc/self/fd"],
        ["cat", "/proc/self/limits"],
        ["env"],
    ):
        assert capture_output(JOBFIT, "run", "-q", "--", *probe) == capture_output(*probe)


def test_pipe_reaches_eof_when_command_closes_it(jobfit):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    process = jobfit.start_process(
        "run", "-q", "--", "sh", "-c", "exec >&-; read _; exit 0", **pipes
    )
    assert select.select([process.stdout], [], [], 20)[0]
    assert process.stdout.read() == b""
    process.stdin.close()
    assert process.wait() == 0


def test_wrapper_exits_while_orphan_is_running(jobfit):
    orphan_pid = int(jobfit("run", "--", "sh", "-c", "sleep 600 >/dev/null 2>&1 & echo $!").stdout)
    assert get_process_state(orphan_pid) != "Z"
    os.kill(orphan_pid, signal.SIGKILL)


@pytest.mark.footprint
def test_wrapper_runs_in_16_mib_of_address_space(jobfit):
    def limit_address_space():
        resource.setrlimit(resource.RLIMIT_AS, (16 << 20, 16 << 20))

    result = jobfit("run", "--", "sleep", "0.4", preexec_fn=limit_address_space)
    assert result.stderr.startswith("jobfit: sleep needed")
    assert len(list(jobfit.store.glob("spool/*/*.json"))) == 1
