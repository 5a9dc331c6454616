"""The manual's fenced blocks, links and anchors.

Every block with a language is an example, and is run. A page's `console` blocks are one
shell session, whose output is compared too. A comment on the line before a block changes that:

    <!-- not run: REASON -->    leaves it out
    <!-- file: NAME -->         also gives it, as that file, to the page's other examples. If the
                                session uses it, it is run only there
    <!-- recipe: NAME -->       leaves it to tests/recipes, which has the real tools and saves it as NAME
"""

import re
from dataclasses import dataclass
from pathlib import Path

from markdown_it import MarkdownIt

PROJECT = Path(__file__).resolve().parents[2]
MARKER = re.compile(r"<!-- (not run|file|recipe): (\S.*?) -->\s*")
GENERATED = re.compile(r"<!-- (generated: .+|end) -->\s*")
# Output, diagrams and synopses.
PROSE = ("", "text")


@dataclass
class Example:
    page: "Page"
    line: int
    section: str
    language: str
    code: str
    markers: dict

    def __str__(self):
        return f"{self.page}:{self.line}"

    def config(self):
        """The last TOML block before it in its section."""
        earlier = [
            other.code
            for other in self.page.section(self.section)
            if other.language == "toml" and other.line < self.line
        ]
        return earlier[-1] if earlier else None


class Page:
    def __init__(self, path):
        self.path = path
        self.anchors, self.links, self.examples, self.stray_markers = [], [], [], []
        tokens = MarkdownIt().enable("table").parse(path.read_text())
        for before, token, after in zip([None, *tokens], tokens, [*tokens[1:], None]):
            if token.type == "heading_open":
                self._add_anchor(after)
            elif token.type == "fence" and token.info not in PROSE:
                self._add_example(token, before)
            elif _is_stray_comment(token, after):
                self.stray_markers.append(token.content)
            for part in [token, *(token.children or [])]:
                self._add_links(part)

    def __str__(self):
        return f"{self.path.parent.name}/{self.path.name}"

    def session(self):
        return [it for it in self.examples if it.language == "console"]

    def section(self, anchor):
        return [example for example in self.examples if example.section == anchor]

    def files(self):
        return self._marked("file")

    def recipes(self):
        return self._marked("recipe")

    def _marked(self, kind):
        marked = [example for example in self.examples if kind in example.markers]
        return {example.markers[kind]: example.code for example in marked}

    def _add_anchor(self, heading):
        """As GitHub names it."""
        title = "".join(part.content for part in heading.children)
        anchor = stem = re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-")
        repeats = 0
        while anchor in self.anchors:
            repeats += 1
            anchor = f"{stem}-{repeats}"
        self.anchors.append(anchor)

    def _add_example(self, fence, before):
        section = self.anchors[-1] if self.anchors else ""
        line, markers = fence.map[0] + 1, _marker(before)
        example = Example(self, line, section, fence.info, fence.content, markers)
        self.examples.append(example)

    def _add_links(self, token):
        self.links += [
            token.attrs[key] for key in ("href", "src") if key in token.attrs
        ]
        if token.type.startswith("html_"):
            self.links += re.findall(r'(?:href|src)="([^"]*)"', token.content)

    def broken_links(self):
        def resolves(link):
            name, _, anchor = link.partition("#")
            target = self.path.parent / name if name else self.path
            return target.exists() and (not anchor or anchor in Page(target).anchors)

        relative = [link for link in self.links if not re.match(r"\w+:", link)]
        return [link for link in relative if not resolves(link)]


def _marker(token):
    found = token and token.type == "html_block" and MARKER.fullmatch(token.content)
    return {found[1]: found[2]} if found else {}


def _is_stray_comment(token, after):
    is_comment = token.type == "html_block" and token.content.startswith("<!--")
    if not is_comment or GENERATED.fullmatch(token.content):
        return False
    return not (_marker(token) and after and after.type == "fence")


PAGES = [
    Page(path)
    for path in sorted([*PROJECT.glob("*.md"), *PROJECT.glob("docs/**/*.md")])
]
GUIDES = [page for page in PAGES if page.path.parent.name == "guides"]


def example_at(place, language="sh"):
    """The first example of a guide's section, such as "pytorch.md#torchrun"."""
    name, anchor = place.split("#")
    section = Page(PROJECT / "docs/guides" / name).section(anchor)
    return next(it for it in section if it.language == language)
