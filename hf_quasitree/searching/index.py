"""Texts by id, to search and to group."""

from __future__ import annotations

import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from threading import Lock, RLock
from typing import Any, NamedTuple

import numpy as np
from tqdm.auto import tqdm

from ..data.languages import has_latin_letters
from ..serving.loading import load
from ..text.words import is_blank, normalize
from .arguments import Id, as_ids, as_min_score, as_texts, other_language
from .boilerplate import Boilerplate
from .grouping import Leader, Neighbour, find_leaders
from .model_files import ModelFiles
from .reranker import SHORTLIST, Reranker
from .retriever import Described, Retriever
from .saved_index import Contents, read_index, write_index
from .wording import are_opposites

logger = logging.getLogger(__name__)

_BATCH = 256
_PROGRESS_BAR: dict[str, Any] = {"unit_scale": _BATCH, "unit": " texts", "delay": 2, "leave": False, "disable": None}
_SPARE = 11
"""How many more nodes are fetched than asked for, since scoring them in full changes their order."""
_BELOW_A_COPY = 0.9999
"""The highest score of two texts that are not copies."""
_OPPOSITES_FACTOR = 0.6
"""What is left of the score of two texts when one negates or reverses the other."""
_FEW_TEXTS = 32
"""Up to this size, an index looks for boilerplate at every change. Beyond it, once half of its texts have changed."""


class Node(NamedTuple):
    """Texts that differ at most in case and spacing."""

    key: str
    texts: dict[Id, str]
    own_text: str
    """What is compared: the text without boilerplate."""

    @property
    def text(self) -> str:
        return next(iter(self.texts.values()))


class Hit(NamedTuple):
    """A node that a query found."""

    number: int
    own_text: str
    score: float


class Index:
    """Finds texts that say the same, by meaning and by shared words. Threads may search while others add and remove.

    A score is 1 for a copy, whatever its case and spacing, and about 0 for an unrelated text. It is lowered where one
    text negates or reverses the other. A form or a footer that many of the texts share counts for nothing. A blank text
    is kept, but matches nothing.

    Args:
        texts: A list, a pandas Series or any other iterable of strings, or a mapping from ids to texts.
        ids: A string or a whole number for each. By default they are a mapping's keys, or else numbered from 0.
        model: "base", or the folder or repo of a base of your own.
        reranker: The folder or repo of `hf-quasitree train reranker`. A score is then the chance of being a duplicate.
        language: The texts' language, as in "en". By default it is detected. A base for English alone refuses others.
    """

    def __init__(
        self,
        texts: Iterable[str] | Mapping[Any, str] = (),
        ids: Iterable[Id] | None = None,
        model: str | Path = "base",
        reranker: str | Path | None = None,
        *,
        language: str | None = None,
    ) -> None:
        self._language = language
        self._model_files = ModelFiles(model)
        self._retriever = Retriever(load(self._model_files.source, truncation=True))
        is_multilingual = self._retriever.model._vocabulary.rules.is_multilingual
        self._knows_english = (
            self._model_files.read_json("tokenizer_config.json")["language"] == "en" or is_multilingual
        )
        self._knows_only_english = self._knows_english and not is_multilingual
        self._reranker = Reranker(reranker) if reranker else None
        self._nodes: dict[int, Node] = {}  # By the numbers under which the retriever knows them.
        self._by_key: dict[str, int] = {}
        self._by_id: dict[Id, int] = {}
        self._blanks: dict[Id, str] = {}
        self._free: list[int] = []  # The numbers of removed nodes, which new nodes take from the end.
        self._next_id = 0
        self._boilerplate = Boilerplate()
        self._changes = 0  # The texts that were added or removed since the boilerplate was last looked for.
        self._writing = RLock()  # A writer holds this lock throughout.
        self._using = Lock()  # Writers and searches hold this one for a batch at a time, and so take turns.
        self.add(texts, ids)

    def __len__(self) -> int:
        return len(self._by_id) + len(self._blanks)

    def add(self, texts: Iterable[str] | Mapping[Any, str], ids: Iterable[Id] | None = None) -> list[Id]:
        """Returns their ids, which by default are a mapping's keys, or go on from the highest so far.

        If any is refused, none is added.
        """
        if ids is None and isinstance(texts, Mapping):
            ids = texts.keys()
        texts = as_texts(texts)
        with self._writing:
            if ids is None:
                new_ids: list[Id] = list(range(self._next_id, self._next_id + len(texts)))
            else:
                new_ids = self._checked_ids(ids, len(texts))
            self._check_language(texts)
            keys = list(map(_key, texts))
            self._update_boilerplate(added=list(self._new_texts(keys, texts).values()))
            new_nodes = self._store(texts, keys, new_ids)
            self._link(self._retriever, new_nodes)
        return new_ids

    def remove(self, ids: Iterable[Id]) -> None:
        """If any is unknown, none is removed."""
        with self._writing:
            ids = list(dict.fromkeys(as_ids(ids)))
            if unknown := [one for one in ids if not self._has_id(one)]:
                raise KeyError(f"The index has no text with the id {unknown[0]!r}, so nothing was removed.")
            with self._using:
                emptied = self._forget(ids)
                self._retriever.remove(np.array(emptied, np.int64))
                self._free += emptied
            self._update_boilerplate(removed=len(emptied))

    def search(self, queries: Iterable[str], k: int = 5) -> list[list[dict[str, Any]]]:
        """For each query, up to `k` of `{"id", "text", "score"}`, the best first."""
        if not (isinstance(k, int) and k > 0):
            raise ValueError(f"k is {k!r}; it must be a whole number from 1.")
        queries = as_texts(queries)
        expects_english = self._knows_only_english and not self._language
        if expects_english and not all(map(has_latin_letters, queries)):
            logger.warning("A query is not in English, which is the language of the index's model.")
        starts: Iterable[int] = [0]
        if len(queries) > _BATCH:  # A single batch is spared the time that it takes to make a progress bar.
            starts = tqdm(range(0, len(queries), _BATCH), "Searching", **_PROGRESS_BAR)
        found = []
        for start in starts:
            batch = queries[start : start + _BATCH]
            filled = [query for query in batch if not is_blank(query)]
            answers = iter(self._search_batch(filled, k) if filled else ())
            found += [[] if is_blank(query) else next(answers) for query in batch]
        return found

    def groups(self, min_score: float | None = None) -> list[list[Id]]:
        """Lists of two or more ids, the largest first. A group's first text has `min_score` with all its others.

        The default is 0.8, or 0.5 with a reranker. Writers wait until it ends.
        """
        return [list(group) for group in self._scored_groups(min_score)]

    def save(self, folder: str | Path) -> None:
        """Whole or not at all, with a copy of its models, so that it never depends on where they came from."""
        reranker = self._reranker.files if self._reranker else None
        with self._writing:
            contents = Contents(
                language=self._language,
                next_id=self._next_id,
                boilerplate=sorted(self._boilerplate.passages),
                changes=self._changes,
                rows=[(one, text, number) for number, node in self._nodes.items() for one, text in node.texts.items()],
                blanks=list(self._blanks.items()),
            )
            with self._using:
                graph = self._retriever.graph.save() or b""
            write_index(Path(folder), contents, graph, self._model_files, reranker)

    @classmethod
    def load(cls, folder: str | Path) -> Index:
        """What `save` wrote."""
        saved = read_index(Path(folder))
        index = cls(model=saved.model, reranker=saved.reranker, language=saved.contents.language)
        index._restore(saved.contents, saved.graph)
        return index

    def _restore(self, saved: Contents, graph: bytes | None) -> None:
        """Describes the saved texts again, under the numbers by which the graph knows them."""
        ids = [one for one, _, _ in saved.rows]
        texts = [text for _, text, _ in saved.rows]
        numbers = list(dict.fromkeys(number for _, _, number in saved.rows))
        unused = sorted(set(range(max(numbers, default=0))) - set(numbers))
        self._free = unused + numbers[::-1]  # `_store` takes from the end, so each node gets its saved number.
        self._boilerplate = Boilerplate(frozenset(saved.boilerplate))
        nodes = self._store(texts, list(map(_key, texts)), ids)
        self._blanks = dict(saved.blanks)
        self._next_id = saved.next_id
        self._changes = saved.changes
        if graph is None or not self._retriever.restore(graph, nodes):
            self._link(self._retriever, nodes)

    def _check_language(self, texts: Sequence[str]) -> None:
        if self._knows_only_english and (found := other_language(texts, self._language)):
            raise ValueError(
                f"The texts are in the language {found!r}, and the model is for English. Use the packaged base, "
                "which reads many languages. If they are English, give en as the language."
            )

    def _are_english(self, texts: Sequence[str]) -> bool:
        """Whether rules for English spelling and word order suit these texts."""
        return self._knows_english and not other_language(texts, self._language)

    def _has_id(self, one: Id) -> bool:
        return one in self._by_id or one in self._blanks

    def _checked_ids(self, given: Iterable[Id], wanted: int) -> list[Id]:
        ids = as_ids(given)
        if len(ids) != wanted:
            raise ValueError(f"There are {wanted:,} texts and {len(ids):,} ids. Give one id for each.")
        if taken := [one for one, times in Counter(ids).items() if times > 1 or self._has_id(one)]:
            raise ValueError(f"The id {taken[0]!r} is used twice. Give each text its own, or remove the old one first.")
        return ids

    def _new_texts(self, keys: Sequence[str], texts: Sequence[str]) -> dict[str, str]:
        """A text for each key that the index lacks."""
        new: dict[str, str] = {}
        for key, text in zip(keys, texts, strict=True):
            if key and key not in self._by_key:
                new.setdefault(key, text)
        return new

    def _update_boilerplate(self, added: Sequence[str] = (), removed: int = 0) -> None:
        """Looks for boilerplate again when that is due. If it has changed, all the nodes are described anew."""
        self._changes += len(added) + removed
        if len(self._nodes) > max(_FEW_TEXTS, 2 * self._changes):
            return
        self._changes = 0
        boilerplate = Boilerplate.of([*(node.text for node in self._nodes.values()), *added])
        if boilerplate == self._boilerplate:
            return
        nodes = {number: node._replace(own_text=boilerplate.strip(node.text)) for number, node in self._nodes.items()}
        numbers = np.fromiter(nodes, np.int64)
        retriever = Retriever(self._retriever.model)
        retriever.store(numbers, retriever.describe([node.own_text for node in nodes.values()]))
        self._link(retriever, numbers)
        with self._using:
            self._boilerplate = boilerplate
            self._nodes = nodes
            self._retriever = retriever

    def _store(self, texts: Sequence[str], keys: Sequence[str], ids: Sequence[Id]) -> np.ndarray:
        """Keeps the texts, and returns the numbers of the new nodes, which are still to be linked."""
        new = [Node(key, {}, self._boilerplate.strip(text)) for key, text in self._new_texts(keys, texts).items()]
        described = self._retriever.describe([node.own_text for node in new])
        with self._using:
            for node in new:
                number = self._free.pop() if self._free else len(self._nodes)
                self._by_key[node.key] = number
                self._nodes[number] = node
            for one, key, text in zip(ids, keys, texts, strict=True):
                if key:
                    self._by_id[one] = self._by_key[key]
                    self._nodes[self._by_key[key]].texts[one] = text
                else:
                    self._blanks[one] = text
            self._next_id = max([self._next_id, *(one + 1 for one in ids if isinstance(one, int))])
            numbers = np.array([self._by_key[node.key] for node in new], np.int64)
            self._retriever.store(numbers, described)
        return numbers

    def _forget(self, ids: Sequence[Id]) -> list[int]:
        """Drops the texts, and returns the numbers of the nodes that are left with none."""
        emptied = []
        for one in ids:
            if one in self._blanks:
                del self._blanks[one]
                continue
            number = self._by_id.pop(one)
            node = self._nodes[number]
            del node.texts[one]
            if not node.texts:
                del self._nodes[number]
                del self._by_key[node.key]
                emptied.append(number)
        return emptied

    def _link(self, retriever: Retriever, nodes: np.ndarray) -> None:
        for batch in _batches(retriever.in_local_order(nodes), "Indexing"):
            with self._using:
                retriever.link(batch)

    def _search_batch(self, queries: Sequence[str], k: int) -> list[list[dict[str, Any]]]:
        own_texts = list(map(self._boilerplate.strip, queries))
        described = self._retriever.describe(own_texts)
        with self._using:
            shortlists = self._shortlists(queries, own_texts, described, k, min_score=-np.inf)
            numbers = {hit.number for hits in shortlists for hit in hits}
            rows = {number: list(islice(self._nodes[number].texts.items(), k)) for number in numbers}
        found = []
        for hits in self._reranked(own_texts, shortlists):
            answers = ({"id": one, "text": text, "score": hit.score} for hit in hits for one, text in rows[hit.number])
            found.append(list(islice(answers, k)))
        return found

    def _shortlists(
        self, queries: Sequence[str], own_texts: Sequence[str], described: Described, count: int, min_score: float
    ) -> list[list[Hit]]:
        """Each query's `count` best nodes that reach `min_score`, after any copy. A reranker gets all that it reads."""
        nodes, scores = self._retriever.nearest(described, count + _SPARE)
        if self._reranker:
            count = max(count, SHORTLIST)
            min_score = -np.inf
        shortlists = []
        for query, own_text, numbers, own_scores in zip(
            queries, own_texts, nodes.tolist(), scores.tolist(), strict=True
        ):
            copy = self._by_key.get(_key(query))
            hits = [] if copy is None else [Hit(copy, own_text, 1.0)]
            candidates = [(number, score) for number, score in zip(numbers, own_scores, strict=True) if number != copy]
            shortlists.append(hits + self._best_hits(own_text, candidates, count, min_score))
        return shortlists

    def _best_hits(self, query: str, candidates: list[Neighbour], count: int, min_score: float) -> list[Hit]:
        """The best of a query's ranked candidates, once the scores of its opposites are lowered.

        Opposites are looked for only until `count` candidates have kept their scores, as no later one can pass them.
        """
        hits = []
        unchanged = 0
        for number, score in candidates:
            if unchanged == count or score < min_score or score == -np.inf:
                break
            text = self._nodes[number].own_text
            if self._knows_english and are_opposites(query, text):
                score = min(score, _OPPOSITES_FACTOR * score)
            else:
                unchanged += 1
            hits.append(Hit(number, text, min(score, _BELOW_A_COPY)))
        return _best_first(hits)[:count]

    def _reranked(self, queries: Sequence[str], shortlists: list[list[Hit]]) -> list[list[Hit]]:
        if not self._reranker:
            return shortlists
        pairs = [(query, hit.own_text) for query, hits in zip(queries, shortlists, strict=True) for hit in hits]
        retrieved = np.array([hit.score for hits in shortlists for hit in hits])
        chances = self._reranker.scores(pairs, retrieved).clip(max=_BELOW_A_COPY)
        is_copy = retrieved == 1
        scores = iter(np.where(is_copy, 1, chances).tolist())
        return [_best_first(hit._replace(score=next(scores)) for hit in hits) for hits in shortlists]

    def _scored_groups(self, min_score: float | None) -> list[dict[Id, float]]:
        """The groups, the largest first. Each has its members' ids, with their scores with its first text."""
        min_score = as_min_score(min_score, has_reranker=self._reranker is not None)
        with self._writing:
            leaders = self._leaders(min_score)
            groups: dict[int, dict[Id, float]] = {leader: {} for leader, _ in leaders.values()}
            for number in self._nodes:  # A leader comes before all its members.
                leader, score = leaders[number]
                groups[leader].update(dict.fromkeys(self._nodes[number].texts, score))
        return sorted((group for group in groups.values() if len(group) > 1), key=len, reverse=True)

    def _leaders(self, min_score: float) -> dict[int, Leader]:
        nearest: dict[int, list[Neighbour]] = {}
        numbers = self._retriever.in_local_order(np.fromiter(self._nodes, np.int64))
        for batch in _batches(numbers, "Grouping"):
            nearest.update(zip(batch.tolist(), self._neighbours(batch, _SPARE, min_score), strict=True))

        def all_neighbours(number: int) -> list[Neighbour]:
            found = nearest[number]
            asked = _SPARE
            while len(found) >= asked:  # A full list may leave some neighbours out.
                asked *= 4
                (found,) = self._neighbours(np.array([number]), asked, min_score)
            return found

        return find_leaders(list(self._nodes), all_neighbours)

    def _neighbours(self, numbers: np.ndarray, count: int, min_score: float) -> list[list[Neighbour]]:
        texts = [self._nodes[number].text for number in numbers.tolist()]
        own_texts = [self._nodes[number].own_text for number in numbers.tolist()]
        with self._using:
            shortlists = self._shortlists(texts, own_texts, self._retriever.nodes.take(numbers), count, min_score)
        reranked = self._reranked(own_texts, shortlists)
        return [[(hit.number, hit.score) for hit in hits if hit.score >= min_score] for hits in reranked]


def _batches(nodes: np.ndarray, title: str) -> Iterator[np.ndarray]:
    return (nodes[start : start + _BATCH] for start in tqdm(range(0, len(nodes), _BATCH), title, **_PROGRESS_BAR))


def _best_first(hits: Iterable[Hit]) -> list[Hit]:
    return sorted(hits, key=lambda hit: -hit.score)


def _key(text: str) -> str:
    """The key that texts share if they differ only in case and spacing. It is empty for a blank text."""
    return "" if is_blank(text) else " ".join(normalize(text, lower=True).split())
