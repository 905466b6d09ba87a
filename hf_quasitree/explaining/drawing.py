"""An explanation as a picture of a page's width, with its words wrapped into lines. All users' text is escaped."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from html import escape
from typing import NamedTuple
from unicodedata import bidirectional, east_asian_width

from ..data.labels.sst import LABELS
from ..formats.writing import printable
from ..text.words import unescape
from .findings import Findings, Phrase
from .outline import headline, rivals, score_text, spell, spell_effect

WIDTH = 760
_MARGIN = 24
_GAP = 4
_WORD_HEIGHT = 30
_BAR_HEIGHT = 20
_ROOM = WIDTH - 2 * _MARGIN
_FOR = "#12a07a"
_AGAINST = "#9a55d6"
_INK = "#1b2330"
_SOFT = "#5d6878"
_SENTIMENTS = dict(zip(LABELS["fine"], ("#ee8f7e", "#f9cdc0", "#ececec", "#c3def1", "#7db8e0"), strict=True))
_CLASSES = ("#9cc7ee", "#fbd9a5", "#c5e8c0", "#f9cdc0", "#dccdf0", "#f6f0a8", "#bfe8e6")


class Slot(NamedTuple):
    """Where the item with this `number` stands in its line."""

    number: int
    x: float
    width: float


def as_svg(findings: Findings) -> str:
    page = _Page()
    page.write(headline(findings), size=22, colour=_INK, weight=700)
    others = rivals(findings)
    if others:
        page.write(others)
    if findings.learned_phrases:
        _draw_tree(page, findings)
    _draw_words(page, findings)
    _draw_strongest(page, findings)
    height = page.y + _MARGIN
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}" '
        f'style="max-width:100%;height:auto" font-family="Helvetica, Arial, sans-serif" fill="{_INK}">\n'
        '<rect width="100%" height="100%" fill="white"/>\n' + "\n".join(page.shapes) + "\n</svg>\n"
    )


def as_page(findings: Findings) -> str:
    title = " | ".join(spell(findings, 0, len(words), side) for side, words in enumerate(findings.texts))
    return (
        '<!doctype html>\n<html>\n<meta charset="utf-8">\n<meta name="viewport" content="width=device-width">\n'
        f"<title>{_escaped(title)}</title>\n{as_svg(findings)}</html>\n"
    )


class _Page:
    """Shapes from the top down. `y` is where the next row begins."""

    def __init__(self) -> None:
        self.shapes: list[str] = []
        self.y = _MARGIN - 8

    def write(self, text: str, *, size: int = 13, colour: str = _SOFT, weight: int = 400) -> None:
        """Write the text in a row of its own."""
        self.y += size + 8
        self.text(_MARGIN, -2, _clipped(text, size, _ROOM), size, f'fill="{colour}" font-weight="{weight}"')

    def section(self, title: str, caption: str) -> None:
        self.y += 18
        self.write(title, size=14, colour=_INK, weight=700)
        self.write(caption, size=12)
        self.y += 10

    def text(self, x: float, down: float, text: str, size: int, style: str = 'text-anchor="middle"') -> None:
        self.shapes.append(f'<text x="{x:.0f}" y="{self.y + down}" font-size="{size}" {style}>{_escaped(text)}</text>')

    def box(self, x: float, width: float, height: int, colour: str, *, opacity: float = 1, tip: str = "") -> None:
        self.shapes.append(
            f'<rect x="{x:.0f}" y="{self.y}" width="{width:.0f}" height="{height}" rx="4" fill="{colour}" '
            f'fill-opacity="{opacity:.2f}"><title>{_escaped(tip)}</title></rect>'
        )


def _draw_words(page: _Page, findings: Findings) -> None:
    caption = "Green words raise this score, and purple ones lower it."
    if len(findings.texts) == 2:
        caption += " Underlined words are in both texts."
    page.section("Each word", caption if findings.effects else "A lone word cannot be taken out and weighed.")
    largest = max((abs(effect.weight) for effect in findings.effects), default=0) or 1
    effects = {(one.side, place): one for one in findings.effects for place in range(one.start, one.end)}
    for side, words in enumerate(findings.texts):
        page.y += 14 * side
        texts = _word_texts(findings, side)
        has_gates = words[0].gate is not None
        for line in _lines(texts, 15, least=52 if has_gates else 24):
            for place, x, width in line:
                effect = effects.get((side, place))
                if effect:
                    tip = f"weight {effect.weight:+.2f}; without it {score_text(findings, effect.score_without)}"
                    opacity = 0.03 + 0.62 * abs(effect.weight) / largest
                    page.box(x, width, _WORD_HEIGHT, _FOR if effect.weight > 0 else _AGAINST, opacity=opacity, tip=tip)
                style = 'text-anchor="middle" pointer-events="none"'
                if words[place].matched:
                    style += ' text-decoration="underline"'
                page.text(x + width / 2, 20, texts[place], 15, style)
                gate = words[place].gate
                if gate is not None:
                    page.text(
                        x + width / 2, _WORD_HEIGHT + 11, f"gate {gate:.2f}", 10, f'text-anchor="middle" fill="{_SOFT}"'
                    )
            page.y += _WORD_HEIGHT + (20 if has_gates else 6)


def _draw_strongest(page: _Page, findings: Findings) -> None:
    if not findings.strongest:
        return
    page.section("What matters most", "Words and short phrases, by how far the answer moves when they are taken out.")
    largest = abs(findings.strongest[0].weight) or 1
    for effect in findings.strongest:
        page.text(_MARGIN + 280, 14, _clipped(spell_effect(findings, effect), 14, 280), 14, 'text-anchor="end"')
        length = 2 + 280 * abs(effect.weight) / largest
        page.box(_MARGIN + 292, length, _BAR_HEIGHT - 2, _FOR if effect.weight > 0 else _AGAINST, opacity=0.65)
        note = f"{score_text(findings, effect.score_without)} without it"
        page.text(_MARGIN + 300 + length, 13, note, 12, f'fill="{_SOFT}"')
        page.y += _BAR_HEIGHT + 6


def _draw_tree(page: _Page, findings: Findings) -> None:
    """Each phrase is a bar over its words, above the phrases that it holds. It goes on in the next line if they do."""
    page.section("Each phrase", "A bar has the label that the model gives to the words below it.")
    colours = _colours(findings)
    texts = _word_texts(findings, 0)
    names = [_clipped(name, 11, _ROOM / 2) for name in colours]
    for line in _lines(names, 11):
        for number, x, width in line:
            page.box(x, width, _BAR_HEIGHT, [*colours.values()][number])
            page.text(x + width / 2, 14, names[number], 11)
        page.y += _BAR_HEIGHT + _GAP
    for line in _lines(texts, 15, least=44):
        page.y += 12
        for level in _levels(findings.phrases, line[0].number, line[-1].number + 1):
            for phrase in level:
                slots = [slot for slot in line if phrase.start <= slot.number < phrase.end]
                left = min(slot.x for slot in slots)
                right = max(slot.x + slot.width for slot in slots)
                score = score_text(findings, phrase.score, fine=False)
                verdict = f"{phrase.label} {score}"
                tip = f"{verdict}: {spell(findings, phrase.start, phrase.end)}"
                page.box(left, right - left, _BAR_HEIGHT, colours[phrase.label], tip=tip)
                page.text((left + right) / 2, 14, verdict if _width(verdict, 11) < right - left else score, 11)
            page.y += _BAR_HEIGHT + 3
        for place, x, width in line:
            page.text(x + width / 2, 16, texts[place], 15)
        page.y += _WORD_HEIGHT - 6


def _levels(phrases: Sequence[Phrase], start: int, end: int) -> list[list[Phrase]]:
    """The phrases that begin or end among these words, and their sentences, in rows from the outermost down."""
    heights = [0] * len(phrases)
    levels: dict[int, list[Phrase]] = {}
    for node, phrase in enumerate(phrases):
        passes_over = phrase.start < start and end < phrase.end and phrase.parent is not None
        is_drawn = phrase.start < end and start < phrase.end and not passes_over
        if is_drawn:
            levels.setdefault(heights[node], []).append(phrase)
        if phrase.parent is not None:
            top = heights[node] + 1 if is_drawn else heights[node]
            heights[phrase.parent] = max(heights[phrase.parent], top)
    return [levels[height] for height in sorted(levels, reverse=True)]


def _colours(findings: Findings) -> dict[str, str]:
    """A colour for each label that some phrase has. Sentiments have their own; else the explained label is blue."""
    used = {phrase.label for phrase in findings.phrases}
    if used <= _SENTIMENTS.keys():
        return {name: colour for name, colour in _SENTIMENTS.items() if name in used}
    names = sorted(used, key=lambda name: (name != findings.label, name))
    return {name: _CLASSES[rank % len(_CLASSES)] for rank, name in enumerate(names)}


def _word_texts(findings: Findings, side: int) -> list[str]:
    return [_clipped(unescape(word.text), 15, _ROOM / 2) for word in findings.texts[side]]


def _lines(texts: Sequence[str], size: int, least: float = 0) -> Iterator[list[Slot]]:
    """Lay out the texts, as many to a line as fit. In a script that is written from the right, lines start there."""
    directions = (bidirectional(character) for text in texts for character in text)
    from_right = next((direction != "L" for direction in directions if direction in ("L", "R", "AL")), False)
    line: list[Slot] = []
    used = 0.0
    for number, text in enumerate(texts):
        width = max(least, _width(text, size) + 12)
        if line and used + width > _ROOM:
            yield line
            line = []
            used = 0.0
        x = WIDTH - _MARGIN - used - width if from_right else _MARGIN + used
        line.append(Slot(number, x, width))
        used += width + _GAP
    yield line


def _width(text: str, size: int) -> float:
    """The text's width in pixels. It is an estimate, since the font is the viewer's."""
    return size * sum(map(_letter_width, text))


def _letter_width(letter: str) -> float:
    if east_asian_width(letter) in "WF":
        return 1.1
    return 0.72 if letter.isupper() else 0.55


def _clipped(text: str, size: int, room: float) -> str:
    width = _width(text, size)
    return text if width <= room else f"{text[: int(len(text) * room / width) - 2]}…"


def _escaped(text: str) -> str:
    return escape(printable(text))
