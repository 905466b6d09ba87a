"""What `hf-quasitree duplicates` finds: each row's group, or its match in another file."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

from .index import Index

_SHOWN, _SAMPLED, _WIDTH = 5, 2000, 100


class Result(NamedTuple):
    """For each row: the columns to add, and whether it repeats an earlier row or one of the other file."""

    types: dict[str, str]
    cells: list[tuple[Any, ...]]
    are_repeats: list[bool]
    summary: list[str]
    nearest: list[tuple[float, str, str]]
    """Some texts, each with its nearest other one."""


def find_repeats(
    texts: list[str],
    others: list[str] | None,
    *,
    model: str,
    reranker: str | None,
    language: str | None,
    min_score: float | None,
) -> Result:
    """Among `texts` themselves, or among `others` if there are any. A row that could not be read is an empty text."""
    index = Index(texts if others is None else others, model=model, reranker=reranker, language=language)
    min_score = index._min_score(min_score)
    result = _groups(index, texts, min_score) if others is None else _matches(index, texts, min_score)
    return result._replace(summary=[*result.summary, *_around(result.nearest, min_score)])


def _groups(index: Index, texts: list[str], min_score: float) -> Result:
    """A row's group is the number of that group's first row, from 1. A row with no duplicate has no score."""
    groups = [{int(row): score for row, score in group.items()} for group in index._scored_groups(min_score)]
    found = {row: (min(group) + 1, round(score, 4)) for group in groups for row, score in group.items()}
    cells = [found.get(row, (row + 1, None)) for row in range(len(texts))]
    summary = [f"{len(found) - len(groups):,} of {len(texts):,} rows repeat an earlier one, in {len(groups):,} groups."]
    for group in groups[:_SHOWN]:
        summary += ["", f"Group {min(group) + 1}, of {len(group):,} rows:"]
        summary += [f"  {group[row]:.2f}  {texts[row][:_WIDTH]}" for row in list(group)[:_SHOWN]]
    sample = list(dict.fromkeys(texts[:: len(texts) // _SAMPLED + 1]))
    hits = (
        (text, [hit for hit in own if hit["score"] < 1]) for text, own in zip(sample, index.search(sample), strict=True)
    )
    nearest = [(own[0]["score"], min(text, own[0]["text"]), max(text, own[0]["text"])) for text, own in hits if own]
    are_repeats = [group != row for row, (group, _) in enumerate(cells, 1)]
    return Result({"group": "int64", "score": "float64"}, cells, are_repeats, summary, nearest)


def _matches(index: Index, texts: list[str], min_score: float) -> Result:
    """A row's match is the number of a row of the other file, from 1. Its score is given even if it is too low."""
    index._check_language(texts)
    best: list[dict[str, Any]] = [own[0] if own else {"score": None} for own in index.search(texts, 1)]
    are_repeats = [(hit["score"] or 0) >= min_score for hit in best]
    cells = [
        (*((hit["id"] + 1, hit["text"]) if is_repeat else (None, None)), hit["score"] and round(hit["score"], 4))
        for hit, is_repeat in zip(best, are_repeats, strict=True)
    ]
    nearest = [(hit["score"], text, hit["text"]) for text, hit in zip(texts, best, strict=True) if hit["score"]]
    summary = [f"{sum(are_repeats):,} of {len(texts):,} rows have a match."]
    return Result({"match": "int64", "match_text": "string", "score": "float64"}, cells, are_repeats, summary, nearest)


def _around(nearest: list[tuple[float, str, str]], min_score: float) -> Iterator[str]:
    ranked = sorted(set(nearest), reverse=True)
    above, below = [pair for pair in ranked if pair[0] >= min_score], [pair for pair in ranked if pair[0] < min_score]
    titles = f"Just above --min_score {min_score:g}. Raise it if these differ:", "Just below. Lower it if these agree:"
    for title, pairs in zip(titles, (above[-_SHOWN:], below[:_SHOWN]), strict=True):
        yield from ("", title) if pairs else ()
        for score, first, second in pairs:
            yield from (f"  {score:.2f}  {first[:_WIDTH]}", f"        {second[:_WIDTH]}")
