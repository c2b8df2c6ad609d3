"""Runs one Playwright spec file of web/tests in Chromium.

A browser test has two files. The pytest file populates a store, starts `run_server`, computes the
expected values, and calls `run_browser_spec("NAME", directory, url=server.url, expected=...)`.
`web/tests/NAME.spec.ts` imports `test`, `expect` and `getFixtures` from `./harness`, and reads
those keyword arguments with `getFixtures<{ url: string; expected: ... }>()`.

The browser's time zone differs from the server's. A test fails on a dialog or a console error.
"""

import json
import os
import shutil
import subprocess

import pytest
from support.program import ROOT

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
PLAYWRIGHT = ROOT / "web/node_modules/.bin/playwright"

requires_chromium = pytest.mark.skipif(
    not CHROMIUM, reason="the browser tests need chromium on PATH"
)


def run_browser_spec(spec_name, directory, **fixtures):
    """Assert that web/tests/`spec_name`.spec.ts passes. `fixtures` must be JSON-serializable."""
    fixtures_path = directory / f"{spec_name}-fixtures.json"
    fixtures_path.write_text(
        json.dumps({"chromium": CHROMIUM, "directory": str(directory), **fixtures})
    )
    result = subprocess.run(
        [PLAYWRIGHT, "test", "--config", ROOT / "web/tests", f"/{spec_name}.spec.ts"],
        env=os.environ | {"JOBFIT_FIXTURES": str(fixtures_path)},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )
    assert result.returncode == 0, result.stdout
