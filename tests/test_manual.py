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
    documented = set(re.findall(r"jetson_\w+", (ROOT / "docs/variables.md").read_text()))
    assert set(KNOWN_VARIABLES) - documented == set()


def test_every_link_between_pages_leads_somewhere():
    for source in (ROOT / "README.md", *ROOT.glob("docs/*.md")):
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", source.read_text()):
            assert (source.parent / target).exists(), f"{source.name} -> {target}"


def test_the_readme_leads_to_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name}" not in readme] == []


def test_every_assumption_is_in_the_manual():
    listed = re.findall(r"(?m)^\| `([\w-]+)` \|", (ROOT / "docs/hardware.md").read_text())
    assert listed == list(EVERY_ASSUMPTION)
