"""Relative links, anchors and the documentation paths that source files name."""

import functools
import re

import pytest

from support.manual import PAGES, PARSER, ROOT, get_page_id


@functools.cache
def list_anchors(page):
    """Return the anchors that GitHub derives from the headings of `page`."""
    tokens = PARSER.parse(page.read_text("utf-8"))
    titles = [
        "".join(child.content for child in tokens[index + 1].children)
        for index, token in enumerate(tokens)
        if token.type == "heading_open"
    ]
    return [re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles]


def list_relative_links(page):
    html = PARSER.render(page.read_text("utf-8"))
    links = re.findall(r'<(?:a href|img src)="([^"]*)"', html)
    return [link for link in links if not re.match(r"\w+:", link)]


def is_resolvable(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in list_anchors(target.resolve()))


@pytest.mark.parametrize("page", PAGES, ids=get_page_id)
def test_relative_links_resolve(page):
    assert [link for link in list_relative_links(page) if not is_resolvable(page, link)] == []


def test_is_resolvable_missing_file_or_anchor_is_false(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("# A `b`, c\n[1](#a-b-c) [2](#a) [3](other.md) [4](https://x.invalid)")
    actual = [is_resolvable(page, link) for link in list_relative_links(page)]
    assert actual == [True, False, False]


def test_source_files_name_existing_pages():
    named_paths = {
        named_path
        for directory in ("bench", "plugins", "benchmarks", "suites", "examples")
        for path in (ROOT / directory).rglob("*")
        if path.suffix in (".py", ".yaml", ".jinja")
        for named_path in re.findall(r"\bdocs/[\w/-]+\.md", path.read_text("utf-8"))
    }
    assert named_paths
    assert [path for path in named_paths if not (ROOT / path).exists()] == []
