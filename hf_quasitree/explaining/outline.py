"""An explanation in words: for a terminal, and the captions of its picture."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator
from shutil import get_terminal_size

from ..formats.writing import printable
from ..text.words import unescape
from .findings import Effect, Findings

_MAX_INDENT = 12
_BAR = 16
_RIVALS = 3
_LEAST_RIVAL = 0.02


def as_text(findings: Findings) -> str:
    parts = [
        [headline(findings), *filter(None, [rivals(findings)])],
        _tree_lines(findings) if findings.learned_phrases else _word_lines(findings),
        _strongest_lines(findings),
    ]
    width = max(get_terminal_size().columns, 60)
    blocks = ("\n".join(_wrapped(printable(line), width) for line in lines) for lines in parts)
    return "\n\n".join(filter(None, blocks))


def headline(findings: Findings) -> str:
    return f"{findings.label} {score_text(findings, findings.score)}"


def rivals(findings: Findings) -> str:
    """The other labels that have a chance."""
    ranked = sorted(zip(findings.scores, findings.label_names, strict=True), reverse=True)
    others = [f"{name} {score:.0%}" for score, name in ranked if name != findings.label and score >= _LEAST_RIVAL]
    return f"Others: {', '.join(others[:_RIVALS])}" if others else ""


def score_text(findings: Findings, score: float, *, fine: bool = True) -> str:
    """`fine` adds a digit near 0 and 1, where a whole percentage would hide what a word changes."""
    if len(findings.label_names) == 1:
        return f"{score:.2f}"
    is_extreme = not 0.01 < score < 0.99
    return f"{score:.1%}" if fine and is_extreme else f"{score:.0%}"


def spell(findings: Findings, start: int, end: int, side: int = 0) -> str:
    """The words from `start` to `end`, with the middle of a long phrase left out."""
    words = [unescape(word.text) for word in findings.texts[side][start:end]]
    return " ".join(words if len(words) <= 12 else [*words[:6], "...", *words[-5:]])


def spell_effect(findings: Findings, effect: Effect) -> str:
    words = spell(findings, effect.start, effect.end, effect.side)
    return f"{words} (text {effect.side + 1})" if len(findings.texts) == 2 else words


def _wrapped(line: str, width: int) -> str:
    return textwrap.fill(line, width, subsequent_indent=" " * (width // 2))


def _effect_columns(findings: Findings, effect: Effect) -> str:
    largest = max(abs(one.weight) for one in (*findings.effects, *findings.strongest)) or 1
    sign = "+" if effect.weight > 0 else "-"
    bar = sign * round(_BAR * abs(effect.weight) / largest)
    return f"{score_text(findings, effect.score_without):>10}  {effect.weight:>+6.2f} {bar:<{_BAR}}"


def _heading(title: str) -> str:
    return f"{'without it':>10}  {'weight':>6} {'':<{_BAR}}  {title}"


def _strongest_lines(findings: Findings) -> Iterator[str]:
    if findings.strongest:
        yield _heading("what matters most")
    for effect in findings.strongest:
        yield f"{_effect_columns(findings, effect)}  {spell_effect(findings, effect)}"


def _word_lines(findings: Findings) -> Iterator[str]:
    is_pair = len(findings.texts) == 2
    side = None
    for effect in findings.effects:
        word = findings.texts[effect.side][effect.start]
        if effect.side != side:
            if side is not None:
                yield ""
            side = effect.side
            gate_title = "" if word.gate is None else "gate  "
            yield _heading(f"{gate_title}text {side + 1} (=: in both)" if is_pair else "word")
        gate = "" if word.gate is None else f"{word.gate:<6.2f}"
        match = " =" if word.matched and effect.end == effect.start + 1 else ""
        yield f"{_effect_columns(findings, effect)}  {gate}{spell(findings, effect.start, effect.end, side)}{match}"


def _tree_lines(findings: Findings) -> Iterator[str]:
    children: dict[int | None, list[int]] = {}
    for node, phrase in enumerate(findings.phrases):
        children.setdefault(phrase.parent, []).append(node)
    width = max(map(len, findings.label_names))
    stack = [(root, "", "") for root in reversed(children[None])]
    while stack:
        node, branch, trunk = stack.pop()
        phrase = findings.phrases[node]
        verdict = f"{phrase.label:>{width}} {score_text(findings, phrase.score, fine=False):>4}"
        yield f"{verdict}  {branch}{spell(findings, phrase.start, phrase.end)}"
        trunk = trunk[-3 * _MAX_INDENT :]
        for rank, child in enumerate(reversed(children.get(node, []))):
            is_last_child = rank == 0
            if is_last_child:
                stack.append((child, f"{trunk}└─ ", f"{trunk}   "))
            else:
                stack.append((child, f"{trunk}├─ ", f"{trunk}│  "))
