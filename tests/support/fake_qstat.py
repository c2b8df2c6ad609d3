"""Prints the records of a captured `qstat -f`. Usage: fake_qstat.py CAPTURE [OPTION]... [ID]..."""

import re
import sys
from pathlib import Path

UNKNOWN_JOB_STATUS = 153

capture, *arguments = sys.argv[1:]
records = {
    record.split()[2].split(".")[0]: record
    for record in re.split(r"(?m)^(?=Job Id: )", Path(capture).read_text())[1:]
}
exit_status = 0
for argument in (argument for argument in arguments if not argument.startswith("-")):
    job_id = argument.removesuffix(".node1")
    is_array = job_id.endswith("[]")
    matches = [
        key for key in records if (key.startswith(job_id[:-1]) if is_array else key == job_id)
    ]
    print("".join(records[key] for key in matches), end="")
    if not matches:
        print(f"qstat: Unknown Job Id {argument}", file=sys.stderr)
        exit_status = UNKNOWN_JOB_STATUS
sys.exit(exit_status)
