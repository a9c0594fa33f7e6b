"""The README and the pages under docs/, as sections with their examples and links."""

import re
import textwrap
from dataclasses import dataclass
from pathlib import Path

from support import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
TUTORIALS = [page for page in PAGES if page.parent.name == "tutorials"]
PYTHON, SHELL, NO_PROGRAM = {"python", "py"}, {"sh"}, {"", "json", "text", "toml", "yaml"}

# An example that has one of these is only parsed. Every other is run.
NOT_RUN = {
    r"^\./dev ": "it builds the checkout, and runs the tests, the benchmarks or a shell",
    r"\bpip install ": "it needs a package index; tests/install has its own",
    r"\bpkg-config ": "it needs the tarball; tests/install compiles that example",
    r"^systemctl ": "it installs a service on the host",
    r"^docker ": "it needs Docker, and a registry",
    r"^kubectl ": "it needs Kubernetes",
    r"^# From examples/": "it is a part of an example, which has a test of its own",
    r'device="cuda", feature_cache': "it needs a GPU",
    r"--rdma |rdma://": "it needs an RDMA card, or a GPU too",
}

_FENCED = r"^(?P<indent> *)```(?P<language>\S*)\n(?P<code>(?s:.*?))^(?P=indent)```$"
_TOKEN = re.compile(rf"{_FENCED}|^#+ (?P<heading>.+)|\]\((?P<link>[^)]+)\)|`[^`\n]+`", re.MULTILINE)


@dataclass(frozen=True)
class Example:
    page: Path
    line: int
    language: str
    code: str

    @property
    def runs(self):
        held_back = any(re.search(pattern, self.code, re.MULTILINE) for pattern in NOT_RUN)
        return self.language in PYTHON | SHELL and not held_back

    def __str__(self):
        return f"{self.page.name}:{self.line}"


@dataclass(frozen=True)
class Section:
    """From one heading to the next, of any level."""

    page: Path
    anchor: str
    examples: list[Example]
    links: list[str]

    def __str__(self):
        return f"{self.page.name}#{self.anchor}"


def sections_of(page):
    text, sections = page.read_text(), []
    for token in _TOKEN.finditer(text):
        if heading := token["heading"]:
            anchor = re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")  # As on GitHub.
            sections.append(Section(page, anchor, [], []))
        elif token["link"]:
            sections[-1].links.append(token["link"])
        elif token["code"]:
            line = text.count("\n", 0, token.start("code")) + 1
            code = textwrap.dedent(token["code"])
            sections[-1].examples.append(Example(page, line, token["language"], code))
    return sections


SECTIONS = [section for page in PAGES for section in sections_of(page)]
EXAMPLES = [example for section in SECTIONS for example in section.examples]


def section(name):
    (found,) = (section for section in SECTIONS if str(section) == name)
    return found
