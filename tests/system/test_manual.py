import re
import subprocess

from support.program import ROOT


def test_command_reference_is_up_to_date(jobfit):
    generated = jobfit("manual", "markdown").stdout
    assert (ROOT / "docs/commands.md").read_text() == generated, "run: jobfit manual markdown"


def test_bash_completes_commands_options_and_choices(jobfit):
    script = jobfit("manual", "bash").stdout

    def get_completions(*words):
        call = 'COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _jobfit jobfit "${!#}"'
        call += "; echo ${COMPREPLY[*]}"
        command = ["bash", "-c", script + call, "bash", "jobfit", *words]
        return subprocess.check_output(command, text=True).split()

    assert get_completions("wh") == ["why"]
    assert get_completions("run", "--li") == ["--limit"]
    assert "waste" in get_completions("jobs", "file", "--sort", "")


def list_heading_anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_relative_links_in_docs_resolve():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", page.read_text()):
            target = page.parent / (path or page.name)
            assert target.exists(), f"{page.name} links to {path}"
            assert not anchor or anchor in list_heading_anchors(target), (
                f"{page.name} links to {path}#{anchor}"
            )
