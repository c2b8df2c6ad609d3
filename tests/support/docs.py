"""Extracts the shell examples from the docs."""

import re

from support.program import ROOT


def extract_shell_examples(page):
    """Return (preceding heading, code) for each `sh` block of the Markdown file `page`."""
    text = (ROOT / page).read_text()
    examples, heading = [], ""
    for match in re.finditer(r"^#+ ([^\n]*)|^```(\w*)\n(.*?)^```", text, re.MULTILINE | re.DOTALL):
        heading = match[1] or heading
        if match[2] == "sh":
            examples.append((heading, match[3]))
    return examples
