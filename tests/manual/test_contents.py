"""The manual is complete, and keeps its shape."""

import re

import pytest
from pages import GUIDES, PAGES, PROJECT, Page


def read(name):
    return (PROJECT / name).read_text()


def test_guides_stay_under_9000_words():
    assert sum(len(page.path.read_text().split()) for page in GUIDES) < 9000


@pytest.mark.parametrize("guide", GUIDES, ids=str)
def test_guide_shows_output_before_any_table_or_list(guide):
    opening = re.split(r"(?m)^(?:\||- |1\. )", guide.path.read_text())[0]
    assert "```console" in opening or "```text" in opening


def test_readme_links_to_every_page():
    links = Page(PROJECT / "README.md").links
    linked = {PROJECT / link for link in [*links, "README.md"]}
    assert [str(page) for page in PAGES if page.path not in linked] == []


def test_every_variable_is_in_the_reference():
    sources = [
        *PROJECT.glob("src/**/*.rs"),
        *PROJECT.glob("bindings/python/gpudibs/*.py"),
    ]
    code = "".join(it.read_text() for it in sources if "ffi" not in it.parts)
    names = set(re.findall(r'"(GPUDIBS_[A-Z_]+)', code))
    assert "GPUDIBS_DIR" in names
    page = read("docs/reference/variables.md")
    assert [name for name in names if f"`{name}" not in page] == []


def test_every_setting_is_in_the_reference():
    lists = re.findall(r"(?s)KEYS: &\[&str\] = (.*?);", read("src/config/mistakes.rs"))
    names = set(re.findall(r'"([a-z-]+)"', "".join(lists)))
    assert {"order", "lend-limit"} <= names
    settings = re.findall(r"(?m)^\| (.*?) \|", read("docs/reference/config.md"))
    assert names <= set(re.findall(r"[a-z-]+", " ".join(settings)))


def test_rust_guide_shows_its_example():
    assert read("examples/lease.rs") in read("docs/guides/rust.md")
