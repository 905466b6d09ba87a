"""The hidden file beside each output of `predict`, which says what the output was made from."""

from __future__ import annotations

import hashlib
import json
import os
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

_BLOCK = 2**20


class Record(NamedTuple):
    """What an output was made from. Files are known by digests, since different ones often share a size and time."""

    inputs: dict[Path, str]
    """Each input's resolved path, with its digest."""
    settings: str
    digest: str
    """The digest of the output itself."""
    counts: Counter[str]

    @property
    def is_outdated(self) -> bool:
        """Whether an earlier release wrote it, which noted too little to tell one input from another."""
        return not self.inputs


def read_record(output: Path) -> Record | None:
    """The output's record, or None if it has none that can be read."""
    try:
        fields = json.loads(_record_file(output).read_bytes())
        if "from" in fields:  # Only an earlier release wrote this key.
            return Record(inputs={}, settings="", digest="", counts=Counter())
        inputs = {(output.parent / name).resolve(): digest for name, digest in fields["inputs"].items()}
        return Record(inputs, fields["settings"], fields["digest"], Counter(fields["counts"]))
    except (OSError, ValueError, KeyError, TypeError):
        return None


def write_record(output: Path, record: Record) -> None:
    """Paths are stored as seen from the output, so that a folder with both inputs and outputs can be moved."""
    folder = output.parent.resolve()
    inputs = {_seen_from(folder, path): digest for path, digest in record.inputs.items()}
    _record_file(output).write_text(json.dumps(record._asdict() | {"inputs": inputs}), encoding="utf-8")


def digest_of(files: Iterable[Path]) -> str:
    digest = hashlib.sha256()
    for path in files:
        with path.open("rb") as file:
            while block := file.read(_BLOCK):
                digest.update(block)
            digest.update(b"\0%d\0" % file.tell())
    return digest.hexdigest()


def _record_file(output: Path) -> Path:
    return output.with_name(f".{output.name}.done")


def _seen_from(folder: Path, path: Path) -> str:
    is_on_the_same_drive = path.anchor == folder.anchor
    return Path(os.path.relpath(path, folder) if is_on_the_same_drive else path).as_posix()
