"""What is written down about the product agrees with the product."""

import re
from pathlib import Path

from jetprov.engine.project.settings import KNOWN_VARIABLES
from jetprov.selftest.examination import EVERY_ASSUMPTION
from scripts.reference import page

ROOT = Path(__file__).parents[1]


def test_the_reference_page_is_up_to_date():
    assert (ROOT / "docs/reference.md").read_text() == page(), "run scripts/reference.py"


def test_every_variable_is_in_the_manual():
    documented = set(re.findall(r"jetson_\w+", (ROOT / "docs/provisioning.md").read_text()))
    assert set(KNOWN_VARIABLES) - documented == set()


def prose(page):
    return re.sub(r"(?ms)^```.*?^```$", "", page.read_text())


def anchors(page):
    """As GitHub makes them from the headings, each of which shows its links as their text."""
    headings = re.findall(r"(?m)^#+ (.*)", re.sub(r"\]\([^)]*\)", "", prose(page)))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken_links(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            yield f"{page.name} -> {path}#{anchor}"


def test_every_link_and_anchor_leads_somewhere():
    pages = [ROOT / "README.md", ROOT / "CHANGELOG.md", *ROOT.glob("docs/*.md")]
    assert [link for page in pages for link in broken_links(page)] == []


def test_a_missing_page_or_heading_is_a_broken_link(tmp_path):
    page = tmp_path / "a.md"
    page.write_text("# `A` b\n[1](#a-b) [2](a.md#a-b) [3](b.md) [4](#c)\n```sh\n# c\n```\n")
    assert list(broken_links(page)) == ["a.md -> b.md#", "a.md -> #c"]


def test_every_page_that_another_file_names_exists():
    folders = ("jetprov", "tests", "scripts", "benchmarks", "examples")
    files = [path for name in folders for path in (ROOT / name).rglob("*") if path.suffix != ".pyc"]
    texts = (path.read_text(errors="ignore") for path in files if path.is_file())
    named = {name for text in texts for name in re.findall(r"(?<![\w/])docs/[\w-]+\.md", text)}
    assert named
    assert [name for name in named if not (ROOT / name).exists()] == []


def test_the_readme_leads_to_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name}" not in readme] == []


def test_every_assumption_is_in_the_manual():
    section = (ROOT / "docs/evidence.md").read_text().partition("\n## selftest\n")[2]
    listed = re.findall(r"(?m)^\| `([\w-]+)` \|", section)
    assert listed == list(EVERY_ASSUMPTION)
