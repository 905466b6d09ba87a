"""Every example of a run in one Arrow file, with only its label and its hashes in memory."""

from __future__ import annotations

import hashlib
import json
from array import array
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import Any

import datasets
import numpy as np
import pyarrow as pa

from ..text.tree import Tree, TreeKind
from .cache import BATCH, cache_key, draft_file
from .examples import Example, Text, as_string
from .labels.cells import Written
from .splitting import identity

_SCHEMA = pa.schema({"place": pa.string(), "texts": pa.list_(pa.string()), "phrases": pa.list_(pa.int32())})
to_json = json.JSONEncoder(separators=(",", ":"), default=Tree.to_dict).encode
"""How a text is stored, whichever of its three forms it has."""


class Store:
    """Examples on disk, in a file that is named after its content. With `words_only`, trees give only their words."""

    def __init__(
        self, examples: Iterable[Example], *, words_only: bool = False, identity: Callable[[str], bytes] = identity
    ) -> None:
        hashes = array("Q")
        identities = array("Q")
        codes = array("i")
        labels: dict[Written, int] = {}
        kinds: set[TreeKind | None] = set()
        content = hashlib.sha256()
        examples = iter(examples)
        with draft_file() as draft:
            with pa.OSFile(str(draft), "wb") as sink, pa.ipc.new_stream(sink, _SCHEMA) as writer:
                while batch := list(islice(examples, BATCH)):
                    rows = [list(map(_words, one.texts)) if words_only else one.texts for one in batch]
                    columns: dict[str, list[Any]] = {
                        "place": [one.place.encode(errors="replace").decode() for one in batch],
                        "texts": [list(map(to_json, texts)) for texts in rows],
                        "phrases": [[number for phrase in one.phrases for number in phrase] for one in batch],
                    }
                    writer.write_table(pa.table(columns, _SCHEMA))
                    content.update(repr(columns).encode())
                    hashes.frombytes(b"".join(_hash(text) for texts in columns["texts"] for text in texts))
                    identities.frombytes(b"".join(identity(as_string(text)) for texts in rows for text in texts))
                    codes.extend(labels.setdefault(one.label, len(labels)) for one in batch)
                    kinds.update(getattr(text, "kind", None) for texts in rows for text in texts)
            self.key = cache_key(content.hexdigest())
            path = draft.with_name(f"{self.key}.arrow")
            if not path.exists():
                draft.replace(path)
        self.rows = datasets.Dataset.from_file(str(path))
        width = len(hashes) // len(codes) if codes else 1
        self.hashes = np.frombuffer(hashes, np.uint64).reshape(-1, width)
        """`[rows, texts in a row]`: each text's hash, which is equal where the texts are exactly equal."""
        self.identities = np.frombuffer(identities, np.uint64).reshape(-1, width)
        """`[rows, texts in a row]`: each text's `identity`."""
        self.labels = list(labels)
        """The different labels, as written."""
        self.label_codes = np.frombuffer(codes, np.intc)
        """For each row, the position of its label in `labels`."""
        self.tree = kinds.pop() if len(kinds) == 1 else None
        """The kind of tree, if every text is one."""

    def texts(self, rows: np.ndarray) -> Iterator[list[str]]:
        """Each row's texts as strings, whatever they came as."""
        for start in range(0, len(rows), BATCH):
            for texts in self.rows[rows[start : start + BATCH].tolist()]["texts"]:
                yield list(map(plain_text, texts))

    def all_texts(self, rows: np.ndarray) -> Iterator[str]:
        return chain.from_iterable(self.texts(rows))

    def some_texts(self, rows: np.ndarray) -> list[str]:
        """The first texts of a few hundred of the rows, evenly spread."""
        return [texts[0] for texts in self.texts(rows[:: max(1, len(rows) // 300)])]


def plain_text(stored: str) -> str:
    """A stored text as a string. Half a surrogate pair, which JSON can hold and Arrow cannot, becomes a "?"."""
    text = json.loads(stored)
    if isinstance(text, dict):
        metadata = text.get("metadata") or {}
        text = metadata.get("text") or text["words"]
    return as_string(text).encode(errors="replace").decode()


def _words(text: Text) -> Text:
    return text.words if isinstance(text, Tree) else text


def _hash(stored: str) -> bytes:
    return hashlib.blake2b(stored.encode(), digest_size=8).digest()
