import re

import pytest


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Two guests run at a time. Tests that share a guest must run in the same xdist worker."""
    for item in items:
        site = item.callspec.params.get("site", "") if hasattr(item, "callspec") else ""
        has_dedicated_guest = item.path.stem in ("test_agent", "test_guides")
        group = item.name if has_dedicated_guest else f"{item.path.stem}{site}"
        item.add_marker(pytest.mark.xdist_group(re.sub(r"\W", "_", group)))
