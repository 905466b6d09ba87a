"""An explanation as text for a terminal, as SVG, and as a page. All text from the user is escaped."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from html import escape
from itertools import accumulate
from unicodedata import east_asian_width

from ..data.corpora.sst import LABELS
from ..models.text_words import normalize, unescape
from .findings import Findings, Phrase, Word
from .writers import printable

_SENTIMENTS = dict(zip(LABELS["fine"], ("#ee8f7e", "#f9cdc0", "#ececec", "#c3def1", "#7db8e0"), strict=True))
_CLASSES = ("#c3def1", "#fbd9a5", "#c5e8c0", "#f9cdc0", "#dccdf0", "#f6f0a8", "#bfe8e6", "#ececec")
_MARGIN, _TOP, _LEVEL, _BOX = 16, 48, 50, 34
_MAX_INDENT = 24


def as_text(findings: Findings) -> str:
    lines = _tree_lines(findings) if findings.phrases else _pair_lines(findings)
    return "\n".join(map(printable, [_headline(findings), *lines]))


def as_svg(findings: Findings) -> str:
    shapes, width, height = _tree_shapes(findings) if findings.phrases else _pair_shapes(findings)
    width = max(width, _width(_headline(findings), 16) + 2 * _MARGIN)
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:.0f}" height="{height}" '
        f'viewBox="0 0 {width:.0f} {height}" font-family="sans-serif" text-anchor="middle" fill="#1a1a1a">\n'
        '<rect width="100%" height="100%" fill="white"/>\n'
        + "\n".join([_text(width / 2, 28, _headline(findings), 16), *shapes])
        + "\n</svg>\n"
    )


def as_page(findings: Findings) -> str:
    title = escape(printable(" | ".join(map(_spell, findings.texts))))
    return f'<!doctype html>\n<html>\n<meta charset="utf-8">\n<title>{title}</title>\n{as_svg(findings)}</html>\n'


def _headline(findings: Findings) -> str:
    return f"{findings.label} {_score(findings, findings.score)}"


def _score(findings: Findings, score: float) -> str:
    return f"{score:.0%}" if len(findings.label_names) > 1 else f"{score:.2f}"


def _spell(words: Sequence[Word]) -> str:
    texts = [unescape(word.text) for word in (words if len(words) <= 12 else [*words[:6], Word("..."), *words[-5:]])]
    return " ".join(texts)


def _phrase_text(findings: Findings, phrase: Phrase) -> str:
    return _spell(findings.texts[0][phrase.start : phrase.end])


def _tree_lines(findings: Findings) -> Iterator[str]:
    children: dict[int | None, list[int]] = {}
    for node, phrase in enumerate(findings.phrases):
        children.setdefault(phrase.parent, []).append(node)
    width = max(map(len, findings.label_names))
    stack = [(root, "", "") for root in reversed(children[None])]
    while stack:
        node, branch, trunk = stack.pop()
        phrase = findings.phrases[node]
        yield f"{phrase.label:>{width}} {_score(findings, phrase.score):>4}  {branch}{_phrase_text(findings, phrase)}"
        trunk = trunk[-3 * _MAX_INDENT :]
        for rank, child in enumerate(reversed(children.get(node, []))):
            stack.append((child, trunk + ("├─ " if rank else "└─ "), trunk + ("│  " if rank else "   ")))


def _pair_lines(findings: Findings) -> Iterator[str]:
    for words in findings.texts:
        yield ""
        yield f"{'match':<7}{'' if words[0].gate is None else 'gate   '}word"
        for word in words:
            yield f"{'=' * word.matched:<7}{'' if word.gate is None else f'{word.gate:<7.2f}'}{unescape(word.text)}"


def _width(text: str, size: int) -> float:
    return size * sum(1 if east_asian_width(character) in "WF" else 0.62 for character in text)


def _centres(widths: Sequence[float]) -> tuple[list[float], float]:
    """The middle of each column, and the picture's width."""
    edges = list(accumulate((width + 10 for width in widths), initial=_MARGIN))
    return [edge + width / 2 + 5 for edge, width in zip(edges, widths, strict=False)], edges[-1] + _MARGIN


def _text(x: float, y: float, text: str, size: int) -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" font-size="{size}">{escape(printable(text))}</text>'


def _line(x1: float, y1: float, x2: float, y2: float, *, dashed: bool = False) -> str:
    dashes = ' stroke-dasharray="2 3"' if dashed else ""
    return f'<line x1="{x1:.0f}" y1="{y1:.0f}" x2="{x2:.0f}" y2="{y2:.0f}" stroke="#8a8a8a"{dashes}/>'


def _box(x: float, y: float, width: float, colour: str, lines: tuple[str, str], tip: str) -> str:
    rectangle = f'<rect x="{x - width / 2:.0f}" y="{y}" width="{width:.0f}" height="{_BOX}" rx="6" fill="{colour}"/>'
    texts = _text(x, y + 15, lines[0], 12) + _text(x, y + 28, lines[1], 10)
    return f"<g><title>{escape(printable(tip))}</title>{rectangle}{texts}</g>"


def _tree_shapes(findings: Findings) -> tuple[list[str], float, int]:
    phrases, words = findings.phrases, [unescape(word.text) for word in findings.texts[0]]
    box = max(44, *(_width(phrase.label, 12) for phrase in phrases))
    columns, width = _centres([max(box, _width(word, 15)) for word in words])
    heights, xs = [0] * len(phrases), []
    below: list[list[float]] = [[] for _ in phrases]
    for node, phrase in enumerate(phrases):
        xs.append(sum(below[node]) / len(below[node]) if phrase.word is None else columns[phrase.word])
        if phrase.parent is not None:
            heights[phrase.parent] = max(heights[phrase.parent], heights[node] + 1)
            below[phrase.parent].append(xs[node])
    floor = _TOP + _LEVEL * max(heights)
    ys = [floor - _LEVEL * height for height in heights]
    edges, boxes = [], []
    for x, y, phrase in zip(xs, ys, phrases, strict=True):
        if phrase.parent is not None:
            edges.append(_line(x, y, xs[phrase.parent], ys[phrase.parent] + _BOX))
        if phrase.word is not None:
            edges += [
                _line(x, y + _BOX, x, floor + _BOX, dashed=True),
                _text(x, floor + _BOX + 20, words[phrase.word], 15),
            ]
        colour = _SENTIMENTS.get(phrase.label) or _CLASSES[findings.label_names.index(phrase.label) % len(_CLASSES)]
        boxes.append(
            _box(x, y, box, colour, (phrase.label, _score(findings, phrase.score)), _phrase_text(findings, phrase))
        )
    return edges + boxes, width, floor + _BOX + 36


def _pair_shapes(findings: Findings) -> tuple[list[str], float, int]:
    """The two texts one above the other. Lines join the words that they share, and darker boxes are more open gates."""
    rows = (_TOP, _TOP + 110)
    gates = [word.gate for words in findings.texts for word in words if word.gate is not None] or [0]
    low, spread = min(gates), max(gates) - min(gates) or 1
    boxes, edges, widest = [], [], 0.0
    places: dict[str, float] = {}
    for y, words in zip(rows, findings.texts, strict=True):
        widths = [max(56, _width(word.text, 12) + 12) for word in words]
        columns, width = _centres(widths)
        widest = max(widest, width)
        for x, size, word in zip(columns, widths, words, strict=True):
            colour = "#ececec" if word.gate is None else f"hsl(205,62%,{95 - 30 * (word.gate - low) / spread:.0f}%)"
            note = "" if word.gate is None else f"gate {word.gate:.2f}"
            boxes.append(
                _box(
                    x,
                    y,
                    size,
                    colour,
                    (unescape(word.text), note),
                    "in both texts" if word.matched else "in this text only",
                )
            )
            key = normalize(word.text, lower=True)
            if y == rows[0]:
                places.setdefault(key, x)
            elif key in places:
                edges.append(_line(places[key], rows[0] + _BOX, x, y))
    return edges + boxes, widest, rows[1] + _BOX + _MARGIN
