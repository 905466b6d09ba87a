"""An index's folder: what it holds, and how it is written and read."""

from __future__ import annotations

import json
from pathlib import Path
from typing import NamedTuple

from ..migrations import upgrade_index
from ..storage.folders import swapped_in
from ..storage.markers import INDEX, whole_copy
from .arguments import Id
from .boilerplate import Boilerplate
from .model_files import ModelFiles

FORMAT_VERSION = 3
_GRAPH, _MODEL, _RERANKER = "index.usearch", "index-model", "index-reranker"


class Contents(NamedTuple):
    """What an index keeps as JSON."""

    language: str | None
    next_id: int
    boilerplate: list[str]
    changes: int
    rows: list[tuple[Id, str, int]]
    """Each text with its id, and the number by which the graph knows it."""
    blanks: list[tuple[Id, str]]


class SavedIndex(NamedTuple):
    contents: Contents
    graph: bytes | None
    """None if it must be built again."""
    model: Path
    reranker: Path | None


def write_index(folder: Path, contents: Contents, graph: bytes, model: ModelFiles, reranker: ModelFiles | None) -> None:
    """Whole or not at all."""
    names = (INDEX, _GRAPH, _MODEL, _RERANKER)
    taken = [name for name in names if (folder / name).exists()]
    if taken and not (whole_copy(folder) / INDEX).is_file():
        raise FileExistsError(f"{folder} holds {taken[0]}, which is not from an index. Choose another folder.")
    with swapped_in(folder, outdated=names) as stage:
        fields = {"format_version": FORMAT_VERSION, **contents._asdict()}
        (stage / INDEX).write_text(json.dumps(fields), encoding="ascii")
        (stage / _GRAPH).write_bytes(graph)
        model.write(stage / _MODEL)
        if reranker:
            reranker.write(stage / _RERANKER)


def read_index(folder: Path) -> SavedIndex:
    folder = whole_copy(folder)
    path = folder / INDEX
    if not path.is_file():
        raise FileNotFoundError(f"{folder} is not an index: it has no {INDEX}. Name a folder that `save` wrote.")
    try:
        fields = json.loads(path.read_bytes())
    except ValueError as error:
        raise OSError(f"{path} is damaged ({error}). Copy the index again.") from error
    if fields["format_version"] > FORMAT_VERSION:
        raise ValueError(f"{folder} has format_version {fields['format_version']}. Upgrade hf_quasitree.")
    fields, graph_serves = upgrade_index(fields, lambda texts: sorted(Boilerplate.of(texts).passages))
    del fields["format_version"]
    graph = (folder / _GRAPH).read_bytes() if graph_serves else None
    reranker = folder / _RERANKER if (folder / _RERANKER).is_dir() else None
    return SavedIndex(Contents(**fields), graph, folder / _MODEL, reranker)
