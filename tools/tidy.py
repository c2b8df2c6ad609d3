"""Run clang-tidy on the given sources, in parallel, skipping those that passed unchanged before.

Nearly all of a check's time would go into parsing the standard headers. The build's precompiled
header is GCC's, so the same list of headers is compiled once more, for clang.
"""

import hashlib
import json
import os
import shlex
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CACHE_DIRECTORY = Path(os.environ["JOBFIT_ENV"]).parent / "tidy-passed"
PRECOMPILE_LOCK = threading.Lock()


def extract_clang_flags(command: str) -> list[str]:
    arguments = iter(shlex.split(command))
    flags = []
    for argument in arguments:
        if argument in ("-include", "-isystem"):
            value = next(arguments)
            flags += [argument, value] if argument == "-isystem" else []
        elif argument.startswith(("-I", "-D", "-std=", "--embed-dir=")):
            flags.append(argument)
    return flags


def ensure_precompiled_header(command: str) -> list[str]:
    """Build clang's copy of the precompiled header of `command`, and return flags to use it."""
    arguments = shlex.split(command)
    if "-include" not in arguments:
        return []
    lines = Path(arguments[arguments.index("-include") + 1]).read_text().splitlines()
    text = "".join(f"{line}\n" for line in lines if line.startswith("#include"))
    header = CACHE_DIRECTORY / f"{hashlib.sha256(text.encode()).hexdigest()}.hpp"
    precompiled_header = header.with_suffix(".pch")
    with PRECOMPILE_LOCK:
        if not precompiled_header.exists():
            header.write_text(text)
            flags = [flag for flag in extract_clang_flags(command) if not flag.startswith("-I")]
            options = ["-c", "-fpch-instantiate-templates", "-Xclang", "-fno-pch-timestamp"]
            subprocess.run(
                ["clang++", *flags, *options, header, "-o", precompiled_header], check=True
            )
    return ["-include-pch", str(precompiled_header)]


def compute_fingerprint(source: str, flags: list[str]) -> str:
    """Hash the .clang-tidy files, `source` and the project headers that `source` includes."""
    # The scan is fast because it skips the system directories and allows missing headers.
    include_flags = [flag for flag in flags if flag.startswith(("-I", "--embed-dir="))]
    scan_command = [
        "clang++",
        "--no-default-config",
        "-MM",
        "-MG",
        "-nostdinc",
        *include_flags,
        source,
    ]
    dependency_rule = subprocess.check_output(scan_command, text=True)
    config_files = [str(directory / ".clang-tidy") for directory in Path(source).parents]
    digest = hashlib.sha256()
    for name in [*config_files, *dependency_rule.replace("\\\n", " ").split()[1:]]:
        digest.update(Path(name).read_bytes() if Path(name).is_file() else b"")
    return digest.hexdigest()


def check_source(source: str, command: str) -> bool:
    flags = extract_clang_flags(command)
    passed_marker = CACHE_DIRECTORY / compute_fingerprint(source, flags)
    if passed_marker.exists():
        return True
    flags += ensure_precompiled_header(command)
    result = subprocess.run(
        ["clang-tidy", "--quiet", source, "--", *flags], capture_output=True, text=True, check=False
    )
    if result.returncode == 0:
        passed_marker.touch()
    else:
        print(result.stdout or result.stderr, flush=True)
    return result.returncode == 0


def main() -> int:
    CACHE_DIRECTORY.mkdir(exist_ok=True)
    database = json.loads((ROOT / "build/compile_commands.json").read_text())
    commands = {Path(entry["file"]).resolve(): entry["command"] for entry in database}
    worker_count = int(os.environ.get("JOBFIT_BUILD_JOBS", len(os.sched_getaffinity(0))))
    with ThreadPoolExecutor(worker_count) as pool:
        results = list(
            pool.map(lambda name: check_source(name, commands[ROOT / name]), sys.argv[1:])
        )
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
