"""Copying our code into a checkpoint or an export, which must run where this package is not installed.

transformers needs that code in one folder, so `text/words.py` is saved as `text_words.py`. A file of `models/` keeps
its name, which `auto_map` refers to. This file is among the copies, and copying them again changes nothing.
"""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any, ClassVar

_ROOT = Path(__file__).parent
_RELATIVE_IMPORT = re.compile(r"^( *)from (\.+)([\w.]+) import", re.MULTILINE)


def flat_sources(entry: Path) -> dict[str, str]:
    """The code of a file of ours and of all those that it imports, by flat file name."""
    sources: dict[str, str] = {}

    def add(file: Path) -> str:
        name = "_".join(file.relative_to(_ROOT).with_suffix("").parts).removeprefix("models_")

        def flatten(statement: re.Match[str]) -> str:
            indent, dots, module = statement.groups()
            imported = file.parents[len(dots) - 1].joinpath(*module.split(".")).with_suffix(".py")
            return f"{indent}from .{add(imported)} import"

        if f"{name}.py" not in sources:
            sources[f"{name}.py"] = _RELATIVE_IMPORT.sub(flatten, file.read_text(encoding="utf-8"))
        return name

    add(entry)
    return sources


class CarriesCode:
    """Makes `save_pretrained` copy the class's code as well.

    transformers' own copier, which `_auto_class` would turn on, cannot follow imports from other folders.
    """

    _code_file: ClassVar[str]
    """The file that defines the class."""

    def save_pretrained(self, save_directory: Any, *args: Any, **kwargs: Any) -> Any:
        saved = super().save_pretrained(save_directory, *args, **kwargs)  # type: ignore[misc]
        if kwargs.get("is_main_process", True):
            self._add_files(Path(save_directory))
        return saved

    def _upload_modified_files(self, working_dir: Any, *args: Any, **kwargs: Any) -> Any:
        """With `push_to_hub=True`, the stock `save_pretrained` ends in this."""
        self._add_files(Path(working_dir))
        return super()._upload_modified_files(working_dir, *args, **kwargs)  # type: ignore[misc]

    def _add_files(self, folder: Path) -> None:
        for name, code in flat_sources(Path(self._code_file)).items():
            (folder / name).write_text(code, encoding="utf-8")
