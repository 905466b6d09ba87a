"""What `hf-quasitree duplicates` finds: each row's group, or its match in another file."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from .arguments import as_min_score
from .copies import find_originals
from .index import Index
from .wording import shared_start

_SHOWN = 5
_SAMPLED = 2000
_WIDTH = 100


class Result(NamedTuple):
    types: dict[str, str]
    """The names and Arrow types of the columns to add."""
    cells: list[tuple[Any, ...]]
    """Each row's cells in those columns."""
    are_repeats: list[bool]
    """For each row, whether `--unique` leaves it out."""
    summary: list[str]


class Pair(NamedTuple):
    """A text and its nearest other one."""

    score: float
    first: str
    second: str


def find_repeats(
    texts: list[str],
    others: list[str] | None,
    *,
    model: str,
    reranker: str | None,
    language: str | None,
    min_score: float | None,
) -> Result:
    """The repeats among `texts`, or their matches in `others` if it is given. An unreadable row is an empty text.

    With no `min_score`, only copies count as repeats, while the groups and matches go by the index's default.
    """
    index = Index(model=model, reranker=reranker, language=language)
    threshold = as_min_score(min_score, has_reranker=bool(reranker))
    is_english = index._are_english(texts)
    if others is None:
        originals = find_originals(texts, english=is_english)
        are_copies = [original != row for row, original in enumerate(originals)]
        result = _groups(index, texts, [texts[original] for original in originals], threshold)
    else:
        index.add(others)
        index._check_language(texts)
        originals = find_originals(others + texts, english=is_english)[len(others) :]
        are_copies = [original < len(others) for original in originals]
        queries = [others[at] if at < len(others) else text for at, text in zip(originals, texts, strict=True)]
        result = _matches(index, queries, threshold)
    if min_score is not None or result.are_repeats == are_copies:
        return result
    headline, *details = result.summary
    advice = (
        f"--unique leaves out only the copies among them: {sum(are_copies):,}. "
        f"To leave out the others too, pass --min_score {threshold:g}."
    )
    return result._replace(are_repeats=are_copies, summary=[headline, advice, *details])


def _groups(index: Index, texts: list[str], originals: list[str], min_score: float) -> Result:
    """Each row's group, which is the number of that group's first row, from 1. A row with no duplicate has no score.

    The index is given each copy's original in its place, so a copy is always in its original's group.
    """
    index.add(originals)
    groups = [{int(row): score for row, score in group.items()} for group in index._scored_groups(min_score)]
    cells: list[tuple[Any, ...]] = [(row + 1, None) for row in range(len(texts))]
    for group in groups:
        first = min(group)
        for row, score in group.items():
            cells[row] = (first + 1, round(score, 4))
    are_repeats = [group != row for row, (group, _) in enumerate(cells, 1)]

    summary = [f"{sum(are_repeats):,} of {len(texts):,} rows repeat an earlier one, in {len(groups):,} groups."]
    for group in groups[:_SHOWN]:
        rows = list(group)[:_SHOWN]
        excerpts = _excerpts([index._boilerplate.strip(texts[row]) for row in rows])
        summary += ["", f"Group {min(group) + 1}, of {len(group):,} rows:"]
        summary += [f"  {group[row]:.2f}  {excerpt}" for row, excerpt in zip(rows, excerpts, strict=True)]
    summary += _around(_nearest_pairs(index, originals), min_score, index._boilerplate.strip)
    return Result({"group": "int64", "score": "float64"}, cells, are_repeats, summary)


def _nearest_pairs(index: Index, texts: list[str]) -> list[Pair]:
    """Each of a sample of the index's texts, with the nearest text that is no copy of it."""
    sample = list(dict.fromkeys(texts[:: len(texts) // _SAMPLED + 1]))
    pairs = []
    for text, hits in zip(sample, index.search(sample), strict=True):
        if nearest := next((hit for hit in hits if hit["score"] < 1), None):
            first, second = sorted((text, nearest["text"]))  # Two texts that find each other then make one pair.
            pairs.append(Pair(nearest["score"], first, second))
    return pairs


def _matches(index: Index, texts: list[str], min_score: float) -> Result:
    """Each row's match, which is the number of a row of the other file, from 1. A score is given even if too low."""
    cells: list[tuple[Any, ...]] = []
    pairs = []
    for text, hits in zip(texts, index.search(texts, 1), strict=True):
        if not hits:
            cells.append((None, None, None))
            continue
        (hit,) = hits
        score = round(hit["score"], 4)
        if hit["score"] >= min_score:
            cells.append((hit["id"] + 1, hit["text"], score))
        else:
            cells.append((None, None, score))
        pairs.append(Pair(hit["score"], text, hit["text"]))
    are_repeats = [match is not None for match, _, _ in cells]
    summary = [f"{sum(are_repeats):,} of {len(texts):,} rows have a match."]
    summary += _around(pairs, min_score, index._boilerplate.strip)
    return Result({"match": "int64", "match_text": "string", "score": "float64"}, cells, are_repeats, summary)


def _around(pairs: list[Pair], min_score: float, own_text: Callable[[str], str]) -> Iterator[str]:
    """The lines that show the pairs on each side of the threshold."""
    ranked = sorted(set(pairs), reverse=True)
    above = [pair for pair in ranked if pair.score >= min_score]
    below = [pair for pair in ranked if pair.score < min_score]
    sections = {
        f"Just above --min_score {min_score:g}. Raise it if these differ:": above[-_SHOWN:],
        "Just below. Lower it if these agree:": below[:_SHOWN],
    }
    for title, shown in sections.items():
        if shown:
            yield from ("", title)
        for pair in shown:
            first, second = _excerpts([own_text(pair.first), own_text(pair.second)])
            yield f"  {pair.score:.2f}  {first}"
            yield f"        {second}"


def _excerpts(texts: Sequence[str]) -> list[str]:
    """A line for each text. Long ones are shown from shortly before they differ from the first text."""
    lines = [" ".join(text.split()) for text in texts]
    if max(map(len, lines)) <= _WIDTH:
        return lines
    first = lines[0].lower()
    differences = [None if line.lower() == first else shared_start(first, line.lower()) for line in lines]
    earliest = min((place for place in differences if place is not None), default=0)
    return [_excerpt(line, place or earliest) for line, place in zip(lines, differences, strict=True)]


def _excerpt(line: str, difference: int) -> str:
    if difference > _WIDTH // 2:
        line = "..." + line[difference - _WIDTH // 4 :]
    return line if len(line) <= _WIDTH else line[: _WIDTH - 3] + "..."
