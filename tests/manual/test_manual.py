"""The manual's generated tables are current, and its links lead somewhere."""

import re

from rig.figures.table import FIGURES
from rig.language.kinds import StepKinds
from tests.manual.tables import ROOT, pages, refreshed


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def anchors(page):
    """Gives the anchors that GitHub makes of the page's headings."""
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", it.lower()).replace(" ", "-") for it in headings}


def broken_links(page):
    broken = []
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    return broken


def test_the_generated_tables_are_current():
    stale = [page.name for page in pages() if refreshed(page.read_text()) != page.read_text()]
    assert not stale, "run: python -m tests.manual.tables"


def test_a_stale_table_is_replaced_and_the_text_around_it_is_kept():
    fresh = refreshed("before\n<!-- generated: figures -->\n| `gone` |\n<!-- end -->\nafter\n")
    assert fresh.startswith("before\n") and fresh.endswith("<!-- end -->\nafter\n")
    assert "| `mean_power` | W |" in fresh
    assert "gone" not in fresh


def test_every_figure_has_a_meaning():
    assert [key for key, figure in FIGURES.items() if not figure.meaning] == []


def test_every_step_of_ours_has_a_table_and_every_key_a_description():
    kinds, page = StepKinds(), (ROOT / "docs/steps.md").read_text()
    ours = [it.name for it in kinds.plugins() if it.package == "powerrig"]
    assert sorted(re.findall(r"generated: step (\w+)", page)) == sorted(ours)
    for key in ours:
        fields = kinds[key].settings.model_fields
        assert [name for name, field in fields.items() if not field.description] == [], key


def test_every_link_leads_to_a_file_and_a_heading():
    assert {str(page): links for page in pages() if (links := broken_links(page))} == {}


def test_a_missing_file_or_heading_is_noticed(tmp_path):
    (tmp_path / "other.md").write_text("## Was it reached?\n```sh\n# comment\n```\n")
    page = tmp_path / "page.md"
    page.write_text("[a](other.md#was-it-reached) [b](other.md#comment) [c](gone.md) [d](#none)")
    assert broken_links(page) == ["other.md#comment", "gone.md", "#none"]


def test_the_readme_leads_to_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [it.name for it in ROOT.glob("docs/*.md") if f"(docs/{it.name}" not in readme] == []
