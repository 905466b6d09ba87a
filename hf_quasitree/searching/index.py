"""Texts by id, to search and to group."""

from __future__ import annotations

import json
import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import count, islice
from pathlib import Path
from threading import Lock, RLock
from typing import Any, NamedTuple

import numpy as np
from tqdm.auto import tqdm

from ..data.languages import foreign_language, has_latin_letters
from ..serving.checkpoints import copy_checkpoint, fetch_file, find_checkpoint
from ..serving.loading import load
from ..storage.folders import swapped_in
from ..storage.markers import INDEX, whole_copy
from ..text.words import is_blank, normalize
from .reranker import SHORTLIST, Reranker
from .retriever import Described, Retriever

logger = logging.getLogger(__name__)

Id = int | str
FORMAT_VERSION = 1
MIN_SCORE, MIN_RERANKED_SCORE = 0.8, 0.5
_GRAPH, _MODEL, _RERANKER = "index.usearch", "index-model", "index-reranker"
_BATCH, _SPARE = 256, 11
_BELOW_A_COPY = 0.9999


class Node(NamedTuple):
    """Texts that differ at most in case and spacing."""

    key: str
    texts: dict[Id, str]

    @property
    def text(self) -> str:
        return next(iter(self.texts.values()))


class Index:
    """Finds texts that say the same, by meaning and by shared words. Threads may search while others add and remove.

    A score is 1 for a copy, whatever its case and spacing, and about 0 for an unrelated text. A blank text is kept, but
    matches nothing.

    Args:
        texts: A list, a pandas Series or any other iterable of strings.
        ids: A string or a whole number for each. By default they are numbered from 0.
        model: "base" for English, or the folder or repo of a base for another language.
        reranker: The folder or repo of `hf-quasitree train reranker`. A score is then the chance of being a duplicate.
        language: The texts' language, as in "en". By default it is detected, and must be the model's.
    """

    def __init__(
        self,
        texts: Iterable[str] = (),
        ids: Iterable[Id] | None = None,
        model: str | Path = "base",
        reranker: str | Path | None = None,
        *,
        language: str | None = None,
    ) -> None:
        self._source, self._language = find_checkpoint(model), language
        self._retriever = Retriever(load(self._source, truncation=True))
        self._model_language = json.loads(fetch_file(self._source, "tokenizer_config.json").read_bytes())["language"]
        self._reranker = Reranker(reranker) if reranker else None
        self._nodes: dict[int, Node] = {}
        self._by_key: dict[str, int] = {}
        self._by_id: dict[Id, int] = {}
        self._blanks: dict[Id, str] = {}
        self._free: list[int] = []
        self._next_id = 0
        self._writing, self._using = RLock(), Lock()  # A writer holds the first throughout, and the second in turns.
        self.add(texts, ids)

    def __len__(self) -> int:
        return len(self._by_id) + len(self._blanks)

    def add(self, texts: Iterable[str], ids: Iterable[Id] | None = None) -> list[Id]:
        """Returns their ids, which by default go on from the highest so far. If any is refused, none is added."""
        texts = _as_texts(texts)
        with self._writing:
            ids = list(islice(count(self._next_id), len(texts))) if ids is None else self._new_ids(ids, len(texts))
            self._check_language(texts)
            self._link(self._store(texts, ids))
        return ids

    def remove(self, ids: Iterable[Id]) -> None:
        """If any is unknown, none is removed."""
        with self._writing, self._using:
            ids = list(dict.fromkeys(_as_ids(ids)))
            if unknown := [one for one in ids if one not in self._by_id and one not in self._blanks]:
                raise KeyError(f"The index has no text with the id {unknown[0]!r}, so nothing was removed.")
            emptied = []
            for one in ids:
                if self._blanks.pop(one, None) is None:
                    node = self._nodes[number := self._by_id.pop(one)]
                    del node.texts[one]
                    if not node.texts:
                        emptied.append(self._by_key.pop(self._nodes.pop(number).key))
            self._retriever.remove(np.array(emptied, np.int64))
            self._free += emptied

    def search(self, queries: Iterable[str], k: int = 5) -> list[list[dict[str, Any]]]:
        """For each query, up to `k` of `{"id", "text", "score"}`, the best first."""
        if not (isinstance(k, int) and k > 0):
            raise ValueError(f"k is {k!r}; it must be a whole number from 1.")
        queries, found = _as_texts(queries), []
        if self._model_language == "en" and not self._language and not all(map(has_latin_letters, queries)):
            logger.warning("A query is not in English, which is the language of the index's model.")
        for start in tqdm(range(0, len(queries), _BATCH), "Searching", **_BAR) if len(queries) > _BATCH else [0]:
            batch = queries[start : start + _BATCH]
            asked = [query for query in batch if not is_blank(query)]
            ranked = iter(self._ranked(asked, self._retriever.describe(asked), k, _hits_of(k)) if asked else ())
            for query in batch:
                own = () if is_blank(query) else next(ranked)
                hits = ({"id": one, "text": text, "score": score} for texts, score in own for one, text in texts)
                found.append(list(islice(hits, k)))
        return found

    def groups(self, min_score: float | None = None) -> list[list[Id]]:
        """Lists of two or more ids, the largest first. A group's first text has `min_score` with all its others.

        The default is 0.8, or 0.5 with a reranker. Writers wait until it ends.
        """
        return [list(group) for group in self._scored_groups(min_score)]

    def save(self, folder: str | Path) -> None:
        """Whole or not at all, with a copy of its models, so that it never depends on where they came from."""
        folder, names = Path(folder), (INDEX, _GRAPH, _MODEL, _RERANKER)
        if not (whole_copy(folder) / INDEX).is_file() and (
            taken := [name for name in names if (folder / name).exists()]
        ):
            raise FileExistsError(f"{folder} holds {taken[0]}, which is not from an index. Choose another folder.")
        with self._writing, swapped_in(folder, outdated=names) as stage:
            rows = [[one, text, number] for number, node in self._nodes.items() for one, text in node.texts.items()]
            facts = {"format_version": FORMAT_VERSION, "language": self._language, "next_id": self._next_id}
            content = json.dumps(facts | {"rows": rows, "blanks": list(self._blanks.items())})
            (stage / INDEX).write_text(content, encoding="ascii")
            with self._using:
                (stage / _GRAPH).write_bytes(self._retriever.graph.save() or b"")
            copy_checkpoint(self._source, stage / _MODEL)
            if self._reranker:
                copy_checkpoint(self._reranker.source, stage / _RERANKER)

    @classmethod
    def load(cls, folder: str | Path) -> Index:
        """What `save` wrote."""
        if not (path := (folder := whole_copy(Path(folder))) / INDEX).is_file():
            raise FileNotFoundError(f"{folder} is not an index: it has no {INDEX}. Name a folder that `save` wrote.")
        try:
            saved = json.loads(path.read_bytes())
        except ValueError as error:
            raise OSError(f"{path} is damaged ({error}). Copy the index again.") from error
        if saved["format_version"] > FORMAT_VERSION:
            raise ValueError(f"{folder} has format_version {saved['format_version']}. Upgrade hf_quasitree.")
        reranker = folder / _RERANKER if (folder / _RERANKER).is_dir() else None
        index = cls(model=folder / _MODEL, reranker=reranker, language=saved["language"])
        ids, texts, numbers = zip(*saved["rows"], strict=True) if saved["rows"] else ((), (), ())
        index._free = sorted(set(range(max(numbers, default=0))) - set(numbers)) + list(dict.fromkeys(numbers))[::-1]
        nodes = index._store(texts, ids)
        index._blanks, index._next_id = dict(saved["blanks"]), saved["next_id"]
        if not index._retriever.restore((folder / _GRAPH).read_bytes(), nodes):
            index._link(nodes)
        return index

    def _new_ids(self, given: Iterable[Id], wanted: int) -> list[Id]:
        if len(ids := _as_ids(given)) != wanted:
            raise ValueError(f"There are {wanted:,} texts and {len(ids):,} ids. Give one id for each.")
        if taken := [
            one for one, times in Counter(ids).items() if times > 1 or one in self._by_id or one in self._blanks
        ]:
            raise ValueError(f"The id {taken[0]!r} is used twice. Give each text its own, or remove the old one first.")
        return ids

    def _check_language(self, texts: Sequence[str]) -> None:
        if self._model_language != "en" or self._language == "en":
            return
        if found := self._language or foreign_language(texts[:: len(texts) // 300 + 1]):
            raise ValueError(
                f"The texts are in the language {found!r}, and the model is for English. Make a base from them with "
                "`hf-quasitree distill --teacher sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2 "
                "--text FILE --output_dir DIR`, and give DIR as the model. "
                "If they are English, give en as the language."
            )

    def _store(self, texts: Sequence[str], ids: Sequence[Id]) -> np.ndarray:
        """Returns the new nodes."""
        keys = ["" if is_blank(text) else _key(text) for text in texts]
        new = {key: text for key, text in zip(keys, texts, strict=True) if key and key not in self._by_key}
        described = self._retriever.describe(list(new.values()))
        with self._using:
            for key in new:
                self._by_key[key] = number = self._free.pop() if self._free else len(self._nodes)
                self._nodes[number] = Node(key, {})
            for one, key, text in zip(ids, keys, texts, strict=True):
                if key:
                    self._by_id[one] = self._by_key[key]
                    self._nodes[self._by_key[key]].texts[one] = text
                else:
                    self._blanks[one] = text
            self._next_id = max([self._next_id, *(one + 1 for one in ids if isinstance(one, int))])
            self._retriever.store(nodes := np.array([self._by_key[key] for key in new], np.int64), described)
        return nodes

    def _link(self, nodes: np.ndarray) -> None:
        for batch in self._batches(nodes, "Indexing"):
            with self._using:
                self._retriever.link(batch)

    def _ranked(
        self, queries: Sequence[str], described: Described, count: int, read: Callable[[int, Node], Any]
    ) -> list[list[tuple[Any, float]]]:
        """For each query, what `read` takes from each of at least `count` nodes, with its score, the best first."""
        with self._using:
            nodes, scores = self._retriever.nearest(described, count + _SPARE)
            kept, shortlists = max(count, SHORTLIST) if self._reranker else count, []
            for query, own, retrieved in zip(queries, nodes[:, :kept].tolist(), scores.tolist(), strict=True):
                copy = self._by_key.get(_key(query))
                pairs = [(number, score) for number, score in zip(own, retrieved, strict=False) if score > -2]
                pairs = [(number, min(score, _BELOW_A_COPY)) for number, score in pairs if number != copy]
                pairs = [(copy, 1.0)] * (copy is not None) + pairs
                shortlists.append(
                    [(read(number, node := self._nodes[number]), node.text, score) for number, score in pairs]
                )
        if not self._reranker:
            return [[(found, score) for found, _, score in shortlist] for shortlist in shortlists]
        flat = [(query, *hit) for query, shortlist in zip(queries, shortlists, strict=True) for hit in shortlist]
        retrieved = np.array([score for *_, score in flat])
        chances = self._reranker.scores([(query, text) for query, _, text, _ in flat], retrieved)
        rescored = iter(np.where(retrieved == 1, 1, chances.clip(max=_BELOW_A_COPY)).tolist())
        return [sorted(((hit[0], next(rescored)) for hit in own), key=lambda hit: -hit[1]) for own in shortlists]

    def _scored_groups(self, min_score: float | None) -> list[dict[Id, float]]:
        """Each member's score with its group's first."""
        min_score = self._min_score(min_score)
        with self._writing:
            leaders = self._leaders(min_score)
            groups: dict[int, dict[Id, float]] = {leader: {} for leader, _ in leaders.values()}
            for number in self._nodes:  # A leader comes before all its members.
                leader, score = leaders[number]
                groups[leader].update(dict.fromkeys(self._nodes[number].texts, score))
        return sorted((group for group in groups.values() if len(group) > 1), key=len, reverse=True)

    def _min_score(self, given: float | None) -> float:
        if given is not None and not 0 < given <= 1:
            raise ValueError(f"min_score is {given:g}; it must be above 0 and at most 1, such as {MIN_SCORE}.")
        return given or (MIN_RERANKED_SCORE if self._reranker else MIN_SCORE)

    def _leaders(self, min_score: float) -> dict[int, tuple[int, float]]:
        """For each node, its group's first and their score. In the order of adding, a node with no group starts one."""
        neighbours: dict[int, list[tuple[int, float]]] = {}
        for batch in self._batches(np.fromiter(self._nodes, np.int64), "Grouping"):
            neighbours.update(zip(batch.tolist(), self._neighbours(batch, _SPARE, min_score), strict=True))
        leaders: dict[int, tuple[int, float]] = {}
        places = {number: place for place, number in enumerate(self._nodes)}
        for number in self._nodes:
            if number in leaders:
                continue
            near, asked = neighbours[number], _SPARE
            while len(near) >= asked:
                (near,) = self._neighbours(np.array([number]), asked := 4 * asked, min_score)
            leaders[number] = number, 1.0
            for other, score in near:
                if score > leaders.get(other, (0, 0.0))[1] and places[other] > places[number]:
                    leaders[other] = number, score
        return leaders

    def _neighbours(self, numbers: np.ndarray, count: int, min_score: float) -> list[list[tuple[int, float]]]:
        texts = [self._nodes[number].text for number in numbers.tolist()]
        ranked = self._ranked(texts, self._retriever.nodes.take(numbers), count, lambda number, _: number)
        return [[(number, score) for number, score in near if score >= min_score] for near in ranked]

    def _batches(self, nodes: np.ndarray, title: str) -> Iterator[np.ndarray]:
        nodes = self._retriever.in_local_order(nodes)
        return (nodes[start : start + _BATCH] for start in tqdm(range(0, len(nodes), _BATCH), title, **_BAR))


_BAR: dict[str, Any] = {"unit_scale": _BATCH, "unit": " texts", "delay": 2, "leave": False, "disable": None}


def _hits_of(most: int) -> Callable[[int, Node], list[tuple[Id, str]]]:
    return lambda _, node: list(islice(node.texts.items(), most))


def _key(text: str) -> str:
    return " ".join(normalize(text, lower=True).split())


def _as_texts(texts: Any) -> list[str]:
    if hasattr(texts, "columns") or hasattr(texts, "column_names"):
        raise TypeError(f'This is a whole {type(texts).__name__}. Give its texts, as in table["text"].')
    texts = [texts] if isinstance(texts, str) else list(texts)
    if wrong := [(at, text) for at, text in enumerate(texts) if not isinstance(text, str)]:
        raise ValueError(
            f"The text at index {wrong[0][0]} is {wrong[0][1]!r:.40}, not a string. Drop or fill such rows."
        )
    return texts


def _as_ids(ids: Any) -> list[Id]:
    ids = [one.item() if isinstance(one, np.generic) else one for one in ([ids] if isinstance(ids, Id) else ids)]
    if wrong := [one for one in ids if not isinstance(one, Id)]:
        raise ValueError(f"The id {wrong[0]!r:.40} is neither a string nor a whole number. Convert the ids.")
    return ids
