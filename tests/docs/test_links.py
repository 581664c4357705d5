"""Checks the relative links in every page, and the references to pages from code and deployment files."""

import re

import pytest

from tests.support.doc_examples import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])


def list_anchors(path):
    headings = re.findall(r"^#+ (.+)$", path.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def is_valid_link(source_path, base_directory, link):
    name, _, anchor = link.partition("#")
    target_path = base_directory / name if name else source_path
    return target_path.exists() and (not anchor or anchor in list_anchors(target_path))


@pytest.mark.parametrize("page", PAGES, ids=lambda path: str(path.relative_to(ROOT)))
def test_relative_links_resolve(page):
    links = re.findall(r"\]\((?!https?://)([^)]+)\)", page.read_text("utf-8"))
    assert [link for link in links if not is_valid_link(page, page.parent, link)] == []


def test_references_from_code_resolve():
    references = [
        (path, link)
        for directory in ("benchmarks", "deploy", "stream_trtd", "tests")
        for path in (ROOT / directory).rglob("*")
        if path.suffix in (".py", ".toml", ".yaml", ".yml")
        for link in re.findall(r"docs/[\w/-]+\.md(?:#[\w-]+)?", path.read_text("utf-8"))
    ]
    assert references
    assert [(path, link) for path, link in references if not is_valid_link(path, ROOT, link)] == []
