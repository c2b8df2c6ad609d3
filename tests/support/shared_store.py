"""A shared store, accessed by real processes under UIDs that have no passwd entry."""

import contextlib
import os
import tempfile
from pathlib import Path

import pytest
from support.accounting import run_query, write_dump
from support.program import Jobfit

OWNER, ANN, BOB = 61000, 61001, 61002
NO_STORE_ENV = {"JOBFIT_STORE": os.devnull}


def make_credentials(uid):
    return {"user": uid, "group": 61999, "extra_groups": [], "umask": 0o002}  # All share one GID.


class Site:
    def __init__(self, directory):
        directory.chmod(0o755)
        self.jobfit = Jobfit(directory)
        self.jobfit.env["TMPDIR"] = tempfile.gettempdir()
        self.store = self.jobfit.store

    def __call__(self, uid, *arguments, **options):
        return self.jobfit(*arguments, **make_credentials(uid), **options)

    def run_json(self, uid, *arguments, **options):
        return self.jobfit.run_json(*arguments, **make_credentials(uid), **options)

    def try_shell_command(self, uid, script):
        """Return whether the shell code `script` succeeds when run as `uid`."""
        return (
            self(
                uid, "run", "--", "sh", "-c", script, expected_status=None, env=NO_STORE_ENV
            ).returncode
            == 0
        )

    def ingest_jobs(self, *jobs):
        dump = write_dump(self.jobfit.directory / "dump", *jobs)
        dump.chmod(0o644)
        return self(OWNER, "ingest", dump)

    def list_job_ids(self, uid):
        return sorted(
            row[0]
            for row in run_query(self.jobfit, "SELECT job_id FROM jobs", **make_credentials(uid))
        )


@contextlib.contextmanager
def create_shared_site():
    """Yield a Site whose empty store OWNER has shared."""
    if os.geteuid() != 0:
        pytest.skip("switching between UIDs requires root")
    with tempfile.TemporaryDirectory() as directory:
        site = Site(Path(directory))
        try:
            site(ANN, "--version")
        except PermissionError:
            pytest.skip("the build directory is not accessible to other users")
        site.jobfit("store", "share", "--owner", OWNER)
        yield site
