"""Draws the README's chart."""

from html import escape
from pathlib import Path

LABELS, PANEL, ROW = 300, 260, 24


def write(path: Path, speeds: dict[str, dict[str, float]]) -> None:
    """`speeds` has texts a second by corpus, then by contender."""
    names = list(next(iter(speeds.values())))
    width, height = LABELS + PANEL * len(speeds), ROW * (len(names) + 2)
    parts = [f'<rect width="{width}" height="{height}" fill="white"/>']

    def text(x: float, row: int, words: str, anchor: str = "start") -> None:
        place = f'x="{x:.0f}" y="{ROW * (row + 1)}" text-anchor="{anchor}"'
        parts.append(f"<text {place}>{escape(words)}</text>")

    for row, name in enumerate(names, 1):
        text(LABELS - 10, row, name, "end")
    for index, (corpus, rates) in enumerate(speeds.items()):
        left = LABELS + PANEL * index
        text(left, 0, f"{corpus}: texts a second")
        for row, name in enumerate(names, 1):
            length = (PANEL - 60) * rates[name] / max(rates.values())
            colour = "#1a66c2" if name.startswith("ortune") else "#a8b0b8"
            bar = f'x="{left}" y="{ROW * row + 11}" width="{length:.0f}" height="17"'
            parts.append(f'<rect {bar} fill="{colour}"/>')
            text(left + length + 6, row, f"{rates[name]:.0f}")
    style = f'width="{width}" height="{height}" font-family="sans-serif" font-size="13"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {style}>'
    path.write_text("\n".join([opening, *parts, "</svg>\n"]))
