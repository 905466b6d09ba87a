"""The cells of an Excel workbook."""

from __future__ import annotations

import logging
import zipfile
from collections.abc import Collection
from itertools import islice
from pathlib import Path
from typing import Any

from .delimited import Cells
from .rows import column_key

logger = logging.getLogger(__name__)


def is_workbook(path: str | Path) -> bool:
    if ".xlsx" in map(str.lower, Path(path).suffixes):
        return True
    return zipfile.is_zipfile(path) and zipfile.Path(path, "xl/workbook.xml").exists()


def read_sheet(path: str | Path, known: Collection[str]) -> Cells:
    """The rows of the first sheet that is not just notes. A formula gives the value that was saved with it."""
    import openpyxl

    def holds_table(sheet: Any) -> bool:
        rows = [list(filter(str.strip, cells)) for _, cells, _ in islice(_rows(sheet), 10)]
        return len(rows) > 1 and any(len(cells) > 1 or column_key("".join(cells)) in known for cells in rows)

    with Path(path).open("rb") as file:
        try:
            sheets = openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets
            filled = [sheet for sheet in sheets if next(_rows(sheet), None)]
            first = filled[0] if filled else sheets[0]
            chosen = next(filter(holds_table, filled), first)
            if others := ", ".join(sheet.title for sheet in filled if sheet is not chosen):
                logger.warning(f"{path}: reading only the sheet {chosen.title}, and not {others}.")
            yield from _rows(chosen)
        except Exception as error:  # openpyxl lets through the many kinds of error of its zip and XML readers.
            raise ValueError(f"{path}: the workbook is damaged ({error}). Save it again, as xlsx or CSV.") from error


def _rows(sheet: Any) -> Cells:
    """The sheet's rows, from the first filled one to the last."""
    from openpyxl.utils.escape import unescape

    sheet.reset_dimensions()  # Some programs save wrong dimensions, which would cut rows off.
    width = 0
    last_filled = 0
    for number, row in enumerate(sheet.iter_rows(values_only=True), 1):
        # A carriage return may be written as _x000D_, and an emoji as two such escapes, which UTF-16 joins again.
        unescaped = ("" if cell is None else unescape(str(cell)) for cell in row)
        cells = [cell.encode("utf-16", "surrogatepass").decode("utf-16", "replace") for cell in unescaped]
        if not any(map(str.strip, cells)):
            continue
        width = max(width, len(row))
        if last_filled:
            for empty in range(last_filled + 1, number):
                yield empty, [""] * width, ""
        yield number, cells + [""] * (width - len(cells)), ""
        last_filled = number
