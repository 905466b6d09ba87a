"""`predict` on files: which inputs go to which output, what is done already, and which rows are kept."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ..formats.writing import COMPRESSIONS, check_output, form_of


class Part(NamedTuple):
    """One output. A hidden file beside it records what it was made from, and its counts."""

    inputs: Sequence[Path]
    output: Path

    def counts(self, settings: Mapping[str, Any]) -> Counter[str] | None:
        """Those of an earlier run, if it finished this part from the same inputs with the same settings."""
        record = self._read()
        is_done = self.is_ours and record["from"] == self._origin(settings)
        return Counter(record["counts"]) if is_done else None

    @property
    def is_ours(self) -> bool:
        """Whether the output is just as a run left it."""
        return self.output.exists() and self._read().get("size") == self.output.stat().st_size

    def record(self, settings: Mapping[str, Any], counts: Counter[str], size: int) -> None:
        self._record.write_text(json.dumps({"from": self._origin(settings), "size": size, "counts": counts}))

    @property
    def _record(self) -> Path:
        return self.output.with_name(f".{self.output.name}.done")

    def _origin(self, settings: Mapping[str, Any]) -> str:
        return repr([settings, *((path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in self.inputs)])

    def _read(self) -> dict[str, Any]:
        try:
            return json.loads(self._record.read_bytes())
        except (OSError, ValueError):
            return {}


def plan(inputs: Mapping[Path, Path], output: Path, *, overwrite: bool) -> list[Part]:
    """`output` is one file, or a folder for an output for each input, or `folder/*.parquet` for another form."""
    if output.suffix and not output.is_dir() and not output.name.startswith("*"):
        parts = [Part(list(inputs), output)]
    else:
        folder, ending = (output.parent, output.name[1:]) if output.name.startswith("*") else (output, "")
        earlier = {
            path
            for path, name in inputs.items()
            if Part([], path).is_ours and folder.resolve() in path.resolve().parents
        }
        parts = [Part([path], folder / _renamed(name, ending)) for path, name in inputs.items() if path not in earlier]
    if twice := [path for path, count in Counter(part.output for part in parts).items() if count > 1]:
        raise ValueError(f"Two inputs would both be written to {twice[0]}. Give the folder that holds both.")
    read = {path.resolve() for part in parts for path in part.inputs}
    for part in parts:
        check_output(part.output, [part.output] if part.output.resolve() in read else part.inputs)
        if part.output.exists() and not (part.is_ours or overwrite):
            raise FileExistsError(f"{part.output} exists, and is not as predict left it. Move it, or pass --overwrite.")
    return parts


def _renamed(name: Path, ending: str) -> Path:
    if form_of(name) and not ending:
        return name
    stem = (name.with_suffix("") if name.suffix.lower() in COMPRESSIONS else name).with_suffix("")
    return stem.with_name(stem.name + (ending or ".jsonl"))
