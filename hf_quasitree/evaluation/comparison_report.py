"""A `Comparison` in words, for a terminal and as a part of a page."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ..formats.pages import render_part
from ..formats.writing import printable
from ..text.markup import shortened
from .comparison import BROKEN, CHANGED, FIXED, Change, Comparison, Difference

_CLASSES_IN_A_TERMINAL = 10
_ROWS_IN_A_TERMINAL = 3
_ROWS_ON_A_PAGE = 100
"""Like the one above, this is for each class."""
_LIST_WIDTH = 200
_VERDICTS = {
    "clearly better": "The new model is better, by more than luck.",
    "clearly worse": "The old model is better, by more than luck.",
    "too close to call": "The two models are too close to call.",
}


def describe_comparison(comparison: Comparison) -> str:
    """The summary comes last, where it stays in view."""
    outcomes = (BROKEN, FIXED) if comparison.differences else (CHANGED,)
    parts = [*(_listing(comparison, outcome) for outcome in outcomes), _summary(comparison)]
    return "\n\n".join(filter(None, ("\n".join(map(printable, lines)) for lines in parts)))


def render_comparison(comparison: Comparison, new_name: str, old_name: str, source: str) -> str:
    return render_part(
        "evaluation/comparison.html",
        comparison=comparison,
        new_name=new_name,
        old_name=old_name,
        source=source,
        summary=list(_summary(comparison)),
        most_rows=_ROWS_ON_A_PAGE,
    )


def _listing(comparison: Comparison, outcome: str) -> Iterator[str]:
    by_class = list(comparison.by_class(outcome).items())
    if by_class:
        yield f"{outcome.capitalize()}, by class:"
    for name, changes in by_class[:_CLASSES_IN_A_TERMINAL]:
        yield f"{len(changes):>6,}  {name}"
        yield from (_line(change, name) for change in changes[:_ROWS_IN_A_TERMINAL])
    if others := by_class[_CLASSES_IN_A_TERMINAL:]:
        rows = sum(len(changes) for _, changes in others)
        yield f"{rows:>6,}  in {len(others):,} more class(es). --report and --json list them."


def _line(change: Change, listed_under: str) -> str:
    """An answer that is just the class above it goes without saying."""
    answers = {"was": change.old, "now": change.new}
    said = [f"{when} {', '.join(own) or 'nothing'}" for when, own in answers.items() if own != [listed_under]]
    return f"{'':10}{' | '.join(map(shortened, change.texts))}  ({shortened('; '.join(said), _LIST_WIDTH)})"


def _summary(comparison: Comparison) -> Iterator[str]:
    for whose, names in (("new", comparison.only_new), ("old", comparison.only_old)):
        if names:
            yield f"Only the {whose} model has {shortened(', '.join(names), _LIST_WIDTH)}."
    changed = f"{len(comparison.changes):,} of {comparison.rows:,} answers changed"
    if not comparison.differences:
        yield f"{changed}. It takes a file with labels to tell which model is better."
        return
    yield f"{changed}: {comparison.count(FIXED):,} fixed and {comparison.count(BROKEN):,} broken."
    if comparison.only_new or comparison.only_old:
        fixed, broken = map(comparison.count_in_shared_classes, (FIXED, BROKEN))
        yield f"In the classes that both models have: {fixed:,} fixed and {broken:,} broken."
    yield from _verdicts(comparison.differences)


def _verdicts(differences: Sequence[Difference]) -> Iterator[str]:
    for prefix, found in zip(("", "intent_"), differences, strict=False):
        figures = f"{found.new:.4f} against {found.old:.4f}, or {found.lead:+.4f} ± {found.margin:.4f}"
        yield f"By {prefix}{found.metric}: {figures}. {_VERDICTS[found.verdict]}"
