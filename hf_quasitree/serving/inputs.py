"""The files that a command is to read, and their columns."""

from __future__ import annotations

import glob
import logging
from collections import deque
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from ..formats.rows import Table, column_key
from ..formats.tables import has_suffix
from ..formats.writing import arrow_types

logger = logging.getLogger(__name__)


def find_inputs(given: Sequence[str]) -> dict[Path, Path]:
    """From files, folders and patterns: each file, with its name inside its folder. A folder of .txt files is one."""
    found: dict[Path, Path] = {}
    for name in given:
        if not (path := Path(name)).exists() and glob.has_magic(name):
            root = next(parent for parent in path.parents if not glob.has_magic(str(parent)))
            if not (files := _visible(root, str(path.relative_to(root)))):
                raise FileNotFoundError(f"No file matches {name}. Check the pattern.")
        elif path.is_dir():
            root, files = path, _tables_in(path)
        else:
            path.stat()
            files = []
        found |= {file: file.relative_to(root) for file in files} or {path: Path(path.name)}
    return found


def all_columns(
    paths: Sequence[Path], open_one: Callable[[Path], Table], *, typed: bool
) -> tuple[dict[str, str], dict[str, Any]]:
    """Those of all the files, by key. If `typed`, also each name's Arrow type. A later row may have a new column."""
    columns: dict[str, str] = {}
    types: dict[str, list[Any]] = {}
    for path in paths:
        table, own = open_one(path), {}
        if typed:
            own = _types(path, table)
        elif table.may_gain_columns:
            deque(table.rows, maxlen=0)
        columns |= {key: name for key, name in table.columns.items() if key not in columns}
        for key, kind in own.items():
            types.setdefault(columns.get(key, key), []).append(kind)
    return columns, {name: _common_type(name, kinds) for name, kinds in types.items()}


def _types(path: Path, table: Table) -> dict[str, Any]:
    """By key."""
    if table.form == "Parquet":
        import pyarrow.parquet

        return {column_key(field.name): field.type for field in pyarrow.parquet.read_schema(path)}
    return {} if table.is_fixed else arrow_types(table.source, (row.cells for row in table.rows if not row.problem))


def _common_type(name: str, kinds: list[Any]) -> Any:
    import pyarrow as pa

    try:
        return pa.unify_schemas([pa.schema({name: kind}) for kind in kinds], promote_options="permissive")[0].type
    except pa.ArrowException as error:
        raise ValueError(f"The files have different types in {name} ({error}). Write an output for each.") from error


def _tables_in(folder: Path) -> list[Path]:
    """Beside other tables, a plain .json or .yaml file is taken for their description."""
    every = _visible(folder, "**/*")
    tables = list(filter(has_suffix, every))
    tables = [path for path in tables if path.suffix.lower() not in (".json", ".yml", ".yaml")] or tables
    if len(tables) <= sum(path.suffix.lower() == ".txt" for path in every):
        return []
    if others := sorted(set(every) - set(tables)):
        logger.warning(f"Passing over {len(others):,} file(s), such as {others[0]}. Name any that has texts.")
    return tables


def _visible(root: Path, pattern: str) -> list[Path]:
    files = (path for path in root.glob(pattern) if path.is_file())
    return sorted(
        path for path in files if not any(part.startswith((".", "_")) for part in path.relative_to(root).parts)
    )
