"""The files that a command is to read, from the files, folders and patterns that it was given."""

from __future__ import annotations

import glob
import logging
import re
from collections.abc import Sequence
from pathlib import Path

from ..formats.plain_texts import visible_files
from ..formats.tables import TABLE_SUFFIXES, has_suffix
from ..formats.text_files import COMPRESSIONS, TextFile
from .job_records import read_record

logger = logging.getLogger(__name__)

_HIDDEN = (".", "_")
_NOTES = re.compile(r"(read_?me|licen[cs]e|copying|notice|citation|changelog|changes)([-_.].*)?", re.IGNORECASE)
_DESCRIPTION_SUFFIXES = (".json", ".yml", ".yaml")
_LAST_SUFFIXES = (*TABLE_SUFFIXES, *COMPRESSIONS, ".zip", ".gzip", ".snappy")
_TWO_JSON_LINES = re.compile(r"\{.*\}\r?\n\{")


def find_inputs(given: Sequence[str]) -> dict[Path, Path]:
    """Each file once, with its name inside the folder that was given. A folder of .txt files is one input."""
    found: dict[Path, tuple[Path, Path]] = {}
    for name in given:
        for path, inner_name in _expand(name).items():
            found.setdefault(path.parent.resolve() / path.name, (path, inner_name))
    names = dict(found.values())
    return {path: names[path] for path in _without_outputs(list(names))}


def files_in(folder: Path) -> list[Path]:
    return [folder / path for path in visible_files(folder, _HIDDEN)]


def _expand(name: str) -> dict[Path, Path]:
    """The inputs that a file, a folder or a pattern stands for, each with its name inside that folder."""
    path = Path(name)
    if path.is_dir():
        tables = _tables_in(path)
        if not tables:
            return {path: Path(path.resolve().name)}
        return {table: table.relative_to(path) for table in tables}
    if path.exists() or not glob.has_magic(name):
        path.stat()  # This raises for a file that is missing.
        return {path: Path(path.name)}
    root = next(parent for parent in path.parents if not glob.has_magic(str(parent)))
    matches = map(Path, glob.glob(str(path.relative_to(root)), root_dir=root, recursive=True))  # noqa: PTH207
    files = [root / match for match in matches if all(map(_is_visible, match.parts)) and (root / match).is_file()]
    if not files:
        raise FileNotFoundError(f"No file matches {name}. Check the pattern.")
    return {file: file.relative_to(root) for file in _without_outputs(sorted(files), root)}


def _tables_in(folder: Path) -> list[Path]:
    """The folder's tables. There are none if its data is its .txt files."""
    files = _without_outputs(files_in(folder), folder)
    texts = [path for path in files if path.suffix.lower() == ".txt" and not _NOTES.fullmatch(path.stem)]
    tables = list(filter(_is_table, files))
    tables = [path for path in tables if not _may_describe_others(path)] or tables
    if not tables:
        return []
    if len(texts) > len(tables):
        if _size(texts) > _size(tables):
            return []
        raise ValueError(
            f"{folder} holds tables, such as {tables[0]}, and texts, such as {texts[0]}. "
            "Name the tables, or move them out to read the texts."
        )
    others = sorted(set(files) - set(tables))
    if others:
        logger.warning(f"Passing over {len(others):,} file(s), such as {others[0]}. Name any that has texts.")
    return tables


def _is_table(path: Path) -> bool:
    """Whether the name is a table's. It may go on with a compression or a number, but not as in .csv.bak."""
    ending = path.suffix.lower()
    return has_suffix(path) and (ending in _LAST_SUFFIXES or ending[1:].isdigit())


def _may_describe_others(path: Path) -> bool:
    """Whether the file may be metadata, as dataset_info.json is. One with an object on each of its lines is data."""
    return path.suffix.lower() in _DESCRIPTION_SUFFIXES and not _TWO_JSON_LINES.match(TextFile(path).head)


def _without_outputs(files: list[Path], folder: Path | None = None) -> list[Path]:
    """Leave out what `predict` made from the other files or from any in the folder, which would repeat their rows."""
    found = {file.resolve() for file in files}

    def is_among_the_inputs(source: Path) -> bool:
        return source in found or (folder is not None and source.is_relative_to(folder.resolve()))

    def is_output(file: Path) -> bool:
        record = read_record(file) if file.is_file() else None
        return record is not None and (record.is_outdated or any(map(is_among_the_inputs, record.inputs)))

    outputs = set(filter(is_output, files))
    if len(outputs) in (0, len(files)):  # Outputs alone are the inputs of a next step.
        return files
    logger.warning(f"Passing over {len(outputs):,} output(s) of predict, such as {min(outputs)}.")
    return [file for file in files if file not in outputs]


def _is_visible(name: str) -> bool:
    return not name.startswith(_HIDDEN)


def _size(files: list[Path]) -> int:
    return sum(file.stat().st_size for file in files)
