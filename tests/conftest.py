import os

import pytest
from support.fake_node import FakeNode
from support.program import SHARED_DIRECTORY, Jobfit

# These depend on the host, not on what CI installs.
HOST_SKIP_REASONS = (
    "../shared",
    "RLIMIT_NPROC",
    "the build directory is not accessible",
    "user namespaces",
    "starved the sampler",
)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """With CI=true, a test that is skipped for a missing program or privilege fails."""
    report = yield
    if report.skipped and os.environ.get("CI") == "true":
        reason = report.longrepr[2]
        if not any(text in reason for text in HOST_SKIP_REASONS):
            report.outcome = "failed"
            report.longrepr = f"CI=true allows no skip. {reason}"
    return report


@pytest.fixture
def jobfit(tmp_path):
    """The built program, with a temporary home directory and store, and no scheduler on PATH."""
    return Jobfit(tmp_path)


@pytest.fixture(scope="session")
def shared_directory():
    """The directory of external samples and traces. Skips the test if ../shared is missing."""
    if not os.access(SHARED_DIRECTORY / "corpus", os.R_OK):
        pytest.skip("../shared, which holds the external samples and traces, is missing")
    return SHARED_DIRECTORY


@pytest.fixture
def node(jobfit):
    node = FakeNode(jobfit.directory)
    jobfit.install_fake_command("squeue", node.squeue_script)
    yield node
    node.close()
