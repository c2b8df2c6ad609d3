import shutil

import pytest
from support.guest import run_in_cluster
from support.program import ROOT, WORKLOADS


@pytest.fixture(scope="session")
def run_installed():
    """A function that runs `script` in a new cluster, with the tarball in `directory`, its $OUT."""

    def run_script(script, directory):
        for file in (*ROOT.glob("build/dist/jobfit-*.tar.gz"), WORKLOADS):
            shutil.copy(file, directory)
        return run_in_cluster(f"../cluster/{script}", directory, "--memory", "3072")

    return run_script
