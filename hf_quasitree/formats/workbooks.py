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
    return ".xlsx" in map(str.lower, Path(path).suffixes) or (
        zipfile.is_zipfile(path) and zipfile.Path(path, "xl/workbook.xml").exists()
    )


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
            chosen = next(filter(holds_table, filled), (filled or sheets)[0])
            if others := ", ".join(sheet.title for sheet in filled if sheet is not chosen):
                logger.warning(f"{path}: reading only the sheet {chosen.title}, and not {others}.")
            yield from _rows(chosen)
        except Exception as error:  # openpyxl lets through those of its zip and XML readers, of many kinds.
            raise ValueError(f"{path}: the workbook is damaged ({error}). Save it again, as xlsx or CSV.") from error


def _rows(sheet: Any) -> Cells:
    """Down to the last filled one. A carriage return may be written as _x000D_, and an emoji as two such halves."""
    from openpyxl.utils.escape import unescape

    sheet.reset_dimensions()  # Some programs save wrong ones, which would cut rows off.
    width = last = 0
    for number, row in enumerate(sheet.iter_rows(values_only=True), 1):
        halves = ("" if cell is None else unescape(str(cell)) for cell in row)
        cells = [cell.encode("utf-16", "surrogatepass").decode("utf-16", "replace") for cell in halves]
        if any(map(str.strip, cells)):
            width = max(width, len(row))
            yield from ((empty, [""] * width, "") for empty in range(last + 1, number) if last)
            yield number, cells + [""] * (width - len(cells)), ""
            last = number
