"""Draws the figures of docs/benchmarks.md that are against PyG, to docs/speed.svg."""

import re

from matplotlib import rc_context
from matplotlib.figure import Figure

from .harness import ROOT

# | name | work | against | times | ratio (lowest to highest) | and so on
_ROW = re.compile(
    r"^\| `[\w-]+` \| ([^|]+) \| (?:PyG|pyg-lib) \|[^|]+\| "
    r"\**([\d.]+)\**(?: \(([\d.]+) to ([\d.]+)\))?",
    re.MULTILINE,
)


def rows() -> list[tuple[str, str, str, str]]:
    """Each as its work, and its ratio with the lowest and the highest, if it has a range."""
    return _ROW.findall((ROOT / "docs/benchmarks.md").read_text().replace("`x`", "x"))


def draw() -> None:
    figures = rows()
    figure = Figure(figsize=(8, 0.8 + 0.28 * len(figures)), layout="constrained")
    axes = figure.subplots()
    for place, (_, *numbers) in enumerate(figures):
        ratio, low, high = (float(number or numbers[0]) for number in numbers)
        bar = axes.barh(place, ratio, xerr=[[ratio - low], [high - ratio]], color="#3b7dd8")
        axes.bar_label(bar, [f"{numbers[0]}x"], padding=4)
    axes.set_yticks(range(len(figures)), [work for work, *_ in figures])
    axes.invert_yaxis()
    axes.axvline(1, color="gray", linestyle=":")
    axes.margins(x=0.1, y=0.02)
    axes.set_xlabel("times as fast as PyG with pyg-lib")
    axes.spines[["top", "right"]].set_visible(False)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": ""}):
        figure.savefig(ROOT / "docs/speed.svg", metadata={"Date": None, "Creator": None})
